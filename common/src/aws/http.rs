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
use hyper_util::client::proxy::matcher::Intercept;

use super::bounded::bounded;
use super::env::request_timeout;
use super::failure::{self, NoReply, Origin, Skewed, WebPage};
use super::proxy::Proxies;
use super::roots::Roots;
use super::verifier::Verifier;
use super::{clock, tls};
use crate::text::quote;
use crate::{Error, Kind, Result};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// The largest page of any list is S3's: 1,000 keys of 1,024 bytes, each up to three times that when escaped.
const SERVICE_REPLY_LIMIT: usize = 4 << 20;
/// For credentials and probes, whose replies are a few KiB.
const SMALL_REPLY_LIMIT: usize = 1 << 20;

/// A pool of connections. Clones share it; a new client means fresh connections.
#[derive(Clone, Debug)]
pub struct Client(Arc<Pool>);

struct Pool {
    verifier: Arc<Verifier>,
    settings: HttpConnectorSettings,
    proxies: Proxies,
    /// By whether the URL is HTTPS, and then by whether it goes through a proxy.
    connectors: [[OnceLock<SharedHttpConnector>; 2]; 2],
    /// The first host that answered as AWS does, and its `Server` header.
    server: OnceLock<(String, String)>,
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Pool")
    }
}

/// A whole reply.
pub struct Reply {
    pub status: u16,
    pub body: String,
    pub(super) origin: Origin,
}

impl Client {
    fn new(verifier: Arc<Verifier>, settings: HttpConnectorSettings, proxies: Proxies) -> Self {
        Self(Arc::new(Pool {
            verifier,
            settings,
            proxies,
            connectors: Default::default(),
            server: OnceLock::new(),
        }))
    }

    fn with_roots(bundle: Option<Roots>) -> Self {
        Self::new(
            Arc::new(Verifier::new(bundle)),
            HttpConnectorSettings::builder().connect_timeout(CONNECT_LIMIT).build(),
            Proxies::from_env(),
        )
    }

    pub(super) fn with_system_roots() -> Self {
        Self::with_roots(None)
    }

    pub(super) fn with_bundle(path: &str) -> Result<Self> {
        let pem = crate::input::file::read(path).map_err(|error| error.to_string());
        let unusable = |why| Error::invalid(format!("the CA bundle {} cannot be used: {why}", quote(path)));
        pem.and_then(Self::trusting).map_err(unusable)
    }

    /// A client that trusts the certificates in `pem` and no others.
    pub fn trusting(pem: Vec<u8>) -> Result<Self, String> {
        Ok(Self::with_roots(Some(Roots::of_bundle(&pem)?)))
    }

    /// For AWS's services, whose replies are told from a proxy's.
    pub(super) fn for_services(&self) -> SharedHttpClient {
        let connector = SharedHttpConnector::new(FromAws(self.clone()));
        http_client_fn(move |_, _| connector.clone())
    }

    /// For a container's and an instance's credential services. A proxy cannot reach them, and must not
    /// be sent their tokens. They bring their own timeouts, so as to give up quickly where there is none.
    pub(super) fn for_this_machine(&self) -> SharedHttpClient {
        let verifier = self.0.verifier.clone();
        http_client_fn(move |settings, _| {
            SharedHttpConnector::new(Self::new(verifier.clone(), settings.clone(), Proxies::default()))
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

    /// As [`Client::send`], for a reader that keeps little of what it parses, so that only the size of
    /// a reply needs a limit. Returns the status, and the body unless it is longer than `limit`.
    pub async fn send_up_to(
        &self,
        limit: usize,
        operation: &str,
        request: http::Request<String>,
    ) -> Result<(u16, Option<Vec<u8>>)> {
        let request = HttpRequest::try_from(request.map(SdkBody::from));
        let request = request.map_err(|error| Error::internal(error.to_string()))?;
        in_time(operation, async {
            let reply =
                self.unbounded(request).await.map_err(|error| failure::no_answer(operation, &error))?;
            let (status, mut body) = (reply.status().as_u16(), Vec::new());
            let mut chunks = ByteStream::new(reply.into_body());
            while let Some(chunk) = chunks.next().await {
                let chunk = chunk.map_err(|error| failure::no_answer(operation, &error))?;
                if body.len() + chunk.len() > limit {
                    return Ok((status, None));
                }
                body.extend_from_slice(&chunk);
            }
            Ok((status, Some(body)))
        })
        .await
    }

    fn unbounded(&self, request: HttpRequest) -> HttpConnectorFuture {
        let host = host_of(request.uri());
        let reply = self.0.send(request);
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
    fn send(&self, mut request: HttpRequest) -> Result<HttpConnectorFuture, ConnectorError> {
        let url: http::Uri = request.uri().parse().map_err(unusable)?;
        let proxy = self.proxies.choose(&url).map_err(unusable)?;
        let is_secure = |url: &http::Uri| url.scheme() == Some(&http::uri::Scheme::HTTPS);
        let needs_tls = is_secure(&url) || proxy.as_ref().is_some_and(|proxy| is_secure(proxy.uri()));
        // A tunnel logs in to the proxy as it is opened. Without one, each request does.
        if !needs_tls && let Some(login) = proxy.as_ref().and_then(Intercept::basic_auth) {
            request.headers_mut().insert("proxy-authorization", login.clone());
        }
        let slot = &self.connectors[usize::from(is_secure(&url))][usize::from(proxy.is_some())];
        if let Some(connector) = slot.get() {
            return Ok(connector.call(request));
        }
        let connector = if needs_tls { self.secure(proxy)? } else { self.plain(proxy)? };
        Ok(slot.get_or_init(|| connector).call(request))
    }

    fn plain(&self, proxy: Option<Intercept>) -> Result<SharedHttpConnector, ConnectorError> {
        let proxy = match proxy {
            Some(proxy) => ProxyConfig::http(proxy.uri().to_string()).map_err(unusable)?,
            None => ProxyConfig::disabled(),
        };
        let builder =
            Connector::builder().sleep_impl(TokioSleep::new()).connector_settings(self.settings.clone());
        Ok(SharedHttpConnector::new(builder.proxy_config(proxy).build_http()))
    }

    fn secure(&self, proxy: Option<Intercept>) -> Result<SharedHttpConnector, ConnectorError> {
        self.verifier.preload();
        Ok(tls::connector(
            tls::config(self.verifier.clone()).map_err(unusable)?,
            proxy,
            self.settings.connect_timeout(),
        ))
    }
}

fn unusable(error: impl std::error::Error + Send + Sync + 'static) -> ConnectorError {
    ConnectorError::user(Box::new(error))
}

impl HttpConnector for Client {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let reply = self.unbounded(request);
        HttpConnectorFuture::new(async move { Ok(bounded(reply.await?, SMALL_REPLY_LIMIT)) })
    }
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
        let (reply, pool) = (self.0.unbounded(request), self.0.0.clone());
        HttpConnectorFuture::new(async move {
            let mut reply: HttpResponse = reply.await?;
            let (status, headers) = (reply.status().as_u16(), reply.headers());
            log::debug!("{line}: {status}");
            let is_page = headers.get("content-type").is_some_and(|kind| kind.starts_with("text/html"));
            let server = headers.get("server").map(|server| (host.clone(), server.to_owned()));
            if is_page && !headers.iter().any(|(name, _)| name.starts_with("x-amz")) {
                let is_unknown_path =
                    status == 404 && server.is_some() && server.as_ref() == pool.server.get();
                return Err(ConnectorError::other(Box::new(WebPage { host, status, is_unknown_path }), None));
            }
            if let Some(server) = server {
                pool.server.get_or_init(|| server);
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
    in_time(operation, whole).await
}

async fn in_time<T>(operation: &str, whole: impl Future<Output = Result<T>>) -> Result<T> {
    let limit = request_timeout()?;
    tokio::time::timeout(limit, whole).await.unwrap_or_else(|_| Err(failure::timed_out(operation)))
}
