//! Lets the SDK's providers read a credential service that writes its `Expiration` with an offset,
//! as those written in Python do.

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::byte_stream::ByteStream;
use serde_json::Value;

use super::documents::{Document, make_plain};

pub(super) fn with_plain_expiry(client: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, components| {
        SharedHttpConnector::new(PlainExpiry(client.http_connector(settings, components)))
    })
}

#[derive(Debug)]
struct PlainExpiry(SharedHttpConnector);

impl HttpConnector for PlainExpiry {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let mut reply = reply.await?;
            let body = ByteStream::new(reply.take_body()).collect().await;
            let body = body.map_err(|error| ConnectorError::other(error.into(), None))?.into_bytes();
            let mut keys: Document = serde_json::from_slice(&body).unwrap_or_default();
            *reply.body_mut() = if make_plain(&mut keys, "Expiration") {
                reply.headers_mut().remove("content-length");
                Value::Object(keys).to_string().into()
            } else {
                body.into()
            };
            Ok(reply)
        })
    }
}
