//! Each cluster's Kubernetes endpoint: TLS on loopback, with the cluster's own CA and a slow start.

use std::collections::{HashMap, HashSet, VecDeque};
use std::io;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use http::HeaderMap;
use tokio::net::TcpListener;
use tokio::task::AbortHandle;
use tokio_rustls::TlsAcceptor;

use super::access::Review;
use super::gateway::{self, Inside};
use crate::log::Call;
use crate::state::{Shared, State};
use crate::timing::Op;
use crate::wire::{Reply, Request, Service};
use crate::{server, tls};

/// How a Kubernetes endpoint meets one probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Closes the connection, before the handshake if it is a new one.
    Reset,
    /// Takes the request and never answers.
    Hang,
    Status(u16),
}

/// The tests' settings are by cluster name, since they may come before the cluster.
#[derive(Default)]
pub(crate) struct Endpoints {
    pub scripts: HashMap<String, VecDeque<Answer>>,
    pub reviews: HashMap<String, VecDeque<Review>>,
    pub without_readyz: HashSet<String>,
    /// The URL and the CA of a test's own server.
    pub elsewhere: HashMap<String, (String, String)>,
    /// By the cluster's ARN.
    pub(super) inside: HashMap<String, Inside>,
    listeners: HashMap<String, AbortHandle>,
    ready: HashSet<String>,
    connections: u64,
}

#[derive(Clone)]
pub(super) struct Site {
    pub arn: String,
    pub name: String,
}

/// Opens a cluster's endpoint, not yet ready, and returns its URL and its CA as PEM.
pub(crate) fn open(state: &mut State, arn: &str, name: &str) -> io::Result<(String, String)> {
    let runtime = state.runtime.clone();
    let _inside = runtime.enter();
    let listener = server::listen(0)?;
    let url = format!("https://{}", listener.local_addr()?);
    let (ca, acceptor) = tls::authority("kubernetes")?;
    let site = Site { arn: arn.into(), name: name.into() };
    let task = runtime.spawn(serve(state.shared.clone(), site, listener, acceptor));
    state.endpoints.listeners.insert(arn.into(), task.abort_handle());
    Ok((url, ca))
}

pub(crate) fn start(state: &mut State, arn: &str, name: &str) {
    let ready = arn.to_owned();
    state.start(Op::EndpointStart, arn, name, |state, failure| {
        if failure.is_none() {
            state.endpoints.ready.insert(ready);
        }
    });
}

pub(crate) fn close(state: &mut State, arn: &str) {
    state.endpoints.ready.remove(arn);
    state.endpoints.inside.remove(arn);
    if let Some(listener) = state.endpoints.listeners.remove(arn) {
        listener.abort();
    }
}

async fn serve(shared: Weak<Shared>, site: Site, listener: TcpListener, tls: TlsAcceptor) {
    loop {
        let stream = server::accept(&listener).await;
        let Some(shared) = shared.upgrade() else { return };
        let Some(connection) = site.admit(&mut shared.lock()) else { continue };
        let site = site.clone();
        tokio::spawn(server::converse(stream, Some(tls.clone()), move |request| {
            site.clone().answer(shared.clone(), connection, request)
        }));
    }
}

impl Site {
    fn upcoming(&self, state: &State) -> Answer {
        let scripted = state.endpoints.scripts.get(&self.name).and_then(VecDeque::front);
        scripted.copied().unwrap_or_else(|| self.readiness(state))
    }

    /// What the API server answers as far as it has started.
    fn readiness(&self, state: &State) -> Answer {
        if state.endpoints.ready.contains(&self.arn) {
            return Answer::Status(200);
        }
        match state.jobs.iter().find(|job| job.op == Op::EndpointStart && job.cluster == self.arn) {
            Some(job) if (state.now - job.started) * 3.0 >= (job.due - job.started) * 2.0 => {
                Answer::Status(500)
            }
            Some(job) if (state.now - job.started) * 3.0 >= job.due - job.started => Answer::Status(403),
            _ => Answer::Reset,
        }
    }

    fn take(&self, state: &mut State) -> Answer {
        let answer = self.upcoming(state);
        state.endpoints.scripts.get_mut(&self.name).and_then(VecDeque::pop_front);
        answer
    }

    /// The serial number of a new connection, unless it is to be reset.
    fn admit(&self, state: &mut State) -> Option<u64> {
        state.endpoints.connections += 1;
        let connection = state.endpoints.connections;
        if self.upcoming(state) != Answer::Reset {
            return Some(connection);
        }
        let answer = self.take(state);
        self.log(state, connection, Request::parse("", "Connect", HeaderMap::new(), Bytes::new()), answer);
        None
    }

    pub fn call(&self, state: &State, connection: u64, mut request: Request) -> Call {
        request.service = Service::Kube;
        let mut call = Call::new(&request, &request.path, &self.name, state.now);
        call.params.insert("connection".into(), connection.into());
        call
    }

    fn log(&self, state: &mut State, connection: u64, request: Request, answer: Answer) {
        let mut call = self.call(state, connection, request);
        call.ended = Some(state.now);
        if let Answer::Status(status) = answer {
            call.status = Some(status);
        }
        if state.config.log {
            eprintln!("{call}");
        }
        state.log(call);
    }

    async fn answer(self, shared: Arc<Shared>, connection: u64, request: Request) -> Option<Reply> {
        let answer = {
            let mut state = shared.lock();
            let answer = match request.path.as_str() {
                "/readyz" if state.endpoints.without_readyz.contains(&self.name) => Some(Answer::Status(404)),
                "/readyz" | "/healthz" | "/livez" => Some(self.take(&mut state)),
                _ => Some(self.readiness(&state)).filter(|answer| *answer != Answer::Status(200)),
            };
            if let Some(answer) = answer {
                self.log(&mut state, connection, request.clone(), answer);
            }
            answer
        };
        let Some(answer) = answer else { return gateway::answer(&shared, &self, connection, request).await };
        match answer {
            Answer::Reset => None,
            Answer::Hang => std::future::pending().await,
            Answer::Status(200) => Some(Reply::new(200, "text/plain", "ok")),
            Answer::Status(status) => Some(Reply::new(status, "text/plain", "not ready")),
        }
    }
}
