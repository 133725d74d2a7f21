//! `eks_pod_identity_association`: the IAM role of one Kubernetes service account.

mod params;
mod permissions;
mod plan;
mod reconciler;
mod settings;
#[cfg(test)]
mod tests;
mod write;

use converge_common::permissions::Permission;
use converge_common::{Fields, Module, Result, Run, State, fields, predicted};
use converge_eks::Eks;
use converge_eks::permissions::DESCRIBE_CLUSTER;
use serde_json::json;

pub use params::Spec;
pub use reconciler::AssociationReconciler;
pub use settings::{Association, Settings};

pub struct PodIdentityAssociation;

converge_common::entry_point!(PodIdentityAssociation);

impl Module for PodIdentityAssociation {
    const NAME: &'static str = "eks_pod_identity_association";
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, permissions::OWN];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Fields> {
        let spec = Spec::new(params, run.common())?;
        run.set_subject(format!("EKS {} in cluster {}", spec.title(), spec.cluster));
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&AssociationReconciler(&eks), &spec).await?;

        if let Some(association) = &end.observed.association {
            return Ok(association.report());
        }
        if spec.state == State::Absent {
            return Ok(Fields::new());
        }
        let mut fields = fields::of(json!({
            "cluster_name": spec.cluster,
            "namespace": spec.namespace,
            "service_account": spec.service_account,
            "tags": spec.tags.for_creation().unwrap_or_default(),
        }));
        fields.extend(fields::of(json!(spec.for_creation())));
        Ok(predicted::<Self>(fields))
    }
}
