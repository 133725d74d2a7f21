//! One attempt at a call to a service that has no SDK here: encoded, signed, sent and decoded.

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_types::body::SdkBody;

use super::call::Call;
use super::endpoints::Endpoints;
use super::http::Client;
use super::{clock, partitions};
use crate::{Error, Result};

const USER_AGENT: &str = concat!("converge/", env!("CARGO_PKG_VERSION"));

/// Sends `call` once. Without `credentials`, it is not signed.
pub(super) async fn send<C: Call>(
    http: &Client,
    endpoints: &Endpoints,
    credentials: Option<Credentials>,
    call: &C,
) -> Result<C::Output> {
    let ((service, action), (headers, body)) = (call.target(), call.encode()?);
    let url = format!("{}/", endpoints.url(service)?.trim_end_matches('/'));
    let mut request =
        http::Request::post(&url).header("content-length", body.len()).header("user-agent", USER_AGENT);
    for (name, value) in &headers {
        request = request.header(*name, value);
    }
    let mut request = request.body(SdkBody::from(body.as_str())).map_err(unsignable)?;
    if let Some(credentials) = credentials {
        let headers = headers.iter().map(|(name, value)| (*name, value.as_str()));
        let signable = SignableRequest::new("POST", &url, headers, SignableBody::Bytes(body.as_bytes()));
        let scope = (service.name, partitions::signing_region(service.name, &endpoints.region));
        sign(credentials, scope, SigningSettings::default(), signable.map_err(unsignable)?, &mut request)?;
    }
    call.decode(&http.call_service(action, request).await?)
}

/// Signs `signable` by AWS's clock, and applies the signature to `request`.
pub(super) fn sign<B>(
    credentials: Credentials,
    (service, region): (&str, &str),
    settings: SigningSettings,
    signable: SignableRequest<'_>,
    request: &mut http::Request<B>,
) -> Result<()> {
    let identity = credentials.into();
    let params = SigningParams::builder().identity(&identity).region(region).name(service);
    let params = params.time(clock::now()).settings(settings).build().map_err(unsignable)?;
    let (signature, _) =
        aws_sigv4::http_request::sign(signable, &params.into()).map_err(unsignable)?.into_parts();
    signature.apply_to_request_http1x(request);
    Ok(())
}

fn unsignable(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("a request could not be signed: {error}"))
}
