//! One part of a task that has many: what it does, and what it comes after.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{Fields, Module, Report, Result, Run};

/// A module's work, or a part's, under way.
pub type Running<'a> = LocalBoxFuture<'a, Result<Report>>;
/// A module's `as_part`, which [`crate::entry_point`] defines. It takes the module's arguments.
pub type AsPart = for<'a> fn(Value, &'a Run<'a>) -> Running<'a>;

pub struct Part<'a> {
    pub(super) name: String,
    pub(super) resource: String,
    pub(super) path: Option<String>,
    pub(super) after: Vec<String>,
    pub(super) using: Vec<String>,
    pub(super) foreseen: Rc<BTreeMap<String, Value>>,
    pub(super) always_runs: bool,
    pub(super) work: Box<dyn Work + 'a>,
}

pub(super) trait Work {
    fn start<'r>(&'r self, run: &'r Run<'r>, earlier: &'r Results) -> Running<'r>;
}

impl<F: AsyncFn(&Run<'_>, &Results) -> Result<Report>> Work for F {
    fn start<'r>(&'r self, run: &'r Run<'r>, earlier: &'r Results) -> Running<'r> {
        Box::pin(self(run, earlier))
    }
}

impl<'a> Part<'a> {
    /// `name` is its resource's path, such as `roles/web`. `work` is called in check mode to plan the
    /// part, and in a real run again if there is something to do.
    pub fn new(
        name: impl Into<String>,
        work: impl AsyncFn(&Run<'_>, &Results) -> Result<Report> + 'a,
    ) -> Self {
        let name = name.into();
        Self {
            resource: name.clone(),
            name,
            path: None,
            after: Vec::new(),
            using: Vec::new(),
            foreseen: Rc::default(),
            always_runs: false,
            work: Box::new(work),
        }
    }

    /// A part that runs another module with these arguments.
    pub fn module(name: impl Into<String>, module: AsPart, arguments: Value) -> Self {
        Self::new(name, async move |run, _| module(arguments.clone(), run).await)
    }

    /// As [`Part::module`], for a module that has no `as_part`.
    pub fn of<M: Module>(name: impl Into<String>, arguments: Value) -> Self {
        Self::new(name, async move |run, _| run.module::<M>(arguments.clone()).await)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// For a second part on the resource that another is named after.
    pub fn on(self, resource: impl Into<String>) -> Self {
        Self { resource: resource.into(), ..self }
    }

    /// Where the arguments ask for it, such as `nodegroups[1]`. Its errors carry this path.
    pub fn at(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }

    /// It starts once these parts have succeeded. A name that no part has is passed over.
    pub fn after(mut self, parts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.after.extend(parts.into_iter().map(Into::into));
        self
    }

    /// As [`Part::after`], and it reads that part's result, so it is also planned after it.
    pub fn using(mut self, part: impl Into<String>) -> Self {
        self.using.push(part.into());
        self
    }

    /// It is planned as if the resource `key` of [`crate::reads::shared`] had these members already,
    /// or with null, as if that were gone.
    pub fn foreseeing(mut self, key: String, changes: Value) -> Self {
        Rc::make_mut(&mut self.foreseen).insert(key, changes);
        self
    }

    /// Sets all that it is [`Part::foreseeing`], which many parts may share.
    pub fn foreseeing_only(self, foreseen: Rc<BTreeMap<String, Value>>) -> Self {
        Self { foreseen, ..self }
    }

    /// A real run calls it even if its plan is empty, since it has checks that check mode skips.
    pub fn always(self) -> Self {
        Self { always_runs: true, ..self }
    }
}

/// What the parts that have ended returned, by name.
#[derive(Default)]
pub struct Results(pub(super) RefCell<HashMap<String, Report>>);

impl Results {
    /// One field of a part's result, or null.
    pub fn field(&self, part: &str, name: &str) -> Value {
        self.0.borrow().get(part).and_then(|report| report.fields.get(name).cloned()).unwrap_or_default()
    }

    /// Takes out a part's fields, which are to stand at `path` in `whole`.
    pub fn take(&self, part: &str, path: &str, whole: &mut Report) -> Option<Fields> {
        let report = self.0.borrow_mut().remove(part)?;
        whole.unknown.extend(report.unknown.iter().map(|inner| format!("{path}.{inner}")));
        Some(report.fields)
    }
}

/// What became of a part.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PartOutcome {
    /// The part, such as `nodegroups/web`.
    pub name: String,
    /// `not_started` means that something it needs has failed, or that the run was cut short before its turn.
    pub status: PartStatus,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The part's own `carried_over`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub carried_over: Option<Fields>,
    #[serde(skip)]
    pub resource: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartStatus {
    NotStarted,
    Running,
    Done,
    Failed,
}
