//! What a run has done so far. It lives outside the engine, so that a signal, a timeout or a panic
//! still ends in a true result.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::Value;

use crate::{Action, Diff, Error, Plan, Write, progress};

#[derive(Default)]
pub(crate) struct Journal(RefCell<Entries>);

#[derive(Default)]
pub(crate) struct Entries {
    /// What messages are about: the module until the arguments are read, then the resource.
    pub subject: String,
    pub check: bool,
    pub wants_diff: bool,
    pub actions: Vec<Action>,
    /// The tokens of the writes in `actions`.
    accepted: HashSet<String>,
    /// Writes that were sent and have no answer, by token: in flight, or with the reply lost.
    pub unanswered: Vec<(String, Action)>,
    /// Check mode found a change that it cannot list as an action.
    pub implies_change: bool,
    /// Some resource was not seen in its wanted state.
    pub unconverged: bool,
    /// That is because an operation was left running.
    pub running: bool,
    pub warnings: Vec<String>,
    /// One diff for each reconciliation, with the name that it goes under.
    pub diffs: Vec<(Option<String>, Diff)>,
    /// See [`Plan::carried_over`].
    pub carried_over: Option<Value>,
    /// What the run is waiting for, and the last status that it saw.
    pub waiting: Option<Error>,
}

impl Entries {
    pub fn about(subject: &str) -> Self {
        Self { subject: subject.to_owned(), ..Self::default() }
    }
}

impl Journal {
    pub fn with<T>(&self, edit: impl FnOnce(&mut Entries) -> T) -> T {
        edit(&mut self.0.borrow_mut())
    }

    pub fn take(&self) -> Entries {
        self.0.take()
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
                entries.actions.push(action.clone());
            }
        });
    }

    /// Check mode: reports `plan` instead of carrying it out.
    pub fn record_plan<W: Write, P>(&self, plan: &Plan<W, P>) {
        let assumed = |missing| format!("{missing}; check mode assumes that an earlier task sees to that");
        self.warn(plan.warnings.iter().cloned().chain(plan.missing.iter().map(assumed)));
        self.with(|entries| {
            entries.actions.extend(plan.actions());
            entries.implies_change |= plan.implies_change;
            entries.unconverged |= !plan.steps.is_empty() || plan.missing.is_some() || plan.unconverged;
        });
    }
}
