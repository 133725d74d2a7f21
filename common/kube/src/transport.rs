//! One request to the API server: its token, and what each status means.

use std::cell::Cell;
use std::time::{Duration, Instant, SystemTime};

use converge_common::aws::http::Client;
use converge_common::{Error, Kind, Result, Retry};
use http::Method;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::asked::{FORBIDDEN, UNAUTHORIZED, UNREACHABLE};
use crate::token::Token;

/// Kubernetes stores no object of more than 1.5 MiB, so a page of one always fits.
const REPLY_LIMIT: usize = 4 << 20;
/// A server that has never answered is most likely private, so it gets only this many tries, and no
/// new one after this long.
const FIRST_TRIES: u32 = 3;
const FIRST_PATIENCE: Duration = Duration::from_secs(4);

pub(crate) struct Transport {
    http: Client,
    url: String,
    token: Token,
    has_answered: Cell<bool>,
    /// How many requests in a row have had no answer, and when the first was sent.
    silence: Cell<Option<(u32, Instant)>>,
}

pub(crate) struct Reply {
    /// The method and the path.
    call: String,
    pub status: u16,
    /// `None` if it is over the limit.
    body: Option<Vec<u8>>,
}

/// The body of a refusal.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub message: String,
    pub reason: String,
    pub details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Details {
    pub causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Cause {
    pub reason: String,
}

impl Transport {
    pub fn new(http: Client, url: String, token: Token) -> Self {
        Self { http, url, token, has_answered: false.into(), silence: None.into() }
    }

    /// Sends a request, and once more with a new token after a 401, which had no effect.
    pub async fn send(&self, method: Method, target: &str, body: Option<&Value>) -> Result<Reply> {
        let reply = self.send_once(&method, target, body).await?;
        if reply.status != 401 {
            return Ok(reply);
        }
        self.token.forget();
        self.send_once(&method, target, body).await
    }

    async fn send_once(&self, method: &Method, target: &str, body: Option<&Value>) -> Result<Reply> {
        let call = format!("{method} {}", target.split('?').next().unwrap_or(target));
        let content =
            if *method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder()
            .method(method.clone())
            .uri(format!("{}{target}", self.url))
            .header(AUTHORIZATION, self.token.header(SystemTime::now()).await?)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, content)
            .body(body.map(Value::to_string).unwrap_or_default())
            .map_err(|why| {
                coded(Error::new(Kind::Aws, format!("{call} cannot be sent: {why}")), UNREACHABLE)
            })?;
        let sent = Instant::now();
        match Box::pin(self.http.send_up_to(REPLY_LIMIT, &call, request)).await {
            Ok((status, body)) => {
                log::debug!("{call}: {status}");
                self.has_answered.set(true);
                Ok(Reply { call, status, body })
            }
            Err(error) => Err(self.unanswered(coded(error, UNREACHABLE), sent)),
        }
    }

    fn unanswered(&self, error: Error, sent: Instant) -> Error {
        if self.has_answered.get() {
            return error;
        }
        let (tries, since) = self.silence.get().unwrap_or((0, sent));
        self.silence.set(Some((tries + 1, since)));
        if tries + 1 < FIRST_TRIES && since.elapsed() < FIRST_PATIENCE {
            return error;
        }
        error.with_retry(Retry::Never).with_hint("a private endpoint answers only inside its VPC")
    }
}

impl Reply {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_too_large(&self) -> bool {
        self.body.is_none()
    }

    /// The body of a success. Anything else is an error.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.is_success() {
            return Err(self.error());
        }
        let parsed = match &self.body {
            Some(body) => serde_json::from_slice(body).map_err(|why| why.to_string()),
            None => Err(format!("it is larger than {} MiB", REPLY_LIMIT >> 20)),
        };
        parsed.map_err(|why| {
            let cause = format!("the reply to {} could not be read: {why}", self.call);
            coded(Error::new(Kind::Unreachable, cause).with_operation(&self.call), UNREACHABLE)
        })
    }

    pub fn refusal(&self) -> Status {
        self.body.as_deref().and_then(|body| serde_json::from_slice(body).ok()).unwrap_or_default()
    }

    pub fn error(&self) -> Error {
        let Status { message, reason, .. } = self.refusal();
        let (kind, retry, code, hint) = match self.status {
            401 => (Kind::AccessDenied, Retry::Never, UNAUTHORIZED, "; give this identity an access entry"),
            403 => (Kind::AccessDenied, Retry::Never, FORBIDDEN, ""),
            // The object has changed since it was read.
            409 => (Kind::Aws, Retry::Lag, "Conflict", ""),
            400 | 422 => (Kind::Aws, Retry::Never, reason.as_str(), ""),
            429 => (Kind::Unreachable, Retry::Unsent, UNREACHABLE, ""),
            408 | 500.. => (Kind::Unreachable, Retry::Unsure, UNREACHABLE, ""),
            _ => (Kind::Unreachable, Retry::Never, UNREACHABLE, ""),
        };
        let cause = format!("Kubernetes answered {} with HTTP {}{hint}", self.call, self.status);
        let mut error = Error::new(kind, cause).with_retry(retry).with_message(message);
        error.status = Some(self.status);
        coded(error.with_operation(&self.call), code)
    }
}

pub(crate) fn coded(mut error: Error, code: &str) -> Error {
    error.code = Some(code.to_owned()).filter(|code| !code.is_empty());
    error
}
