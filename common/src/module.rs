//! What a module implements: how to observe, plan and apply. The engine does the rest.

use std::convert::Infallible;
use std::time::Instant;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::journal::Journal;
use crate::{Action, Common, Error, Fields, Plan, Result, Watch, aws, progress};

/// One kind of resource.
///
/// The engine observes, plans, carries out the first step and starts over, until the plan is empty.
/// A module never sleeps, never retries a write and never learns whether it runs in check mode.
#[allow(async_fn_in_trait, reason = "a run stays on one thread, so no future needs to be Send")]
pub trait Module: Sized {
    const NAME: &'static str;
    /// The default of `purge_tags`.
    const PURGE_TAGS: bool = true;
    /// Shared arguments that mean nothing to this module. They are accepted, with a warning.
    const IGNORES: &'static [&'static str] = &[];

    /// The module's own arguments. Its schema drives validation, `--schema`, `--help` and the docs.
    type Params: DeserializeOwned + JsonSchema;
    /// Documents the fields that the module returns. A planned creation has null for each one
    /// that [`Module::predict`] leaves out.
    type Returns: JsonSchema;
    /// The arguments once they are checked against each other.
    type Want;
    /// All that planning needs to know about the world.
    type Observed;
    type Write: Write;
    /// What [`Module::poll`] looks at.
    type Pending;

    /// Checks what the schema cannot. It runs before any request.
    fn want(params: Self::Params, common: &Common) -> Result<Self::Want>;

    /// The resource as messages name it, such as `EKS cluster prod`.
    fn subject(want: &Self::Want) -> String;

    async fn connect(want: &Self::Want, settings: &aws::Settings) -> Result<Self>;

    /// Reads, and only reads. Each request goes through [`crate::retry::read`].
    async fn observe(&mut self, want: &Self::Want) -> Result<Self::Observed>;

    /// Decides, with no client and no clock. What cannot be reached is an error here, before any write.
    fn plan(want: &Self::Want, have: &Self::Observed) -> Result<Plan<Self::Write, Self::Pending>>;

    /// Sends one write, once. An error's [`crate::Retry`] tells the engine whether to read, plan
    /// and try again.
    async fn apply(
        &mut self,
        want: &Self::Want,
        write: &Self::Write,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Self::Pending>>;

    async fn poll(&mut self, want: &Self::Want, pending: &Self::Pending) -> Result<Progress>;

    /// The resource's fields, for the result.
    fn report(&self, want: &Self::Want, have: &Self::Observed) -> Fields;

    /// The fields of a resource that is planned to be created, as far as the arguments determine
    /// them. `None` when nothing is to be created: the result then shows the resource as it is.
    fn predict(_want: &Self::Want, _have: &Self::Observed) -> Option<Fields> {
        None
    }

    /// How many reads in a row must agree before the first write and after the last. More than one
    /// is for a service whose reads alternate between an old and a new value. A first read that
    /// finds nothing to do is always enough.
    fn agreeing_reads(_want: &Self::Want) -> u32 {
        1
    }
}

/// One write, with every decision already made.
pub trait Write {
    fn action(&self) -> Action;

    /// The request carries [`Attempt::token`], so after a lost reply it can simply be sent again.
    /// Any other write is read and planned again first.
    fn has_token(&self) -> bool {
        false
    }

    /// The same write may rightly be needed again, as when a bucket refills while it is emptied.
    /// Any other write that is planned after it was accepted shows a lagging read.
    fn may_repeat(&self) -> bool {
        false
    }

    /// Runs on this machine whose writes give the same key take turns, in order of arrival.
    fn line(&self) -> Option<String> {
        None
    }
}

/// For a module that only reads.
impl Write for Infallible {
    fn action(&self) -> Action {
        match *self {}
    }
}

/// What became of a write.
#[derive(Debug)]
pub enum Applied<P> {
    /// It has taken effect, and the plan's next write may follow at once.
    Done,
    /// It was accepted, and must be read back before the next write.
    ReadBack,
    /// It started an operation.
    Started(Watch<P>),
    /// It was turned away with this error because of the operation to watch.
    Blocked(Watch<P>, Error),
    /// It had no effect, and the module has learnt from the answer not to plan it again.
    Skipped,
}

impl<P> Applied<P> {
    pub fn map<Q>(self, wrap: impl FnOnce(P) -> Q) -> Applied<Q> {
        match self {
            Self::Done => Applied::Done,
            Self::ReadBack => Applied::ReadBack,
            Self::Skipped => Applied::Skipped,
            Self::Started(watch) => Applied::Started(watch.map(wrap)),
            Self::Blocked(watch, error) => Applied::Blocked(watch.map(wrap), error),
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
        self.journal.accept(self.action);
        progress::waiting(self.action.operation, status, self.started.elapsed());
    }
}
