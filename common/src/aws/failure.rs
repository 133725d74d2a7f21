//! Turns a failed request into an [`Error`]: its kind, its words, and whether to try again.
//! Codes are matched as text, since operations do not model many of the errors that they return.

use std::error::Error as StdError;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::{ConnectorError, SdkError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;

use super::bounded::TooLarge;
use super::env::request_timeout;
use super::verifier::NO_ROOTS;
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
/// The clock is corrected from such a reply's `Date`, so one more try can succeed.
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

const DENIED: &[&str] = &["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"];
/// What AWS says, under one of the codes above, of a request that IAM never judged.
const NOT_A_PERMISSION: &[&str] = &[
    "signature expired",
    "signature not yet current",
    "request has expired",
    "request is not yet valid",
    "requires a valid date",
    "security token included in the request",
];

static EXPIRIES: AtomicU64 = AtomicU64::new(0);

/// How often AWS has said that credentials have expired, whatever their own expiry says.
pub(super) fn expiries() -> u64 {
    EXPIRIES.load(Relaxed)
}

/// What a reply's headers add to an error.
#[derive(Clone, Debug, Default)]
pub(super) struct Origin {
    pub request_id: Option<String>,
    pub error_type: Option<String>,
    pub query_error: Option<String>,
    /// The request was signed with a wrong time, and the clock has been corrected since.
    pub skewed: bool,
}

/// Marks the reply to a request that was signed with a wrong time.
#[derive(Clone, Debug)]
pub(super) struct Skewed;

impl Origin {
    pub fn of(reply: &HttpResponse) -> Self {
        let header = |name| reply.headers().get(name).map(str::to_owned);
        Self {
            request_id: header("x-amzn-requestid").or_else(|| header("x-amz-request-id")),
            error_type: header("x-amzn-errortype"),
            query_error: header("x-amzn-query-error"),
            skewed: reply.extension::<Skewed>().is_some(),
        }
    }
}

/// A request that got no reply, with the host that the SDK's error would leave out.
#[derive(Debug, thiserror::Error)]
#[error("no reply from {host}")]
pub(super) struct NoReply {
    pub host: String,
    pub source: ConnectorError,
}

/// A web page where AWS would have sent JSON or XML. Taken at its status, a proxy's 404 would mean
/// "absent" and a captive portal's 200 would mean "written".
#[derive(Debug, thiserror::Error)]
#[error(
    "{host} answered with a web page (HTTP {status}) that did not come from AWS; check the endpoint and the proxy"
)]
pub(super) struct WebPage {
    pub host: String,
    pub status: u16,
    /// It is a 404 from the very server that answers the other calls: an emulator that lacks this one.
    pub is_unknown_path: bool,
}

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
        SdkError::ServiceError(answer) => {
            let (reply, said) = (answer.raw(), answer.err());
            of_reply(operation, reply.status().as_u16(), &Origin::of(reply), said.code(), said.message())
        }
        SdkError::TimeoutError(_) => timed_out(operation),
        SdkError::ConstructionFailure(_) => {
            let cause = format!("{operation} could not be put together: {}", describe(error));
            Error::internal(cause).with_operation(operation)
        }
        _ => no_answer(operation, error),
    }
}

/// [`refusal`], with what the reply's headers tell.
pub(super) fn of_reply(
    operation: &str,
    status: u16,
    origin: &Origin,
    code: Option<&str>,
    message: Option<&str>,
) -> Error {
    let mut error = refusal(operation, status, code, message);
    error.request_id.clone_from(&origin.request_id);
    // With the right time, this is how EC2 says that temporary keys have run out.
    if error.is("RequestExpired") && !origin.skewed {
        EXPIRIES.fetch_add(1, Relaxed);
    }
    // Services word a wrong time in many ways, and the reply to a HEAD has no words at all.
    if origin.skewed && (error.kind == Kind::Credentials || status == 403) {
        error = error.with_kind(Kind::Credentials).with_retry(Retry::Once);
    }
    error
}

/// The error for a reply with this status, code and message. Its kind is `AccessDenied` only if IAM
/// denied a permission, because some guards go on past that kind.
pub fn refusal(operation: &str, status: u16, code: Option<&str>, message: Option<&str>) -> Error {
    let among = |codes: &[&str]| code.is_some_and(|code| codes.contains(&code));
    let said = message.unwrap_or_default().to_lowercase();
    let (kind, retry) = if among(THROTTLED) || status == 429 {
        (Kind::Aws, Retry::Unsent)
    } else if among(EXPIRED) {
        EXPIRIES.fetch_add(1, Relaxed);
        (Kind::Credentials, Retry::Once)
    } else if among(SKEWED)
        || said.starts_with("signature expired")
        || said.starts_with("signature not yet current")
    {
        (Kind::Credentials, Retry::Once)
    } else if said.contains(Error::NO_SUCH_CALL) {
        (Kind::Aws, Retry::Never)
    } else if among(BAD_CREDENTIALS)
        || status == 401
        || (among(DENIED) && NOT_A_PERMISSION.iter().any(|words| said.contains(words)))
    {
        (Kind::Credentials, Retry::Never)
    } else if among(DENIED) || (status == 403 && said.contains("is not authorized to perform")) {
        (Kind::AccessDenied, Retry::Never)
    } else if code.is_none() && matches!(status, 403 | 407) {
        // AWS gives its reason, so this is most likely a proxy.
        (Kind::Unreachable, Retry::Never)
    } else if matches!(status, 200..=299 | 408 | 500 | 502..=504)
        || among(&["RequestTimeout", "InternalError", "IDPCommunicationError"])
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
    error.with_operation(operation)
}

pub(super) fn timed_out(operation: &str) -> Error {
    let seconds = request_timeout().unwrap_or_default().as_secs_f64();
    let cause = format!("the endpoint did not answer {operation} within {seconds} s");
    Error::new(Kind::Unreachable, cause).with_retry(Retry::Unsure).with_operation(operation)
}

/// The error for a request that got no usable reply.
pub(super) fn no_answer(operation: &str, error: &(dyn StdError + 'static)) -> Error {
    if let Some(ours) = find::<Error>(error) {
        return ours.clone().with_operation(operation);
    }
    if let Some(page) = find::<WebPage>(error).filter(|page| page.is_unknown_path) {
        let mut error = Error::new(Kind::Aws, format!("{} does not implement {operation}", page.host));
        error.code = Some("UnknownOperationException".to_owned());
        return error.with_operation(operation);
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
    } else if let Some(large) = find::<TooLarge>(error) {
        (format!("{operation} failed: {large}"), Retry::Unsure)
    } else if why.contains(NO_ROOTS) {
        let remedy = "install them (ca-certificates), correct SSL_CERT_FILE, or set AWS_CA_BUNDLE";
        (format!("the certificate of {host} is not trusted, since {NO_ROOTS}; {remedy}"), Retry::Never)
    } else if why.contains("invalid peer certificate") {
        (format!("the certificate of {host} is not trusted ({why})"), Retry::Never)
    } else if find::<hyper_util::client::legacy::Error>(error).is_some_and(|error| error.is_connect()) {
        (format!("{operation} could not connect to {host}: {why}"), Retry::Unsent)
    } else {
        (format!("{operation} got no whole reply from {host}: {why}"), Retry::Unsure)
    };
    Error::new(Kind::Unreachable, cause).with_retry(retry).with_operation(operation)
}

fn chain<'a>(error: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub(super) fn find<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_permission_that_iam_denied_is_access_denied() {
        for (status, code, message, kind) in [
            (403, Some("AccessDeniedException"), "not you", Kind::AccessDenied),
            (400, Some("AccessDeniedException"), "not you", Kind::AccessDenied),
            (403, Some("UnauthorizedOperation"), "You are not authorized", Kind::AccessDenied),
            (403, None, "User: x is not authorized to perform: eks:ListClusters", Kind::AccessDenied),
            (403, Some("AccessDenied"), "Request has expired", Kind::Credentials),
            (403, Some("AccessDeniedException"), "Signature expired: 2026", Kind::Credentials),
            (403, Some("SignatureDoesNotMatch"), "", Kind::Credentials),
            (403, Some("OptInRequired"), "", Kind::Aws),
            (403, None, "", Kind::Unreachable),
        ] {
            assert_eq!(refusal("Get", status, code, Some(message)).kind, kind, "{code:?} {message}");
        }
    }

    #[test]
    fn a_refusal_of_a_request_with_a_wrong_time_earns_another_try() {
        let origin = Origin { skewed: true, ..Origin::default() };
        for (status, code) in [(403, None), (403, Some("AccessDenied")), (401, Some("AuthFailure"))] {
            let error = of_reply("Get", status, &origin, code, None);
            assert_eq!((error.kind, error.retry), (Kind::Credentials, Retry::Once));
        }
        assert_eq!(of_reply("Get", 404, &origin, Some("NoSuchEntity"), None).retry, Retry::Never);
    }
}
