//! Signed calls to a service whose SDK is too large to link for a read or two.

use std::time::SystemTime;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_types::body::SdkBody;

use super::Aws;
use super::http::Reply;
use crate::{Error, Result};

impl Aws {
    /// Posts a form to a service that speaks AWS's query protocol. Any status is a reply.
    pub async fn post_form(&self, service: &str, operation: &str, form: &str) -> Result<Reply> {
        let url = format!("{}/", self.endpoint(service)?);
        let content_type = ("content-type", "application/x-www-form-urlencoded; charset=utf-8");
        let mut request = http::Request::post(&url)
            .header(content_type.0, content_type.1)
            .header("content-length", form.len())
            .body(SdkBody::from(form))
            .map_err(unsignable)?;
        let signable = SignableRequest::new(
            "POST",
            &url,
            [content_type].into_iter(),
            SignableBody::Bytes(form.as_bytes()),
        );
        self.sign(service, SigningSettings::default(), signable.map_err(unsignable)?, &mut request).await?;
        self.http.call_service(operation, request).await
    }

    /// Signs `signable` for a service in this region and applies the signature to `request`.
    pub async fn sign<B>(
        &self,
        service: &str,
        settings: SigningSettings,
        signable: SignableRequest<'_>,
        request: &mut http::Request<B>,
    ) -> Result<()> {
        let identity = self.credentials().await?.into();
        let name = service.to_lowercase();
        let params = SigningParams::builder().identity(&identity).region(&self.region).name(&name);
        let params = params.time(SystemTime::now()).settings(settings).build().map_err(unsignable)?;
        let (signature, _) = sign(signable, &params.into()).map_err(unsignable)?.into_parts();
        signature.apply_to_request_http1x(request);
        Ok(())
    }
}

fn unsignable(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("a request could not be signed: {error}"))
}
