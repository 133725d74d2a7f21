//! Plans a change of the control plane's version, and of its support type, which depends on that.

use converge_common::text::list;
use converge_common::{Error, Timeout, Wait};
use converge_eks::Cluster;
use converge_eks::names::{MOST_MINORS_BEHIND, minor};
use converge_eks::versions::not_offered;

use super::settings;
use super::types::{Memory, Plan, Planned};
use crate::observed::{Need, Observed};
use crate::pending::ClusterPending;
use crate::replacement::{Groups, Lull};
use crate::spec::Spec;
use crate::write::Update;

pub(super) fn upgrades(spec: &Spec, cluster: &Cluster) -> bool {
    spec.version.as_deref().and_then(minor) > minor(&cluster.version)
}

/// The version of a new cluster. For a minimum, that is the lowest one on offer that meets it.
pub(super) fn for_creation(spec: &Spec, have: &Observed, plan: &mut Plan) -> Planned<Option<String>> {
    let Some(wanted) = &spec.version else { return Ok(None) };
    let offered = have.versions.if_permitted(Need::Versions, "eks", "`version`", &mut plan.warnings)?;
    let Some(offered) = offered.filter(|offered| !offered.is_empty()) else {
        return Ok(Some(wanted.clone()));
    };
    let meets =
        |version: &String| version == wanted || (spec.version_is_minimum && minor(version) > minor(wanted));
    if !offered.keys().any(meets) {
        return Err(not_offered(wanted, offered).into());
    }
    let may_be_extended = spec.support_type.as_deref() != Some("STANDARD");
    let fitting =
        offered.iter().filter(|(version, is_standard)| meets(version) && (**is_standard || may_be_extended));
    match fitting.map(|(version, _)| version).min_by_key(|version| minor(version)) {
        Some(lowest) => Ok(Some(lowest.clone())),
        None => Err(Error::refused(format!(
            "{wanted} is past standard support; raise `version`, or set `support_type: EXTENDED`"
        ))
        .into()),
    }
}

pub(super) fn steps(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<Vec<Update>> {
    let running = &cluster.version;
    let Some(wanted) = plan.diff.manage("version", running, Some(spec.version_after(running))) else {
        return Ok(Vec::new());
    };
    let Some((from, to)) = minor(running).zip(minor(wanted)) else {
        return Err(Error::immutable("version", running, wanted, "the two cannot be compared").into());
    };
    if to > from {
        // An upgrade cannot be stopped, so a typo must not start the walk towards it.
        let offered = have.versions.require(Need::Versions)?;
        if !offered.contains_key(wanted) {
            return Err(not_offered(wanted, offered).into());
        }
        check_nodes(have, to, plan)?;
        await_replacement(spec, have, memory, plan)?;
        return Ok((from + 1..=to).map(|minor| Update::Upgrade(format!("1.{minor}"))).collect());
    }
    let refusal = match (spec.allow_downgrade, from - to) {
        (true, 1) => return Ok(vec![Update::Rollback(wanted.clone())]),
        (true, _) => Error::immutable("version", running, wanted, "EKS rolls back one minor at most"),
        (false, _) => Error::refused(format!(
            "`version` is {wanted}, below the running {running}; raise `version`, give it as a minimum with `>=`, or set `allow_downgrade: true` to roll back"
        )),
    };
    Err(refusal.into())
}

/// An upgrade to the minor `target` leaves the nodes where they are. It waits out a roll, a creation
/// or a delete in flight, since only then is it known where that is.
fn check_nodes(have: &Observed, target: u32, plan: &mut Plan) -> Planned<()> {
    let groups = have.nodegroups.require(Need::Nodegroups)?;
    if groups.is_empty() {
        return Ok(());
    }
    let histories = have.nodegroup_histories.require(Need::NodegroupHistories)?;
    let (mut too_far, mut behind) = (Vec::new(), Vec::new());
    for ((resource, group), history) in groups.iter().zip(histories) {
        let roll = history
            .in_flight(resource, &group.lifecycle)
            .filter(|it| it.may_be(|kind| kind == "VersionUpdate"));
        let minors_behind =
            group.version.as_deref().and_then(minor).map_or(0, |at| target.saturating_sub(at));
        let name = format!("{resource} ({})", group.version.as_deref().unwrap_or_default());
        match roll {
            Some(roll) => plan.wait(roll.wait),
            None if group.lifecycle.is_deleting() || group.lifecycle.is_creating() => {
                plan.wait(resource.until_settled(&group.lifecycle))
            }
            // One minor behind is where the last hop leaves every group.
            None if minors_behind <= 1 => {}
            None if minors_behind > MOST_MINORS_BEHIND => too_far.push(name),
            None => behind.push(name),
        }
    }
    let remedy = "eks_upgrade moves the nodes too";
    if !too_far.is_empty() {
        let names = list(too_far);
        let cause = format!(
            "{names} would end more than three minors behind the control plane's 1.{target}; {remedy}"
        );
        return Err(Error::refused(cause).into());
    }
    if !behind.is_empty() {
        plan.warn(format!(
            "EKS may stop the upgrade at a step where {} would be behind the control plane; {remedy}",
            list(behind)
        ));
    }
    Ok(())
}

fn await_replacement(spec: &Spec, have: &Observed, memory: &Memory, plan: &mut Plan) -> Planned<()> {
    let groups = |have: &Observed| {
        Some(Groups::of(have.nodegroups.known()?.iter().map(|(group, it)| (group, &it.lifecycle, &it.tags))))
    };
    let Some((now, read_at)) = groups(have).zip(have.nodegroups_read_at) else { return Ok(()) };
    if let Some(cluster) = have.live().filter(|_| spec.use_kubernetes && now.has_stand_in()) {
        let skipped = "a replacement that is draining a node group is not waited for";
        if let Some(Some(group)) = have.draining.or_warn(Need::Draining, skipped, &mut plan.warnings)? {
            let what = format!("another run's drain of node group {group} to end");
            plan.wait(Wait::new(Timeout::Update, what, ClusterPending::Drain(Box::new(cluster.clone()))));
            return Ok(());
        }
    }
    let was_draining =
        memory.observations().next_back().and_then(|it| it.draining.known()).is_some_and(Option::is_some);
    if was_draining || now.may_be_between_steps(memory.observations().rev().find_map(groups).as_ref()) {
        plan.wait(Lull::until(read_at + spec.lull).map(ClusterPending::Lull));
    }
    Ok(())
}

/// The change of support type, to make before the version changes or else after it: EKS allows
/// it only while the running version is in standard support.
pub(super) fn support_steps(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    plan: &mut Plan,
) -> Planned<(Option<Update>, Option<Update>)> {
    let present = settings::support_type(cluster);
    let Some(wanted) = plan.diff.manage("support_type", present, spec.support_type.as_deref()) else {
        return Ok((None, None));
    };
    let update = Some(Update::SupportType(wanted.to_owned()));
    let check = "whether `support_type` can change";
    let versions = have.versions.if_permitted(Need::Versions, "eks", check, &mut plan.warnings)?;
    let versions = versions.filter(|versions| !versions.is_empty());
    let may_change_at =
        |version: &String| versions.is_none_or(|versions| versions.get(version) == Some(&true));
    if may_change_at(&cluster.version) {
        Ok((update, None))
    } else if may_change_at(spec.version_after(&cluster.version)) {
        Ok((None, update))
    } else {
        let remedy = format!("{} is past standard support, so raise `version` too", cluster.version);
        Err(Error::immutable("support_type", present, wanted, &remedy).into())
    }
}
