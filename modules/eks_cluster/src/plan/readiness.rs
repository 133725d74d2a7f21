//! Holds an upgrade against the cluster's insights, before the first write and again before each hop.

use converge_common::{Error, Step, Stop};
use converge_eks::Cluster;
use converge_eks::names::minor;

use super::types::{Memory, Plan, Planned};
use crate::insights::{self, Moves, Readiness, Upgrade};
use crate::observed::{Need, Observed};
use crate::pending::ClusterPending;
use crate::spec::{InsightCheck, Spec};
use crate::write::{ClusterWrite, Update};

/// Looks at a finished plan. It fails, warns, or puts a refresh of the insights first.
pub(super) fn check(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<()> {
    let hops: Vec<u32> = plan.writes().filter_map(hop).collect();
    let Some((next, &to)) = hops.first().zip(hops.last()) else { return Ok(()) };
    let may_refresh = match spec.insights {
        InsightCheck::Skipped => return Ok(()),
        InsightCheck::AsListed => false,
        // They are judged when the wait is over, which may take long and change them.
        InsightCheck::Refreshed if matches!(plan.steps[0], Step::Wait(_)) => return Ok(()),
        InsightCheck::Refreshed => true,
    };
    let from = next - 1;
    let listed = have.insights.require(Need::Insights).map_err(explained)?;
    let way_past = "set `force_update_version: true`";
    let readiness =
        Readiness::of(listed, &Upgrade { from, to, moves: Moves::default(), ignores: &|_| false, way_past });

    let is_refreshed = memory.observations().any(|earlier| {
        earlier.refresh.known().is_some() && earlier.live().is_some_and(|it| it.version == cluster.version)
    });
    let has_just_moved = memory.accepted().any(|record| hop(&record.write) == Some(from));
    if is_refreshed {
        insights::require_current(listed, from).map_err(without_insights)?;
    } else if may_refresh && (has_just_moved || readiness.is_in_doubt()) {
        let latest = have.refresh.require(Need::Refresh).map_err(explained)?;
        plan.steps.insert(0, Step::Wait(latest.clone().until_next().map(ClusterPending::Refresh)));
        return Ok(());
    }
    if !readiness.refusals.is_empty() {
        return Err(Error::refused(readiness.refusals.join("; and ")).into());
    }
    plan.warnings.extend(readiness.warnings);
    Ok(())
}

/// The minor that a write upgrades to, if it does.
fn hop(write: &ClusterWrite) -> Option<u32> {
    match write {
        ClusterWrite::Update(Update::Upgrade(version)) => minor(version),
        _ => None,
    }
}

/// For a failure to read or refresh the insights.
pub fn without_insights(error: Error) -> Error {
    insights::unknown_readiness(error, "force_update_version: true")
}

fn explained(stop: Stop<Need>) -> Stop<Need> {
    match stop {
        Stop::Fails(error) => without_insights(error).into(),
        needs => needs,
    }
}
