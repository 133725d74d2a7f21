//! The one error type: what went wrong, of which kind, and whether trying again can help.

use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The value of `error.kind` in a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    InvalidInput,
    Credentials,
    AccessDenied,
    NotFound,
    Immutable,
    Refused,
    ResourceFailed,
    Timeout,
    Unreachable,
    Aws,
    Interrupted,
    Internal,
}

/// Whether, and for how long, a failed request is worth another try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Retry {
    Never,
    /// The first failure corrects its own cause: clock skew, or credentials that can be renewed.
    Once,
    /// Throttled or never connected, so the request had no effect.
    Unsent,
    /// A 5xx, a dropped connection or a timeout: a write may have taken effect.
    Unsure,
    /// AWS disagrees with what was read, so the run observes again. Two minutes at most.
    Lag,
    /// AWS does not see an earlier write yet, such as a new IAM role, so the same request is sent again.
    /// Two minutes at most.
    Propagation,
    /// Another operation is in flight. Bounded by `wait_timeout`.
    Conflict,
}

impl Retry {
    /// The fault lies with the transport or the service's load, not with the request.
    pub fn is_transient(self) -> bool {
        matches!(self, Self::Unsent | Self::Unsure)
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.0.sentence())]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
pub struct Details {
    pub kind: Kind,
    /// Our words: a clause in lower case that follows the resource's name.
    pub cause: String,
    /// AWS's words, which always end the sentence.
    pub message: Option<String>,
    pub code: Option<String>,
    pub operation: Option<String>,
    pub request_id: Option<String>,
    pub status: Option<u16>,
    pub retry: Retry,
    /// The place in the arguments that it is about, such as `nodegroups[1].disk_size`.
    pub path: Option<String>,
    /// The errors that this one sums up, in a task of many parts.
    pub reasons: Vec<Error>,
    /// For [`crate::Plan::missing`]: the resource whose creation or update would mend it, such as `cluster`.
    pub lacks: Option<String>,
}

impl Details {
    fn sentence(&self) -> String {
        match &self.message {
            Some(message) => format!("{}: {message}", self.cause),
            None => self.cause.clone(),
        }
    }
}

impl Deref for Error {
    type Target = Details;
    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Error {
    /// What AWS says, with status 403, of a call that a region lacks. GovCloud has no capabilities, for one.
    pub(crate) const NO_SUCH_CALL: &str = "unable to determine service/operation name";

    pub fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            cause: cause.into(),
            message: None,
            code: None,
            operation: None,
            request_id: None,
            status: None,
            retry: Retry::Never,
            path: None,
            reasons: Vec::new(),
            lacks: None,
        }))
    }

    /// A fault in the arguments that was found without asking AWS.
    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(Kind::InvalidInput, cause)
    }

    /// A guard said no.
    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(Kind::Refused, cause)
    }

    pub fn internal(cause: impl Into<String>) -> Self {
        Self::new(Kind::Internal, cause)
    }

    /// A change that AWS cannot make. `remedy` is the way forward.
    pub fn immutable(argument: &str, have: impl Serialize, want: impl Serialize, remedy: &str) -> Self {
        let (have, want) = (crate::text::show(have), crate::text::show(want));
        Self::new(Kind::Immutable, format!("`{argument}` cannot change from {have} to {want}; {remedy}"))
    }

    /// One error that gives all of `reasons`, each with its path. Its kind is that of the first.
    pub fn among(reasons: Vec<Self>) -> Self {
        let place =
            |reason: &Self| reason.path.as_ref().map(|path| format!("at `{path}`, ")).unwrap_or_default();
        let mut all = reasons.first().cloned().unwrap_or_else(|| Self::internal("no reason was given"));
        if let [_, _, ..] = reasons.as_slice() {
            let numbered = |(number, reason): (usize, &Self)| {
                format!("({number}) {}{}", place(reason), reason.to_string().trim_end_matches('.'))
            };
            let each: Vec<String> = (1..).zip(&reasons).map(numbered).collect();
            (all.cause, all.message) = (format!("{} problems: {}", each.len(), each.join("; ")), None);
        } else {
            all.cause = place(&all) + &all.cause;
        }
        all.reasons = reasons;
        all
    }

    /// The errors that this one sums up, or else itself.
    pub fn into_reasons(mut self) -> Vec<Self> {
        if self.reasons.is_empty() { vec![self] } else { std::mem::take(&mut self.reasons) }
    }

    pub fn at(mut self, path: impl Into<String>) -> Self {
        self.path = Some(path.into());
        self
    }

    /// See [`Details::lacks`].
    pub fn lacking(mut self, resource: impl Into<String>) -> Self {
        self.lacks = Some(resource.into());
        self
    }

    pub fn with_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        self
    }

    pub fn with_retry(mut self, retry: Retry) -> Self {
        self.retry = retry;
        self
    }

    /// Names the AWS call that this is about.
    pub fn with_operation(mut self, operation: &str) -> Self {
        self.operation = Some(operation.to_owned());
        self
    }

    /// Sets AWS's own words, unless there are none.
    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.message = Some(message.into()).filter(|message| !message.is_empty());
        self
    }

    /// Adds advice to our words, so that AWS's still end the sentence.
    pub fn with_hint(mut self, hint: &str) -> Self {
        self.cause = format!("{} ({hint})", self.cause);
        self
    }

    /// Puts `context` in front of our words.
    pub fn within(mut self, context: &str) -> Self {
        self.cause = format!("{context}; {}", self.cause);
        self
    }

    /// Whether AWS answered with this error code.
    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }

    /// Whether the endpoint says that it has no such call.
    pub fn is_unimplemented(&self) -> bool {
        self.status == Some(501)
            || self.says(Self::NO_SUCH_CALL)
            || self.is("UnknownOperationException")
            || (self.is("InvalidRequestException") && self.says("No route for"))
    }

    /// Whether AWS's message holds `part`, in any letter case.
    pub fn says(&self, part: &str) -> bool {
        self.message.as_ref().is_some_and(|message| message.to_lowercase().contains(&part.to_lowercase()))
    }
}
