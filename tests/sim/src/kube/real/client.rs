//! The admin's connections to a real API server.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::TlsConnector;

use super::lock;
use crate::kube::access::Identity;
use crate::kube::api::{self, Api, failure};
use crate::wire::{Reply, Request};

type Sender = SendRequest<Full<Bytes>>;

pub(in crate::kube) struct Client {
    port: u16,
    token: String,
    tls: TlsConnector,
    idle: Mutex<Vec<Sender>>,
    /// Runs the connections, which outlive the simulators that use them.
    runtime: Handle,
}

impl Api for &Client {
    fn send(&mut self, request: &Request) -> Reply {
        self.runtime.block_on(self.forward(request, None))
    }
}

impl Client {
    pub(super) fn new(port: u16, ca_pem: &str, token: &str, runtime: Handle) -> io::Result<Self> {
        let mut roots = rustls::RootCertStore::empty();
        let ca = CertificateDer::from_pem_slice(ca_pem.as_bytes()).map_err(io::Error::other)?;
        roots.add(ca).map_err(io::Error::other)?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.map_err(io::Error::other)?.with_root_certificates(roots).with_no_client_auth();
        Ok(Client {
            port,
            token: token.into(),
            tls: Arc::new(config).into(),
            idle: Mutex::default(),
            runtime,
        })
    }

    async fn connect(&self) -> io::Result<Sender> {
        let (port, tls) = (self.port, self.tls.clone());
        let connecting = self.runtime.spawn(async move {
            let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
            stream.set_nodelay(true)?;
            let stream = tls.connect(ServerName::IpAddress(Ipv4Addr::LOCALHOST.into()), stream).await?;
            let (sender, connection) =
                http1::handshake::<_, Full<Bytes>>(TokioIo::new(stream)).await.map_err(io::Error::other)?;
            tokio::spawn(connection);
            io::Result::Ok(sender)
        });
        connecting.await?
    }

    async fn open(
        &self,
        request: &Request,
        as_user: Option<&Identity>,
    ) -> io::Result<(Sender, http::Response<Incoming>)> {
        let mut sender = loop {
            let idle = lock(&self.idle).pop();
            let Some(mut sender) = idle else { break self.connect().await? };
            if sender.ready().await.is_ok() {
                break sender;
            }
        };
        let mut outgoing = http::Request::builder()
            .method(request.method.as_str())
            .uri(format!("{}?{}", request.path, request.raw_query))
            .header("host", "127.0.0.1")
            .header("authorization", format!("Bearer {}", self.token));
        for name in ["accept", "content-type"] {
            if let Some(value) = request.header(name) {
                outgoing = outgoing.header(name, value);
            }
        }
        if let Some(user) = as_user {
            outgoing = outgoing.header("impersonate-user", &user.username);
            for group in &user.groups {
                outgoing = outgoing.header("impersonate-group", group);
            }
        }
        let outgoing = outgoing.body(Full::new(request.body.clone())).map_err(io::Error::other)?;
        let response = sender.send_request(outgoing).await.map_err(io::Error::other)?;
        Ok((sender, response))
    }

    /// The server's answer, or 502 if there is none.
    pub(in crate::kube) async fn forward(&self, request: &Request, as_user: Option<&Identity>) -> Reply {
        let exchange = async {
            let (sender, response) = self.open(request, as_user).await?;
            let (head, body) = response.into_parts();
            let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
            lock(&self.idle).push(sender);
            let mut reply = Reply { body, ..Reply::empty(head.status.as_u16()) };
            for name in ["content-type", "retry-after"] {
                if let Some(value) = head.headers.get(name).and_then(|value| value.to_str().ok()) {
                    reply = reply.with(name, value);
                }
            }
            io::Result::Ok(reply)
        };
        exchange.await.unwrap_or_else(|error| failure(502, "BadGateway", &error.to_string()))
    }

    /// Gives each event of a watch to `on_event`, until the server ends it.
    pub(super) async fn watch(&self, path: &str, mut on_event: impl FnMut(Value)) -> io::Result<()> {
        let (_sender, response) = self.open(&api::request("GET", path, &Value::Null), None).await?;
        let (mut body, mut pending) = (response.into_body(), Vec::new());
        while let Some(frame) = body.frame().await {
            pending.extend(frame.map_err(io::Error::other)?.into_data().unwrap_or_default());
            while let Some(end) = pending.iter().position(|byte| *byte == b'\n') {
                on_event(serde_json::from_slice(&pending[..end])?);
                pending.drain(..=end);
            }
        }
        Ok(())
    }
}
