//! The environment variables that the connection reads.

use std::time::Duration;

use crate::text::quote;
use crate::{Error, Result};

/// The first of these variables that is set and not empty.
pub(super) fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

/// How long one attempt at a request may take. The SDK has no limit of its own.
pub fn request_timeout() -> Result<Duration> {
    let Some(setting) = variable(&["CONVERGE_REQUEST_TIMEOUT"]) else { return Ok(Duration::from_secs(15)) };
    let seconds = setting.trim().parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| {
        Error::invalid(format!(
            "CONVERGE_REQUEST_TIMEOUT must be a number of seconds, not {}",
            quote(&setting)
        ))
    })
}
