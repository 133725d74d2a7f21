//! One run of a module: its shared arguments, and the way in to the engine.

use futures_util::FutureExt;

use crate::aws::{self, Aws};
use crate::engine::Engine;
use crate::journal::Journal;
use crate::{Common, Plan, Reconciled, Reconciler, Result, Write};

#[derive(Clone)]
pub struct Run<'a> {
    pub(crate) common: Common,
    pub(crate) settings: &'a aws::Settings,
    pub(crate) journal: &'a Journal,
    /// The name that this part's values go under in the diff. `None` is the top level.
    pub(crate) diff_key: Option<String>,
}

impl Run<'_> {
    /// The arguments that every module has.
    pub fn common(&self) -> &Common {
        &self.common
    }

    /// The connection arguments, for a module that may not need AWS at all.
    pub fn settings(&self) -> &aws::Settings {
        self.settings
    }

    pub async fn connect(&self) -> Result<Aws> {
        Aws::connect(self.settings).await
    }

    pub fn is_check(&self) -> bool {
        self.journal.with(|entries| entries.check)
    }

    /// Names the resource as messages do, such as `EKS cluster prod`.
    pub fn set_subject(&self, subject: String) {
        self.journal.with(|entries| entries.subject = subject);
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.journal.warn([warning.into()]);
    }

    /// This run, for one of several resources. Its diff goes under `name`, and it always waits.
    /// Parts share the journal, and may run side by side.
    pub fn part(&self, name: impl Into<String>) -> Self {
        Self { common: Common { wait: true, ..self.common.clone() }, diff_key: Some(name.into()), ..*self }
    }

    /// Brings one resource to `spec`, or in check mode records what that would take.
    pub async fn converge<R: Reconciler>(&self, reconciler: &R, spec: &R::Spec) -> Result<Reconciled<R>> {
        let engine = Engine::new(reconciler, spec, &self.common, self.journal, self.diff_key.clone());
        if self.is_check() {
            engine.check().boxed_local().await
        } else {
            engine.converge().boxed_local().await
        }
    }

    /// In check mode, records a plan that was made for a state that earlier plans would lead to.
    pub fn record_plan<W: Write, P>(&self, plan: &Plan<W, P>) {
        self.journal.with(|entries| entries.diffs.push((self.diff_key.clone(), plan.diff.clone())));
        self.journal.record_plan(plan);
    }
}
