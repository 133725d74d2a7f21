//! The time by AWS's clock. AWS refuses a signature that is some minutes old or early, so every
//! signer in the process uses this time, which follows the `Date` header of AWS's replies.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use aws_smithy_async::time::TimeSource;
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;

use super::env::variable;

/// A smaller difference may be a slow reply, and no service minds it.
const TOLERANCE_SECONDS: i64 = 60;

/// How many seconds AWS's clock is ahead of this machine's.
static OFFSET: AtomicI64 = AtomicI64::new(0);

/// The time by AWS's clock, once any service has answered; until then, by this machine's.
pub fn now() -> SystemTime {
    let (local, offset) = (SystemTime::now(), OFFSET.load(Relaxed));
    let shift = Duration::from_secs(offset.unsigned_abs());
    if offset < 0 { local.checked_sub(shift) } else { local.checked_add(shift) }.unwrap_or(local)
}

/// Sets the clock from a reply's `Date` header. Returns whether the request, which was signed at
/// `signed_at` (its `X-Amz-Date` header), was signed with a wrong time.
pub(super) fn correct(date: &str, signed_at: Option<&str>) -> bool {
    let Ok(date) = DateTime::from_str(date, Format::HttpDate) else { return false };
    let is_off = |time: DateTime| (date.secs() - time.secs()).abs() > TOLERANCE_SECONDS;
    let disabled =
        || variable(&["AWS_DISABLE_CLOCK_SKEW_CORRECTION"]).is_some_and(|on| on.eq_ignore_ascii_case("true"));
    if is_off(now().into()) && !disabled() {
        let offset = date.secs() - DateTime::from(SystemTime::now()).secs();
        log::info!("AWS's clock differs from this machine's by {offset} s; signing with AWS's");
        OFFSET.store(offset, Relaxed);
    }
    signed_at.and_then(signing_time).is_some_and(is_off)
}

/// Reads a time like `20260131T235959Z`.
fn signing_time(text: &str) -> Option<DateTime> {
    let [year, month, day_and_hour, minute, second] =
        [0..4, 4..6, 6..11, 11..13, 13..16].map(|at| text.get(at));
    let text = format!("{}-{}-{}:{}:{}", year?, month?, day_and_hour?, minute?, second?);
    DateTime::from_str(&text, Format::DateTime).ok()
}

/// [`now`], for the SDK's clients.
#[derive(Debug)]
pub(super) struct AwsClock;

impl TimeSource for AwsClock {
    fn now(&self) -> SystemTime {
        now()
    }
}
