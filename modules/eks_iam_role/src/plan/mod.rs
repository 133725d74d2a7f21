//! Decides what a role needs.

mod absent;
mod inline;
mod managed;
mod policies;
mod present;
mod types;

use converge_common::{State, Stop};
pub use types::{Memory, Pending, Plan};

use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::RoleWrite;

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
    let mut plan = Plan::default();
    let changes = match (spec.state, &have.role) {
        (State::Present, None) => present::create(spec, have, &mut plan)?,
        (State::Present, Some(role)) => present::update(spec, have, role, &mut plan)?,
        (State::Absent, None) => Vec::new(),
        (State::Absent, Some(role)) => absent::remove(spec, have, role, memory, &mut plan)?,
    };
    for change in changes {
        plan.write(RoleWrite { role: spec.name.clone(), id: have.id().cloned(), change });
    }
    Ok(plan)
}
