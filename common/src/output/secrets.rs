//! Keeps secrets out of results, messages and logs, even where AWS or a helper program echoes one.

use std::net::Ipv4Addr;
use std::sync::{Mutex, PoisonError};

use regex_lite::Regex;
use serde_json::Value;

use crate::{Error, Result};

/// What is shown in place of a secret.
pub const MASK: &str = "********";

static SECRETS: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// Masking a stand-in such as `test` would garble ordinary words; real secrets are far longer.
const SHORTEST: usize = 8;

/// From now on, `secret` is masked in messages, warnings and logs.
pub fn register(secret: &str) {
    let mut secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    if secret.len() >= SHORTEST && !secrets.iter().any(|known| known == secret) {
        secrets.push(secret.to_owned());
    }
}

/// `text` without the registered secrets, and without the password of any URL.
pub(crate) fn scrub(text: &str) -> String {
    let secrets = SECRETS.lock().unwrap_or_else(PoisonError::into_inner);
    let without = |text: String, secret: &String| {
        let text = text.replace(secret, MASK);
        match text.contains(['%', '\\']).then(|| however_escaped(secret)).flatten() {
            Some(escaped) => escaped.replace_all(&text, MASK).into_owned(),
            None => text,
        }
    };
    mask_urls(&secrets.iter().fold(text.to_owned(), without))
}

/// Matches `secret` with any of its punctuation escaped as in a URL or in JSON.
fn however_escaped(secret: &str) -> Option<Regex> {
    let spellings = |letter: char| {
        let plain = regex_lite::escape(&letter.to_string());
        match letter.is_ascii_punctuation() {
            true => format!(r"(?:\\?{plain}|(?i:(?:%25|%|\\u00){:02x}))", u32::from(letter)),
            false => plain,
        }
    };
    Regex::new(&secret.chars().map(spellings).collect::<String>()).ok()
}

/// `text` with the password of each URL in it masked.
pub fn mask_urls(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut masked = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        masked += "://";
        match password_in(rest) {
            Some((start, end)) => masked.extend([&rest[..start], MASK, &rest[end..]]),
            None => masked += rest,
        }
    }
    masked
}

/// Where the password starts and ends, in the text after a URL's `://`.
fn password_in(rest: &str) -> Option<(usize, usize)> {
    let url = rest.split(|letter: char| letter.is_whitespace() || letter == '"').next()?;
    let authority = url.split(['/', '?', '#']).next()?;
    let (user, after_colon) = authority.split_once(':').filter(|(user, _)| !user.starts_with('['))?;
    // People leave a password's `/` unescaped, which puts its `@` in the path. A port is no password.
    let is_port = after_colon.split(|letter: char| !letter.is_alphanumeric()).next()?.parse::<u16>().is_ok();
    let first = authority.rfind('@').or_else(|| url.find('@').filter(|_| !is_port));
    // But a password may start like a port, or hold an `@` too, so it runs up to the last one ahead of a host.
    let last = url.rmatch_indices('@').map(|(at, _)| at).find(|at| is_ahead_of_host(url, *at));
    Some((user.len() + 1, first.max(last)?)).filter(|(start, end)| start < end)
}

/// Whether the `@` at `at` may end a login. Those of ordinary paths start a scope, a digest or a version.
fn is_ahead_of_host(url: &str, at: usize) -> bool {
    let is_of_address = |letter: char| letter.is_alphanumeric() || ".-_:[]".contains(letter);
    let address = url[at + 1..].split(|letter| !is_of_address(letter)).next().unwrap_or_default();
    let (host, port) = address.split_once(':').unwrap_or((address, ""));
    if host.is_empty() || matches!(host, "sha256" | "sha512") {
        return false;
    }
    let is_version = host.trim_start_matches('v').starts_with(|letter: char| letter.is_ascii_digit());
    !port.is_empty() || host.parse::<Ipv4Addr>().is_ok() || !(is_version || url[..at].ends_with('/'))
}

/// Applies [`mask_urls`] to every string in `value`.
pub fn mask_urls_in(value: &mut Value) {
    match value {
        Value::String(text) if text.contains("://") => *text = mask_urls(text),
        Value::Array(items) => items.iter_mut().for_each(mask_urls_in),
        Value::Object(members) => members.values_mut().for_each(mask_urls_in),
        _ => {}
    }
}

/// The value to use for the text `given` as `argument`. One that was copied from a result, with a URL's
/// password masked, stands for the value that is `there`.
pub fn unmask<'a>(argument: &str, given: &'a str, there: Option<&'a str>) -> Result<&'a str> {
    if !given.contains(&format!(":{MASK}@")) {
        return Ok(given);
    }
    there.filter(|there| mask_urls(there) == given).ok_or_else(|| no_value_to_leave(argument))
}

/// The refusal of a mask in `argument` that stands for nothing.
pub fn no_value_to_leave(argument: &str) -> Error {
    Error::refused(format!(
        "`{argument}` holds the mask {MASK}, which means \"leave as is\", and there is no such value to leave; \
         give the secret itself"
    ))
}

/// What another program said, cut short and without anything shaped like a secret key or a token.
pub(crate) fn without_keys(said: &str) -> String {
    let said: String = said.chars().take(1000).collect();
    Regex::new("[A-Za-z0-9/+=_-]{40,}").map(|key| key.replace_all(&said, MASK).into()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_password_of_a_url_is_masked() {
        for (text, masked) in [
            ("http://u:pw@proxy:3128/x", "http://u:********@proxy:3128/x"),
            ("http://u:p@w@proxy", "http://u:********@proxy"),
            ("http://u:p/w#d@proxy", "http://u:********@proxy"),
            ("http://u:12345/rest@proxy", "http://u:********@proxy"),
            ("http://u:12-a/@proxy:3128/", "http://u:********@proxy:3128/"),
            ("http://u:12?a@10.0.0.1", "http://u:********@10.0.0.1"),
            ("http://u:12#a@[::1]:3128", "http://u:********@[::1]:3128"),
            ("http://u:p@w/d@proxy", "http://u:********@proxy"),
            ("https://u:pw@host/@scope/x", "https://u:********@host/@scope/x"),
            ("https://host:8443/path/@scope/x@1.2", "https://host:8443/path/@scope/x@1.2"),
            ("https://host:8443/module@v2", "https://host:8443/module@v2"),
            ("redis://:pw@a,redis://b:12@c", "redis://:********@a,redis://b:********@c"),
            (
                r#"{"a": "http://host:80", "b": "me@example"}"#,
                r#"{"a": "http://host:80", "b": "me@example"}"#,
            ),
            ("oci://host:5000/chart@sha256:1", "oci://host:5000/chart@sha256:1"),
            ("ssh://git@host:repo", "ssh://git@host:repo"),
            ("http://[::1]/a@b", "http://[::1]/a@b"),
        ] {
            assert_eq!(mask_urls(text), masked);
        }
    }

    #[test]
    fn a_secret_is_masked_however_it_is_escaped() {
        register("Tok/en+with==");
        for echoed in
            ["Tok/en+with==", "Tok%2Fen%2Bwith%3D%3D", "Tok/en%2bwith%3d%3d", r"Tok\/en\u002Bwith=="]
        {
            assert_eq!(scrub(&format!("bad {echoed}!")), "bad ********!");
        }
    }

    #[test]
    fn a_mask_that_is_given_back_needs_the_value_that_it_came_from() {
        let (given, there) = ("http://u:********@proxy", "http://u:pw@proxy");
        assert_eq!(unmask("a", given, Some(there)).unwrap(), there);
        assert!(unmask("a", given, None).is_err() && unmask("a", given, Some("http://u:pw@other")).is_err());
    }
}
