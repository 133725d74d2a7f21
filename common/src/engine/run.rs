//! One run of a module, or one part of it: its shared arguments, and the way in to the engine.

use std::fmt::Display;
use std::rc::Rc;

use futures_util::FutureExt;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::budget::RetryBudget;
use super::gate::Gate;
use super::journal::{Journal, Journals};
use super::state::Engine;
use super::wait;
use crate::aws::{self, Aws};
use crate::output::ending::Ending;
use crate::{
    Common, Module, Plan, Progress, Reconciled, Reconciler, Report, Result, Timeout, Wait, Write, input,
};

/// What all the parts of a run share.
pub(crate) struct Shared<'a> {
    pub check: bool,
    pub settings: aws::Settings,
    pub connection: OnceCell<Aws>,
    pub journals: &'a Journals,
}

#[derive(Clone)]
pub struct Run<'a> {
    shared: &'a Shared<'a>,
    common: Common,
    journal: Rc<Journal>,
    /// The journals of a part that is only being planned, which take the place of the run's.
    rehearsal: Option<Rc<Journals>>,
    pub(super) gate: Option<Rc<Gate>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(shared: &'a Shared<'a>, common: Common) -> Self {
        Self { shared, common, journal: shared.journals.own.clone(), rehearsal: None, gate: None }
    }

    /// This run, refusing any work or cost that the `approved` plan did not show.
    pub fn limited_to(self, approved: &Ending) -> Self {
        Self { gate: Some(Gate::new(approved).into()), ..self }
    }

    /// This run in check mode, with its plans recorded in `scratch`.
    pub(super) fn rehearsing_in(&self, scratch: Rc<Journals>) -> Self {
        Self { rehearsal: Some(scratch), ..self.clone() }
    }

    pub(super) fn journals(&self) -> &Journals {
        self.rehearsal.as_deref().unwrap_or(self.shared.journals)
    }

    /// The arguments that every module has.
    pub fn common(&self) -> &Common {
        &self.common
    }

    /// The connection arguments, for a module that may not need AWS at all.
    pub fn settings(&self) -> &aws::Settings {
        &self.shared.settings
    }

    /// The run's one connection, which the first caller opens.
    pub async fn connect(&self) -> Result<Aws> {
        self.shared.connection.get_or_try_init(|| Aws::connect(self.settings())).await.cloned()
    }

    pub fn is_check(&self) -> bool {
        self.shared.check || self.rehearsal.is_some()
    }

    /// Names the resource: by its path, such as `nodegroups/web`, and as messages do. A module that
    /// runs as a part keeps the part's name.
    pub fn set_subject(&self, resource: impl Into<String>, title: String) {
        if Rc::ptr_eq(&self.journal, &self.shared.journals.own) {
            self.journal.with(|entries| (entries.resource, entries.title) = (resource.into(), title));
        }
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.journal.warn([warning.into()]);
    }

    /// The task is not as wanted, for a reason that no write of this run removes.
    pub fn report_drift(&self, warning: impl Into<String>) {
        self.warn(warning);
        self.journal.with(|entries| entries.unconverged = true);
    }

    /// This run, for one of several resources, which are named as for [`Run::set_subject`]. A part has
    /// a journal of its own and always waits. Parts may run side by side.
    pub fn part(&self, resource: impl Into<String>, title: impl Display) -> Self {
        let journal = self.journals().part(resource.into(), title.to_string());
        Self { common: Common { wait: true, ..self.common.clone() }, journal, ..self.clone() }
    }

    /// Runs the module `M` as this part. The arguments are read as any task's, and it waits
    /// unless they say `wait: false`. Unlike a task's, its `tags` may hold Converge's own.
    pub async fn module<M: Module>(&self, mut arguments: Value) -> Result<Report> {
        let marks = crate::tags::take_marks(&mut arguments);
        let given = input::parse::<M::Params>(arguments.to_string().as_bytes(), M::SIGNATURE)?;
        self.journal.warn(given.warnings);
        let wait_timeout = given.common.wait_timeout.or(self.common.wait_timeout);
        let tags = given.common.tags.with_marks(marks)?;
        let run = Self {
            common: Common { wait: arguments["wait"] != false, wait_timeout, tags, ..given.common },
            ..self.clone()
        };
        M::run(given.params, &run).boxed_local().await
    }

    /// Brings one resource to `spec`, or in check mode records what that would take.
    pub async fn converge<R: Reconciler>(&self, reconciler: &R, spec: &R::Spec) -> Result<Reconciled<R>> {
        let mut engine = Engine::new(reconciler, spec, &self.common, &self.journal);
        engine.gate = self.gate.as_deref();
        if self.is_check() {
            engine.check().boxed_local().await
        } else {
            engine.converge().boxed_local().await
        }
    }

    /// Polls `condition` until it is done, and says whether any poll found it unfinished. `what`
    /// completes "waiting for ...". Check mode polls once, and reports unfinished work as not converged.
    pub async fn wait_until(
        &self,
        timeout: Timeout,
        what: &str,
        mut condition: impl AsyncFnMut() -> Result<Progress>,
    ) -> Result<bool> {
        if !self.is_check() {
            let (wait, limit) = (Wait::new(timeout, what, ()), self.common.limit(timeout));
            return wait::until_done(&wait, limit, &self.journal, condition, |_| {}).boxed_local().await;
        }
        let is_unfinished = match condition().await? {
            Progress::Failed(error) => return Err(error),
            progress => matches!(progress, Progress::Waiting(_)),
        };
        self.journal.with(|entries| entries.unconverged |= is_unfinished);
        Ok(is_unfinished)
    }

    /// Repeats `reads` while they fail as [`crate::Retry::Lag`] or [`crate::Retry::Conflict`], within
    /// the limits that an observation has.
    pub async fn read_through_lag<T>(&self, reads: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        RetryBudget::new(&self.common, &self.journal).read_through_lag(reads).boxed_local().await
    }

    /// In check mode, records a plan that was made for a state that earlier plans would lead to.
    pub fn record_plan<W: Write, P>(&self, plan: &Plan<W, P>) {
        self.journal.with(|entries| entries.diffs.push(plan.diff.clone()));
        self.journal.record_plan(plan);
    }
}
