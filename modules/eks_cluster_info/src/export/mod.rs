//! `export`: a cluster and all that it holds, as Ansible tasks and as a document for eks_platform.
//!
//! Each module's own schema says what a task can express. So a setting that a module gains under
//! AWS's name is exported with no change here, and any other that EKS describes gets a warning.

mod access;
mod children;
mod cluster;
mod companions;
mod outside;
mod platform;
mod task;
mod template;
mod withdrawn;

pub use access::standings;
use converge_common::Result;
use converge_eks::{Cluster, Described, Resource};
pub use outside::Outside;
pub use task::Export;
pub use withdrawn::withdrawn_addons;

use crate::allowance::Allowance;
use crate::contents::Contents;

/// Nodes need these to become ready, or read their configuration only when they start.
const BEFORE_NODES: [&str; 3] = ["vpc-cni", "kube-proxy", "eks-pod-identity-agent"];

/// Access comes first, since EKS makes an entry for a node's role unless there is one, and pods get
/// an association's role only if they start after it.
pub fn of(
    described: &Described<Cluster>,
    contents: &Contents,
    outside: &Outside,
    standings: &access::Standings,
    allowance: &Allowance,
) -> Result<Export> {
    let mut export = Export { warnings: outside.warnings.clone(), ..Export::default() };
    let is_early =
        |addon: &Resource| matches!(addon, Resource::Addon(name) if BEFORE_NODES.contains(&name.as_str()));
    cluster::add(described, outside.log_retention_days, &mut export);
    access::add_entries(described, contents, standings, &mut export, allowance)?;
    access::add_associations(contents, outside, &mut export, allowance)?;
    children::add_addons(described, contents, is_early, &mut export);
    children::add_nodegroups(described, contents, &mut export);
    children::add_profiles(described, contents, &mut export);
    children::add_addons(described, contents, |addon| !is_early(addon), &mut export);
    outside.add_karpenter(described, &mut export);
    companions::add_capabilities(described, contents, &mut export);
    companions::add_identity_providers(described, contents, &mut export);
    platform::decline_missing_addons(&mut export.platform, described, contents);
    Ok(export)
}
