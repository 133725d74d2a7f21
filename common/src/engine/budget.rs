//! How long the engine keeps retrying. Each class of failure has its own time limit, and all of them
//! start afresh when the run makes progress.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::engine::journal::Journal;
use crate::retry::{LAG_LIMIT, Streak, TRANSIENT_LIMIT};
use crate::{Common, Error, Kind, Result, Retry, Timeout, progress};

pub(super) struct RetryBudget<'a> {
    common: &'a Common,
    journal: &'a Journal,
    streaks: HashMap<Retry, Streak>,
    had_free_retry: bool,
    /// What AWS last said was in the way.
    obstacle: Option<String>,
}

impl<'a> RetryBudget<'a> {
    pub fn new(common: &'a Common, journal: &'a Journal) -> Self {
        Self { common, journal, streaks: HashMap::new(), had_free_retry: false, obstacle: None }
    }

    /// The run has made progress, so every clock starts afresh.
    pub fn reset(&mut self) {
        self.streaks.clear();
        self.had_free_retry = false;
        self.journal.with(|entries| entries.waiting = None);
    }

    pub fn limit(&self, retry: Retry) -> Duration {
        match retry {
            Retry::Lag | Retry::Propagation => LAG_LIMIT.min(self.common.limit(Timeout::Operation)),
            Retry::Conflict => self.common.limit(Timeout::Update),
            _ => TRANSIENT_LIMIT,
        }
    }

    /// Pauses before the next try, or gives `error` back for good. Its request was sent at `sent`.
    pub async fn backoff(&mut self, error: Error, sent: Instant) -> Result<()> {
        let limit = self.limit(error.retry);
        let class = if error.retry.is_transient() { Retry::Unsure } else { error.retry };
        if !error.retry.is_transient() {
            // The service answers again, and a later blip gets its own time.
            self.streaks.remove(&Retry::Unsure);
        }
        if error.retry == Retry::Conflict && self.obstacle != error.message {
            // Something else is in the way now, so the queue has moved.
            self.obstacle.clone_from(&error.message);
            self.streaks.remove(&Retry::Conflict);
        }
        let streak = self.streaks.entry(class).or_insert_with(|| Streak::starting(sent));
        let Some(pause) = streak.fail(error.retry, limit) else {
            return Err(match error.retry {
                Retry::Conflict => error
                    .within(&format!("it was still busy after {} s", limit.as_secs()))
                    .with_kind(Kind::Timeout),
                _ => error,
            });
        };
        log::warn!("{error}; trying again");
        progress::waiting("another try", &error.to_string(), streak.elapsed());
        self.journal.with(|entries| entries.waiting = Some(error));
        sleep(pause).await;
        super::scope::forget_replies();
        Ok(())
    }

    /// Repeats `reads` while AWS disagrees with itself or is busy.
    pub async fn read_through_lag<T>(&mut self, mut reads: impl AsyncFnMut() -> Result<T>) -> Result<T> {
        loop {
            match reads().await {
                Err(error) if matches!(error.retry, Retry::Lag | Retry::Conflict) => {
                    self.backoff(error, Instant::now()).await?;
                }
                outcome => return outcome,
            }
        }
    }

    /// As [`RetryBudget::backoff`], but without a pause the first time, since what stood in the way has probably just ended.
    pub async fn backoff_after_first(&mut self, error: Error) -> Result<()> {
        if std::mem::replace(&mut self.had_free_retry, true) {
            self.backoff(error, Instant::now()).await
        } else {
            Ok(())
        }
    }
}
