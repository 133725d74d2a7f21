//! A rival: another writer, what it does, and what of its work must survive the run.

use std::sync::Arc;

use converge_e2e::{Call, Outcome, Value, World};

use crate::sweep::state::State;

/// Every `error.kind` in which a run may end whose resource is taken away from under it.
pub const ANY_FAILURE: &[&str] = &["not_found", "immutable", "refused", "resource_failed", "timeout", "aws"];

type Act = dyn Fn(&World) -> bool + Send + Sync;
type Loss = dyn Fn(&Scene) -> Option<String> + Send + Sync;

#[derive(Clone)]
pub struct Rival {
    pub name: &'static str,
    /// Acts while one of the run's requests is held back. False if it cannot act at that moment.
    pub act: Arc<Act>,
    /// Says what of the rival's the run has destroyed, though the task does not name it.
    pub loss: Arc<Loss>,
    /// The reads that show what it did.
    pub seen_by: Vec<&'static str>,
    /// The writes that can undo what it did, besides the deletes.
    pub undone_by: &'static [&'static str],
    /// What it changes besides what the task names, as `State::without` takes it.
    pub touches: Vec<String>,
    /// The kinds of failure in which the run may rightly end.
    pub may_cause: &'static [&'static str],
    /// It changes something that the task names, so a run that never reads that again cannot know.
    pub contests: bool,
    /// No read but those in `seen_by` is answered differently for what it did.
    pub is_narrow: bool,
    /// It is a run of a module, whose requests would be throttled along with the other's.
    pub is_a_run: bool,
    /// The profile, node group or add-on that it acts on, as the log names it. Reads of others do not show it.
    pub child: Option<String>,
}

/// A case at its end.
pub struct Scene<'a> {
    pub world: &'a World,
    pub start: &'a State,
    /// The state just after the rival had acted.
    pub left: &'a State,
    /// The state once every operation is over.
    pub end: &'a State,
    pub run: &'a Outcome,
    /// Whether the run had made one of the reads in [`Rival::seen_by`] before the rival acted.
    pub read_before: bool,
    /// Whether it made all of them afterwards.
    pub read_after: bool,
    /// The run's requests that the simulator handled after the rival had acted.
    pub later: &'a [Call],
}

impl Rival {
    /// One that the run must succeed beside, and that has nothing to lose yet.
    pub fn new(
        name: &'static str,
        seen_by: &[&'static str],
        act: impl Fn(&World) -> bool + Send + Sync + 'static,
    ) -> Self {
        Rival {
            name,
            act: Arc::new(act),
            loss: Arc::new(|_| None),
            seen_by: seen_by.to_vec(),
            undone_by: &[],
            touches: Vec::new(),
            may_cause: &[],
            contests: false,
            is_narrow: false,
            is_a_run: false,
            child: None,
        }
    }

    pub fn loses(self, loss: impl Fn(&Scene) -> Option<String> + Send + Sync + 'static) -> Self {
        Rival { loss: Arc::new(loss), ..self }
    }

    /// At the end, the resource must have this value at this JSON pointer.
    pub fn keeps(self, resource: &str, pointer: &'static str, value: impl Into<Value>) -> Self {
        let (name, value) = (resource.to_owned(), value.into());
        self.touching(resource).loses(move |scene| {
            let found = scene.end.get(&name).pointer(pointer).unwrap_or(&Value::Null);
            (*found != value).then(|| format!("{name} has {found} at {pointer}, not {value}"))
        })
    }

    pub fn undone_by(self, undone_by: &'static [&'static str]) -> Self {
        Rival { undone_by, ..self }
    }

    pub fn touching(mut self, resource: &str) -> Self {
        self.touches.push(resource.into());
        self
    }

    pub fn may_cause(self, may_cause: &'static [&'static str]) -> Self {
        Rival { may_cause, ..self }
    }

    pub fn narrow(self) -> Self {
        Rival { is_narrow: true, ..self }
    }

    pub fn contesting(self, contests: bool) -> Self {
        Rival { contests, ..self }
    }
}
