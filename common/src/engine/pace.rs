//! Keeps the parts of one run within AWS's rate limits, which differ by account and are not published.

use std::sync::PoisonError;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

/// However many parts are waiting, the run polls at most 20 times a second.
const POLL_GAP: Duration = Duration::from_millis(50);
const SHORTEST_GAP: Duration = Duration::from_millis(10);
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// Reads go out at once until one is throttled. From then on they are spaced: each throttled read
/// widens the gap, and each answered one narrows it.
#[derive(Default)]
pub(super) struct Pace {
    gap: Shared<Duration>,
    widened_at: Shared<Option<Instant>>,
    line: Mutex<()>,
    next_poll: Shared<Option<Instant>>,
}

/// A cell that can be held across an await in a credentials provider, whose futures must be `Send`.
#[derive(Default)]
struct Shared<T>(std::sync::Mutex<T>);

impl<T: Copy> Shared<T> {
    fn get(&self) -> T {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set(&self, value: T) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = value;
    }
}

impl Pace {
    pub async fn before_read(&self) {
        if !self.gap.get().is_zero() {
            let _front = self.line.lock().await;
            sleep(self.gap.get()).await;
        }
    }

    pub fn answered(&self) {
        let gap = self.gap.get().mul_f64(0.97);
        self.gap.set(if gap < SHORTEST_GAP / 2 { Duration::ZERO } else { gap });
    }

    /// Reads that were sent before the gap last widened say nothing about the present one.
    pub fn throttled(&self, sent: Instant) {
        if self.widened_at.get().is_none_or(|widened| widened <= sent) {
            self.gap.set((self.gap.get() * 2).clamp(SHORTEST_GAP, LONGEST_GAP));
            self.widened_at.set(Some(Instant::now()));
        }
    }

    pub async fn before_poll(&self) {
        let now = Instant::now();
        let turn = self.next_poll.get().map_or(now, |next| next.max(now));
        self.next_poll.set(Some(turn + POLL_GAP));
        sleep_until(turn).await;
    }
}
