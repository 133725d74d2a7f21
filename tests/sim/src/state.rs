//! Everything the simulator knows, and its clock.
//!
//! Nothing runs in the background: whoever takes the lock first finishes the operations that have come
//! due, each at its own time.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use crate::ami::Releases;
use crate::api::Config;
use crate::eks::{self, Eks};
use crate::fault::{Armed, RateLimit};
use crate::iam::{self, Iam};
use crate::iam_policy::Permission;
use crate::json::{self, Stores};
use crate::kube::Endpoints;
use crate::log::{Call, Finished};
use crate::network::KEY_PAIRS;
use crate::s3::{self, S3};
use crate::sts::{self, Caller, Identities};
use crate::timing::Op;
use crate::vpc::Networks;
use crate::wire::{Refusal, Reply, Request, Result, Service};
use crate::{ec2, elb, ssm};

pub(crate) struct Shared(Mutex<State>);

impl Shared {
    pub fn new(config: &Config, runtime: tokio::runtime::Handle) -> Arc<Self> {
        Arc::new_cyclic(|shared| {
            Shared(Mutex::new(State {
                shared: shared.clone(),
                runtime,
                origin: Instant::now(),
                origin_epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
                now: 0.0,
                config: config.clone(),
                durations: HashMap::new(),
                jobs: vec![],
                holds: HashSet::new(),
                failures: vec![],
                spells: HashMap::new(),
                page_size: usize::MAX,
                empty_pages: false,
                rate_limit: None,
                faults: vec![],
                calls: vec![],
                calls_forgotten: 0,
                finished: vec![],
                unknown_calls: vec![],
                last_creation: 0.0,
                key_pairs: KEY_PAIRS.map(String::from).into(),
                releases: Releases::default(),
                rng: fastrand::Rng::with_seed(1),
                identities: Identities::new(),
                endpoints: Endpoints::default(),
                eks: Eks::default(),
                s3: S3::default(),
                iam: Iam::default(),
                iam_history: vec![],
                json: Stores::default(),
                json_history: vec![],
                networks: Networks::default(),
                network_history: vec![],
            }))
        })
    }

    /// The state, brought up to the present.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        // A test that panics while it holds the lock must not take the other tests' reports with it.
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.tick();
        state
    }
}

/// Why an operation ends badly.
#[derive(Clone)]
pub(crate) struct Failure {
    pub code: String,
    pub message: String,
}

type Effect = Box<dyn FnOnce(&mut State, Option<Failure>) + Send>;

/// An operation in flight.
pub(crate) struct Job {
    pub op: Op,
    /// The ARN of the cluster that it belongs to.
    pub cluster: String,
    pub name: String,
    pub started: f64,
    pub due: f64,
    effect: Effect,
}

pub(crate) struct State {
    pub shared: Weak<Shared>,
    pub runtime: tokio::runtime::Handle,
    origin: Instant,
    origin_epoch: f64,
    /// Seconds since the start.
    pub now: f64,
    pub config: Config,
    pub durations: HashMap<Op, Duration>,
    pub jobs: Vec<Job>,
    /// Operations that may not end: of one resource by name, or of all.
    pub holds: HashSet<(Op, Option<String>)>,
    pub failures: Vec<(Op, Failure)>,
    /// When each spell of eventual consistency ends, and how many calls have met it.
    spells: HashMap<(Op, String), (f64, u32)>,
    pub page_size: usize,
    pub empty_pages: bool,
    pub rate_limit: Option<RateLimit>,
    pub faults: Vec<Arc<Armed>>,
    pub calls: Vec<Call>,
    pub calls_forgotten: usize,
    pub finished: Vec<Finished>,
    pub unknown_calls: Vec<String>,
    pub last_creation: f64,
    pub key_pairs: BTreeSet<String>,
    pub releases: Releases,
    rng: fastrand::Rng,
    pub identities: Identities,
    pub endpoints: Endpoints,
    pub eks: Eks,
    pub s3: S3,
    pub iam: Iam,
    /// IAM before each recent write, for stale reads.
    pub iam_history: Vec<Iam>,
    pub json: Stores,
    /// What the JSON services stored before each recent write, for stale reads.
    pub json_history: Vec<Stores>,
    pub networks: Networks,
    /// The networks before each recent change, for stale reads.
    pub network_history: Vec<Networks>,
}

impl State {
    /// The time in epoch seconds, to the millisecond, by the simulator's own clock.
    pub fn epoch(&self) -> f64 {
        ((self.origin_epoch + self.now + self.config.clock_skew as f64) * 1000.0).round() / 1000.0
    }

    /// The `createdAt` of something new. No two are alike, even within a millisecond, since a client
    /// tells a resource from an earlier one of the same name by it.
    pub fn creation_time(&mut self) -> f64 {
        self.last_creation = self.epoch().max((self.last_creation * 1000.0 + 1.0).round() / 1000.0);
        self.last_creation
    }

    pub fn hex(&mut self, digits: usize) -> String {
        (0..digits).map(|_| self.rng.digit(16)).collect()
    }

    pub fn uuid(&mut self) -> String {
        [8, 4, 4, 4, 12].map(|digits| self.hex(digits)).join("-")
    }

    pub fn duration(&self, op: Op) -> Duration {
        self.durations.get(&op).copied().unwrap_or_else(|| op.realistic().mul_f64(self.config.scale))
    }

    /// Starts an operation, whose `effect` is applied when it ends.
    pub fn start(
        &mut self,
        op: Op,
        cluster: &str,
        name: &str,
        effect: impl FnOnce(&mut State, Option<Failure>) + Send + 'static,
    ) {
        let due = self.now + self.duration(op).as_secs_f64();
        let (cluster, name) = (cluster.into(), name.into());
        self.jobs.push(Job { op, cluster, name, started: self.now, due, effect: Box::new(effect) });
    }

    fn is_held(&self, job: &Job) -> bool {
        if crate::kube::is_at_work(self, job) {
            return true;
        }
        if job.op == Op::AddonUpdate
            && self.eks.clusters.get(&job.cluster).is_some_and(|it| eks::lacks_nodes(it, &job.name))
        {
            return true;
        }
        self.holds
            .iter()
            .any(|(op, name)| *op == job.op && name.as_ref().is_none_or(|name| *name == job.name))
    }

    fn earliest(&self, eligible: impl Fn(&Job) -> bool) -> Option<usize> {
        let jobs = self.jobs.iter().enumerate().filter(|(_, job)| eligible(job));
        jobs.min_by(|(_, a), (_, b)| a.due.total_cmp(&b.due)).map(|(index, _)| index)
    }

    fn tick(&mut self) {
        let present = self.origin.elapsed().as_secs_f64();
        while let Some(index) = self.earliest(|job| job.due <= present && !self.is_held(job)) {
            self.now = self.now.max(self.jobs[index].due);
            self.finish(index);
        }
        self.now = present;
    }

    fn finish(&mut self, index: usize) {
        let Job { op, cluster, name, started, effect, .. } = self.jobs.remove(index);
        let failure = self.failures.iter().position(|(failing, _)| *failing == op);
        let failure = failure.map(|index| self.failures.remove(index).1);
        if op != Op::StatusLag {
            let cluster = cluster.rsplit('/').next().unwrap_or("").into();
            self.finished.push(Finished {
                op,
                cluster,
                name,
                started,
                ended: self.now,
                failed: failure.is_some(),
            });
        }
        self.eks.remember(self.eks.clusters.clone());
        effect(self, failure);
    }

    /// Ends the chosen operations now, held or not, and the chosen ones that they start.
    pub fn finish_all(&mut self, chosen: impl Fn(&Job) -> bool) {
        while let Some(index) = self.earliest(&chosen) {
            self.finish(index);
        }
    }

    pub fn settle(&mut self) {
        self.finish_all(|_| true);
        self.spells.clear();
        self.eks.history.clear();
        self.iam_history.clear();
        self.json_history.clear();
        self.network_history.clear();
        self.s3.forget_the_past();
    }

    /// Starts a spell of eventual consistency.
    pub fn open_spell(&mut self, op: Op, key: &str) {
        self.open_spell_after(op, key, Duration::ZERO);
    }

    pub fn open_spell_after(&mut self, op: Op, key: &str, delay: Duration) {
        let end = self.now + (delay + self.duration(op)).as_secs_f64();
        self.spells.insert((op, key.into()), (end, 0));
    }

    /// While the spell lasts or is held, how many calls have met it, this one included.
    pub fn spell(&mut self, op: Op, key: &str) -> Option<u32> {
        let held = self.holds.contains(&(op, None));
        let (end, met) = self.spells.get_mut(&(op, key.into()))?;
        *met += 1;
        (held || self.now < *end).then_some(*met)
    }

    /// Logs a call and returns its serial number.
    pub fn log(&mut self, call: Call) -> usize {
        self.calls.push(call);
        self.calls_forgotten + self.calls.len() - 1
    }

    pub fn clear_calls(&mut self) {
        self.calls_forgotten += std::mem::take(&mut self.calls).len();
    }

    pub fn snapshot(&self) -> Value {
        let mut all = json!({"clusters": self.eks.snapshot(), "buckets": self.s3.snapshot()});
        for (name, stored) in [
            ("roles", json!(self.iam.roles)),
            ("instanceProfiles", json!(self.iam.profiles)),
            ("oidcProviders", json!(self.iam.providers)),
            ("network", self.networks.snapshot()),
        ]
        .into_iter()
        .chain(self.json.snapshot())
        {
            if stored != json!({}) {
                all[name] = stored;
            }
        }
        all
    }

    pub fn logged(&mut self, serial: usize) -> Option<&mut Call> {
        self.calls.get_mut(serial.checked_sub(self.calls_forgotten)?)
    }

    /// Authenticates a request and acts on it. With `stale`, a read sees the past.
    pub fn handle(&mut self, request: &Request, stale: bool) -> Result<Reply> {
        let caller = sts::authenticate(self, request)?;
        self.dispatch(request, &caller, stale)
    }

    /// What IAM must allow for a request, its own action first.
    pub fn permissions(&self, request: &Request, caller: &Caller) -> Vec<Permission> {
        let action = request.param("Action").unwrap_or("");
        match request.service {
            Service::Eks => eks::permissions(&self.eks, request, caller),
            Service::S3 => {
                let (operation, target) = s3::identify(request);
                s3::permissions(request, &operation, &target)
            }
            Service::Ssm => ssm::permissions(request),
            Service::Sqs | Service::Events | Service::Logs => json::permissions(request, caller),
            Service::Iam => iam::permissions(&self.iam, request, caller),
            Service::Ec2 => ec2::permissions(request),
            Service::Elb => elb::permissions(request),
            Service::Sts if action == "AssumeRole" => {
                vec![Permission::new("sts:AssumeRole", request.param("RoleArn").unwrap_or(""))]
            }
            Service::Sts | Service::Kube | Service::Unknown => vec![],
        }
    }

    /// Refuses a request unless the policy, if there is one, allows all that `needed` gives. Seeding is exempt.
    pub fn authorize(
        &self,
        request: &Request,
        caller: &Caller,
        needed: impl FnOnce() -> Vec<Permission>,
    ) -> Result<()> {
        let Some(policy) = self.identities.policy.as_ref().filter(|_| !request.direct) else { return Ok(()) };
        needed().iter().try_for_each(|permission| policy.authorize(request, caller, permission))
    }

    fn route(&mut self, request: &Request, caller: &Caller, stale: bool) -> Result<Reply> {
        // S3 says that a bucket is missing or elsewhere before it looks at permissions.
        if request.service != Service::S3 {
            self.authorize(request, caller, || self.permissions(request, caller))?;
        }
        match request.service {
            Service::Ssm => ssm::handle(self, request),
            Service::Sqs | Service::Events | Service::Logs => json::handle(self, request, caller, stale),
            Service::Eks => eks::handle(self, request, caller, stale),
            Service::S3 => s3::handle(self, request, caller, stale),
            Service::Iam => iam::handle(self, request, caller, stale),
            Service::Ec2 => ec2::handle(self, request, stale),
            Service::Elb => elb::handle(self, request, stale),
            Service::Sts => sts::handle(self, request, caller),
            _ => Err(Refusal::new(
                400,
                "UnknownOperationException",
                "The simulator does not know this service.",
            )
            .unknown()),
        }
    }

    /// Acts on a request whose caller is known.
    pub fn dispatch(&mut self, request: &Request, caller: &Caller, stale: bool) -> Result<Reply> {
        let result = self.route(request, caller, stale);
        if let Err(refusal) = &result
            && refusal.unknown
            && !request.direct
        {
            let (operation, _) = identify(request);
            let Request { service, method, path, .. } = request;
            self.unknown_calls
                .push(format!("{service:?} {operation} ({method} {path}): {}", refusal.message));
        }
        result
    }
}

/// The operation that a request asks for, and on what.
pub(crate) fn identify(request: &Request) -> (String, String) {
    match request.service {
        Service::Eks => eks::identify(request),
        Service::S3 => s3::identify(request),
        Service::Iam => (crate::query::action(request).into(), iam::target(request).into()),
        Service::Ec2 => (crate::query::action(request).into(), ec2::target(request).into()),
        Service::Elb => (crate::query::action(request).into(), elb::target(request).into()),
        Service::Sqs | Service::Events | Service::Logs => json::identify(request),
        Service::Ssm => {
            let (operation, names) = ssm::read(request);
            (operation.into(), names.join(" "))
        }
        _ => (
            request.param("Action").unwrap_or("Unknown").into(),
            request.param("RoleArn").unwrap_or("").into(),
        ),
    }
}
