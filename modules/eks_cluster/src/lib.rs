//! `eks_cluster`: an EKS cluster, its access entries and the readiness of its endpoint.

mod aws_auth;
mod contents;
pub mod insights;
pub mod log_group;
mod observe;
mod observed;
mod params;
mod pending;
mod permissions;
mod plan;
mod reconciler;
pub mod replacement;
mod report;
mod requests;
mod spec;
#[cfg(test)]
mod tests;
mod write;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State};
use converge_eks::Eks;
use converge_eks::permissions::{ACCESS_ENTRIES, DESCRIBE_CLUSTER};

pub use observed::Observed;
pub use reconciler::ClusterReconciler;
pub use spec::{InsightCheck, Spec};

pub struct EksCluster;

converge_common::entry_point!(EksCluster);

impl Module for EksCluster {
    const NAME: &'static str = "eks_cluster";
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, permissions::OWN, ACCESS_ENTRIES, eks_nodegroup::TEMPLATE_REMOVAL];
    type Params = params::Params;
    type Returns = report::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common(), run.is_check())?;
        run.set_subject("cluster", format!("EKS cluster {}", spec.name));
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&ClusterReconciler(&eks), &spec).await?;
        if spec.state == State::Absent && spec.cascade {
            Box::pin(eks_nodegroup::remove_unused_templates(run, &eks, &spec.name)).await?;
        }

        Ok(match report::planned(&spec, &end.observed, &end.remaining) {
            Some(fields) => Report::predicted::<Self>(fields, report::LEFT_TO_AWS),
            None => {
                let mut fields = report::observed(&spec, &end.observed, &end.remaining, run.is_check());
                fields.extend(report::volumes_left(&end.observed, &end.memory));
                fields.into()
            }
        })
    }
}
