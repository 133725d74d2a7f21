//! Asks Kubernetes whether a principal's access has arrived. EKS accepts an entry or a policy some
//! seconds before the cluster honours it: first the answer is 401, then a denial, and then yes.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::Aws;
use converge_common::aws::http::Client;
use converge_common::{Error, Progress, Result, Timeout, Wait};
use http::HeaderValue;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use serde::Serialize;
use serde_json::{Value, json};

use super::entry::{ADMIN_POLICY, Policies, policy_name};
use super::guard::same_identity;
use crate::endpoint::{ANSWERS_IN_A_ROW, Endpoint};
use crate::{Cluster, Eks, token};

const PATH: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

/// For each policy, a verb, an API group and a resource that it grants and that the weaker ones do
/// not, from "Review access policy permissions" in the EKS user guide. Kubernetes cannot list what an
/// access policy grants, so it has to be asked about something.
const SAMPLE_GRANTS: [(&str, [&str; 3]); 6] = [
    (ADMIN_POLICY, ["*", "*", "*"]),
    ("AmazonEKSAdminPolicy", ["create", "rbac.authorization.k8s.io", "rolebindings"]),
    ("AmazonEKSAdminViewPolicy", ["list", "*", "*"]),
    ("AmazonEKSEditPolicy", ["create", "apps", "deployments"]),
    ("AmazonEKSSecretReaderPolicy", ["get", "", "secrets"]),
    ("AmazonEKSViewPolicy", ["list", "", "pods"]),
];

/// The wait for a cluster to let a principal in.
#[derive(Clone, Debug, PartialEq)]
pub struct Review {
    endpoint: Endpoint,
    /// False in mode CONFIG_MAP, where EKS refuses to list them.
    has_entries: bool,
    /// The policies that this run has given, by principal. EKS's own lists can lag behind them.
    pub granted: BTreeMap<String, Policies>,
    /// This run has created the cluster, which makes the caller its admin.
    pub is_creator: bool,
}

impl Review {
    pub fn until_allowed(cluster: &Cluster, endpoint: Endpoint) -> Wait<Self> {
        let what = format!("access to the Kubernetes endpoint {}", endpoint.url);
        let has_entries = cluster.authentication_mode() != "CONFIG_MAP";
        let review = Self { endpoint, has_entries, granted: BTreeMap::new(), is_creator: false };
        Wait::new(Timeout::Operation, what, review).confirmed(ANSWERS_IN_A_ROW)
    }
}

/// The refusal for `caller` in a cluster that only access entries open.
pub fn no_entry(caller: &str, remedy: &str) -> Error {
    Error::refused(format!(
        "`wait_for_access` cannot succeed: {caller} has no access entry, which authentication mode API \
         needs; {remedy}"
    ))
}

/// A review's `resourceAttributes`. An empty namespace means the whole cluster.
#[derive(Debug, PartialEq, Serialize)]
struct Question {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
    namespace: String,
    /// The policy that grants it. With none, any answer will do.
    #[serde(skip)]
    policy: Option<&'static str>,
}

/// One question for each policy and namespace. If there are none, one that only shows that the
/// cluster knows who is asking.
fn questions(policies: &Policies) -> Vec<Question> {
    let whole_cluster = BTreeSet::from([String::new()]);
    let mut questions = Vec::new();
    for (policy, [verb, group, resource]) in SAMPLE_GRANTS {
        let Some((_, scope)) = policies.iter().find(|(arn, _)| policy_name(arn) == policy) else { continue };
        for pattern in if scope.is_empty() { &whole_cluster } else { scope } {
            // A namespace need not exist to be asked about, so any name that fits the pattern will do.
            let namespace = pattern.replace('*', "x");
            questions.push(Question { verb, group, resource, namespace, policy: Some(policy) });
        }
    }
    if questions.is_empty() {
        let namespace = String::new();
        questions.push(Question { verb: "list", group: "", resource: "pods", namespace, policy: None });
    }
    questions
}

impl Eks {
    /// One round of reviews as `signer`, on a fresh connection and with a fresh token, since a cluster
    /// remembers a token that it has turned away. The policies are read afresh too: another task may
    /// be granting them right now.
    pub async fn poll_access(&self, cluster: &str, signer: &Aws, review: &Review) -> Result<Progress> {
        let client = match review.endpoint.client() {
            Ok(client) => client,
            Err(error) => return Ok(Progress::Failed(error)),
        };
        let caller = signer.caller().await?.arn;
        let mut policies = Policies::new();
        if review.has_entries {
            let principals = self.principals(cluster).await?;
            if let Some(principal) = principals.iter().find(|principal| same_identity(principal, &caller)) {
                policies = self.access_policies(cluster, principal).await?;
            }
        }
        if let Some((_, granted)) = review.granted.iter().find(|(it, _)| same_identity(it, &caller)) {
            policies.extend(granted.clone());
        }
        if review.is_creator {
            policies.insert(ADMIN_POLICY.to_owned(), BTreeSet::new());
        }
        let bearer = format!("Bearer {}", token::sign(signer, cluster).await?);
        let mut bearer = HeaderValue::try_from(bearer).map_err(token::unsignable)?;
        bearer.set_sensitive(true);
        for question in questions(&policies) {
            if let Err(status) = ask(&client, &review.endpoint, &bearer, &question).await {
                return Ok(Progress::Waiting(format!("for {caller}, {status}")));
            }
        }
        Ok(Progress::Done)
    }
}

/// The error says why the answer was not yes. It never quotes the reply, which could echo the token.
async fn ask(
    client: &Client,
    endpoint: &Endpoint,
    bearer: &HeaderValue,
    question: &Question,
) -> Result<(), String> {
    let body = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": question},
    });
    let request = http::Request::post(format!("{}{PATH}", endpoint.url))
        .header(AUTHORIZATION, bearer)
        .header(CONTENT_TYPE, "application/json")
        .header(ACCEPT, "application/json")
        .body(body.to_string())
        .map_err(|error| error.to_string())?;
    let reply = client.send("SelfSubjectAccessReview", request).await.map_err(|error| error.to_string())?;
    // A denial is a 201 too.
    let review: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    match (reply.status, review["status"]["allowed"].as_bool(), question.policy) {
        (200..300, Some(true), _) | (200..300, Some(false), None) => Ok(()),
        (200..300, Some(false), Some(policy)) => Err(match question.namespace.as_str() {
            "" => format!("Kubernetes denies what {policy} grants"),
            namespace => format!("Kubernetes denies what {policy} grants in {namespace}"),
        }),
        (200..300, None, _) => Err("the answer is not an access review".to_owned()),
        (401, ..) => Err("Kubernetes answered 401, so it does not know the principal".to_owned()),
        (status, ..) => Err(format!("Kubernetes answered {status}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::parse;

    #[test]
    fn each_known_policy_is_asked_about_within_its_scope() {
        for (policies, expected) in [
            (json!({"p/AmazonEKSClusterAdminPolicy": []}), "* * in  must"),
            (
                json!({"p/AmazonEKSViewPolicy": [], "p/AmazonEKSEditPolicy": ["dev-*", "web"]}),
                "create deployments in dev-x must, create deployments in web must, list pods in  must",
            ),
            (json!({"p/AmazonEKSAutoNodePolicy": []}), "list pods in  may"),
            (json!({}), "list pods in  may"),
        ] {
            let line = |it: &Question| {
                let need = if it.policy.is_some() { "must" } else { "may" };
                format!("{} {} in {} {need}", it.verb, it.resource, it.namespace)
            };
            assert_eq!(questions(&parse(policies)).iter().map(line).collect::<Vec<_>>().join(", "), expected);
        }
    }
}
