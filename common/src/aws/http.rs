//! The HTTP client behind every request. It honours the proxy variables and a CA bundle together,
//! and loads the system's certificates only when a request needs TLS.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpClient, SharedHttpConnector,
    http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::byte_stream::ByteStream;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper_util::client::proxy::matcher::Matcher;
use rustls::RootCertStore;

use super::env::request_timeout;
use super::failure::{self, NoReply, Origin, Skewed, TooLarge, WebPage};
use super::{clock, roots, tls};
use crate::text::quote;
use crate::{Error, Kind, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// The largest page of any list is a few MiB.
const SERVICE_REPLY_LIMIT: usize = 32 << 20;
/// For credentials and for Kubernetes, whose replies are a few KiB.
pub(super) const SMALL_REPLY_LIMIT: usize = 1 << 20;

/// A pool of connections. Clones share it; a new client means fresh connections.
#[derive(Clone, Debug)]
pub struct Client(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    roots: Roots,
    settings: HttpConnectorSettings,
    proxies: Matcher,
    plain: OnceLock<SharedHttpConnector>,
    secure: OnceLock<SharedHttpConnector>,
    tunnelled: OnceLock<SharedHttpConnector>,
}

/// A bundle's certificates, or else the system's once they are needed.
type Roots = Arc<OnceLock<Arc<RootCertStore>>>;

/// A whole reply.
pub struct Reply {
    pub status: u16,
    pub body: String,
    pub(super) origin: Origin,
}

impl Client {
    fn new(roots: Roots, settings: HttpConnectorSettings) -> Self {
        let [plain, secure, tunnelled] = Default::default();
        Self(Arc::new(Pool { roots, settings, proxies: Matcher::from_env(), plain, secure, tunnelled }))
    }

    fn with_roots(roots: Roots) -> Self {
        Self::new(roots, HttpConnectorSettings::builder().connect_timeout(CONNECT_LIMIT).build())
    }

    pub(super) fn with_system_roots() -> Self {
        Self::with_roots(Roots::default())
    }

    pub(super) fn with_bundle(path: &str) -> Result<Self> {
        let pem = std::fs::read(path).map_err(|error| error.to_string());
        let unusable = |why| Error::invalid(format!("the CA bundle {} cannot be used: {why}", quote(path)));
        pem.and_then(Self::trusting).map_err(unusable)
    }

    /// A client that trusts the certificates in `pem` and no others.
    pub fn trusting(pem: Vec<u8>) -> Result<Self, String> {
        Ok(Self::with_roots(Arc::new(Arc::new(roots::of_bundle(&pem)?).into())))
    }

    /// For AWS's services, whose replies are told from a proxy's.
    pub(super) fn for_services(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(FromAws(self.clone()));
        http_client_fn(move |_, _| connector.clone())
    }

    /// For the sources of credentials, which bring their own timeouts: the instance metadata
    /// service must be given up on quickly where there is none.
    pub(super) fn for_credentials(&self) -> SharedHttpClient {
        let roots = self.0.roots.clone();
        http_client_fn(move |settings, _| {
            SharedHttpConnector::new(Self::new(roots.clone(), settings.clone()))
        })
    }

    /// One GET with no credentials.
    pub async fn get(&self, url: &str) -> Result<Reply> {
        let request = http::Request::get(url).body(SdkBody::empty());
        let request = request.map_err(|_| Error::new(Kind::Aws, format!("{} is not a URL", quote(url))))?;
        exchange(self, &format!("GET {}", request.uri().path()), request).await
    }

    /// One attempt at any request, as it is given. `operation` names it in errors. Any status is a reply.
    pub async fn send(&self, operation: &str, request: http::Request<String>) -> Result<Reply> {
        exchange(self, operation, request.map(SdkBody::from)).await
    }

    fn unbounded(&self, request: HttpRequest) -> HttpConnectorFuture {
        let host = host_of(request.uri());
        let reply = self.0.connector(request.uri()).map(|connector| connector.call(request));
        HttpConnectorFuture::new(async move {
            let named = |source| ConnectorError::io(Box::new(NoReply { host, source }));
            reply?.await.map_err(named)
        })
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
    fn connector(&self, url: &str) -> Result<&SharedHttpConnector, ConnectorError> {
        let url: http::Uri = url.parse().map_err(|error| ConnectorError::user(Box::new(error)))?;
        let proxy = self.proxies.intercept(&url);
        let is_secure = |url: &http::Uri| url.scheme() == Some(&http::uri::Scheme::HTTPS);
        if !is_secure(&url) && !proxy.as_ref().is_some_and(|proxy| is_secure(proxy.uri())) {
            return Ok(self.plain.get_or_init(|| {
                let builder = Connector::builder()
                    .sleep_impl(TokioSleep::new())
                    .connector_settings(self.settings.clone());
                SharedHttpConnector::new(builder.proxy_config(ProxyConfig::from_env()).build_http())
            }));
        }
        let pool = if proxy.is_some() { &self.tunnelled } else { &self.secure };
        if let Some(connector) = pool.get() {
            return Ok(connector);
        }
        let roots = self.roots.get_or_init(|| Arc::new(roots::of_system()));
        let config = tls::config(roots.clone()).map_err(|error| ConnectorError::user(error.into()))?;
        Ok(pool.get_or_init(|| tls::connector(config, proxy, self.settings.connect_timeout())))
    }
}

impl HttpConnector for Client {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = self.unbounded(request);
        HttpConnectorFuture::new(async move { Ok(bounded(reply.await?, SMALL_REPLY_LIMIT)) })
    }
}

/// Makes the reading of a body fail once it passes `limit` bytes.
pub(super) fn bounded(mut reply: HttpResponse, limit: usize) -> HttpResponse {
    let body = Limited::new(reply.take_body(), limit);
    let body = body
        .map_err(move |error| if error.is::<LengthLimitError>() { TooLarge { limit }.into() } else { error });
    *reply.body_mut() = SdkBody::from_body_1_x(body);
    reply
}

#[derive(Debug)]
struct FromAws(Client);

impl HttpConnector for FromAws {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let host = host_of(request.uri());
        let line = format!("{} {}", request.method(), request.uri());
        let signed_at = request.headers().get("x-amz-date").map(str::to_owned);
        // An object is streamed by its reader, and may be of any size.
        let is_object = request.uri().split(['?', '&']).skip(1).any(|pair| pair == "x-id=GetObject");
        let reply = self.0.unbounded(request);
        HttpConnectorFuture::new(async move {
            let mut reply: HttpResponse = reply.await?;
            let (status, headers) = (reply.status().as_u16(), reply.headers());
            tracing::debug!("{line}: {status}");
            let is_page = headers.get("content-type").is_some_and(|kind| kind.starts_with("text/html"));
            if is_page && !headers.iter().any(|(name, _)| name.starts_with("x-amz")) {
                return Err(ConnectorError::other(Box::new(WebPage { host, status }), None));
            }
            if headers.get("date").is_some_and(|date| clock::correct(date, signed_at.as_deref())) {
                reply.add_extension(Skewed);
            }
            Ok(if is_object && reply.status().is_success() {
                reply
            } else {
                bounded(reply, SERVICE_REPLY_LIMIT)
            })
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
        let (status, origin) = (reply.status().as_u16(), Origin::of(&reply));
        let body = ByteStream::new(reply.into_body()).collect().await;
        let body = body.map_err(|error| failure::no_answer(operation, &error))?;
        Ok(Reply { status, body: String::from_utf8_lossy(&body.into_bytes()).into_owned(), origin })
    };
    let limit = request_timeout()?;
    tokio::time::timeout(limit, whole).await.unwrap_or_else(|_| Err(failure::timed_out(operation)))
}
