//! What a test controls: time, faults, paging, identities and Kubernetes endpoints.

use std::time::Duration;

use serde_json::Value;

use super::Sim;
use crate::ami;
use crate::eks::Quota;
use crate::fault::{Armed, Gate, Injected, RateLimit, Rule};
use crate::iam_policy::Policy;
use crate::kube::{Answer, Review};
use crate::rules::Rules;
use crate::state::Failure;
use crate::sts::{Caller, Key};
use crate::timing::Op;

/// Time.
impl Sim {
    /// Sets the simulator's clock this many seconds ahead of the machine's; negative for behind.
    pub fn set_clock_skew(&self, seconds: i64) {
        self.state().config.clock_skew = seconds;
    }

    /// Gives later operations of this kind an exact length, which the scale does not touch.
    pub fn set_duration(&self, op: Op, length: Duration) {
        self.state().durations.insert(op, length);
    }

    /// Keeps every operation of this kind from ending, running or yet to start, until [`Sim::release`].
    /// A spell of eventual consistency that has begun lasts as long.
    pub fn hold(&self, op: Op) {
        self.state().holds.insert((op, None));
    }

    /// [`Sim::hold`] for the one cluster, profile, node group or add-on of this name.
    pub fn hold_named(&self, op: Op, name: &str) {
        self.state().holds.insert((op, Some(name.into())));
    }

    /// Lifts every hold on this kind. What is past its time ends at once.
    pub fn release(&self, op: Op) {
        self.state().holds.retain(|(held, _)| *held != op);
    }

    /// Lifts one [`Sim::hold_named`].
    pub fn release_named(&self, op: Op, name: &str) {
        self.state().holds.remove(&(op, Some(name.into())));
    }

    /// Ends the running operations of this kind now, held or not. A hold still applies to later ones.
    pub fn finish(&self, op: Op) {
        self.state().finish_all(|job| job.op == op);
    }

    /// Ends everything in flight now, held or not, and makes all reads consistent.
    pub fn settle(&self) {
        self.state().settle();
    }

    /// Makes the next operation of this kind that ends, end badly. [`Op`] says how.
    pub fn fail_next(&self, op: Op) {
        let (code, message) = op.usual_failure();
        self.fail_next_with(op, code, message);
    }

    /// [`Sim::fail_next`] with the code and message for `health.issues` or the update's `errors`.
    pub fn fail_next_with(&self, op: Op, code: &str, message: &str) {
        self.state().failures.push((op, Failure { code: code.into(), message: message.into() }));
    }
}

/// Requests.
impl Sim {
    /// Arms a fault: `sim.inject(Fault::DropReply.on("CreateCluster"))`.
    pub fn inject(&self, rule: Rule) -> Injected {
        let armed = Armed::new(rule);
        self.state().faults.push(armed.clone());
        Injected(armed)
    }

    /// Disarms all faults, and closes the connections of requests that hang.
    pub fn clear_faults(&self) {
        for armed in self.state().faults.drain(..) {
            armed.gate.send_if_modified(|gate| {
                let shut = *gate == Gate::Shut;
                if shut {
                    *gate = Gate::Abandoned;
                }
                shut
            });
        }
    }

    pub fn set_latency(&self, latency: Duration) {
        self.state().config.latency = latency;
    }

    /// Throttles AWS calls beyond this rate, after a first burst.
    pub fn set_rate_limit(&self, per_second: f64, burst: u32) {
        self.state().rate_limit = Some(RateLimit::new(per_second, burst));
    }

    /// Caps the pages of every list, whatever the caller asks for.
    pub fn set_page_size(&self, items: usize) {
        self.state().page_size = items.max(1);
    }

    /// Puts an empty page with a token before each page of an EKS list.
    pub fn set_empty_pages(&self, on: bool) {
        self.state().empty_pages = on;
    }

    /// Raises or lowers one of the account's quotas, which start at AWS's defaults.
    pub fn set_quota(&self, quota: Quota, limit: usize) {
        self.state().eks.quotas.insert(quota, limit);
    }

    /// Makes DescribeCluster and DeleteCluster report a missing cluster as 400 `ClientException`.
    pub fn set_missing_cluster_as_client_exception(&self, on: bool) {
        self.state().eks.missing_as_client_exception = on;
    }
}

/// What AWS offers and enforces.
impl Sim {
    /// Takes the other reading of an unsettled rule: `sim.set_rules(|rules| rules.nodes_may_trail = true)`.
    pub fn set_rules(&self, change: impl FnOnce(&mut Rules)) {
        change(&mut self.state().config.rules);
    }

    /// Takes every version of an add-on off the catalogue of one Kubernetes version.
    pub fn withdraw_addon(&self, name: &str, version: &str) {
        self.state().eks.catalog.withdrawn.insert((name.into(), version.into()));
    }

    /// Adds an EC2 key pair to [`KEY_PAIRS`](crate::network::KEY_PAIRS).
    pub fn add_key_pair(&self, name: &str) {
        self.state().key_pairs.insert(name.into());
    }

    /// The release that a new node group of this AMI type and Kubernetes version gets.
    pub fn newest_release(&self, ami_type: &str, version: &str) -> String {
        self.state().releases.newest(ami_type, version)
    }

    /// Makes this the newest release of an AMI type for a Kubernetes version.
    #[track_caller]
    pub fn publish_release(&self, ami_type: &str, version: &str, release: &str) {
        assert!(
            ami::TYPES.contains(&ami_type) && ami::order(ami_type, version, release).is_some(),
            "{release} is not a release of {ami_type} for Kubernetes {version}"
        );
        self.state().releases.0.insert((ami_type.into(), version.into()), release.into());
    }
}

/// Identities.
impl Sim {
    /// Registers a key as an IAM user's, a role's (with its path) or an assumed role's. The ARN's account
    /// is the one that the key works in.
    pub fn add_key(&self, access_key: &str, arn: &str) {
        let mut state = self.state();
        let key = state.identities.keys.entry(access_key.into()).or_default();
        *key = Key { caller: Some(Caller::new(arn, "session")), secret: key.secret.take(), ..Key::default() };
    }

    /// Gives the simulator a key's secret, so that it checks the key's signatures and their time.
    pub fn set_secret(&self, access_key: &str, secret: &str) {
        self.state().identities.keys.entry(access_key.into()).or_default().secret = Some(secret.into());
    }

    /// Enforces an IAM policy document, or a list of them, on every caller. Seeding is exempt.
    #[track_caller]
    pub fn set_policy(&self, documents: &Value) {
        match Policy::parse(documents) {
            Ok(policy) => self.enforce(Some(policy)),
            Err(problem) => panic!("the policy is not valid: {problem}"),
        }
    }

    /// [`Sim::set_policy`] for a policy that is already parsed. With none, everything is allowed again.
    pub fn enforce(&self, policy: Option<Policy>) {
        self.state().identities.policy = policy;
    }

    /// Makes any key expire after this long; zero for at once.
    pub fn expire_key(&self, access_key: &str, after: Duration) {
        let mut state = self.state();
        let end = state.now + after.as_secs_f64();
        state.identities.keys.entry(access_key.into()).or_default().expires = Some(end);
    }

    /// Makes a key one that AWS does not know.
    pub fn invalidate_key(&self, access_key: &str) {
        self.state().identities.keys.entry(access_key.into()).or_default().invalid = true;
    }

    /// How long the keys from AssumeRole and AssumeRoleWithWebIdentity last, whatever was asked for.
    pub fn set_session_length(&self, length: Duration) {
        self.state().identities.session_length = Some(length);
    }

    /// Refuses the next `calls` calls that name this role, as AWS does just after it was made.
    /// `usize::MAX` is a role that does not exist.
    pub fn hide_role(&self, arn: &str, calls: usize) {
        self.state().identities.hidden_roles.insert(arn.into(), calls);
    }
}

/// Kubernetes endpoints. Each of these may be set before the cluster exists.
impl Sim {
    /// Answers the next probes like this, one each, and then as usual.
    /// A flap is `[Answer::Status(200), Answer::Reset]`.
    pub fn script_endpoint(&self, cluster: &str, answers: &[Answer]) {
        self.state().endpoints.scripts.insert(cluster.into(), answers.iter().copied().collect());
    }

    /// Answers the next access reviews like this, one each, and then by the cluster's access entries.
    pub fn script_reviews(&self, cluster: &str, answers: &[Review]) {
        self.state().endpoints.reviews.insert(cluster.into(), answers.iter().copied().collect());
    }

    /// Makes `/readyz` answer 404, so that only `/healthz` tells.
    pub fn remove_readyz(&self, cluster: &str) {
        self.state().endpoints.without_readyz.insert(cluster.into());
    }

    /// Makes DescribeCluster give this endpoint and CA, for a server that the test runs.
    pub fn point_endpoint(&self, cluster: &str, url: &str, ca_pem: &str) {
        self.state().endpoints.elsewhere.insert(cluster.into(), (url.into(), ca_pem.into()));
    }
}
