//! Decides what a role needs.

mod absent;
mod inline;
mod managed;
mod policies;
mod present;
mod presets;
mod tags;
mod types;

use converge_common::{Error, State, Stop};
pub use types::{Memory, Pending, Plan};

use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::RoleWrite;

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
    let mut plan = Plan::default();
    if let (Some((key, value)), Some(role)) = (&spec.owner, &have.role)
        && role.tags.get(key) != Some(value)
    {
        let cause = format!("role {} lacks the tag {key}={value}, so it is somebody else's", role.name);
        if spec.state == State::Present {
            return Err(Error::refused(format!("{cause}, and is left alone")).into());
        }
        plan.warn(format!("{cause}, and stays"));
        return Ok(plan);
    }
    let changes = match (spec.state, &have.role) {
        (State::Present, None) => present::create(spec, have, &mut plan)?,
        (State::Present, Some(role)) => present::update(spec, have, role, memory, &mut plan)?,
        (State::Absent, None) => Vec::new(),
        (State::Absent, Some(role)) => absent::remove(spec, have, role, memory, &mut plan)?,
    };
    for change in changes {
        plan.write(RoleWrite { role: spec.name.clone(), id: have.id().cloned(), change });
    }
    Ok(plan)
}
