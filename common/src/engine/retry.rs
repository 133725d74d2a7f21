//! How long to keep trying and how long to pause in between, for reads, writes and waits alike.

use std::cell::Cell;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Error, Result, Retry, progress};

thread_local! {
    static LAST_RETRIED: Cell<Option<Error>> = const { Cell::new(None) };
}

/// The failure that a read was retrying when a deadline cut it short.
pub(crate) fn take_last_retried() -> Option<Error> {
    LAST_RETRIED.take()
}

/// How long throttling, 5xx and dropped connections are retried outside a wait.
pub(crate) const TRANSIENT_LIMIT: Duration = Duration::from_secs(20);
/// How long IAM, or a read, may lag behind a write.
pub(crate) const LAG_LIMIT: Duration = Duration::from_secs(120);
/// The pause between reads that only confirm an outcome.
pub(crate) const CONFIRM_PAUSE: Duration = Duration::from_millis(100);

/// The pause before the next poll: about a twentieth of the time elapsed, so that the end of an
/// operation is noticed within a small share of its length at the cost of few requests.
pub(crate) fn poll_pause(elapsed: Duration) -> Duration {
    let base = (elapsed.as_secs_f64() / 20.0).clamp(0.275, 4.5);
    Duration::from_secs_f64((base * (0.9 + 0.2 * fastrand::f64())).max(0.25))
}

/// Consecutive failures of one class.
pub(crate) struct Streak {
    since: Instant,
    failures: u32,
}

impl Streak {
    pub fn starting(since: Instant) -> Self {
        Self { since, failures: 0 }
    }

    pub fn elapsed(&self) -> Duration {
        self.since.elapsed()
    }

    /// Counts a failure. Returns the pause before the next try, or `None` once `limit` is spent.
    /// The first failure always earns another try, however long it took to arrive.
    pub fn fail(&mut self, retry: Retry, limit: Duration) -> Option<Duration> {
        self.failures += 1;
        let left = limit.saturating_sub(self.since.elapsed());
        let pause = match retry {
            Retry::Never => return None,
            Retry::Once => return (self.failures == 1).then_some(Duration::ZERO),
            Retry::Lag | Retry::Propagation | Retry::Conflict => poll_pause(self.since.elapsed()),
            // Wide jitter spreads out a crowd that was throttled together.
            Retry::Unsent | Retry::Unsure => {
                let ceiling = (0.05 * f64::from(1 << self.failures.min(6))).min(2.0);
                Duration::from_secs_f64(ceiling * (0.2 + 0.8 * fastrand::f64()))
            }
        };
        (self.failures == 1 || !left.is_zero()).then_some(pause.min(left))
    }
}

/// How old a reply may be when a write that rests on it is sent.
const FRESH: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Reads {
    first_reply: Cell<Option<Instant>>,
    retried: Cell<bool>,
}

tokio::task_local! {
    static READS: Reads;
}

fn note_reply() {
    let _ = READS.try_with(|reads| reads.first_reply.set(reads.first_reply.get().or(Some(Instant::now()))));
}

/// Runs `reads`, and says whether all their replies are still fresh. They are not if one reply has
/// aged while another read was being retried. Reads that are merely slow count as fresh, since
/// repeating them would give no younger replies.
pub async fn with_freshness<T>(reads: impl Future<Output = T>) -> (T, bool) {
    let tracked = async {
        let outcome = reads.await;
        let has_aged = |reads: &Reads| reads.first_reply.get().is_some_and(|at| at.elapsed() > FRESH);
        (outcome, READS.with(|reads| !(reads.retried.get() && has_aged(reads))))
    };
    READS.scope(Reads::default(), tracked).await
}

/// Sends a request that is safe to repeat, and retries throttling, 5xx and dropped connections.
pub async fn read<T, F: Future<Output = Result<T>>>(mut send: impl FnMut() -> F) -> Result<T> {
    let started = Instant::now();
    let (mut transient, mut once) = (Streak::starting(started), Streak::starting(started));
    let pace = super::scope::pace();
    loop {
        // The reads that a write rests on do not queue, since their replies would age meanwhile.
        if let Some(pace) = pace.as_ref().filter(|_| READS.try_with(|_| ()).is_err()) {
            let joined = Instant::now();
            pace.before_read().await;
            transient.since += joined.elapsed();
        }
        let sent = Instant::now();
        let outcome = send().await;
        match (&pace, &outcome) {
            (Some(pace), Err(error)) if error.retry == Retry::Unsent => pace.throttled(sent),
            (Some(pace), _) => pace.answered(),
            (None, _) => {}
        }
        let error = match outcome {
            Ok(reply) => {
                LAST_RETRIED.set(None);
                note_reply();
                return Ok(reply);
            }
            Err(error) => error,
        };
        let pause = match error.retry {
            Retry::Unsent | Retry::Unsure => transient.fail(error.retry, TRANSIENT_LIMIT),
            Retry::Once => once.fail(error.retry, TRANSIENT_LIMIT),
            Retry::Never | Retry::Lag | Retry::Propagation | Retry::Conflict => None,
        };
        let Some(pause) = pause else {
            note_reply();
            return Err(error);
        };
        let _ = READS.try_with(|reads| reads.retried.set(true));
        log::warn!("{error}; trying again");
        progress::waiting("another try", &error.to_string(), started.elapsed());
        LAST_RETRIED.set(Some(error));
        sleep(pause).await;
    }
}
