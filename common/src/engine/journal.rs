//! What a run has done so far. It lives outside the engine, so that a signal, a timeout or a panic
//! still ends in a true result.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;

use crate::{Action, Diff, Error, Plan, Write, progress};

/// A run's journals: the task's own, and one for each part that the task has.
#[derive(Default)]
pub(crate) struct Journals {
    pub own: Rc<Journal>,
    parts: RefCell<Vec<Rc<Journal>>>,
}

#[derive(Default)]
pub(crate) struct Journal(RefCell<Entries>);

#[derive(Default)]
pub(crate) struct Entries {
    /// The resource's path, such as `nodegroups/web`.
    pub resource: String,
    /// The resource as messages name it, or the module until the arguments are read.
    pub title: String,
    /// Each action, with its place among those of all parts.
    pub actions: Vec<(u64, Action)>,
    /// The tokens of the writes in `actions`.
    accepted: HashSet<String>,
    /// Writes that were sent and have no answer, by token: in flight, or with the reply lost.
    pub unanswered: Vec<(String, Action)>,
    /// Check mode found a change that it cannot list as an action.
    pub implies_change: bool,
    /// The resource was not seen in its wanted state.
    pub unconverged: bool,
    /// That is because an operation was left running.
    pub running: bool,
    pub warnings: Vec<String>,
    /// One diff for each reconciliation.
    pub diffs: Vec<Diff>,
    /// See [`crate::Recovery::carried_over`].
    pub carried_over: Option<Value>,
    /// What it is waiting for, and the last status that it saw.
    pub waiting: Option<Error>,
}

impl Journals {
    /// The journal of the part at the path `resource`, which is begun if there is none.
    pub fn part(&self, resource: String, title: String) -> Rc<Journal> {
        let mut parts = self.parts.borrow_mut();
        let at = parts.iter().position(|part| part.0.borrow().resource == resource).unwrap_or(parts.len());
        if at == parts.len() {
            parts.push(Rc::new(Journal(Entries { resource, title, ..Entries::default() }.into())));
        }
        parts[at].clone()
    }

    /// What the run was waiting for when it was cut short.
    pub fn last_wait(&self) -> Option<Error> {
        let parts = self.parts.borrow();
        parts.iter().rev().chain([&self.own]).find_map(|journal| journal.0.borrow().waiting.clone())
    }

    /// The task's own entries, and those of its parts.
    pub fn take(&self) -> (Entries, Vec<Entries>) {
        // A panic can come while a journal is being written. The others are still worth reporting.
        let take = |journal: &Rc<Journal>| {
            journal.0.try_borrow_mut().map(|mut entries| std::mem::take(&mut *entries)).unwrap_or_default()
        };
        (take(&self.own), self.parts.take().iter().map(take).collect())
    }
}

impl Entries {
    fn list(&mut self, mut action: Action) {
        static LISTED: AtomicU64 = AtomicU64::new(0);
        if action.resource.is_empty() {
            action.resource.clone_from(&self.resource);
        }
        self.actions.push((LISTED.fetch_add(1, Relaxed), action));
    }
}

impl Journal {
    pub fn with<T>(&self, edit: impl FnOnce(&mut Entries) -> T) -> T {
        edit(&mut self.0.borrow_mut())
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        self.with(|entries| {
            for warning in warnings {
                if !entries.warnings.contains(&warning) {
                    entries.warnings.push(warning);
                }
            }
        });
    }

    /// Marks a write as sent and not answered.
    pub fn send(&self, token: &str, action: &Action) {
        self.reject(token);
        self.with(|entries| entries.unanswered.push((token.to_owned(), action.clone())));
    }

    /// The write is known to have had no effect.
    pub fn reject(&self, token: &str) {
        self.with(|entries| entries.unanswered.retain(|(sent, _)| sent != token));
    }

    pub fn accept(&self, token: &str, action: &Action) {
        self.reject(token);
        self.with(|entries| {
            if entries.accepted.insert(token.to_owned()) {
                progress::note(&format!("{}: {}", action.operation, action.summary));
                entries.list(action.clone());
            }
        });
    }

    /// Check mode: reports `plan` instead of carrying it out.
    pub fn record_plan<W: Write, P>(&self, plan: &Plan<W, P>) {
        let assumed = |missing: &Error| {
            format!(
                "{}; check mode assumes that an earlier task sees to that",
                missing.to_string().trim_end_matches('.')
            )
        };
        self.warn(plan.warnings.iter().cloned().chain(plan.missing.iter().map(assumed)));
        self.with(|entries| {
            plan.writes().for_each(|write| entries.list(write.action()));
            entries.implies_change |= plan.implies_change;
            entries.unconverged |= !plan.steps.is_empty() || plan.missing.is_some() || plan.unconverged;
        });
    }
}
