//! `fargate_profile`: one Fargate profile of an EKS cluster.

mod kind;
mod params;
mod permissions;
mod plan;
mod routes;
mod settings;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, fields};
use converge_eks::child::{ChildReconciler, MOVING_TAG, planned_creation};
use converge_eks::permissions::{DEAD_NODE_ENTRY, DESCRIBE_CLUSTER};
use converge_eks::{Described, Eks};
use serde_json::json;

pub use settings::{Profile, Settings};

pub struct FargateProfile;

converge_common::entry_point!(FargateProfile);

impl Module for FargateProfile {
    const NAME: &'static str = "fargate_profile";
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, permissions::OWN, DEAD_NODE_ENTRY];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = params.into_spec(run.common())?;
        run.set_subject(
            spec.resource().path(),
            format!("Fargate profile {} in cluster {}", spec.name, spec.cluster),
        );
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&ChildReconciler::new(&eks), &spec).await?;

        let Some(new) = planned_creation(&spec, &end.remaining) else {
            return Ok(end.observed.resource.as_ref().map(Described::report).unwrap_or_default().into());
        };
        let mut tags = new.tags.clone();
        tags.remove(MOVING_TAG);
        Ok(Report::predicted::<Self>(
            fields::of(json!({
                "fargate_profile_name": spec.name,
                "cluster_name": spec.cluster,
                "pod_execution_role_arn": new.settings.role_arn,
                "subnets": new.settings.subnets,
                "selectors": new.settings.selectors,
                "tags": tags,
            })),
            &["subnets"],
        ))
    }
}
