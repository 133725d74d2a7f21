//! Which Kubernetes versions and AMIs a node group can have.

use converge_common::{Error, Result};
use converge_eks::child::Need::Own;
use converge_eks::names::minor;
use converge_eks::{cluster, versions};

use crate::facts::Need;
use crate::group::{Cx, Plan, Planned};
use crate::releases;
use crate::settings::Settings;

/// EKS has no Amazon Linux 2 AMI for a later Kubernetes version.
const LAST_AL2_MINOR: u32 = 32;

/// Refuses a Kubernetes version that EKS has no AMI of this type for.
pub fn check_ami_exists(ami_type: &str, version: &str) -> Result<()> {
    if ami_type.starts_with("AL2_") && minor(version) > Some(LAST_AL2_MINOR) {
        return Err(Error::refused(format!(
            "EKS has no {ami_type} AMI for Kubernetes {version}; give another `ami_type`, such as one of AL2023's, \
             with `replace: true` if the group exists"
        )));
    }
    Ok(())
}

/// Nodes cannot be newer than their cluster. One that is being updated is judged when that is over.
pub(crate) fn require_control_plane(cx: &Cx<'_>, version: &str, plan: &mut Plan) -> Planned<()> {
    let cluster = cx.cluster()?;
    if cluster.is_some_and(|cluster| minor(version) <= minor(&cluster.version)) {
        return Ok(());
    }
    // In check mode an earlier task may create or upgrade the cluster, but only to a version that exists.
    let offered =
        cx.have.facts.versions.if_permitted(Own(Need::Versions), "eks", "`version`", &mut plan.warnings)?;
    if let Some(offered) = offered.filter(|offered| !offered.is_empty())
        && offered.keys().all(|it| minor(it) < minor(version))
    {
        return Err(versions::not_offered(version, offered).into());
    }
    if let Some(cluster) = cluster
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
         leave them out, and set `launch_template.version` or `launch_settings.ami_id` to change the AMI",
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

/// The task's settings for a group that has `have`, or for its successor. An AMI that is older than the
/// group's is left out, since a playbook that pins one is most likely from before a patch.
pub(crate) fn wanted(cx: &Cx<'_>, have: Option<&Settings>, plan: &mut Plan) -> Result<Settings> {
    let (mut wanted, options) = (cx.spec.settings.clone(), cx.spec.options);
    let ami_type = wanted.ami_type.as_deref().or(have.map(Settings::ami_type)).unwrap_or_default().to_owned();
    let floor = wanted.version.take_if(|_| options.minimum_version);
    let named = kubernetes_version(&wanted, &ami_type)?;
    if floor.is_some()
        && named.as_deref().is_some_and(|named| minor(named) < floor.as_deref().and_then(minor))
    {
        return Err(Error::refused(
            "`release_version` is a release of a lower Kubernetes version than `version`",
        ));
    }
    // The AMI types of one family, such as AL2023's for x86 and for Arm, share their releases.
    let is_same_family = |have: &Settings| have.ami_type().split('_').next() == ami_type.split('_').next();
    if let Some(have) = have.filter(|have| !options.allow_downgrade && is_same_family(have)) {
        let running = have.release_version.as_deref().unwrap_or_default();
        let minors = named.as_deref().and_then(minor).zip(have.version.as_deref().and_then(minor));
        let is_older = |release: &mut String| match minors {
            // Bottlerocket's releases are in one order for all Kubernetes versions.
            Some((named, runs)) if named != runs && !ami_type.starts_with("BOTTLEROCKET") => {
                named < runs && releases::is_release(release)
            }
            _ => releases::is_older(&ami_type, release, running),
        };
        if let Some(older) = wanted.release_version.take_if(is_older) {
            hold_back(&format!("AMI release {older}"), running, plan);
        }
        if let Some(template) = wanted.launch_template.as_mut().filter(|it| have.uses(it))
            && is_older_template(template.version.as_deref(), have, plan)
        {
            template.version = None;
        }
    }
    let is_below =
        |floor: &String| have.is_some_and(|have| have.version.as_deref().and_then(minor) < minor(floor));
    if let Some(floor) = floor.filter(is_below) {
        wanted.version = Some(kubernetes_version(&wanted, &ami_type)?.unwrap_or(floor));
    }
    Ok(wanted)
}

/// Whether this version of the group's template would take its own AMI back. If so, the plan says that it stays.
pub(crate) fn is_older_template(version: Option<&str>, have: &Settings, plan: &mut Plan) -> bool {
    let number = |version: Option<&str>| version?.parse::<u64>().ok();
    let running = have.launch_template.as_ref().and_then(|template| template.version.as_deref());
    let older =
        number(version).zip(number(running)).filter(|(wanted, runs)| have.has_own_ami() && wanted < runs);
    if let Some((wanted, runs)) = older {
        hold_back(&format!("launch template version {wanted}"), &runs.to_string(), plan);
    }
    older.is_some()
}

pub(crate) fn hold_back(older: &str, running: &str, plan: &mut Plan) {
    plan.warn(format!("the nodes do not go back from {running} to {older} without `allow_downgrade: true`"));
    plan.unconverged = true;
}
