//! Paths as people type them.

use std::path::PathBuf;

use regex_lite::{Captures, Regex};

/// PATH_MAX on Linux.
pub(super) const LONGEST: usize = 4096;

/// Expands a leading `~` and each `$NAME` or `${NAME}` that is set, as Python does.
pub(crate) fn expand(path: &str) -> PathBuf {
    let value = |found: &Captures| {
        std::env::var(found[1].trim_matches(['{', '}'])).unwrap_or_else(|_| found[0].to_owned())
    };
    let names = if path.contains('$') { Regex::new(r"\$(\w+|\{[^}]*\})").ok() } else { None };
    let path = names.map_or(path.into(), |names| names.replace_all(path, value));
    match (path.strip_prefix('~'), std::env::home_dir()) {
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => {
            format!("{}{rest}", home.display()).into()
        }
        _ => path.into_owned().into(),
    }
}
