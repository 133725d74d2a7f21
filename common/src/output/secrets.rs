//! Keeps secrets out of messages and logs, even where AWS or a helper program echoes one.

use std::sync::{Mutex, PoisonError};

use regex_lite::Regex;

static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Masking a stand-in such as `test` would garble ordinary words; real secrets are far longer.
const SHORTEST: usize = 8;

pub(crate) fn register(secret: &str) {
    let mut secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    if secret.len() >= SHORTEST && !secrets.iter().any(|known| known == secret) {
        secrets.push(secret.to_owned());
    }
}

pub(crate) fn scrub(text: &str) -> String {
    let secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "********"))
}

/// What another program said, cut short and without anything shaped like a secret key or a token.
pub(crate) fn without_keys(said: &str) -> String {
    let said: String = said.chars().take(1000).collect();
    Regex::new("[A-Za-z0-9/+=_-]{40,}")
        .map(|key| key.replace_all(&said, "********").into())
        .unwrap_or_default()
}
