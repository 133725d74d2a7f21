//! Faults that a test injects into single requests, and the rate limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::sync::watch;

use crate::api::wait_until;
use crate::log::Call;
use crate::wire::{Refusal, Service};

/// What goes wrong with a request. [`Fault::on`] and [`Fault::on_any`] say with which.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The service's own throttling error, without acting.
    Throttle,
    /// 500 without acting.
    ServerError,
    /// Acts, then answers 500.
    ServerErrorAfter,
    /// The service's own answer to a caller who lacks the permission, without acting.
    Deny,
    /// Acts, then sends the reply's body and spaces after it, for ever, as fast as the caller reads.
    EndlessBody,
    /// Like `EndlessBody`, but one byte every 0.1 seconds, so that no single read times out.
    TrickleBody,
    /// A list gives its first page whatever the token, with the tokens A, B, A and so on. Use it with
    /// [`Rule::always`]. Other calls are unaffected.
    TokenCycle,
    /// This error, in the service's format, without acting. See [`Fault::error`].
    Error { status: u16, code: String, message: String },
    /// 200 with this JSON, without acting.
    Body(String),
    /// Closes the connection without acting.
    Drop,
    /// Acts, then closes the connection without answering.
    DropReply,
    /// A proxy's HTML page with this status and no AWS headers, without acting.
    ProxyHtml(u16),
    /// A read answers as it would have before the latest change to its resource. Writes are unaffected, as
    /// are object reads, which S3 keeps consistent. Nothing from before a `settle` or a seeding shortcut shows.
    StaleRead,
    /// Neither acts nor answers until [`Injected::release`]. If the caller goes away first, it never acts.
    Hang,
    /// Acts, then does not answer until [`Injected::release`].
    HangAfter,
}

impl Fault {
    pub fn error(status: u16, code: &str, message: &str) -> Self {
        Fault::Error { status, code: code.into(), message: message.into() }
    }

    /// Hits the next call of this operation, by its name in the log.
    pub fn on(self, operation: &str) -> Rule {
        Rule { operation: Some(operation.into()), ..self.among(|_| true) }
    }

    /// Hits the next AWS call, whatever it is. Calls to a Kubernetes endpoint are not AWS calls.
    pub fn on_any(self) -> Rule {
        self.among(|call| call.service != Service::Kube)
    }

    /// Hits the next call on a Kubernetes resource, which a probe or a review is not.
    pub fn on_kube(self) -> Rule {
        self.among(|call| call.service == Service::Kube)
    }

    /// Hits the next write to Kubernetes. `Fault::Hang.on_kube_write().nth(3)` stops a run before its third.
    pub fn on_kube_write(self) -> Rule {
        self.among(|call| call.service == Service::Kube && call.is_write)
    }

    fn among(self, scope: fn(&Call) -> bool) -> Rule {
        Rule { fault: self, scope, operation: None, target: None, nth: 1, times: 1 }
    }
}

/// A fault and the requests that it hits: `Fault::Throttle.on("DescribeCluster").nth(2).times(3)`.
#[derive(Clone, Debug)]
pub struct Rule {
    fault: Fault,
    scope: fn(&Call) -> bool,
    operation: Option<String>,
    target: Option<String>,
    nth: usize,
    times: usize,
}

impl Rule {
    /// Only calls with this [`Call::target`].
    pub fn target(self, target: &str) -> Self {
        Rule { target: Some(target.into()), ..self }
    }

    /// Starts at the nth matching request after the injection, counting from 1.
    pub fn nth(self, nth: usize) -> Self {
        Rule { nth, ..self }
    }

    /// Hits this many matching requests in a row, not just one.
    pub fn times(self, times: usize) -> Self {
        Rule { times, ..self }
    }

    /// Hits every matching request until the faults are cleared.
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gate {
    Shut,
    Released,
    Abandoned,
}

pub(crate) struct Armed {
    rule: Rule,
    seen: AtomicUsize,
    hits: AtomicUsize,
    pub gate: watch::Sender<Gate>,
}

impl Armed {
    pub fn new(rule: Rule) -> Arc<Self> {
        Arc::new(Armed { rule, seen: 0.into(), hits: 0.into(), gate: watch::Sender::new(Gate::Shut) })
    }

    pub fn fault(&self) -> &Fault {
        &self.rule.fault
    }

    /// Counts the call if it matches, and says whether its turn has come.
    pub fn wants(&self, call: &Call) -> bool {
        let Rule { scope, operation, target, nth, times, .. } = &self.rule;
        scope(call)
            && operation.as_ref().is_none_or(|name| *name == call.operation)
            && target.as_ref().is_none_or(|name| *name == call.target)
            && (self.seen.fetch_add(1, SeqCst) + 1).checked_sub(*nth).is_some_and(|past| past < *times)
    }

    pub fn count_hit(&self) {
        self.hits.fetch_add(1, SeqCst);
    }

    /// Hangs, and says whether the request then goes on.
    pub async fn hang(&self) -> bool {
        self.gate
            .subscribe()
            .wait_for(|gate| *gate != Gate::Shut)
            .await
            .is_ok_and(|gate| *gate == Gate::Released)
    }
}

/// An injected fault. Dropping this leaves the fault in place.
pub struct Injected(pub(crate) Arc<Armed>);

impl Injected {
    /// How many requests it has hit.
    pub fn hits(&self) -> usize {
        self.0.hits.load(SeqCst)
    }

    /// Blocks until a request has been hit. A fault that strikes after acting has acted by then.
    #[track_caller]
    pub fn wait_for_hit(&self) {
        wait_until(&format!("a request to be hit by {:?}", self.0.rule), || self.hits() > 0);
    }

    /// Lets hanging requests go on as if nothing had happened.
    pub fn release(&self) {
        self.0.gate.send_replace(Gate::Released);
    }
}

pub(crate) fn throttled(service: Service) -> Refusal {
    match service {
        Service::S3 => Refusal::new(503, "SlowDown", "Please reduce your request rate."),
        Service::Ec2 => Refusal::new(503, "RequestLimitExceeded", "Request limit exceeded."),
        Service::Sts | Service::Iam | Service::Elb => Refusal::new(400, "Throttling", "Rate exceeded"),
        Service::Sqs => Refusal::new(403, "RequestThrottled", "Request is throttled."),
        Service::Ssm | Service::Events | Service::Logs => {
            Refusal::new(400, "ThrottlingException", "Rate exceeded")
        }
        _ => Refusal::new(429, "ThrottlingException", "Rate exceeded"),
    }
}

pub(crate) fn server_error(service: Service) -> Refusal {
    let code = match service {
        Service::S3 | Service::Ec2 => "InternalError",
        Service::Sts => "InternalFailure",
        Service::Iam => "ServiceFailure",
        Service::Ssm => "InternalServerError",
        Service::Events => "InternalException",
        Service::Sqs | Service::Logs => "InternalFailure",
        _ => "ServerException",
    };
    Refusal::new(500, code, "We encountered an internal error. Please try again.")
}

/// A token bucket over all AWS calls.
pub(crate) struct RateLimit {
    per_second: f64,
    burst: f64,
    tokens: f64,
    filled: f64,
}

impl RateLimit {
    pub fn new(per_second: f64, burst: u32) -> Self {
        RateLimit { per_second, burst: burst.into(), tokens: burst.into(), filled: 0.0 }
    }

    pub fn admit(&mut self, now: f64) -> bool {
        self.tokens = self.burst.min(self.tokens + (now - self.filled) * self.per_second);
        self.filled = now;
        let admitted = self.tokens >= 1.0;
        if admitted {
            self.tokens -= 1.0;
        }
        admitted
    }
}
