//! The plan for a cluster that exists: which updates, and in what order.

use converge_common::{Error, Result, Step};
use converge_eks::names::minor;
use converge_eks::{Cluster, Resource, tags};

use super::{Plan, access_writes, check_mode_suits, group_ids, settings};
use crate::observe::Observed;
use crate::want::Want;
use crate::write::{ClusterWrite, Update};

/// Whether the cluster's updates bear on the plan, so that they are worth reading.
pub fn may_update(want: &Want, cluster: &Cluster, have: &Observed) -> bool {
    match writes(want, have, cluster, &mut Plan::default()) {
        Ok(writes) => {
            writes.iter().any(|write| matches!(write, ClusterWrite::Update(_)))
                || mode_suits(want, cluster).is_err()
        }
        Err(_) => false,
    }
}

pub fn upgrades(want: &Want, cluster: &Cluster) -> bool {
    want.version.as_deref().and_then(minor) > minor(&cluster.version)
}

pub(super) fn plan(want: &Want, have: &Observed, cluster: &Cluster, plan: &mut Plan) -> Result<()> {
    let writes = writes(want, have, cluster, plan)?;
    let standing = &cluster.standing;
    let busy = have.history.in_progress(&Resource::Cluster).or_else(|| match standing.status.as_str() {
        "CREATING" | "PENDING" => Some(Resource::Cluster.until_active()),
        _ => standing.is_busy().then(|| Resource::Cluster.until_settled(standing)),
    });
    match (mode_suits(want, cluster), &busy) {
        (Ok(()), _) => {}
        // The update under way may be the very change of mode that is needed.
        (Err(error), Some(busy)) if standing.status != "CREATING" => {
            plan.missing = None;
            plan.implies_wait = true;
            plan.warn(format!("unless the update in progress changes the mode, {error}"));
            plan.wait(busy.clone().map(Into::into));
            return Ok(());
        }
        (Err(error), _) => return Err(error),
    }

    for write in &writes {
        if let ClusterWrite::Update(update) = write {
            have.history.recall_failure(update.kind(), plan);
        }
    }
    // Tagging works while the cluster is busy, so tags alone need no wait.
    let only_tags = writes.iter().all(|write| matches!(write, ClusterWrite::Tags(_)));
    plan.steps.extend(writes.into_iter().map(Step::Write));
    if let Some(busy) = busy {
        plan.steps.insert(if only_tags { plan.steps.len() } else { 0 }, Step::Wait(busy.map(Into::into)));
    }
    Ok(())
}

fn mode_suits(want: &Want, cluster: &Cluster) -> Result<()> {
    check_mode_suits(want, want.authentication_mode.as_deref().unwrap_or(cluster.authentication_mode()))
}

/// Every write, in order. Diffs, warnings and what is missing go to `plan`.
fn writes(want: &Want, have: &Observed, cluster: &Cluster, plan: &mut Plan) -> Result<Vec<ClusterWrite>> {
    settings::check_fixed(want, cluster)?;
    let vpc = &cluster.resources_vpc_config;
    let versions = version_steps(want, have, cluster)?;
    plan.diff.manage("version", &cluster.version, want.version.as_ref());
    let (rollback, upgrade) =
        if upgrades(want, cluster) { (Vec::new(), versions) } else { (versions, Vec::new()) };
    let (support_first, support_last) = support_steps(want, have, cluster, plan)?;
    let modes = settings::authentication_steps(want, cluster, &mut plan.diff)?;
    let mode = |name: &'static str| modes.contains(&name).then_some(Update::AuthenticationMode(name));
    let groups = group_ids(want, &have.network, &mut plan.missing).filter(|groups| {
        plan.diff.manage("security_groups", &vpc.security_group_ids, Some(&groups.to_set())).is_some()
    });

    // First what EKS is likeliest to refuse for reasons that cannot be read, so that a refusal
    // leaves the cluster as it was.
    let mut early: Vec<Update> = Vec::new();
    early.extend(support_first.clone().filter(|_| !rollback.is_empty()));
    let support_first = support_first.filter(|_| rollback.is_empty());
    early.extend(rollback);
    early.extend(settings::subnets(want, vpc, have.network.subnets.as_deref(), plan)?);
    early.extend(groups.map(Update::SecurityGroups));
    early.extend(settings::endpoint_access(want, vpc, &mut plan.diff)?);
    early.extend(mode("API_AND_CONFIG_MAP"));

    // Access entries come before the move to API, which stops the aws-auth ConfigMap from working.
    let access = access_writes(want, have, &mut plan.diff)?;
    let tag_change = want.tags.change(&cluster.tags)?;
    tag_change.record(&cluster.tags, &mut plan.diff);
    let tags = tags::writes(&cluster.arn, Resource::Cluster, &tag_change).into_iter().map(ClusterWrite::Tags);

    // The upgrade is the longest, and comes last so that a run need not wait for it.
    let diff = &mut plan.diff;
    let protection =
        diff.manage("deletion_protection", &cluster.deletion_protection, want.deletion_protection.as_ref());
    let mut late: Vec<Update> = Vec::new();
    late.extend(protection.copied().map(Update::DeletionProtection));
    late.extend(mode("API"));
    late.extend(
        diff.manage("logging", &cluster.enabled_logs(), want.logging.as_ref()).cloned().map(Update::Logging),
    );
    let zonal_shift =
        diff.manage("zonal_shift", &cluster.zonal_shift_config.enabled, want.zonal_shift.as_ref());
    late.extend(zonal_shift.copied().map(Update::ZonalShift));
    late.extend(settings::auto_mode_update(want, cluster, diff)?);
    late.extend(settings::encryption(want, cluster, plan)?);
    late.extend(support_first.into_iter().chain(upgrade).chain(support_last));

    let updates = |updates: Vec<Update>| updates.into_iter().map(ClusterWrite::Update);
    Ok(updates(early).chain(access).chain(tags).chain(updates(late)).collect())
}

fn version_steps(want: &Want, have: &Observed, cluster: &Cluster) -> Result<Vec<Update>> {
    let running = &cluster.version;
    let Some(wanted) = want.version.as_ref().filter(|wanted| *wanted != running) else {
        return Ok(Vec::new());
    };
    let Some((from, to)) = minor(running).zip(minor(wanted)) else {
        return Err(Error::immutable("version", running, wanted, "the two cannot be compared"));
    };
    if to > from {
        // An upgrade cannot be stopped, so a typo must not start the walk towards it.
        if !have.versions.contains_key(wanted) {
            let newest = have.versions.keys().max_by_key(|version| minor(version));
            let newest = newest.map(|newest| format!("; the newest is {newest}")).unwrap_or_default();
            return Err(Error::refused(format!("`version` is {wanted}, which EKS does not offer{newest}")));
        }
        return Ok((from + 1..=to).map(|minor| Update::Upgrade(format!("1.{minor}"))).collect());
    }
    match (want.allow_downgrade, from - to) {
        (true, 1) => Ok(vec![Update::Rollback(wanted.clone())]),
        (true, _) => Err(Error::immutable("version", running, wanted, "EKS rolls back one minor at most")),
        (false, _) => Err(Error::refused(format!(
            "`version` is {wanted}, below the running {running}; raise `version`, or set `allow_downgrade: true` to roll back"
        ))),
    }
}

/// The change of support type, to make before the version changes or else after it: EKS allows
/// it only while the running version is in standard support.
fn support_steps(
    want: &Want,
    have: &Observed,
    cluster: &Cluster,
    plan: &mut Plan,
) -> Result<(Option<Update>, Option<Update>)> {
    let present = settings::support_type(cluster);
    let Some(wanted) = plan.diff.manage("support_type", present, want.support_type.as_deref()) else {
        return Ok((None, None));
    };
    let update = Some(Update::SupportType(wanted.to_owned()));
    let may_change_at =
        |version: &String| have.versions.is_empty() || have.versions.get(version) == Some(&true);
    if may_change_at(&cluster.version) {
        Ok((update, None))
    } else if want.version.as_ref().is_some_and(may_change_at) {
        Ok((None, update))
    } else {
        let remedy = format!("{} is past standard support, so raise `version` too", cluster.version);
        Err(Error::immutable("support_type", present, wanted, &remedy))
    }
}
