//! What the engine remembers of one reconciliation: its writes, and what it has observed.
//!
//! A planner reads this to know, for example, which resource this run deleted and what settings that
//! had. Reconcilers keep no state of their own.

use std::rc::Rc;

use crate::{Error, Write};

pub struct Memory<W, O> {
    pub(crate) records: Vec<Record<W, O>>,
    pub(crate) observations: Vec<Rc<O>>,
    pub(crate) previous: Option<Rc<O>>,
    pub(crate) failure: Option<Error>,
}

/// A write that this run has tried.
pub struct Record<W, O> {
    pub write: W,
    /// The observation that the write was planned from.
    pub planned_from: Rc<O>,
    pub fate: Fate,
    /// The idempotency token. It also names the write in the journal.
    pub(crate) token: String,
    /// How often AWS has accepted a write with this key.
    pub(crate) times_accepted: u32,
    /// Its effect has been seen since it was last accepted.
    pub(crate) seen: bool,
}

#[derive(Clone, Debug)]
pub enum Fate {
    /// It was not sent yet, or AWS turned it away.
    NoEffect,
    /// It was sent and the reply was lost, so it may have taken effect.
    Unanswered,
    Accepted,
    /// It had no effect and should not be planned again, for the reason in AWS's answer, if any.
    Skipped(Option<Error>),
}

impl<W, O> Default for Memory<W, O> {
    fn default() -> Self {
        Self { records: Vec::new(), observations: Vec::new(), previous: None, failure: None }
    }
}

impl<W, O> Memory<W, O> {
    /// Every write that was tried, in order.
    pub fn records(&self) -> impl DoubleEndedIterator<Item = &Record<W, O>> {
        self.records.iter()
    }

    /// The writes that AWS has accepted, in order.
    pub fn accepted(&self) -> impl DoubleEndedIterator<Item = &Record<W, O>> {
        self.records().filter(|record| record.times_accepted > 0)
    }

    /// The writes that have taken effect or may have, in order.
    pub fn sent(&self) -> impl DoubleEndedIterator<Item = &Record<W, O>> {
        self.records().filter(|record| record.times_accepted > 0 || matches!(record.fate, Fate::Unanswered))
    }

    /// The earlier observations that the engine acted on, oldest first. The first one that shows a
    /// resource tells which incarnation the run is about.
    pub fn observations(&self) -> impl DoubleEndedIterator<Item = &O> {
        self.observations.iter().map(Rc::as_ref)
    }

    /// The observation just before this one, unless a write has been tried since. It lets `observe`
    /// keep a costly fact while reads are only being repeated until they agree.
    pub fn previous(&self) -> Option<&O> {
        self.previous.as_deref()
    }

    /// The refusal or failed operation that the run is cleaning up after. See [`crate::Recovery::cleans_up`].
    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    /// Beyond `most` observations, the middle ones go.
    pub(crate) fn observed(&mut self, observation: Rc<O>, most: usize) {
        if self.observations.len() >= most {
            self.observations.remove(most / 2);
        }
        self.observations.push(observation);
    }
}

/// Memories as the engine would have made them, for planners' tests and for planning ahead.
impl<W: Write, O> Memory<W, O> {
    pub fn with_observation(mut self, observation: O) -> Self {
        self.observations.push(Rc::new(observation));
        self
    }

    pub fn with_write(mut self, write: W, planned_from: O, fate: Fate) -> Self {
        let planned_from = Rc::new(planned_from);
        self.observations.push(planned_from.clone());
        let times_accepted = matches!(fate, Fate::Accepted).into();
        self.records.push(Record {
            write,
            planned_from,
            fate,
            token: String::new(),
            times_accepted,
            seen: false,
        });
        self
    }

    pub fn with_failure(self, failure: Error) -> Self {
        Self { failure: Some(failure), ..self }
    }

    pub(crate) fn position(&self, write: &W) -> Option<usize> {
        let key = write.key();
        self.records.iter().position(|record| record.write.key() == key)
    }
}
