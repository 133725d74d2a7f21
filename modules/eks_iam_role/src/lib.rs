//! `eks_iam_role`: an IAM role for one of EKS's purposes, with no trust policy written by hand.

mod observed;
mod params;
mod permissions;
mod plan;
mod presets;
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
use converge_common::{Module, Report, Result, Run};
use converge_eks::Eks;
use converge_eks::permissions::{DESCRIBE_CLUSTER, USES_OF_ENTRIES};

pub use observed::{Need, Observed, Role};
pub use params::{Params, Returns};
pub use presets::Preset;
pub use purpose::Purpose;
pub use reconciler::RoleReconciler;
pub use report::report;
pub use spec::Spec;

pub struct IamRole;

converge_common::entry_point!(IamRole);

impl Module for IamRole {
    const NAME: &'static str = "eks_iam_role";
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, USES_OF_ENTRIES, permissions::OWN];
    type Params = Params;
    type Returns = Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        converge(&Spec::new(params, run.common())?, run).await
    }
}

/// The module's work, for another module that has set [`Spec::owner`].
pub async fn converge(spec: &Spec, run: &Run<'_>) -> Result<Report> {
    run.set_subject(format!("roles/{}", spec.name), format!("IAM role {}", spec.name));
    let eks = Eks::new(run.connect().await?)?;
    let end = run.converge(&RoleReconciler(&eks), spec).await?;
    Ok(report(spec, &end.observed, &end.remaining))
}
