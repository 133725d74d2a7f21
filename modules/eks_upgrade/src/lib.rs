//! `eks_upgrade`: takes a cluster, its managed node groups and its add-ons to a Kubernetes version.
//!
//! It decides only what moves where, and in which order. Every update is planned and made by the
//! reconciler of `eks_cluster`, `eks_nodegroup` or `eks_addon`.

mod addon_versions;
mod checks;
mod inside;
mod mover;
mod params;
mod permissions;
mod rehearsal;
mod report;
mod restart;
mod route;
mod survey;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, input};
use converge_eks::permissions::DESCRIBE_CLUSTER;
use converge_eks::{Eks, Resource};
use serde_json::Value;

pub use walk::{INSIGHTS, refresh_insights};

pub struct EksUpgrade;

converge_common::entry_point!(EksUpgrade);

impl Module for EksUpgrade {
    const NAME: &'static str = "eks_upgrade";
    const IGNORES: &'static [&'static str] = &["tags", "purge_tags", "wait"];
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, permissions::OWN];
    type Params = params::Params;
    type Returns = report::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = params.into_spec(run.common())?;
        run.set_subject("cluster", format!("EKS cluster {}", spec.name));
        let eks = Eks::new(run.connect().await?)?;
        walk::upgrade(run, &eks, spec).await.map(Report::from)
    }
}

/// What a platform asks of its upgrade beyond the arguments.
pub struct Limits {
    /// Each of these goes to that version and no further.
    pub pins: BTreeMap<Resource, String>,
    /// The skips that the platform has added. Another run may prune what they name at any time.
    pub may_be_gone: BTreeSet<Resource>,
}

/// The upgrade as a part of a platform.
pub async fn limited(arguments: &Value, limits: &Limits, run: &Run<'_>) -> Result<Report> {
    let given = input::parse::<params::Params>(arguments.to_string().as_bytes(), EksUpgrade::SIGNATURE)?;
    let mut spec = given.params.into_spec(run.common())?;
    spec.pins.clone_from(&limits.pins);
    spec.may_be_gone.clone_from(&limits.may_be_gone);
    let eks = Eks::new(run.connect().await?)?;
    Box::pin(walk::upgrade(run, &eks, spec)).await.map(Report::from)
}
