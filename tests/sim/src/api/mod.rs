//! The synchronous handle on a running simulator: starting it, and seeing what happened.

mod control;
mod seed_companions;
mod seed_eks;
mod seed_iam;
mod seed_insights;
mod seed_json;
mod seed_s3;
mod seed_vpc;

use std::io;
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::log::{Call, Finished};
use crate::network::{ACCESS_KEY, REGION, SECRET_KEY};
use crate::rules::Rules;
use crate::state::{Shared, State};
use crate::wire::{Request, Service};
use crate::{server, tls};

/// How a simulator starts.
#[derive(Clone, Debug)]
pub struct Config {
    /// 0 takes a free port.
    pub port: u16,
    /// What every realistic duration is multiplied by.
    pub scale: f64,
    /// Added to every AWS call.
    pub latency: Duration,
    /// Serve HTTPS, under the private CA that [`Sim::ca_pem`] gives.
    pub tls: bool,
    /// Print each call on standard error.
    pub log: bool,
    pub rules: Rules,
    /// How many seconds the simulator's clock is ahead of the machine's; negative for behind.
    pub clock_skew: i64,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            port: 0,
            scale: 1.0,
            latency: Duration::ZERO,
            tls: false,
            log: false,
            rules: Rules::default(),
            clock_skew: 0,
        }
    }
}

impl Config {
    /// For tests: a cluster takes 54 ms to create, a Fargate profile 12 ms.
    pub fn fast() -> Self {
        Config { scale: 1e-4, ..Config::default() }
    }
}

struct Running {
    shared: Arc<Shared>,
    url: String,
    ca_pem: Option<String>,
    runtime: Option<Runtime>,
}

impl Drop for Running {
    fn drop(&mut self) {
        // A plain drop would panic in an asynchronous test.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A running simulator. Clones share it, and it stops when the last one is dropped.
///
/// The methods that seed or inspect one resource are for tests, and panic when it is not there.
#[derive(Clone)]
pub struct Sim {
    running: Arc<Running>,
    region: String,
    access_key: String,
}

impl Sim {
    /// Starts listening on 127.0.0.1, on a thread of its own.
    pub fn start(config: Config) -> io::Result<Sim> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            server::listen(config.port)?
        };
        let (ca_pem, acceptor) = config.tls.then(|| tls::authority("converge-sim")).transpose()?.unzip();
        let url = format!("{}://{}", if config.tls { "https" } else { "http" }, listener.local_addr()?);
        let shared = Shared::new(&config, runtime.handle().clone());
        runtime.spawn(server::serve(shared.clone(), listener, acceptor));
        let running = Arc::new(Running { shared, url, ca_pem, runtime: Some(runtime) });
        Ok(Sim { running, region: REGION.into(), access_key: ACCESS_KEY.into() })
    }

    /// The value for `AWS_ENDPOINT_URL`.
    pub fn url(&self) -> &str {
        &self.running.url
    }

    /// The CA of the HTTPS listener, with [`Config::tls`].
    pub fn ca_pem(&self) -> Option<&str> {
        self.running.ca_pem.as_deref()
    }

    /// The variables that point an AWS client here and away from the user's own configuration.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ENDPOINT_URL", self.url().into()),
            ("AWS_ACCESS_KEY_ID", self.access_key.clone()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ("AWS_REGION", self.region.clone()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("AWS_CONFIG_FILE", "/dev/null".into()),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null".into()),
        ]
    }

    /// The same simulator, seeding and inspecting another region.
    pub fn in_region(&self, region: &str) -> Sim {
        Sim { region: region.into(), ..self.clone() }
    }

    /// The same simulator, seeding as the owner of a key from [`Sim::add_key`].
    pub fn as_key(&self, access_key: &str) -> Sim {
        Sim { access_key: access_key.into(), ..self.clone() }
    }

    /// Every request so far, in order of arrival, probes of Kubernetes endpoints included. Seeding is not logged.
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    /// A place in the log, for [`Sim::calls_since`].
    pub fn mark(&self) -> usize {
        let state = self.state();
        state.calls_forgotten + state.calls.len()
    }

    pub fn calls_since(&self, mark: usize) -> Vec<Call> {
        let state = self.state();
        state.calls[mark.saturating_sub(state.calls_forgotten)..].to_vec()
    }

    /// The calls of one operation, by its AWS name.
    pub fn calls_to(&self, operation: &str) -> Vec<Call> {
        self.state().calls.iter().filter(|call| call.operation == operation).cloned().collect()
    }

    /// The names of the writes that took effect, in order.
    pub fn writes(&self) -> Vec<String> {
        self.state().calls.iter().filter(|call| call.took_effect).map(|call| call.operation.clone()).collect()
    }

    /// A description of each call that was refused because the simulator does not know its service, its
    /// operation or a part of its input. AWS might have answered it, so a test that made one proves little.
    /// [`Sim::clear_calls`] leaves these.
    pub fn unknown_calls(&self) -> Vec<String> {
        self.state().unknown_calls.clone()
    }

    /// [`Sim::unknown_calls`], forgetting them: for a test that makes one on purpose.
    pub fn take_unknown_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.state().unknown_calls)
    }

    /// Empties the call log.
    pub fn clear_calls(&self) {
        self.state().clear_calls();
    }

    /// Blocks until the log holds `count` calls of an operation.
    #[track_caller]
    pub fn wait_for_calls(&self, operation: &str, count: usize) {
        self.wait_until(&format!("{count} calls of {operation}"), || self.calls_to(operation).len() >= count);
    }

    /// Blocks until the condition holds, and panics after two minutes.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl FnMut() -> bool) {
        wait_until(what, condition);
    }

    /// Seconds since the start: the clock of [`Call`] and [`Finished`].
    pub fn now(&self) -> f64 {
        self.state().now
    }

    /// The asynchronous operations that have ended, in order.
    pub fn finished(&self) -> Vec<Finished> {
        self.state().finished.clone()
    }

    /// Whether no operation is in flight, so that the state changes only by a write.
    pub fn is_idle(&self) -> bool {
        self.state().jobs.is_empty()
    }

    /// Everything stored, for comparing: `{"clusters": {ARN: ...}, "buckets": {NAME: ...}}`,
    /// and, once there are any, `roles`, `oidcProviders`, `queues` and `rules` by ARN, and `network` by `REGION/ID`.
    pub fn snapshot(&self) -> Value {
        self.state().snapshot()
    }

    pub(crate) fn shared(&self) -> Arc<Shared> {
        self.running.shared.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.running.shared.lock()
    }

    fn request(&self, service: Service, method: &str, uri: &str, headers: HeaderMap, body: Bytes) -> Request {
        let request = Request::parse(method, uri, headers, Bytes::new());
        let (region, access_key) = (self.region.clone(), Some(self.access_key.clone()));
        Request { service, region, access_key, body, direct: true, ..request }
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        // A condition may copy the whole log, which on a loaded machine would slow down what it waits for.
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(5), Duration::from_millis(50)));
    }
}
