//! Times, as whole seconds since 1970.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;

/// By AWS's clock, which is also the API server's.
pub fn now() -> i64 {
    DateTime::from(converge_common::aws::now()).secs()
}

pub fn parse(text: &str) -> Option<i64> {
    DateTime::from_str(text, Format::DateTimeWithOffset).ok().map(|time| time.secs())
}

/// As in `2026-01-31T12:00:00Z`.
pub fn format(seconds: i64) -> String {
    DateTime::from_secs(seconds).fmt(Format::DateTime).unwrap_or_default()
}
