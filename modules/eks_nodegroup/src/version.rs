//! Which Kubernetes versions and AMIs a node group can have.

use converge_common::{Error, Result};
use converge_eks::cluster;
use converge_eks::names::minor;

use crate::group::{Cx, Plan, Planned};
use crate::settings::Settings;

/// EKS has no Amazon Linux 2 AMI for a later Kubernetes version.
const LAST_AL2_MINOR: u32 = 32;

/// Refuses a Kubernetes version that EKS has no AMI of this type for.
pub fn check_ami_exists(ami_type: &str, version: &str) -> Result<()> {
    if ami_type.starts_with("AL2_") && minor(version) > Some(LAST_AL2_MINOR) {
        return Err(Error::refused(format!(
            "EKS has no {ami_type} AMI for Kubernetes {version}; give another `ami_type`, such as one of AL2023's, \
             with `replace: true` and `replace_strategy: stand_in` if the group exists"
        )));
    }
    Ok(())
}

/// Nodes cannot be newer than their cluster. One that is being updated is judged when that is over.
pub(crate) fn require_control_plane(cx: &Cx<'_>, version: &str, plan: &mut Plan) -> Planned<()> {
    if let Some(cluster) = cx.cluster()?
        && minor(version) > minor(&cluster.version)
        && !cx.await_cluster_upgrade(plan)?
        && !cluster.lifecycle.is_busy()
    {
        plan.missing = Some(cluster::needs_upgrade(cluster, &format!("version {version}")));
    }
    Ok(())
}

pub(crate) fn own_image() -> Error {
    Error::refused(
        "its launch template brings its own AMI, so `version`, `release_version` and `ami_type` cannot be chosen; \
         leave them out, and set `launch_template.version` to change the AMI",
    )
}

/// The Kubernetes version that the arguments name, directly or through the release.
pub(crate) fn kubernetes_version(wanted: &Settings, ami_type: &str) -> Result<Option<String>> {
    // Bottlerocket's releases look alike, but count its own versions.
    let release = wanted.release_version.as_deref().filter(|_| !ami_type.starts_with("BOTTLEROCKET"));
    let implied = release.and_then(|release| {
        let number: u32 = release.strip_prefix("1.")?.split(['.', '-']).next()?.parse().ok()?;
        Some(format!("1.{number}"))
    });
    match (&wanted.version, implied) {
        (Some(version), Some(implied)) if *version != implied => Err(Error::refused(format!(
            "`release_version` is a release of Kubernetes {implied}, and `version` is {version}"
        ))),
        (version, implied) => Ok(version.clone().or(implied)),
    }
}
