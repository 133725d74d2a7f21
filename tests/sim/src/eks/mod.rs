//! EKS: routing, client tokens, stale reads, and what every handler needs.

mod access;
mod addon;
mod capability;
mod catalog;
mod children;
mod cluster;
mod cluster_update;
mod fargate;
mod identity_provider;
pub(crate) mod insights;
mod nodegroup;
mod nodegroup_settings;
mod nodegroup_template;
mod nodegroup_update;
mod permissions;
mod pod_identity;
mod readiness;
mod routes;
mod settings;
mod store;
mod tags;
mod update;
mod versions;

use serde_json::{Value, json};

pub(crate) use access::{arn_segments, grant_key, policies, policy_arn};
pub(crate) use addon::lacks_nodes;
pub(crate) use permissions::permissions;
pub(crate) use routes::identify;
pub use store::Quota;
pub(crate) use store::{Cluster, Eks, Kind, public};
pub(crate) use update::start_own_update;
pub(crate) use versions::{SUPPORTED, minor};

use crate::iam;
use crate::network::partition;
use crate::state::{Failure, State};
use crate::sts::{Caller, arn_part, is_iam};
use crate::timing::Op;
use crate::wire::{Refusal, Reply, Request, Result, require};

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(400, "InvalidParameterException", message)
}

fn invalid_request(message: impl Into<String>) -> Refusal {
    Refusal::new(400, "InvalidRequestException", message)
}

fn in_use(message: impl Into<String>) -> Refusal {
    Refusal::new(409, "ResourceInUseException", message)
}

fn not_found(message: impl Into<String>) -> Refusal {
    Refusal::new(404, "ResourceNotFoundException", message)
}

/// Reading JSON where anything may be absent.
trait Json {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn texts(&self) -> Vec<&str>;
    /// The texts, sorted and without repeats.
    fn set(&self) -> Vec<&str>;
    /// This, or the default if it is absent.
    fn or(&self, default: impl Into<Value>) -> Value;
    /// A list in another order than it was sent in, since EKS keeps sets.
    fn reordered(&self) -> Value;
}

impl Json for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or("")
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self) -> Vec<&str> {
        self.items().iter().map(Json::text).collect()
    }

    fn set(&self) -> Vec<&str> {
        let mut texts = self.texts();
        texts.sort_unstable();
        texts.dedup();
        texts
    }

    fn or(&self, default: impl Into<Value>) -> Value {
        if self.is_null() { default.into() } else { self.clone() }
    }

    fn reordered(&self) -> Value {
        self.items().iter().rev().cloned().collect()
    }
}

/// One call being handled.
struct Cx<'a> {
    state: &'a mut State,
    request: &'a Request,
    caller: &'a Caller,
    body: &'a Value,
    /// The path's variables, decoded, and empty where there is none. The cluster's name comes first.
    path: &'a [String; 3],
    /// The ARN of the cluster that the call is about.
    arn: String,
}

pub(crate) fn handle(state: &mut State, request: &Request, caller: &Caller, stale: bool) -> Result<Reply> {
    let Some((route, path)) = routes::find(request) else {
        let message = format!("The simulator does not know {} {}", request.method, request.path);
        return Err(Refusal::new(400, "UnknownOperationException", message).unknown());
    };
    require!(
        route.exists_in(&request.region),
        |message| Refusal::new(403, "AccessDeniedException", message),
        "Unable to determine service/operation name to be authorized"
    );
    let body = route.read_input(request)?;
    let mut cx = Cx { state, request, caller, body: &body, path: &path, arn: String::new() };
    cx.arn = cx.arn_of("cluster", if route.name == "CreateCluster" { body["name"].text() } else { &path[0] });
    if request.method != "GET" && !matches!(route.name, "ListInsights" | "DescribeIdentityProviderConfig") {
        return write(&mut cx, route);
    }
    let answer = (route.handler)(&mut cx);
    let answer = if stale { earlier_answer(&mut cx, route, answer) } else { answer };
    Ok(Reply::json(&public(&answer?)))
}

fn write(cx: &mut Cx, route: &routes::Route) -> Result<Reply> {
    let token = cx.body["clientRequestToken"].as_str();
    let key =
        token.map(|token| format!("{} {} {} {token}", cx.caller.account, cx.request.region, route.name));
    if let (Some(token), Some(key)) = (token, &key) {
        require!(
            (33..=126).contains(&token.len()),
            invalid,
            "The client request token parameter must be between 33 and 126 characters."
        );
        if let Some((path, body, reply)) = cx.state.eks.tokens.get(key) {
            require!(
                *path == cx.request.path && body == cx.body,
                invalid,
                "The client request token was already used with different parameters."
            );
            return Ok(Reply { inert: true, ..reply.clone() });
        }
    }
    let before = cx.state.eks.clusters.clone();
    match (route.handler)(cx) {
        Ok(answer) => {
            let reply = Reply::json(&public(&answer));
            cx.state.eks.remember(before);
            if let Some(key) = key {
                cx.state.eks.tokens.insert(key, (cx.request.path.clone(), cx.body.clone(), reply.clone()));
            }
            Ok(reply)
        }
        Err(refusal) => {
            cx.state.eks.clusters = before;
            Err(refusal)
        }
    }
}

/// The last answer to this read that differs from the present one.
fn earlier_answer(cx: &mut Cx, route: &routes::Route, present: Result<Value>) -> Result<Value> {
    for index in (0..cx.state.eks.history.len()).rev() {
        cx.state.eks.swap_with_past(index);
        let past = (route.handler)(cx);
        cx.state.eks.swap_with_past(index);
        match &past {
            _ if past == present => {}
            Ok(_) => return past,
            Err(refusal)
                if refusal.status == 404 && present.is_ok() && route.name.starts_with("Describe") =>
            {
                return past;
            }
            // That was a change to the cluster around the resource, not to the resource.
            Err(_) => break,
        }
    }
    present
}

impl Cx<'_> {
    fn partition(&self) -> &'static str {
        partition(&self.request.region)
    }

    fn arn_of(&self, kind: &str, name: &str) -> String {
        format!("arn:{}:eks:{}:{}:{kind}/{name}", self.partition(), self.request.region, self.caller.account)
    }

    /// A new ARN for something in this call's cluster.
    fn child_arn(&mut self, kind: &str, name: &str) -> String {
        let id = self.state.uuid();
        self.arn_of(kind, &format!("{}/{name}/{id}", self.path[0]))
    }

    fn no_cluster(&self) -> Refusal {
        not_found(format!("No cluster found for name: {}.", self.path[0]))
    }

    fn cluster(&self) -> Result<&Cluster> {
        self.state.eks.clusters.get(&self.arn).map(|cluster| &**cluster).ok_or_else(|| self.no_cluster())
    }

    fn cluster_mut(&mut self) -> Result<&mut Cluster> {
        let missing = self.no_cluster();
        self.state.eks.cluster_mut(&self.arn).ok_or(missing)
    }

    fn active_cluster(&self) -> Result<&Cluster> {
        let cluster = self.cluster()?;
        require!(
            cluster.doc["status"] == "ACTIVE",
            invalid_request,
            "Cluster '{}' is not in ACTIVE status",
            self.path[0]
        );
        Ok(cluster)
    }

    /// Whether a spell of eventual consistency hides something from this call.
    fn lags(&mut self, op: Op, key: &str) -> bool {
        !self.request.direct && self.state.spell(op, key).is_some()
    }

    fn open_spell(&mut self, op: Op, key: &str) {
        if !self.request.direct {
            self.state.open_spell(op, key);
        }
    }

    /// Starts an operation on the cluster or something in it. Nothing may refuse the call after this.
    fn later(
        &mut self,
        op: Op,
        name: &str,
        effect: impl FnOnce(&mut Cluster, Option<Failure>) + Send + 'static,
    ) {
        later(self.state, &self.arn, op, name, effect);
    }

    /// Checks a role that the caller passes to EKS, and says whether IAM shows it yet.
    fn role_is_visible(&mut self, member: &str, arn: &str) -> Result<bool> {
        // No role reaches across partitions (IAM user guide, "Identify AWS resources with ARNs").
        require!(
            is_iam(arn, "role") && arn_part(arn, 1) == self.partition(),
            invalid,
            "The {member} is not a valid IAM role ARN: {arn}"
        );
        require!(
            arn_part(arn, 4) == self.caller.account,
            |message| Refusal::new(403, "AccessDeniedException", message),
            "Cross-account pass role is not allowed."
        );
        Ok(iam::role_is_visible(self.state, arn, self.request.direct))
    }

    fn role_trusts(&mut self, arn: &str, service: &str) -> bool {
        iam::role_trusts(self.state, arn, service, self.request.direct)
    }

    /// Refuses `count` of something if that is over its quota.
    fn within(&self, quota: Quota, count: usize) -> Result<()> {
        let limit = self.state.eks.quota(quota);
        require!(
            count <= limit,
            |message| Refusal::new(400, "ResourceLimitExceededException", message),
            "The quota of {limit} for {quota:?} would be exceeded."
        );
        Ok(())
    }

    /// One page of items. Tokens hold the last item's sort key, so they survive a change to the list.
    fn page(&self, member: &str, mut items: Vec<(String, Value)>) -> Result<Value> {
        // ListInsights is a POST, and has these two in its body.
        let asked = self.request.param("maxResults").map(|text| text.parse().unwrap_or(0));
        let asked = asked.or(self.body["maxResults"].as_u64().map(|size| size as usize)).unwrap_or(100);
        require!((1..=100).contains(&asked), invalid, "maxResults must be between 1 and 100");
        let shaped = !self.request.direct;
        let size = if shaped { asked.min(self.state.page_size) } else { asked };
        let token = match self.request.param("nextToken").or(self.body["nextToken"].as_str()) {
            Some(token) => {
                hex::decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default()
            }
            None => "+".into(),
        };
        let Some((sign @ ("+" | "="), after)) = token.split_at_checked(1) else {
            return Err(invalid("The nextToken is not valid"));
        };
        if shaped && self.state.empty_pages && sign == "+" {
            return Ok(json!({member: [], "nextToken": hex::encode(format!("={after}"))}));
        }
        items.retain(|(key, _)| key.as_str() > after);
        items.sort_by(|a, b| a.0.cmp(&b.0));
        let next = (items.len() > size).then(|| hex::encode(format!("+{}", items[size - 1].0)));
        let page: Vec<_> = items.into_iter().take(size).map(|(_, item)| item).collect();
        Ok(json!({member: page, "nextToken": next}))
    }

    fn page_of_names<'n>(&self, member: &str, names: impl Iterator<Item = &'n str>) -> Result<Value> {
        self.page(member, names.map(|name| (name.into(), name.into())).collect())
    }
}

fn later(
    state: &mut State,
    arn: &str,
    op: Op,
    name: &str,
    effect: impl FnOnce(&mut Cluster, Option<Failure>) + Send + 'static,
) {
    let key = arn.to_owned();
    state.start(op, arn, name, move |state, failure| {
        if let Some(cluster) = state.eks.cluster_mut(&key) {
            effect(cluster, failure);
        }
    });
}

/// Checks the name of a cluster, a node group or the like.
fn check_name(member: &str, name: &str, longest: usize) -> Result<()> {
    require!(
        (1..=longest).contains(&name.len()),
        invalid,
        "The parameter {member} must be 1 to {longest} characters long."
    );
    require!(
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_'),
        invalid,
        "The parameter {member} contains invalid characters. It must match ^[0-9A-Za-z][A-Za-z0-9\\-_]*"
    );
    Ok(())
}

/// Checks a Kubernetes name: lower-case letters and digits, with `marks` between them.
fn check_kubernetes_name(member: &str, name: &str, longest: usize, marks: &str) -> Result<()> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    require!(
        name.len() <= longest
            && name.starts_with(plain)
            && name.ends_with(plain)
            && name.chars().all(|c| plain(c) || marks.contains(c)),
        invalid,
        "The parameter {member} is not a valid Kubernetes name"
    );
    Ok(())
}

/// Checks an optional member against its enumeration.
fn check_choice(member: &str, value: &Value, choices: &[&str]) -> Result<()> {
    require!(
        value.is_null() || choices.contains(&value.text()),
        invalid,
        "The value {value} for {member} is not valid. It must be one of [{}]",
        choices.join(", ")
    );
    Ok(())
}

/// The `health` of a resource with one issue.
fn unhealthy(failure: &Failure, resource: &str) -> Value {
    json!({"issues": [{"code": failure.code, "message": failure.message, "resourceIds": [resource]}]})
}
