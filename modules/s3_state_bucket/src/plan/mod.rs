//! From what was observed to the writes, in the order in which they are made.

mod delete;
mod settings;
#[cfg(test)]
mod tests;

use converge_common::{Memory, State, Stop};
pub use settings::expected;

use crate::observed::{Found, Need, Observed};
use crate::params::Spec;
use crate::write::{Plan, Write};

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory<Write, Observed>) -> Result<Plan, Stop<Need>> {
    let mut plan = match &have.found {
        Found::Nothing if spec.state == State::Absent => return Ok(Plan::default()),
        Found::Nothing => settings::create(spec, have)?,
        Found::Settings(bucket) => settings::update(spec, have, bucket)?,
        Found::Contents(contents) => delete::delete(spec, have, contents, memory)?,
    };
    if have.owner.is_none() {
        plan.warn(
            "the bucket's owner is not checked, since this endpoint has no STS to name the caller's account",
        );
    }
    Ok(plan)
}
