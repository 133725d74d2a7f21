//! What a run has done so far. It lives outside the engine, so that a signal, a timeout or a panic
//! still ends in a true result.

use std::cell::RefCell;

use crate::{Action, Diff, Error, progress};

#[derive(Default)]
pub(crate) struct Journal(RefCell<Entries>);

#[derive(Default)]
pub(crate) struct Entries {
    /// What messages are about: the module until the arguments are read, then the resource.
    pub subject: String,
    pub check: bool,
    pub wants_diff: bool,
    pub actions: Vec<Action>,
    /// Writes that were sent and have no answer: in flight, or with the reply lost.
    pub unanswered: Vec<Action>,
    pub warnings: Vec<String>,
    pub diff: Diff,
    /// What the run is waiting for, and the last status that it saw.
    pub waiting: Option<Error>,
}

impl Journal {
    pub fn with<T>(&self, edit: impl FnOnce(&mut Entries) -> T) -> T {
        edit(&mut self.0.borrow_mut())
    }

    pub fn take(&self) -> Entries {
        self.0.take()
    }

    pub fn warn(&self, warnings: impl IntoIterator<Item = String>) {
        self.with(|entries| warnings.into_iter().for_each(|warning| add_new(&mut entries.warnings, warning)));
    }

    /// Marks a write as sent, and says whether an earlier try is still unanswered.
    pub fn send(&self, action: &Action) -> bool {
        self.with(|entries| {
            let earlier = entries.unanswered.contains(action);
            add_new(&mut entries.unanswered, action.clone());
            earlier
        })
    }

    /// The write is known to have had no effect.
    pub fn reject(&self, action: &Action) {
        self.with(|entries| entries.unanswered.retain(|sent| sent != action));
    }

    pub fn accept(&self, action: &Action) {
        self.reject(action);
        self.with(|entries| {
            if !entries.actions.contains(action) {
                progress::note(&format!("{}: {}", action.operation, action.summary));
                entries.actions.push(action.clone());
            }
        });
    }
}

fn add_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}
