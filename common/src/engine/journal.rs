//! What a run has done so far. It lives outside the engine, so that a signal, a timeout or a panic
//! still ends in a true result.

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde_json::Value;

use super::part::{Part, PartOutcome, PartStatus};
use crate::secrets::scrub;
use crate::{Action, Diff, Error, Plan, Write, fields, progress};

/// A run's journals: the task's own, and one for each part that the task has.
#[derive(Default)]
pub(crate) struct Journals {
    pub own: Rc<Journal>,
    parts: RefCell<Vec<Rc<Journal>>>,
    outcomes: RefCell<Vec<PartOutcome>>,
    is_rehearsal: bool,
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
    /// In a rehearsal, what its plans found missing. That is a warning only if no other part makes it.
    pub(super) missing: Vec<Error>,
    is_rehearsal: bool,
}

impl Journals {
    pub(super) fn for_rehearsal() -> Self {
        Self { is_rehearsal: true, ..Self::default() }
    }

    /// The journal of the part at the path `resource`, which is begun if there is none.
    pub fn part(&self, resource: String, title: String) -> Rc<Journal> {
        let mut parts = self.parts.borrow_mut();
        let at = parts.iter().position(|part| part.0.borrow().resource == resource).unwrap_or(parts.len());
        if at == parts.len() {
            let entries = Entries { resource, title, is_rehearsal: self.is_rehearsal, ..Entries::default() };
            parts.push(Rc::new(Journal(entries.into())));
        }
        parts[at].clone()
    }

    /// Records the plans of a rehearsal as this run's.
    pub(super) fn adopt(&self, plans: Vec<Entries>) {
        let mut actions = Vec::new();
        for plan in plans {
            let journal = self.part(plan.resource, plan.title);
            actions.extend(plan.actions.into_iter().map(|(place, action)| (place, action, journal.clone())));
            journal.warn(plan.warnings);
            plan.missing.iter().for_each(|missing| journal.assume(missing));
            journal.with(|entries| {
                entries.diffs.extend(plan.diffs);
                entries.implies_change |= plan.implies_change;
                entries.unconverged |= plan.unconverged;
            });
        }
        actions.sort_by_key(|(place, ..)| *place);
        actions.into_iter().for_each(|(_, action, journal)| journal.with(|entries| entries.list(action)));
    }

    /// Begins an outcome for each of `parts`, and returns the number of the first.
    pub(super) fn expect_parts(&self, parts: &[Part<'_>]) -> usize {
        let mut outcomes = self.outcomes.borrow_mut();
        outcomes.extend(parts.iter().map(|part| PartOutcome {
            name: part.name.clone(),
            resource: part.resource.clone(),
            status: PartStatus::NotStarted,
            message: None,
            carried_over: None,
        }));
        outcomes.len() - parts.len()
    }

    pub(super) fn note_part(&self, number: usize, status: PartStatus, failure: Option<&Error>) {
        let outcome = &mut self.outcomes.borrow_mut()[number];
        if status == PartStatus::Running {
            progress::part_started(&outcome.name);
        } else if outcome.status == PartStatus::Running {
            progress::part_ended(&outcome.name, failure);
        }
        (outcome.status, outcome.message) = (status, failure.map(|error| scrub(&error.to_string())));
    }

    /// What has become of each part so far. Call it before [`Journals::take`].
    pub fn outcomes(&self) -> Vec<PartOutcome> {
        let mut outcomes = self.outcomes.try_borrow().map(|all| all.clone()).unwrap_or_default();
        for journal in self.parts.borrow().iter() {
            let Ok(entries) = journal.0.try_borrow() else { continue };
            let has_written = !entries.actions.is_empty() || !entries.unanswered.is_empty();
            if let Some(settings) = entries.carried_over.as_ref().filter(|_| has_written)
                && let Some(outcome) = outcomes.iter_mut().find(|it| it.resource == entries.resource)
            {
                outcome.carried_over = Some(fields::of(settings.clone()));
            }
        }
        outcomes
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

    fn assume(&self, missing: &Error) {
        if self.with(|entries| entries.is_rehearsal) {
            return self.with(|entries| entries.missing.push(missing.clone()));
        }
        let missing = missing.to_string();
        let missing = missing.trim_end_matches('.');
        self.warn([format!("{missing}; check mode assumes that an earlier task sees to that")]);
    }

    /// Check mode: reports `plan` instead of carrying it out.
    pub fn record_plan<W: Write, P>(&self, plan: &Plan<W, P>) {
        self.warn(plan.warnings.iter().cloned());
        plan.missing.iter().for_each(|missing| self.assume(missing));
        self.with(|entries| {
            plan.writes().for_each(|write| entries.list(write.action()));
            entries.implies_change |= plan.implies_change;
            entries.unconverged |= !plan.steps.is_empty() || plan.missing.is_some() || plan.unconverged;
        });
    }
}
