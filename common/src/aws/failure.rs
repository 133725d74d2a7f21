//! Turns a failed request into an [`Error`]: its kind, its words, and whether to try again.
//! Codes are matched as text, since operations do not model many of the errors that they return.

use std::error::Error as StdError;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::{ErrorMetadata, ProvideErrorMetadata};

use super::credentials;
use super::http::{NoReply, WebPage};
use crate::{Error, Kind, Result, Retry};

const THROTTLED: &[&str] = &[
    "Throttling",
    "ThrottlingException",
    "ThrottledException",
    "TooManyRequestsException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "SlowDown",
];
const EXPIRED: &[&str] = &["ExpiredToken", "ExpiredTokenException", "TokenRefreshRequired"];
/// The SDK corrects its clock from such a reply's `Date`, so one more try can succeed.
const SKEWED: &[&str] = &["RequestTimeTooSkewed", "RequestExpired", "InvalidSignatureException"];
const BAD_CREDENTIALS: &[&str] = &[
    "AuthFailure",
    "IncompleteSignature",
    "IncompleteSignatureException",
    "InvalidAccessKeyId",
    "InvalidClientTokenId",
    "InvalidToken",
    "MissingAuthenticationToken",
    "MissingAuthenticationTokenException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];

/// Gives an SDK call's result our error type.
pub trait SdkResultExt<T> {
    /// `operation` is AWS's name for the call.
    fn during(self, operation: &str) -> Result<T>;
}

impl<T, E: ProvideErrorMetadata + StdError + 'static> SdkResultExt<T>
    for Result<T, SdkError<E, HttpResponse>>
{
    fn during(self, operation: &str) -> Result<T> {
        self.map_err(|error| sdk_error(operation, &error))
    }
}

/// For a caller that also needs the raw reply; otherwise see [`SdkResultExt::during`].
pub fn sdk_error<E: ProvideErrorMetadata + StdError + 'static>(
    operation: &str,
    error: &SdkError<E, HttpResponse>,
) -> Error {
    match error {
        SdkError::ServiceError(answer) => from_reply(operation, answer.raw(), answer.err().meta()),
        SdkError::TimeoutError(_) => timed_out(operation),
        SdkError::ConstructionFailure(_) => named(
            operation,
            Error::internal(format!("{operation} could not be put together: {}", describe(error))),
        ),
        _ => no_answer(operation, error),
    }
}

fn from_reply(operation: &str, reply: &HttpResponse, meta: &ErrorMetadata) -> Error {
    let mut error = refusal(operation, reply.status().as_u16(), meta.code(), meta.message());
    let header = |name| reply.headers().get(name);
    error.request_id = header("x-amzn-requestid").or_else(|| header("x-amz-request-id")).map(str::to_owned);
    error
}

/// The error for a reply with this status, code and message.
pub fn refusal(operation: &str, status: u16, code: Option<&str>, message: Option<&str>) -> Error {
    let among = |codes: &[&str]| code.is_some_and(|code| codes.contains(&code));
    let (kind, retry) = if among(THROTTLED) || status == 429 {
        (Kind::Aws, Retry::Unsent)
    } else if among(EXPIRED) {
        credentials::expire();
        (Kind::Credentials, Retry::Once)
    } else if among(SKEWED) {
        (Kind::Credentials, Retry::Once)
    } else if among(BAD_CREDENTIALS) || status == 401 {
        (Kind::Credentials, Retry::Never)
    } else if status == 403 || among(&["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"]) {
        (Kind::AccessDenied, Retry::Never)
    } else if matches!(status, 200..=299 | 408 | 500 | 502..=504)
        || among(&["RequestTimeout", "InternalError"])
    {
        // An error with a 2xx status is a reply that could not be parsed.
        (Kind::Aws, Retry::Unsure)
    } else {
        (Kind::Aws, Retry::Never)
    };
    let cause = match code {
        Some(code) => format!("{operation} failed with {code}"),
        None if status < 300 => format!("the reply to {operation} could not be read"),
        None => format!("{operation} failed with HTTP {status}"),
    };
    let mut error = Error::new(kind, cause).with_retry(retry).with_message(message.unwrap_or_default());
    error.code = code.map(str::to_owned);
    error.status = Some(status);
    named(operation, error)
}

pub(super) fn timed_out(operation: &str) -> Error {
    let seconds = super::request_timeout().unwrap_or_default().as_secs_f64();
    let cause = format!("the endpoint did not answer {operation} within {seconds} s");
    named(operation, Error::new(Kind::Unreachable, cause).with_retry(Retry::Unsure))
}

/// The error for a request that got no usable reply.
pub(super) fn no_answer(operation: &str, error: &(dyn StdError + 'static)) -> Error {
    if let Some(ours) = find::<Error>(error) {
        return named(operation, ours.clone());
    }
    let why = chain(error).last().map(ToString::to_string).unwrap_or_default();
    let host = find::<NoReply>(error).map_or("the endpoint", |failure| &failure.host);
    let (cause, retry) = if let Some(page) = find::<WebPage>(error) {
        let retry = match page.status {
            429 => Retry::Unsent,
            300..=499 => Retry::Never,
            _ => Retry::Unsure,
        };
        (format!("{operation} failed: {page}"), retry)
    } else if why.contains("invalid peer certificate") {
        (format!("the certificate of {host} is not trusted ({why})"), Retry::Never)
    } else if find::<hyper_util::client::legacy::Error>(error).is_some_and(|error| error.is_connect()) {
        (format!("{operation} could not connect to {host}: {why}"), Retry::Unsent)
    } else {
        (format!("{operation} got no whole reply from {host}: {why}"), Retry::Unsure)
    };
    named(operation, Error::new(Kind::Unreachable, cause).with_retry(retry))
}

fn named(operation: &str, mut error: Error) -> Error {
    error.operation = Some(operation.to_owned());
    error
}

fn chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

fn find<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    chain(error).find_map(|error| error.downcast_ref())
}

/// An error's causes on one line, without the SDK's wrappers that say nothing.
pub(super) fn describe(error: &(dyn StdError + 'static)) -> String {
    const WRAPPERS: &[&str] = &[
        "an error occurred while loading credentials",
        "the credentials provider was not properly configured",
        "the credential provider was not enabled",
        "service error",
        "dispatch failure",
        "io error",
        "other",
    ];
    let mut causes: Vec<String> = Vec::new();
    for cause in chain(error).map(|error| error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
    {
        if !WRAPPERS.contains(&cause.as_str())
            && !cause.starts_with("Error {")
            && causes.last() != Some(&cause)
        {
            causes.push(cause);
        }
    }
    causes.join(": ")
}
