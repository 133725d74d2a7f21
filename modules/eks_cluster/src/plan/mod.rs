//! Decides what a cluster needs.

mod access;
mod costs;
mod create;
mod delete;
mod foresee;
mod lockout;
mod migration;
mod network;
mod purge;
mod readiness;
mod release;
mod remote_networks;
mod rows;
mod settings;
mod types;
mod update;
mod version;

use converge_common::{Kind, State, Stop};
use converge_eks::endpoint::Endpoint;
use converge_eks::{Cluster, Resource};

pub use readiness::without_insights;
pub use types::{Memory, Plan, Planned};

use crate::observed::{Need, Observed};
use crate::pending::ClusterPending;
use crate::spec::Spec;

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Planned<Plan> {
    let planned = plan_as_observed(spec, have, memory);
    // An update that ended between the reads of the cluster and of its history shows in neither, and
    // may have removed the reason for a refusal.
    if let Err(Stop::Fails(error)) = &planned
        && matches!(error.kind, Kind::Refused | Kind::Immutable)
        && have.history.known().is_some()
    {
        have.rechecked.require(Need::Recheck)?;
    }
    planned
}

fn plan_as_observed(spec: &Spec, have: &Observed, memory: &Memory) -> Planned<Plan> {
    let implies_wait = spec.wait_for_endpoint || !spec.access_entries.is_empty();
    let mut plan = Plan { implies_wait, ..Plan::default() };
    match (spec.state, have.live()) {
        (State::Absent, _) => delete::plan(spec, have, memory, &mut plan)?,
        (State::Present, None) => create::plan(spec, have, memory, &mut plan)?,
        (State::Present, Some(cluster)) if cluster.lifecycle.has_failed() => {
            return Err(cluster.lifecycle.failure("it", "a failed cluster can only be deleted").into());
        }
        (State::Present, Some(cluster)) => {
            update::plan(spec, have, cluster, memory, &mut plan)?;
            final_checks(spec, cluster, memory, &mut plan);
        }
    }
    Ok(plan)
}

fn final_checks(spec: &Spec, cluster: &Cluster, memory: &Memory, plan: &mut Plan) {
    if !spec.wait_for_endpoint {
        return;
    }
    let Some(endpoint) = Endpoint::of(cluster) else { return plan.wait(Resource::Cluster.until_active()) };
    plan.final_checks.push(endpoint.until_ready().map(ClusterPending::Endpoint));
    if spec.wait_for_access {
        plan.final_checks
            .push(access::until_allowed(spec, cluster, endpoint, memory).map(ClusterPending::Access));
    }
}
