//! `eks_iam_role`: an IAM role for one of EKS's purposes, with no trust policy written by hand.

mod observed;
mod params;
mod permissions;
mod plan;
mod purpose;
mod quotas;
mod reads;
mod reconciler;
mod report;
mod spec;
#[cfg(test)]
mod tests;
mod trust;
mod write;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State};
use converge_eks::Eks;
use converge_eks::permissions::{DESCRIBE_CLUSTER, USES_OF_ENTRIES};

pub use reconciler::RoleReconciler;
pub use spec::Spec;

pub struct IamRole;

converge_common::entry_point!(IamRole);

impl Module for IamRole {
    const NAME: &'static str = "eks_iam_role";
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, USES_OF_ENTRIES, permissions::OWN];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        run.set_subject(format!("roles/{}", spec.name), format!("IAM role {}", spec.name));
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&RoleReconciler(&eks), &spec).await?;

        Ok(match &end.observed.role {
            Some(role) => report::existing(role, &end.observed).into(),
            None if spec.state == State::Absent => Report::default(),
            None => Report::predicted::<Self>(
                report::planned(&spec, &end.observed, &end.remaining),
                &["arn", "assume_role_policy_document"],
            ),
        })
    }
}
