//! Sending one write: confirming what it rests on, retrying it, and noting what became of it.

use std::rc::Rc;

use futures_util::FutureExt;
use tokio::time::Instant;

use super::state::Engine;
use crate::{
    Attempt, Error, Fate, Kind, Outcome, Reconciler, Record, Recurrence, Result, Retry, Write, retry,
};

impl<R: Reconciler> Engine<'_, R> {
    /// Sends one write. `None` means that it was not made, and that a fresh plan is needed.
    pub(super) async fn write(
        &mut self,
        write: &R::Write,
        have: &Rc<R::Observed>,
    ) -> Result<Option<Outcome<R::Pending>>> {
        let action = write.action();
        if let Some(turn) = &mut self.turn {
            turn.begin(&action.summary);
        }
        self.memory.previous = None;
        let remembered = self.memory.observations.last().unwrap_or(have).clone();
        loop {
            if !self.confirm(write, have).await? {
                return Ok(None);
            }
            let index = self.remember(write, &remembered);
            let record = &mut self.memory.records[index];
            let token = record.token.clone();
            let earlier = std::mem::replace(&mut record.fate, Fate::Unanswered);
            self.journal.send(&token, &action);

            let started = Instant::now();
            let attempt =
                Attempt { action: &action, token: &token, journal: self.journal, started: started.into() };
            let outcome = self.reconciler.apply(self.spec, write, &attempt).boxed_local().await;

            let without_effect = match &outcome {
                Ok(Outcome::Skipped(answer)) => Some(Fate::Skipped(answer.clone())),
                Ok(Outcome::Blocked(..)) => Some(Fate::NoEffect),
                Err(error) if error.retry != Retry::Unsure => Some(Fate::NoEffect),
                _ => None,
            };
            match without_effect {
                // This answer says nothing about an earlier try whose reply was lost.
                Some(Fate::NoEffect) if matches!(earlier, Fate::Unanswered) => {}
                Some(Fate::Skipped(answer)) if matches!(earlier, Fate::Unanswered) => {
                    // Keep that try on record, beside this one.
                    let (write, planned_from) = (write.clone(), remembered.clone());
                    self.memory.records.push(new_record(write, planned_from, Fate::Skipped(answer)));
                }
                Some(fate) => {
                    self.memory.records[index].fate = fate;
                    self.journal.reject(&token);
                }
                None if outcome.is_ok() => self.accept(index),
                None => {}
            }

            let error = match outcome {
                Ok(outcome) => return Ok(Some(outcome)),
                Err(error) => error,
            };
            // Another writer may have got in between the confirmation and the write, and made it needless.
            let is_refusal = error.kind == Kind::Aws && error.retry == Retry::Never;
            if is_refusal && matches!(self.confirm(write, have).await, Ok(false)) {
                return Ok(None);
            }
            // These failures say nothing against the plan. Observing everything again would only feed
            // the throttling, so just what the write rests on is read again, by `confirm`.
            let resend = matches!(error.retry, Retry::Unsent | Retry::Propagation)
                || (write.has_token() && error.retry == Retry::Unsure);
            self.budget.backoff(error, started).await?;
            if !resend {
                return Ok(None);
            }
        }
    }

    /// Whether what `write` rests on is still so, by reads that are all fresh.
    async fn confirm(&mut self, write: &R::Write, have: &R::Observed) -> Result<bool> {
        let operation = write.action().operation;
        loop {
            let started = Instant::now();
            let reads = self.reconciler.confirm(self.spec, write, have).boxed_local();
            match retry::with_freshness(reads).await {
                (Ok(true), true) => return Ok(true),
                (Ok(true), false) => {
                    let cause =
                        format!("{operation} was not sent, since the reads that it rests on kept failing");
                    self.budget
                        .backoff(Error::new(Kind::Aws, cause).with_retry(Retry::Unsent), started)
                        .await?;
                }
                (Ok(false), _) => {
                    let cause = format!("another writer keeps changing it, so {operation} was not sent");
                    self.budget
                        .backoff_after_first(Error::new(Kind::Aws, cause).with_retry(Retry::Lag))
                        .await?;
                    return Ok(false);
                }
                (Err(error), _) if matches!(error.retry, Retry::Lag | Retry::Conflict) => {
                    self.budget.backoff(error, started).await?;
                    return Ok(false);
                }
                (Err(error), _) => return Err(error),
            }
        }
    }

    /// Puts the write on record as the latest, and returns its index.
    fn remember(&mut self, write: &R::Write, have: &Rc<R::Observed>) -> usize {
        let mut record = new_record(write.clone(), have.clone(), Fate::NoEffect);
        if let Some(index) = self.memory.position(write) {
            let earlier = self.memory.records.remove(index);
            record.times_accepted = earlier.times_accepted;
            // AWS answers a token that it knows with the first reply, and does nothing. So a write
            // gets a new one if it is made again on purpose, or with other content.
            let is_same_request = match earlier.fate {
                Fate::Accepted => write.recurrence() == Recurrence::Expected,
                _ => earlier.write == *write || !write.has_token(),
            };
            if matches!(earlier.fate, Fate::Unanswered) {
                record.fate = Fate::Unanswered;
                self.journal.reject(&earlier.token);
            }
            if is_same_request {
                record.token = earlier.token;
            }
        }
        self.memory.records.push(record);
        self.memory.records.len() - 1
    }
}

fn new_record<W, O>(write: W, planned_from: Rc<O>, fate: Fate) -> Record<W, O> {
    Record { write, planned_from, fate, token: new_token(), times_accepted: 0, seen: false }
}

/// EKS wants 33 to 126 characters. The system's randomness keeps parallel runs apart.
fn new_token() -> String {
    let bytes = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    let bytes = bytes.map_or_else(|_| fastrand::u128(..).to_be_bytes(), ring::rand::Random::expose);
    format!("converge-{}", hex::encode(bytes))
}
