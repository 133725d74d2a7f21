//! What one kind of resource implements: how to observe, plan and apply. The engine does the rest.

use std::rc::Rc;
use std::time::Instant;

use crate::engine::journal::Journal;
use crate::{Action, Error, Memory, Plan, Result, Stop, Wait, Write, progress};

pub type PlanOf<R> = Plan<<R as Reconciler>::Write, <R as Reconciler>::Pending>;
pub type MemoryOf<R> = Memory<<R as Reconciler>::Write, <R as Reconciler>::Observed>;

/// One kind of resource. It has no schema and is no process, so any module can use it.
///
/// The engine observes, plans, carries out the first step and starts over, until the plan is empty.
/// A reconciler never sleeps, never retries a write, remembers nothing between calls and never learns
/// whether it runs in check mode. Each of its reads goes through [`crate::retry::read`].
#[allow(async_fn_in_trait, reason = "a run stays on one thread, so no future needs to be Send")]
pub trait Reconciler {
    /// How many observations in a row must give the same writes, before the first write and after
    /// the last. More than one is for a service whose reads alternate between an old and a new value.
    /// A first observation that finds nothing to do is always enough.
    const AGREEING_READS: u32 = 1;

    /// How many earlier observations [`Memory::observations`] keeps, the first and the latest among them.
    /// A run can replan for an hour, so a reconciler whose observations are large keeps just those two.
    const OBSERVATIONS_KEPT: usize = 32;

    /// The wanted state.
    type Spec;
    /// What is known about the world. What only some plans need is a [`crate::Fact`].
    type Observed;
    /// Names a fact that [`Reconciler::plan`] can ask for.
    type Need: PartialEq;
    type Write: Write;
    /// What [`Reconciler::poll`] looks at.
    type Pending;

    /// Reads what every plan needs, which is all that a run with nothing to do should cost.
    async fn observe(&self, spec: &Self::Spec, memory: &MemoryOf<Self>) -> Result<Self::Observed>;

    /// Reads a fact that the planner has asked for into `have`.
    /// A planner that asks for none needs no such method.
    async fn read(&self, _spec: &Self::Spec, _need: &Self::Need, _have: &mut Self::Observed) -> Result<()> {
        Ok(())
    }

    /// Decides, with no client and no clock. What cannot be reached fails here, before any write.
    fn plan(
        spec: &Self::Spec,
        have: &Self::Observed,
        memory: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<Self::Need>>;

    /// Reads again what `write` rests on, and says whether that is still as in `planned_from`.
    ///
    /// It is called straight before every try at a write. A delete, and a write that sends back
    /// values that it read, must check here; any other write answers `true` without a request. On
    /// `false` the engine observes and plans again.
    async fn confirm(
        &self,
        spec: &Self::Spec,
        write: &Self::Write,
        planned_from: &Self::Observed,
    ) -> Result<bool>;

    /// Sends one write, once. An error's [`crate::Retry`] tells the engine whether to try again.
    async fn apply(
        &self,
        spec: &Self::Spec,
        write: &Self::Write,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Self::Pending>>;

    async fn poll(&self, spec: &Self::Spec, pending: &Self::Pending) -> Result<Progress>;

    /// What the [`Memory`] keeps of an observation, for a resource whose observations can be large.
    fn to_remember(_spec: &Self::Spec, have: &Rc<Self::Observed>) -> Rc<Self::Observed> {
        have.clone()
    }

    /// Whether `have` can show the effect of `write`. A write that is no longer planned counts as
    /// having taken effect, which would be wrong if, say, its resource has been deleted meanwhile.
    fn can_show(_write: &Self::Write, _planned_from: &Self::Observed, _have: &Self::Observed) -> bool {
        true
    }
}

/// What became of a write.
#[derive(Debug)]
pub enum Outcome<P> {
    /// It has taken effect, and the plan's next write may follow at once.
    Done,
    /// As [`Outcome::Done`], and a read has shown it. If it is planned again, another writer has undone it.
    Seen,
    /// It was accepted, and must be read back before the next write.
    ReadBack,
    /// It started an operation.
    Started(Wait<P>),
    /// It was turned away with this error, because of the operation to wait for.
    Blocked(Wait<P>, Error),
    /// It had no effect. The next plan finds it as [`crate::Fate::Skipped`], with this answer of AWS's.
    Skipped(Option<Error>),
}

impl<P> Outcome<P> {
    pub fn map<Q>(self, wrap: impl Fn(P) -> Q) -> Outcome<Q> {
        match self {
            Self::Done => Outcome::Done,
            Self::Seen => Outcome::Seen,
            Self::ReadBack => Outcome::ReadBack,
            Self::Skipped(answer) => Outcome::Skipped(answer),
            Self::Started(wait) => Outcome::Started(wait.map(wrap)),
            Self::Blocked(wait, error) => Outcome::Blocked(wait.map(wrap), error),
        }
    }
}

/// What one poll saw.
#[derive(Debug)]
pub enum Progress {
    Done,
    /// Not yet. The text is the status, which progress and a timeout's message show.
    Waiting(String),
    /// It will never be done.
    Failed(Error),
}

/// The engine's side of one try at a write.
pub struct Attempt<'a> {
    pub(crate) action: &'a Action,
    pub(crate) token: &'a str,
    pub(crate) journal: &'a Journal,
    pub(crate) started: Instant,
}

impl Attempt<'_> {
    /// An idempotency token: random, and the same for every try at this write.
    pub fn token(&self) -> &str {
        self.token
    }

    /// For a write of many requests: AWS has accepted one, so the run has changed something even
    /// if the rest fails. `status` is shown as progress.
    pub fn advanced(&self, status: &str) {
        self.journal.accept(self.token, self.action);
        progress::waiting(self.action.operation, status, self.started.elapsed());
    }
}

/// How a reconciliation that did not fail ended. A module makes its result's fields from this.
pub struct Reconciled<R: Reconciler> {
    /// The last observation.
    pub observed: Rc<R::Observed>,
    /// What was planned from it: all the work in check mode, and otherwise whatever did not show yet.
    pub remaining: PlanOf<R>,
    pub memory: MemoryOf<R>,
}
