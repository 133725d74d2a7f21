//! Who a bearer token is to a cluster, and what its access policies let it do.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use bytes::Bytes;
use http::{HeaderMap, Uri};
use serde_json::{Value, json};

use super::api::failure;
use super::{items, text};
use crate::eks::{self, Kind};
use crate::iam_policy::wildcard;
use crate::state::State;
use crate::sts::{self, Caller, arn_part};
use crate::timing::Op;
use crate::wire::{Reply, Request, Service};

pub(super) const ACCESS_REVIEW: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
pub(super) const SELF_REVIEW: &str = "/apis/authentication.k8s.io/v1/selfsubjectreviews";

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
pub(super) fn token_owner(state: &State, cluster: &str, request: &Request) -> Option<Caller> {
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
pub(super) fn entry_of(state: &mut State, arn: &str, caller: &Caller) -> Option<Value> {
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

/// Who a caller is inside a cluster.
pub(super) struct Identity {
    pub username: String,
    pub groups: Vec<String>,
    /// Null for a caller that `aws-auth` lets in.
    entry: Value,
}

impl Identity {
    /// Fills in the templates (aws-iam-authenticator, `pkg/server/server.go`).
    pub fn new(username: &str, groups: Vec<String>, caller: &Caller) -> Self {
        let session = caller.arn.rsplit('/').next().unwrap_or("");
        let render = |template: &str| {
            template
                .replace("{{SessionName}}", &session.replace('@', "-"))
                .replace("{{SessionNameRaw}}", session)
                .replace("{{AccountID}}", &caller.account)
        };
        let groups = groups.iter().map(|group| render(group)).chain(["system:authenticated".into()]);
        Identity { username: render(username), groups: groups.collect(), entry: Value::Null }
    }

    pub fn of_entry(entry: Value, caller: &Caller) -> Self {
        let groups = items(&entry["kubernetesGroups"]).iter().map(|group| text(group).into()).collect();
        let identity = Identity::new(text(&entry["username"]), groups, caller);
        Identity { entry, ..identity }
    }

    /// Whether `system:masters`, or a policy that has reached the cluster, allows a verb on a group's resource in a
    /// namespace. No namespace means all of them, or a resource that is in none.
    pub fn may(&self, state: &mut State, [verb, group, resource, namespace]: [&str; 4]) -> bool {
        if self.groups.iter().any(|group| group == "system:masters") {
            return true;
        }
        eks::policies(&self.entry).iter().any(|policy| {
            let (arn, scope) = (text(&policy["policyArn"]), &policy["accessScope"]);
            let mut patterns = items(&scope["namespaces"]).iter();
            let in_scope = scope["type"] == "cluster"
                || (!namespace.is_empty() && patterns.any(|pattern| wildcard(text(pattern), namespace)));
            in_scope
                && grants(arn.rsplit('/').next().unwrap_or(""), verb, group, resource)
                && state.spell(Op::AccessPolicyLag, &eks::grant_key(&self.entry, arn)).is_none()
        })
    }
}

/// Answers a SelfSubjectAccessReview or a SelfSubjectReview. Anyone who is let in may make either, and
/// a denial is still 201 (Kubernetes API reference).
pub(super) fn review(state: &mut State, name: &str, identity: Option<&Identity>, request: &Request) -> Reply {
    let scripted = state.endpoints.reviews.get_mut(name).and_then(|script| script.pop_front());
    if scripted == Some(Review::Unauthorized) || (scripted.is_none() && identity.is_none()) {
        return failure(401, "Unauthorized", "Unauthorized");
    }
    let mut review = match serde_json::from_slice(&request.body) {
        Ok(review @ Value::Object(_)) => review,
        // kubectl sends this one as protobuf, and it holds nothing to read.
        _ if request.path == SELF_REVIEW => {
            json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"})
        }
        _ => return failure(400, "BadRequest", "BadRequest"),
    };
    review["status"] = if request.path == SELF_REVIEW {
        json!({"userInfo": identity.map(|it| json!({"username": it.username, "groups": it.groups}))})
    } else {
        let spec = &review["spec"];
        if spec["resourceAttributes"].is_object() == spec["nonResourceAttributes"].is_object() {
            return failure(422, "Invalid", "Invalid");
        }
        let [verb, group, resource, subresource, namespace] =
            ["verb", "group", "resource", "subresource", "namespace"]
                .map(|name| text(&spec["resourceAttributes"][name]));
        // A rule for a resource does not cover its subresources ("Using RBAC Authorization", "Referring to resources").
        let resource = format!("{resource}/{subresource}");
        let asked = [verb, group, resource.trim_end_matches('/'), namespace];
        match scripted
            .map_or_else(|| identity.is_some_and(|it| it.may(state, asked)), |it| it == Review::Allowed)
        {
            true => {
                json!({"allowed": true, "reason": "EKS Access Policy: allowed by an associated access policy"})
            }
            false => json!({"allowed": false}),
        }
    };
    Reply { status: 201, ..Reply::json(&review) }
}
