//! The waiter that every module uses: it polls until an operation is done, has failed or times out.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use crate::engine::journal::Journal;
use crate::retry::{CONFIRM_PAUSE, LAG_LIMIT, poll_pause, take_last_retried};
use crate::{Error, Kind, Progress, Result, Retry, Timeout, Wait, progress};

/// A poll that is under way at the deadline may take this much longer, so the last one counts.
const GRACE: Duration = Duration::from_secs(2);
/// Refusals in a row, such as access denied, after which polling on is pointless.
const MOST_REFUSALS: u32 = 5;

/// Polls until done, failed or out of time. Says whether any poll found it unfinished.
/// `moved` hears of each new status on a [`Timeout::Queue`].
pub(super) async fn until_done<P>(
    wait: &Wait<P>,
    limit: Duration,
    journal: &Journal,
    mut poll: impl AsyncFnMut() -> Result<Progress>,
    moved: impl Fn(&str),
) -> Result<bool> {
    let started = Instant::now();
    let (mut clock, mut answered) = (started, started);
    let mut status: Option<String> = None;
    let mut failure: Option<Error> = None;
    let (mut confirmations, mut refusals) = (0, 0);
    loop {
        let polled = timeout(limit.saturating_sub(clock.elapsed()) + GRACE, poll()).await;
        match polled {
            Ok(Ok(Progress::Failed(error))) => return Err(error),
            Ok(Ok(Progress::Done)) => {
                confirmations += 1;
                if confirmations >= wait.confirmations {
                    journal.with(|entries| entries.waiting = None);
                    return Ok(status.is_some());
                }
                sleep(CONFIRM_PAUSE).await;
                continue;
            }
            Ok(Ok(Progress::Waiting(now))) => {
                if wait.timeout == Timeout::Queue && status.as_ref() != Some(&now) {
                    clock = Instant::now();
                    moved(&now);
                }
                (status, failure, confirmations, refusals) = (Some(now), None, 0, 0);
                answered = Instant::now();
            }
            Ok(Err(error)) => {
                refusals =
                    if error.retry.is_transient() || error.retry == Retry::Lag { 0 } else { refusals + 1 };
                if refusals >= MOST_REFUSALS || (error.retry == Retry::Lag && answered.elapsed() >= LAG_LIMIT)
                {
                    return Err(error.within(&format!("the wait for {} cannot go on", wait.what)));
                }
                failure = Some(error);
            }
            Err(_) => failure = take_last_retried().or(failure),
        }

        let last = status.as_deref().unwrap_or("no poll was answered");
        let left = limit.saturating_sub(clock.elapsed());
        if left.is_zero() {
            let timed_out = timed_out(&wait.what, last, limit);
            return Err(match failure {
                Some(error) => error.within(&timed_out.cause).with_kind(Kind::Timeout),
                None => timed_out,
            });
        }
        show(journal, &wait.what, last, started.elapsed());
        sleep(poll_pause(clock.elapsed()).min(left)).await;
        if let Some(pace) = super::scope::pace() {
            pace.before_poll().await;
        }
    }
}

pub(super) fn timed_out(what: &str, status: &str, limit: Duration) -> Error {
    let seconds = limit.as_secs();
    Error::new(Kind::Timeout, format!("timed out after {seconds} s waiting for {what} (last seen: {status})"))
}

/// Shows a wait as progress, and notes it for the message of a run that is cut short.
pub(super) fn show(journal: &Journal, what: &str, status: &str, elapsed: Duration) {
    progress::waiting(what, status, elapsed);
    let waiting = Error::new(Kind::Timeout, format!("it was waiting for {what} (last seen: {status})"));
    journal.with(|entries| entries.waiting = Some(waiting));
}
