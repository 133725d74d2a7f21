//! A plan: the steps from what was observed to what is wanted, as plain data.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{Error, Write};

/// A write, as the result lists it. It also identifies the write: the engine never repeats an
/// action that AWS has accepted, so a summary must not depend on anything that the write changes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, JsonSchema)]
pub struct Action {
    /// AWS's name for the call.
    pub operation: &'static str,
    /// What the call does, in words.
    pub summary: String,
}

impl Action {
    pub fn new(operation: &'static str, summary: impl Into<String>) -> Self {
        Self { operation, summary: summary.into() }
    }
}

/// Which limit a wait runs against, when `wait_timeout` is not given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    Operation,
    Update,
    /// Standing behind others: the clock restarts whenever the status changes.
    Line,
}

/// Something to poll until it is done.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch<P> {
    /// Completes "waiting for ...".
    pub what: String,
    pub clock: Clock,
    /// How many polls in a row must say "done".
    pub confirmations: u32,
    pub pending: P,
}

impl<P> Watch<P> {
    pub fn new(clock: Clock, what: impl Into<String>, pending: P) -> Self {
        Self { what: what.into(), clock, confirmations: 1, pending }
    }

    pub fn confirmed(self, confirmations: u32) -> Self {
        Self { confirmations, ..self }
    }

    /// Wraps what is polled, for a module whose own enum holds a shared one.
    pub fn map<Q>(self, wrap: impl FnOnce(P) -> Q) -> Watch<Q> {
        let Self { what, clock, confirmations, pending } = self;
        Watch { what, clock, confirmations, pending: wrap(pending) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step<W, P> {
    Write(W),
    /// Work that is already under way. It is no change, and as the last step it needs `wait`.
    Wait(Watch<P>),
}

/// The managed values that differ, under their arguments' names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Diff {
    /// The values as they were.
    pub before: Map<String, Value>,
    /// The values as they are wanted.
    pub after: Map<String, Value>,
}

impl Diff {
    /// Records one value. Null on a side leaves the name out there.
    pub fn add(&mut self, name: &str, before: impl Serialize, after: impl Serialize) {
        let before = serde_json::to_value(before).unwrap_or_default();
        let after = serde_json::to_value(after).unwrap_or_default();
        if before == after {
            return;
        }
        for (side, value) in [(&mut self.before, before), (&mut self.after, after)] {
            if !value.is_null() {
                side.insert(name.to_owned(), value);
            }
        }
    }

    /// Compares a setting with its argument, unless that is omitted. If they differ, records that
    /// and returns the wanted value.
    pub fn manage<'a, T: PartialEq + Serialize + ?Sized>(
        &mut self,
        name: &str,
        have: &T,
        want: Option<&'a T>,
    ) -> Option<&'a T> {
        want.filter(|want| *want != have).inspect(|want| self.add(name, have, want))
    }

    /// Records a creation with the members of `settings`, an object, that are not null.
    pub fn create(&mut self, settings: impl Serialize) {
        self.add("state", "absent", "present");
        if let Ok(Value::Object(settings)) = serde_json::to_value(settings) {
            settings.iter().for_each(|(name, value)| self.add(name, (), value));
        }
    }

    pub fn delete(&mut self) {
        self.add("state", "present", "absent");
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.before.contains_key(name) || self.after.contains_key(name)
    }
}

/// Every step that can be foreseen, in order, also those behind a wait. No steps means converged.
#[derive(Clone, Debug)]
pub struct Plan<W, P> {
    pub steps: Vec<Step<W, P>>,
    pub diff: Diff,
    pub warnings: Vec<String>,
    /// Wait for the last step even without `wait`.
    pub implies_wait: bool,
    /// A check to pass once no step is left. Check mode skips it.
    pub finally: Option<Watch<P>>,
    /// Something missing that an earlier task may create. It fails a real run; in check mode,
    /// where that task did nothing, it is a warning.
    pub missing: Option<Error>,
}

impl<W, P> Default for Plan<W, P> {
    fn default() -> Self {
        Self {
            steps: Vec::new(),
            diff: Diff::default(),
            warnings: Vec::new(),
            implies_wait: false,
            finally: None,
            missing: None,
        }
    }
}

impl<W, P> Plan<W, P> {
    pub fn write(&mut self, write: W) {
        self.steps.push(Step::Write(write));
    }

    pub fn wait(&mut self, watch: Watch<P>) {
        self.steps.push(Step::Wait(watch));
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    pub fn writes(&self) -> impl Iterator<Item = &W> {
        self.steps.iter().filter_map(|step| match step {
            Step::Write(write) => Some(write),
            Step::Wait(_) => None,
        })
    }
}

impl<W: Write, P> Plan<W, P> {
    pub fn actions(&self) -> Vec<Action> {
        self.writes().map(Write::action).collect()
    }
}
