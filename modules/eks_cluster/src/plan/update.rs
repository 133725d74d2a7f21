//! The plan for a cluster that exists: which updates, and in what order.

use converge_common::{Fact, Kind, Step, Stop};
use converge_eks::updates::{History, InFlight};
use converge_eks::{Cluster, Resource, tags};
use serde_json::json;

use super::migration::Migration;
use super::types::{Memory, Plan, Planned};
use super::{access, costs, foresee, lockout, network, readiness, remote_networks, rows, settings, version};
use crate::log_group;
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::{ClusterWrite, Update};

pub(super) fn plan(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<()> {
    settings::check_fixed(spec, cluster)?;
    let lifecycle = &cluster.lifecycle;
    let mut writes = match writes(spec, have, cluster, memory, plan) {
        // An update in flight may be the very one that removes the reason.
        Err(Stop::Fails(error))
            if matches!(error.kind, Kind::Refused | Kind::Immutable) && lifecycle.is_serving() =>
        {
            let (update, _) = in_flight(have, cluster, plan)?;
            let Some(update) = update.filter(|update| update.may_be(|kind| spec.manages(kind))) else {
                return Err(error.into());
            };
            plan.missing = None;
            plan.warn(format!("unless the update in progress changes that, {error}"));
            plan.wait_and_replan(update.wait);
            return Ok(());
        }
        writes => writes?,
    };

    let updates: Vec<&Update> = writes.iter().filter_map(ClusterWrite::as_update).collect();
    if updates.iter().any(|update| update.is_irreversible()) {
        // The plan may have done without these, which is only for changes that can be taken back.
        have.history.require(Need::History)?;
        if let Fact::Denied(error) = &have.subnets {
            return Err(error.clone().into());
        }
        if let Fact::Denied(error) = &have.versions {
            return Err(error.clone().into());
        }
    }
    let mut busy = match lifecycle.is_creating() {
        true => Some(Resource::Cluster.until_active()),
        false => lifecycle.is_busy().then(|| Resource::Cluster.until_settled(lifecycle)),
    };
    // Tags and the log group can change while the cluster is busy, so they alone need no wait.
    let mut waits_first =
        writes.iter().any(|write| !matches!(write, ClusterWrite::Tags(_) | ClusterWrite::Logs(_)));
    if !updates.is_empty() || (lifecycle.is_updating() && spec.manages_settings()) {
        let (in_flight, history) = in_flight(have, cluster, plan)?;
        updates.iter().for_each(|update| history.warn_of_earlier_failure(update.kind(), plan));
        if let Some(update) = in_flight {
            // The cluster still shows the old value, and the run has to see the new one.
            if update.may_be(|kind| spec.manages(kind)) {
                match writes_after_update(spec, have, cluster, memory, plan)? {
                    Some(later) => writes = later,
                    None if updates.is_empty() => plan.warn(
                        "an update in progress may change what this task manages, so more changes may follow it",
                    ),
                    None => {}
                }
                (plan.implies_wait, waits_first) = (true, true);
            }
            busy = Some(update.wait);
        }
    }
    plan.steps.extend(writes.into_iter().map(Step::Write));
    if let Some(busy) = busy {
        plan.steps.insert(if waits_first { 0 } else { plan.steps.len() }, Step::Wait(busy.map(Into::into)));
    }
    readiness::check(spec, have, cluster, memory, plan)
}

/// The writes that will be needed if the update in progress succeeds, where its parameters tell.
fn writes_after_update(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<Option<Vec<ClusterWrite>>> {
    let Some(update) = have.history.known().and_then(History::in_progress) else { return Ok(None) };
    let Some(after) = foresee::cluster_after(cluster, &update.params) else { return Ok(None) };
    let mut later = Plan::default();
    match writes(spec, have, &after, memory, &mut later) {
        Ok(writes) => {
            plan.diff = later.diff;
            Ok(Some(writes))
        }
        Err(Stop::Fails(error)) => {
            plan.warn(format!("if the update in progress succeeds, {error}"));
            Ok(None)
        }
        Err(need) => Err(need),
    }
}

fn in_flight<'a>(
    have: &'a Observed,
    cluster: &Cluster,
    plan: &mut Plan,
) -> Planned<(Option<InFlight>, &'a History)> {
    let history = History::of(&have.history, Need::History, &mut plan.warnings)?;
    Ok((history.in_flight(&Resource::Cluster, &cluster.lifecycle), history))
}

/// Every write, in order. Diffs, warnings and what is missing go to `plan`.
fn writes(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<Vec<ClusterWrite>> {
    let vpc = &cluster.resources_vpc_config;
    let versions = version::steps(spec, have, cluster, memory, plan)?;
    let (rollback, upgrade) =
        if version::upgrades(spec, cluster) { (Vec::new(), versions) } else { (versions, Vec::new()) };
    let (support_first, support_last) = version::support_steps(spec, have, cluster, plan)?;
    let modes = settings::authentication_steps(spec, cluster, &mut plan.diff)?;
    let last_mode = spec.mode_after(cluster.authentication_mode());
    access::check_mode_suits(spec, last_mode)?;
    access::check_caller_can_enter(spec, have, memory, last_mode)?;
    let mode = |name: &'static str| modes.contains(&name).then_some(Update::AuthenticationMode(name));
    let groups = network::group_ids(spec, have, plan)?.filter(|groups| {
        plan.diff.manage("security_groups", &vpc.security_group_ids, Some(&groups.to_set())).is_some()
    });

    // First what EKS is likeliest to refuse for reasons that cannot be read, so that a refusal
    // leaves the cluster as it was.
    let mut early: Vec<Update> = Vec::new();
    early.extend(support_first.clone().filter(|_| !rollback.is_empty()));
    let support_first = support_first.filter(|_| rollback.is_empty());
    early.extend(rollback);
    early.extend(network::subnets(spec, vpc, have, plan)?);
    early.extend(groups.map(Update::SecurityGroups));
    early.extend(settings::endpoint_access(spec, vpc, &mut plan.diff)?);
    early.extend(mode("API_AND_CONFIG_MAP"));
    early.extend(remote_networks::update(spec, cluster, &mut plan.diff)?);

    // Access entries come before the move to API, which stops the aws-auth ConfigMap from working.
    let to_api = modes.contains(&"API");
    let migration = match spec.migrate_aws_auth {
        true => rows::plan(spec, have, cluster, to_api, memory, plan)?,
        false => Migration::default(),
    };
    let access = access::writes(spec, have, &migration, memory, plan)?;
    // A change of mode cannot be undone, so a misspelt policy must show before it.
    if let Fact::Denied(denial) = &have.access.offered
        && !modes.is_empty()
    {
        return Err(denial.clone().into());
    }
    if to_api {
        lockout::check_api_mode(spec, have, &migration, &access, memory, plan)?;
    }
    // What AWS alone can tell comes first, since Kubernetes may be out of reach.
    if to_api && !spec.migrate_aws_auth {
        rows::plan(spec, have, cluster, to_api, memory, plan)?;
    }
    let tags = tags::plan(&spec.tags, &cluster.arn, Resource::Cluster, &cluster.tags, &mut plan.diff)?;
    let tags = tags.into_iter().map(ClusterWrite::Tags);

    // The upgrade is the longest, and comes last so that a run need not wait for it.
    let diff = &mut plan.diff;
    let protection =
        diff.manage("deletion_protection", &cluster.deletion_protection, spec.deletion_protection.as_ref());
    let mut late: Vec<Update> = Vec::new();
    late.extend(protection.copied().map(Update::DeletionProtection));
    late.extend(mode("API"));
    late.extend(
        diff.manage("logging", &cluster.enabled_logs(), spec.logging.as_ref()).cloned().map(Update::Logging),
    );
    let zonal_shift =
        diff.manage("zonal_shift", &cluster.zonal_shift_config.enabled, spec.zonal_shift.as_ref());
    late.extend(zonal_shift.copied().map(Update::ZonalShift));
    late.extend(settings::auto_mode_update(spec, cluster, diff)?);
    let tier = cluster.control_plane_scaling_config.tier.as_deref().unwrap_or("standard");
    if let Some(wanted) = spec.scaling_tier.as_ref().filter(|wanted| *wanted != tier) {
        diff.add("control_plane_scaling_config", json!({"tier": tier}), json!({"tier": wanted}));
        late.push(Update::ScalingTier(wanted.clone()));
    }
    late.extend(settings::encryption(spec, cluster, plan)?);
    late.extend(support_first.into_iter().chain(upgrade).chain(support_last));

    early.iter().chain(&late).for_each(|update| costs::of_update(update, cluster, have, &mut plan.diff));
    let updates = |updates: Vec<Update>| updates.into_iter().map(ClusterWrite::Update);
    let logs = log_group::writes(spec.log_retention_days, have.log_group.as_ref(), plan);
    Ok(updates(early).chain(access).chain(tags).chain(logs).chain(updates(late)).collect())
}
