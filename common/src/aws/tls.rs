//! HTTPS connections, direct or through a proxy's tunnel. The SDK's own client cannot be handed
//! parsed certificates: it reads the system's twice over, and panics on a bad one or on none.

use std::sync::Arc;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{self, Connect};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::{ClientConfig, NamedGroup};

use super::verifier::{self, Verifier};

/// Below the minute after which many proxies and load balancers silently drop an idle connection.
const IDLE_LIMIT: Duration = Duration::from_secs(30);

pub(super) fn config(verifier: Arc<Verifier>) -> Result<Arc<ClientConfig>, rustls::Error> {
    let mut provider = verifier::provider();
    // Every connection makes a key in the first group. X25519 is what most clients lead with, and
    // P-384, the default, takes ten times as long.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    let builder =
        ClientConfig::builder_with_provider(Arc::new(provider)).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth()))
}

/// A pool of connections that go through `proxy`, or else direct.
pub(super) fn connector(
    config: Arc<ClientConfig>,
    proxy: Option<Intercept>,
    connect_limit: Option<Duration>,
) -> SharedHttpConnector {
    let mut tcp = connect::HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(connect_limit);
    let direct = HttpsConnector::from((tcp, config.clone()));
    let Some(proxy) = proxy else { return pooled(direct) };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    pooled(HttpsConnector::from((tunnel, config)))
}

fn pooled<C: Connect + Clone + Send + Sync + 'static>(connector: C) -> SharedHttpConnector {
    let mut builder = Client::builder(TokioExecutor::new());
    SharedHttpConnector::new(Pooled(
        builder.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_LIMIT).build(connector),
    ))
}

struct Pooled<C>(Client<C, SdkBody>);

impl<C> std::fmt::Debug for Pooled<C> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("Pooled")
    }
}

impl<C: Connect + Clone + Send + Sync + 'static> HttpConnector for Pooled<C> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let sent = request.try_into_http1x().map(|request| self.0.request(request));
        HttpConnectorFuture::new(async move {
            let sent = sent.map_err(|error| ConnectorError::user(error.into()))?;
            let reply = sent.await.map_err(|error| ConnectorError::io(error.into()))?;
            HttpResponse::try_from(reply.map(SdkBody::from_body_1_x))
                .map_err(|error| ConnectorError::other(error.into(), None))
        })
    }
}
