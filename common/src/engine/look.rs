//! Observing and planning, when reads may lag behind writes and disagree with each other.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::{Engine, PlanOf};
use crate::retry::{CONFIRM_PAUSE, poll_pause};
use crate::{Action, Diff, Error, Kind, Module, Result, Retry, Write, text};

/// How often one write that may repeat is made before the run gives up.
const MOST_REPEATS: u32 = 5;

impl<M: Module> Engine<'_, M> {
    /// Observes and plans once.
    pub(super) async fn look(&mut self) -> Result<(M::Observed, PlanOf<M>)> {
        let have = loop {
            match self.module.observe(self.want).boxed_local().await {
                Ok(have) => break have,
                Err(error) if matches!(error.retry, Retry::Lag | Retry::Conflict) => {
                    self.patience.bear(error, Instant::now()).await?;
                }
                Err(error) => return Err(error),
            }
        };
        let plan = M::plan(self.want, &have)?;
        // A write whose reply was lost has had its effect once it is no longer needed.
        let needed = plan.actions();
        for action in self.journal.with(|entries| entries.unanswered.clone()) {
            if !needed.contains(&action) {
                self.accept(&action);
            }
        }
        Ok((have, plan))
    }

    /// Looks until the reads have caught up with this run's writes and agree with each other.
    pub(super) async fn settled_look(&mut self) -> Result<(M::Observed, PlanOf<M>)> {
        let started = Instant::now();
        let mut previous: Option<Vec<Action>> = None;
        let mut agreeing = 0;
        loop {
            let (have, plan) = self.look().await?;
            let out_of_time = started.elapsed() >= self.patience.limit(Retry::Lag);
            if let Some(action) = self.accepted_before(&plan)? {
                if out_of_time {
                    return Err(not_converging(&action, started.elapsed()));
                }
                (self.saw_lag, previous) = (true, None);
                self.patience.show(&format!("{} to show", action.operation), "reads lag", started.elapsed());
                sleep(poll_pause(started.elapsed())).await;
                continue;
            }

            let actions = plan.actions();
            let first_read = previous.is_none();
            self.saw_lag |= previous.as_ref().is_some_and(|previous| *previous != actions);
            agreeing = if previous.as_ref() == Some(&actions) { agreeing + 1 } else { 1 };
            // Agreement matters before the first write and after the last.
            let matters = if self.accepted.is_empty() {
                !(first_read && actions.is_empty())
            } else {
                actions.is_empty()
            };
            let needed = match M::agreeing_reads(self.want) {
                reads if reads > 1 && matters => reads * if self.saw_lag { 3 } else { 1 },
                _ => 1,
            };
            if agreeing >= needed || out_of_time {
                self.record(&plan.diff);
                return Ok((have, plan));
            }
            previous = Some(actions);
            if self.saw_lag {
                sleep(CONFIRM_PAUSE).await;
            }
        }
    }

    /// The result's diff is that of the last plan before the first write, less what was then skipped.
    fn record(&mut self, diff: &Diff) {
        let earlier = std::mem::replace(&mut self.planned, diff.clone());
        let skipped = std::mem::take(&mut self.skipped);
        self.journal.with(|entries| {
            if entries.actions.is_empty() && entries.unanswered.is_empty() {
                entries.diff = diff.clone();
            } else if skipped {
                for side in [&mut entries.diff.before, &mut entries.diff.after] {
                    side.retain(|name, _| diff.has(name) || !earlier.has(name));
                }
            }
        });
    }

    /// A planned write that AWS has already accepted, which shows that a read lags.
    fn accepted_before(&self, plan: &PlanOf<M>) -> Result<Option<Action>> {
        for write in plan.writes() {
            let action = write.action();
            match self.accepted.get(&action) {
                Some(times) if write.may_repeat() && *times >= MOST_REPEATS => {
                    let cause =
                        format!("it keeps changing: {} was needed {times} times over", action.operation);
                    return Err(Error::new(Kind::Aws, cause));
                }
                Some(_) if !write.may_repeat() => return Ok(Some(action)),
                _ => {}
            }
        }
        Ok(None)
    }
}

fn not_converging(action: &Action, waited: Duration) -> Error {
    let (operation, summary, seconds) = (action.operation, text::quote(&action.summary), waited.as_secs());
    let cause = format!(
        "it is not converging: {operation} ({summary}) was accepted, and does not show after {seconds} s"
    );
    let mut error = Error::new(Kind::Timeout, cause);
    error.operation = Some(operation.to_owned());
    error
}
