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
    match &have.found {
        Found::Nothing if spec.state == State::Absent => Ok(Plan::default()),
        Found::Nothing => settings::create(spec, have),
        Found::Settings(bucket) => Ok(settings::update(spec, have, bucket)?),
        Found::Contents(contents) => delete::delete(spec, contents, have.target, memory),
    }
}
