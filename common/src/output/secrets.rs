//! Keeps secrets out of results, messages and logs, even where AWS or a helper program echoes one.

use std::ops::Range;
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
    let mut before = pieces.next().unwrap_or_default();
    let mut masked = before.to_owned();
    for rest in pieces {
        let ahead = before.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "+.-".contains(it));
        let scheme = before[ahead.len()..].to_ascii_lowercase();
        // A password may hold spaces and quotes, so these end a URL only if nothing else shows its end.
        let url = match ahead.chars().last() {
            None if masked == before => rest,
            Some('"') if !ahead.ends_with("\\\"") => up_to_closing_quote(rest),
            _ => rest.split(|it: char| it.is_whitespace() || it == '"').next().unwrap_or_default(),
        };
        masked += "://";
        match password_in(url).or_else(|| token_in(url).filter(|_| scheme.contains("http"))) {
            Some(secret) => masked.extend([&rest[..secret.start], MASK, &rest[secret.end..]]),
            None => masked += rest,
        }
        before = rest;
    }
    masked
}

fn up_to_closing_quote(text: &str) -> &str {
    let mut is_escaped = false;
    let is_end = |letter: char| {
        let is_end = letter == '\n' || (letter == '"' && !is_escaped);
        is_escaped = letter == '\\' && !is_escaped;
        is_end
    };
    text.split(is_end).next().unwrap_or_default()
}

/// The password in what follows a URL's `://`. People leave its `/` and `@` unescaped, so it runs from the
/// first colon to the last `@`. That may hide a port and a path, which is better than showing a password.
fn password_in(url: &str) -> Option<Range<usize>> {
    let (user, rest) = url.split_once(':')?;
    let (end, _) = rest.rmatch_indices('@').find(|(at, _)| !is_digest(&rest[at + 1..]))?;
    if user.starts_with('[') || user.contains(['/', '?', '#']) || is_web_port(rest) {
        return None;
    }
    // Beside these, the user is the token.
    let start = if matches!(&rest[..end], "" | "x-oauth-basic") { 0 } else { user.len() + 1 };
    Some(start..user.len() + 1 + end)
}

/// A login that has no password, as in `https://TOKEN@github.com`.
fn token_in(url: &str) -> Option<Range<usize>> {
    let authority = url.split(|it: char| it.is_whitespace() || "/?#".contains(it)).next()?;
    Some(0..authority.rfind('@')?)
}

/// Whether what follows a colon is a usual port and a path. Any other number may start a password.
pub fn is_web_port(text: &str) -> bool {
    ["80/", "443/", "8080/", "8443/"].iter().any(|port| text.starts_with(port))
}

/// Whether what follows an `@` is an image's digest, and no host.
pub fn is_digest(text: &str) -> bool {
    text.starts_with("sha256:") || text.starts_with("sha512:")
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
    if !given.contains(&format!("{MASK}@")) {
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
            ("http://u:p@w/@proxy", "http://u:********@proxy"),
            ("http://u:Tr0ub\"4dor@proxy:3128", "http://u:********@proxy:3128"),
            ("http://u:correct horse@proxy:3128", "http://u:********@proxy:3128"),
            ("http://u:2024/Sommer@10-proxy.corp", "http://u:********@10-proxy.corp"),
            (r#"["http://u:a\" b@proxy", "me@example"]"#, r#"["http://u:********@proxy", "me@example"]"#),
            ("see http://host:81 or ask me@example", "see http://host:81 or ask me@example"),
            ("https://TOKEN@github.com/x", "https://********@github.com/x"),
            ("git+https://TOKEN:x-oauth-basic@github.com", "git+https://********@github.com"),
            ("https://example.com/@me", "https://example.com/@me"),
            ("https://good.corp:8443/hooks/ops@corp.com", "https://good.corp:8443/hooks/ops@corp.com"),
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
            assert_eq!(mask_urls(masked), masked);
            assert_eq!(unmask("a", masked, Some(text)).unwrap(), text);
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
