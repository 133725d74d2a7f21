//! Bears a failure that trying again can mend, for as long as its sort deserves.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::journal::Journal;
use crate::retry::{LAG_LIMIT, Streak, TRANSIENT_LIMIT};
use crate::{Clock, Common, Error, Kind, Result, Retry, progress};

pub(super) struct Patience<'a> {
    common: &'a Common,
    journal: &'a Journal,
    streaks: HashMap<Retry, Streak>,
    bore_one: bool,
    /// What AWS last said was in the way.
    obstacle: Option<String>,
}

impl<'a> Patience<'a> {
    pub fn new(common: &'a Common, journal: &'a Journal) -> Self {
        Self { common, journal, streaks: HashMap::new(), bore_one: false, obstacle: None }
    }

    /// The run has got somewhere, so every clock starts afresh.
    pub fn renew(&mut self) {
        self.streaks.clear();
        self.bore_one = false;
        self.journal.with(|entries| entries.waiting = None);
    }

    pub fn limit(&self, retry: Retry) -> Duration {
        match retry {
            Retry::Lag => LAG_LIMIT.min(self.common.limit(Clock::Operation)),
            Retry::Conflict => self.common.limit(Clock::Update),
            _ => TRANSIENT_LIMIT,
        }
    }

    /// Pauses before the next try, or gives `error` back for good. Its request was sent at `sent`.
    pub async fn bear(&mut self, error: Error, sent: Instant) -> Result<()> {
        let limit = self.limit(error.retry);
        let sort = if error.retry.is_transient() { Retry::Unsure } else { error.retry };
        if !error.retry.is_transient() {
            // The service answers again, and a later blip gets its own time.
            self.streaks.remove(&Retry::Unsure);
        }
        if error.retry == Retry::Conflict && self.obstacle != error.message {
            // Something else is in the way now, so the line has moved.
            self.obstacle.clone_from(&error.message);
            self.streaks.remove(&Retry::Conflict);
        }
        let streak = self.streaks.entry(sort).or_insert_with(|| Streak::starting(sent));
        let Some(pause) = streak.fail(error.retry, limit) else {
            return Err(match error.retry {
                Retry::Conflict => error
                    .within(&format!("it was still busy after {} s", limit.as_secs()))
                    .with_kind(Kind::Timeout),
                _ => error,
            });
        };
        tracing::warn!("{error}; trying again");
        progress::waiting("another try", &error.to_string(), streak.elapsed());
        self.journal.with(|entries| entries.waiting = Some(error));
        sleep(pause).await;
        Ok(())
    }

    /// As [`Patience::bear`], but the first time is free: what stood in the way has probably just ended.
    pub async fn bear_lightly(&mut self, error: Error) -> Result<()> {
        if std::mem::replace(&mut self.bore_one, true) {
            self.bear(error, Instant::now()).await
        } else {
            Ok(())
        }
    }

    pub fn show(&self, what: &str, status: &str, elapsed: Duration) {
        super::wait::show(self.journal, what, status, elapsed);
    }
}
