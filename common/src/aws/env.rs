//! The environment variables that the connection reads.

use std::path::PathBuf;
use std::time::Duration;

use regex_lite::{Captures, Regex};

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

/// A path from a variable, with `$NAME`, `${NAME}` and a leading `~` expanded as Python does.
pub(super) fn expand(path: &str) -> PathBuf {
    let value = |found: &Captures| {
        std::env::var(found[1].trim_matches(['{', '}'])).unwrap_or_else(|_| found[0].to_owned())
    };
    let names = if path.contains('$') { Regex::new(r"\$(\w+|\{[^}]*\})").ok() } else { None };
    let path = names.map_or(path.into(), |names| names.replace_all(path, value));
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest.trim_start_matches('/')),
        _ => PathBuf::from(&*path),
    }
}
