//! `eks_pod_identity_association`: the IAM role of one Kubernetes service account.

mod params;
mod permissions;
mod plan;
mod reconciler;
mod settings;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State, fields};
use converge_eks::Eks;
use converge_eks::permissions::DESCRIBE_CLUSTER;
use serde_json::{Value, json};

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

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        run.set_subject(
            format!("pod_identity_associations/{}/{}", spec.namespace, spec.service_account),
            format!("EKS {} in cluster {}", spec.title(), spec.cluster),
        );
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&AssociationReconciler(&eks), &spec).await?;

        if let Some(association) = &end.observed.association {
            return Ok(association.report().into());
        }
        if spec.state == State::Absent {
            return Ok(Report::default());
        }
        let mut fields = fields::of(json!({
            "cluster_name": spec.cluster,
            "namespace": spec.namespace,
            "service_account": spec.service_account,
            "tags": spec.tags.tags.clone().unwrap_or_default(),
        }));
        let settings = spec.for_creation();
        fields.extend(fields::of(json!(settings)));
        fields.insert("owner_arn".to_owned(), Value::Null);
        if let Some(settings) = settings {
            fields.insert(
                "disable_session_tags".to_owned(),
                settings.disable_session_tags.unwrap_or_default().into(),
            );
            // EKS makes an external id only for a target role.
            if settings.target_role_arn.is_none() {
                fields.insert("external_id".to_owned(), Value::Null);
            }
        }
        Ok(Report::predicted::<Self>(fields, &[]))
    }
}
