//! Who a bearer token is to a cluster, and what its access policies let it do.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Uri};
use serde_json::{Value, json};

use crate::eks::{self, Kind};
use crate::iam_policy::wildcard;
use crate::state::State;
use crate::sts::{self, Caller, arn_part};
use crate::timing::Op;
use crate::wire::{Reply, Request, Service};

pub(crate) const ACCESS_REVIEW: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
pub(crate) const SELF_REVIEW: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

/// How an endpoint answers one review, whoever asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Review {
    /// 401.
    Unauthorized,
    /// 201, with `allowed: false`.
    Denied,
    /// 201, with `allowed: true`.
    Allowed,
}

/// A token is a presigned GetCallerIdentity that names the cluster in a signed header. The authenticator
/// checks its form and has STS check the rest (aws-iam-authenticator, `pkg/token/token.go`).
fn token_owner(state: &State, cluster: &str, request: &Request) -> Option<Caller> {
    let token = request.header("authorization")?.strip_prefix("Bearer k8s-aws-v1.")?;
    let url = Uri::try_from(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let mut headers = HeaderMap::new();
    headers.insert("host", url.authority()?.as_str().parse().ok()?);
    headers.insert("x-k8s-aws-id", cluster.parse().ok()?);
    let call = Request::parse("GET", url.path_and_query()?.as_str(), headers, Bytes::new());
    let well_formed = url.scheme_str() == Some("https")
        && url.host()?.starts_with("sts")
        && call.service == Service::Sts
        && call.param("Action") == Some("GetCallerIdentity")
        && call.param("X-Amz-Expires")?.parse::<u32>().ok()? <= 900
        && call.param("X-Amz-SignedHeaders")?.split(';').any(|name| name == "x-k8s-aws-id");
    sts::authenticate(state, &call).ok().filter(|_| well_formed)
}

/// The caller's access entry, once it has reached the cluster. A session's ARN has no path, so paths do not count.
fn entry_of(state: &mut State, arn: &str, caller: &Caller) -> Option<Value> {
    let same = |principal: &str| {
        arn_part(principal, 1) == arn_part(&caller.principal, 1)
            && eks::arn_segments(principal) == eks::arn_segments(&caller.principal)
    };
    let entry =
        state.eks.clusters.get(arn)?.all(Kind::Entry).find(|(principal, _)| same(principal))?.1.clone();
    let has_arrived = state.spell(Op::AccessEntryLag, entry["accessEntryArn"].as_str()?).is_none();
    (has_arrived && !crate::iam::entry_is_dead(state, &entry)).then_some(entry)
}

/// Resources by API group, as the user guide lists them in "Review access policy permissions".
type Resources = &'static [(&'static str, &'static str)];

const WORKLOADS: Resources = &[
    ("", "configmaps events persistentvolumeclaims pods replicationcontrollers serviceaccounts services"),
    ("apps", "daemonsets deployments replicasets statefulsets"),
    ("autoscaling", "horizontalpodautoscalers"),
    ("batch", "cronjobs jobs"),
    ("networking.k8s.io", "ingresses networkpolicies"),
    ("policy", "poddisruptionbudgets"),
];
const READ_ONLY: Resources = &[
    ("", "bindings endpoints limitranges namespaces resourcequotas"),
    ("apps", "controllerrevisions"),
    ("discovery.k8s.io", "endpointslices"),
];
const SECRETS: Resources = &[("", "secrets")];
const ROLES: Resources = &[("rbac.authorization.k8s.io", "rolebindings roles")];

fn grants(policy: &str, verb: &str, group: &str, resource: &str) -> bool {
    let among = |all: Resources| {
        all.iter().any(|(api, names)| *api == group && names.split(' ').any(|name| name == resource))
    };
    let reads = matches!(verb, "get" | "list" | "watch");
    let edits = reads || matches!(verb, "create" | "delete" | "deletecollection" | "patch" | "update");
    let views = reads && (among(WORKLOADS) || among(READ_ONLY));
    match policy {
        "AmazonEKSClusterAdminPolicy" => true,
        "AmazonEKSAdminViewPolicy" => reads,
        "AmazonEKSAdminPolicy" => views || (edits && (among(WORKLOADS) || among(SECRETS) || among(ROLES))),
        "AmazonEKSEditPolicy" => views || (edits && (among(WORKLOADS) || among(SECRETS))),
        "AmazonEKSViewPolicy" => views,
        "AmazonEKSSecretReaderPolicy" => reads && among(SECRETS),
        _ => false,
    }
}

/// Whether a policy that has reached the cluster allows what a review asks about.
fn allows(state: &mut State, entry: &Value, asked: &Value) -> bool {
    let text = |value: &Value| value.as_str().unwrap_or("").to_owned();
    let [verb, group, resource, namespace] =
        ["verb", "group", "resource", "namespace"].map(|name| text(&asked[name]));
    eks::policies(entry).iter().any(|policy| {
        let (arn, scope) = (text(&policy["policyArn"]), &policy["accessScope"]);
        // No namespace means all of them, or a resource that is in none.
        let mut patterns = scope["namespaces"].as_array().into_iter().flatten();
        let in_scope = scope["type"] == "cluster"
            || (!namespace.is_empty() && patterns.any(|pattern| wildcard(&text(pattern), &namespace)));
        in_scope
            && grants(arn.rsplit('/').next().unwrap_or(""), &verb, &group, &resource)
            && state.spell(Op::AccessPolicyLag, &eks::grant_key(entry, &arn)).is_none()
    })
}

fn failure(code: u16, reason: &str) -> Reply {
    let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "message": reason, "reason": reason, "code": code});
    Reply { status: code, ..Reply::json(&status) }
}

/// Answers a SelfSubjectAccessReview or a SelfSubjectReview. Anyone with an access entry may make either, and
/// a denial is still 201 (Kubernetes API reference).
pub(crate) fn review(state: &mut State, arn: &str, name: &str, request: &Request) -> Reply {
    let scripted = state.endpoints.reviews.get_mut(name).and_then(|script| script.pop_front());
    let caller = token_owner(state, name, request);
    let entry = caller.as_ref().and_then(|caller| entry_of(state, arn, caller));
    if scripted == Some(Review::Unauthorized) || (scripted.is_none() && entry.is_none()) {
        return failure(401, "Unauthorized");
    }
    let entry = entry.unwrap_or_default();
    let mut review = match serde_json::from_slice(&request.body) {
        Ok(review @ Value::Object(_)) => review,
        _ => return failure(400, "BadRequest"),
    };
    review["status"] = if request.path == SELF_REVIEW {
        let session = caller.as_ref().and_then(|caller| caller.arn.rsplit('/').next()).unwrap_or("");
        let mut groups = entry["kubernetesGroups"].as_array().cloned().unwrap_or_default();
        groups.push("system:authenticated".into());
        let username = entry["username"].as_str().map(|name| name.replace("{{SessionName}}", session));
        json!({"userInfo": {"username": username, "groups": groups}})
    } else {
        let spec = &review["spec"];
        if spec["resourceAttributes"].is_object() == spec["nonResourceAttributes"].is_object() {
            return failure(422, "Invalid");
        }
        match scripted.map_or_else(
            || allows(state, &entry, &spec["resourceAttributes"]),
            |answer| answer == Review::Allowed,
        ) {
            true => {
                json!({"allowed": true, "reason": "EKS Access Policy: allowed by an associated access policy"})
            }
            false => json!({"allowed": false}),
        }
    };
    Reply { status: 201, ..Reply::json(&review) }
}
