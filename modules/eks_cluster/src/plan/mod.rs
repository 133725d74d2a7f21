//! Decides what a cluster needs.

mod access;
mod create;
mod delete;
mod network;
mod settings;
mod types;
mod update;
mod version;

use converge_common::State;
use converge_eks::Resource;

pub use types::{Memory, Plan, Planned};

use crate::observed::Observed;
use crate::probe;
use crate::spec::Spec;

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Planned<Plan> {
    let implies_wait = spec.wait_for_endpoint || !spec.access_entries.is_empty();
    let mut plan = Plan { implies_wait, ..Plan::default() };
    match (spec.state, have.live()) {
        (State::Absent, _) => delete::plan(spec, have, memory, &mut plan)?,
        (State::Present, None) => create::plan(spec, have, &mut plan)?,
        (State::Present, Some(cluster)) if cluster.lifecycle.has_failed() => {
            return Err(cluster.lifecycle.failure("it", "a failed cluster can only be deleted").into());
        }
        (State::Present, Some(cluster)) => {
            update::plan(spec, have, cluster, &mut plan)?;
            match probe::until_ready(cluster) {
                _ if !spec.wait_for_endpoint => {}
                Some(ready) => plan.final_checks.push(ready),
                None => plan.wait(Resource::Cluster.until_active()),
            }
        }
    }
    Ok(plan)
}
