//! `eks_karpenter`: what Karpenter needs in AWS, as a list of parts.

mod absent;
mod binding;
mod controller_policy;
mod discovery;
mod export;
mod instances;
mod names;
mod params;
mod permissions;
mod present;
mod profiles;
mod queue;
mod replanned;
mod roles;
mod rule;
mod simple;
mod spot;
mod survey;
#[cfg(test)]
mod tests;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, State};
use converge_eks::Eks;

pub use export::export;
pub use names::{OWNER_TAG, controller_roles};
pub use permissions::EXPORT as EXPORT_PERMISSIONS;

use params::Params;
use survey::Survey;

/// As a part of a platform, it leaves the OIDC provider to the platform, and its `absent` also removes the
/// instance profiles that any Karpenter has left of a deleted cluster.
pub struct Karpenter<const IN_PLATFORM: bool = false>;

converge_common::entry_point!(Karpenter);

impl<const IN_PLATFORM: bool> Module for Karpenter<IN_PLATFORM> {
    const NAME: &'static str = "eks_karpenter";
    const PERMISSIONS: &'static [&'static [Permission]] = permissions::ALL;
    type Params = Params;
    type Returns = params::Returns;

    async fn run(params: Params, run: &Run<'_>) -> Result<Report> {
        converge(params, run, IN_PLATFORM).await
    }
}

async fn converge(params: Params, run: &Run<'_>, in_platform: bool) -> Result<Report> {
    params.check(run.common())?;
    let cluster = params.cluster_name.as_str();
    run.set_subject("karpenter", format!("What Karpenter needs for EKS cluster {cluster}"));
    let eks = Eks::new(run.connect().await?)?;
    let survey = Box::pin(Survey::read(&eks, cluster)).await?;
    match run.common().state {
        State::Present => Box::pin(present::converge(&params, &survey, &eks, run, in_platform)).await,
        State::Absent => Box::pin(absent::converge(&params, &survey, &eks, run, in_platform)).await,
    }
}
