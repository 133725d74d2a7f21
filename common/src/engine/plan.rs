//! A plan: the steps from what was observed to what is wanted, as plain data.

use std::time::Duration;

use serde_json::Value;

use crate::{Action, Diff, Error};

/// One write, with every decision already made.
pub trait Write: Clone + PartialEq {
    type Key: PartialEq;

    /// What the write is aimed at, such as "the tags of this ARN" or "this incarnation of the group".
    ///
    /// The engine recognises a write by its key from one plan to the next, so the key leaves out
    /// whatever another writer could change, such as the rest of a merged document.
    fn key(&self) -> Self::Key;

    fn action(&self) -> Action;

    /// The request carries an idempotency token, so after a lost reply it can simply be sent again.
    /// Any other write is observed and planned again first.
    fn has_token(&self) -> bool {
        false
    }

    /// What it means when the write is planned again after AWS has accepted it.
    fn recurrence(&self) -> Recurrence {
        Recurrence::LagOrRival
    }

    /// Runs on this machine whose writes name the same queue take turns, in order of arrival.
    fn queue(&self) -> Option<String> {
        None
    }
}

/// Why a write that AWS has accepted can show up in a later plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recurrence {
    /// Either a read lags, or another writer has undone it.
    LagOrRival,
    /// Nobody can undo it, as with a delete or an upgrade, so a read lags. It is never sent again.
    Lag,
    /// It is rightly needed again, as when a bucket refills while it is emptied.
    Expected,
}

/// For a kind of write that a resource does not have.
impl Write for std::convert::Infallible {
    type Key = Self;

    fn key(&self) -> Self {
        *self
    }

    fn action(&self) -> Action {
        match *self {}
    }
}

/// Which limit a wait runs against, when `wait_timeout` is not given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timeout {
    Operation,
    /// Launching nodes. EKS takes over half an hour to give up on nodes that never join.
    NodeLaunch,
    Update,
    /// An update that may swap this many nodes.
    Roll(u32),
    /// Waiting behind other operations. The clock restarts whenever the status changes.
    Queue,
}

impl Timeout {
    pub(crate) fn default_limit(self) -> Duration {
        Duration::from_secs(match self {
            Self::Operation | Self::Queue => 1800,
            Self::NodeLaunch => 2700,
            Self::Update => 3600,
            // For each node EKS launches another, drains it, and then pauses for a minute.
            Self::Roll(nodes) => 3600 + 300 * u64::from(nodes),
        })
    }
}

/// Something to poll until it is done.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait<P> {
    /// Completes "waiting for ...".
    pub what: String,
    pub timeout: Timeout,
    /// How many polls in a row must say "done".
    pub confirmations: u32,
    pub pending: P,
    /// What a run without `wait` polls instead, for an operation that the resource's status is slow
    /// to show. It is done once the next run would see the operation.
    pub until_visible: Option<P>,
}

impl<P> Wait<P> {
    pub fn new(timeout: Timeout, what: impl Into<String>, pending: P) -> Self {
        Self { what: what.into(), timeout, confirmations: 1, pending, until_visible: None }
    }

    pub fn confirmed(self, confirmations: u32) -> Self {
        Self { confirmations, ..self }
    }

    /// Wraps what is polled, for a reconciler whose own enum holds a shared one.
    pub fn map<Q>(self, wrap: impl Fn(P) -> Q) -> Wait<Q> {
        let Self { what, timeout, confirmations, pending, until_visible } = self;
        Wait { what, timeout, confirmations, pending: wrap(pending), until_visible: until_visible.map(wrap) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step<W, P> {
    Write(W),
    /// Work that is already under way. It is no change, and as the last step it needs `wait`.
    Wait(Wait<P>),
}

/// Every step that can be foreseen, in order, also those behind a wait. No steps means converged.
#[derive(Clone, Debug)]
pub struct Plan<W, P> {
    pub steps: Vec<Step<W, P>>,
    pub diff: Diff,
    pub warnings: Vec<String>,
    /// Wait for the last step even without `wait`.
    pub implies_wait: bool,
    /// Checks to pass, in order, once no step is left. Check mode skips them.
    pub final_checks: Vec<Wait<P>>,
    /// Something missing that an earlier task may create. It fails a real run; in check mode,
    /// where that task did nothing, it is a warning.
    pub missing: Option<Error>,
    /// Check mode reports a change even if there is no write to list: the resource itself is `missing`.
    pub implies_change: bool,
    /// The resource is not as wanted, and no step can help. The run succeeds with `converged: false`.
    pub unconverged: bool,
    pub recovery: Recovery,
}

/// What a replacement needs in order to fail safely.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// Settings that a delete leaves on record nowhere but in this run. They are reported unless the
    /// run ends converged, or with its last operation running.
    pub carried_over: Option<Value>,
    /// If AWS refuses a step or its operation fails, plan again with [`crate::Memory::failure`] set,
    /// so that the planner can clean up. The run then fails with that error, once no step is left.
    pub cleans_up: bool,
    /// The same after any failure, a timeout too, for a run that holds something which it must give back.
    pub undoes: bool,
    /// What the clean-up has left in place, for the failure's message.
    pub left: Option<String>,
}

impl<W, P> Default for Plan<W, P> {
    fn default() -> Self {
        Self {
            steps: Vec::new(),
            diff: Diff::default(),
            warnings: Vec::new(),
            implies_wait: false,
            final_checks: Vec::new(),
            missing: None,
            implies_change: false,
            unconverged: false,
            recovery: Recovery::default(),
        }
    }
}

impl<W, P> Plan<W, P> {
    pub fn write(&mut self, write: W) {
        self.steps.push(Step::Write(write));
    }

    pub fn wait(&mut self, wait: Wait<impl Into<P>>) {
        self.steps.push(Step::Wait(wait.map(Into::into)));
    }

    /// Adds a wait whose end can change the plan, so that even a run without `wait` sits it out.
    pub fn wait_and_replan(&mut self, wait: Wait<impl Into<P>>) {
        self.wait(wait);
        self.implies_wait = true;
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

    /// The writes that no wait comes before.
    pub fn leading_writes(&self) -> impl Iterator<Item = &W> {
        self.steps.iter().map_while(|step| match step {
            Step::Write(write) => Some(write),
            Step::Wait(_) => None,
        })
    }
}

impl<W: Write, P> Plan<W, P> {
    /// Each step on a line: a write's operation, or `wait for ...`. Table tests compare these.
    pub fn outline(&self) -> Vec<String> {
        let line = |step: &Step<W, P>| match step {
            Step::Write(write) => write.action().operation.to_owned(),
            Step::Wait(wait) => format!("wait for {}", wait.what),
        };
        self.steps.iter().map(line).collect()
    }
}
