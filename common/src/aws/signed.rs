//! One attempt at a call to a service that has no SDK here: encoded, signed, sent and decoded.

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_types::body::SdkBody;

use super::call::Call;
use super::endpoints::Endpoints;
use super::http::{Client, Reply};
use super::service::Service;
use super::{clock, partitions};
use crate::{Error, Result};

const USER_AGENT: &str = concat!("converge/", env!("CARGO_PKG_VERSION"));

/// Where a service's requests go, and how they are signed.
pub(super) struct Channel<'a> {
    http: &'a Client,
    service: Service,
    url: String,
    signing_region: &'a str,
    credentials: Option<Credentials>,
}

impl<'a> Channel<'a> {
    /// Without `credentials`, requests are not signed.
    pub fn new(
        http: &'a Client,
        endpoints: &'a Endpoints,
        service: Service,
        credentials: Option<Credentials>,
    ) -> Result<Self> {
        let signing_region = partitions::signing_region(service.name, &endpoints.region);
        Ok(Self { http, service, url: endpoints.url(service)?, signing_region, credentials })
    }

    pub async fn send<C: Call>(&self, call: &C) -> Result<C::Output> {
        let (headers, body) = call.encode()?;
        call.decode(&self.post(call.target().1, &headers, body).await?)
    }

    async fn post(&self, action: &str, headers: &[(&str, String)], body: String) -> Result<Reply> {
        let url = format!("{}/", self.url.trim_end_matches('/'));
        let mut request =
            http::Request::post(&url).header("content-length", body.len()).header("user-agent", USER_AGENT);
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let mut request = request.body(SdkBody::from(body.as_str())).map_err(unsignable)?;
        if let Some(credentials) = &self.credentials {
            let signable = SignableRequest::new(
                "POST",
                &url,
                headers.iter().map(|(name, value)| (*name, value.as_str())),
                SignableBody::Bytes(body.as_bytes()),
            );
            let scope = (self.service.name, self.signing_region);
            sign(
                credentials.clone(),
                scope,
                SigningSettings::default(),
                signable.map_err(unsignable)?,
                &mut request,
            )?;
        }
        self.http.call_service(action, request).await
    }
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
