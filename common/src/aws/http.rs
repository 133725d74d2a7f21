//! The HTTP client behind every request. It honours the proxy variables and a CA bundle together,
//! and loads the system's certificates only when a request needs TLS.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::byte_stream::ByteStream;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::failure;
use crate::text::quote;
use crate::{Error, Kind, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);

/// A pool of connections. Clones share it; a new client means fresh connections.
#[derive(Clone, Debug)]
pub struct Client(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    trust: TrustStore,
    settings: HttpConnectorSettings,
    plain: OnceLock<Connector>,
    secure: OnceLock<Connector>,
}

/// A whole reply.
pub struct Reply {
    pub status: u16,
    pub body: String,
}

impl Client {
    fn new(trust: TrustStore, settings: HttpConnectorSettings) -> Self {
        Self(Arc::new(Pool { trust, settings, plain: OnceLock::new(), secure: OnceLock::new() }))
    }

    fn trusting_store(trust: TrustStore) -> Self {
        Self::new(trust, HttpConnectorSettings::builder().connect_timeout(CONNECT_LIMIT).build())
    }

    pub(super) fn with_system_roots() -> Self {
        Self::trusting_store(TrustStore::default())
    }

    pub(super) fn with_bundle(path: &str) -> Result<Self> {
        let pem = std::fs::read(path).map_err(|error| error.to_string());
        let unusable = |why| Error::invalid(format!("the CA bundle {} cannot be used: {why}", quote(path)));
        pem.and_then(Self::trusting).map_err(unusable)
    }

    /// A client that trusts the certificates in `pem` and no others.
    pub fn trusting(pem: Vec<u8>) -> Result<Self, String> {
        // The SDK's client would panic on a malformed certificate at its first use.
        let mut roots = rustls::RootCertStore::empty();
        for certificate in CertificateDer::pem_slice_iter(&pem) {
            let certificate = certificate.map_err(|error| format!("it is not valid PEM ({error})"))?;
            roots.add(certificate).map_err(|error| format!("it holds a malformed certificate ({error})"))?;
        }
        if roots.is_empty() {
            return Err("it holds no PEM certificate".to_owned());
        }
        Ok(Self::trusting_store(TrustStore::empty().with_pem_certificate(pem)))
    }

    /// For AWS's services, whose replies are told from a proxy's.
    pub(super) fn for_services(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(FromAws(self.clone()));
        http_client_fn(move |_, _| connector.clone())
    }

    /// For the sources of credentials, which bring their own timeouts: the instance metadata
    /// service must be given up on quickly where there is none.
    pub(super) fn for_credentials(&self) -> SharedHttpClient {
        let trust = self.0.trust.clone();
        http_client_fn(move |settings, _| {
            SharedHttpConnector::new(Self::new(trust.clone(), settings.clone()))
        })
    }

    /// One GET with no credentials.
    pub async fn get(&self, url: &str) -> Result<Reply> {
        let request = http::Request::get(url).body(SdkBody::empty());
        let request = request.map_err(|_| Error::new(Kind::Aws, format!("{} is not a URL", quote(url))))?;
        exchange(self, &format!("GET {}", request.uri().path()), request).await
    }

    pub(super) async fn call_service(
        &self,
        operation: &str,
        request: http::Request<SdkBody>,
    ) -> Result<Reply> {
        exchange(&FromAws(self.clone()), operation, request).await
    }
}

impl Pool {
    fn connector(&self, url: &str) -> Result<&Connector, ConnectorError> {
        let builder = || {
            let builder = Connector::builder().sleep_impl(TokioSleep::new());
            builder.connector_settings(self.settings.clone()).proxy_config(ProxyConfig::from_env())
        };
        let proxy = super::variable(&["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]);
        if url.starts_with("http:") && !proxy.is_some_and(|proxy| proxy.starts_with("https:")) {
            return Ok(self.plain.get_or_init(|| builder().build_http()));
        }
        if let Some(connector) = self.secure.get() {
            return Ok(connector);
        }
        let context = TlsContext::builder().with_trust_store(self.trust.clone()).build();
        let context = context.map_err(|error| ConnectorError::user(error.into()))?;
        let provider = Provider::Rustls(CryptoMode::Ring);
        Ok(self.secure.get_or_init(|| builder().tls_provider(provider).tls_context(context).build()))
    }
}

impl HttpConnector for Client {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let host = host_of(request.uri());
        let reply = self.0.connector(request.uri()).map(|connector| connector.call(request));
        HttpConnectorFuture::new(async move {
            let named = |source| ConnectorError::io(Box::new(NoReply { host, source }));
            reply?.await.map_err(named)
        })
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
    host: String,
    pub status: u16,
}

#[derive(Debug)]
struct FromAws(Client);

impl HttpConnector for FromAws {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let host = host_of(request.uri());
        let line = format!("{} {}", request.method(), request.uri());
        let reply = self.0.call(request);
        HttpConnectorFuture::new(async move {
            let reply: HttpResponse = reply.await?;
            let (status, headers) = (reply.status().as_u16(), reply.headers());
            tracing::debug!("{line}: {status}");
            let is_page = headers.get("content-type").is_some_and(|kind| kind.starts_with("text/html"));
            if is_page && !headers.iter().any(|(name, _)| name.starts_with("x-amz")) {
                return Err(ConnectorError::other(Box::new(WebPage { host, status }), None));
            }
            Ok(reply)
        })
    }
}

fn host_of(url: &str) -> String {
    url.split('/').nth(2).unwrap_or(url).to_owned()
}

async fn exchange(
    client: &impl HttpConnector,
    operation: &str,
    request: http::Request<SdkBody>,
) -> Result<Reply> {
    let request = HttpRequest::try_from(request).map_err(|error| Error::internal(error.to_string()))?;
    let whole = async {
        let reply = client.call(request).await.map_err(|error| failure::no_answer(operation, &error))?;
        let status = reply.status().as_u16();
        let body = ByteStream::new(reply.into_body()).collect().await;
        let body = body.map_err(|error| failure::no_answer(operation, &error))?;
        Ok(Reply { status, body: String::from_utf8_lossy(&body.into_bytes()).into_owned() })
    };
    let limit = super::request_timeout()?;
    tokio::time::timeout(limit, whole).await.unwrap_or_else(|_| Err(failure::timed_out(operation)))
}
