//! The engine's state during one reconciliation.

use super::budget::RetryBudget;
use super::gate::Gate;
use super::queue::Turn;
use crate::engine::journal::Journal;
use crate::{Common, Diff, Fate, Memory, MemoryOf, Reconciler, Write};

pub(crate) struct Engine<'a, R: Reconciler> {
    pub(super) reconciler: &'a R,
    pub(super) spec: &'a R::Spec,
    pub(super) common: &'a Common,
    pub(super) journal: &'a Journal,
    pub(super) gate: Option<&'a Gate>,
    pub(super) memory: MemoryOf<R>,
    pub(super) budget: RetryBudget<'a>,
    /// The place at the front of a queue that this run holds.
    pub(super) turn: Option<Turn>,
    /// A read has lagged in this run, so agreement between a few reads proves less.
    pub(super) saw_lag: bool,
    /// Where this reconciliation's diff is in the journal.
    diff_slot: usize,
    latest_diff: Diff,
    /// A write was skipped since `latest_diff` was planned.
    pub(super) skipped: bool,
}

impl<'a, R: Reconciler> Engine<'a, R> {
    pub fn new(reconciler: &'a R, spec: &'a R::Spec, common: &'a Common, journal: &'a Journal) -> Self {
        let diff_slot = journal.with(|entries| {
            entries.diffs.push(Diff::default());
            entries.diffs.len() - 1
        });
        Self {
            reconciler,
            spec,
            common,
            journal,
            gate: None,
            memory: Memory::default(),
            budget: RetryBudget::new(common, journal),
            turn: None,
            saw_lag: false,
            diff_slot,
            latest_diff: Diff::default(),
            skipped: false,
        }
    }

    /// Notes that AWS has accepted the write at this index of the memory.
    pub(super) fn accept(&mut self, index: usize) {
        let record = &mut self.memory.records[index];
        (record.fate, record.seen) = (Fate::Accepted, false);
        record.times_accepted += 1;
        self.journal.accept(&record.token, &record.write.action());
        self.budget.reset();
    }

    /// The result's diff is that of the last plan before the first write, less what was then skipped.
    pub(super) fn record_diff(&mut self, diff: &Diff) {
        let earlier = std::mem::replace(&mut self.latest_diff, diff.clone());
        let skipped = std::mem::take(&mut self.skipped);
        self.journal.with(|entries| {
            let shown = &mut entries.diffs[self.diff_slot];
            if self.memory.sent().next().is_none() {
                shown.clone_from(diff);
            } else if skipped {
                for side in [&mut shown.before, &mut shown.after] {
                    side.retain(|name, _| diff.has(name) || !earlier.has(name));
                }
            }
        });
    }
}
