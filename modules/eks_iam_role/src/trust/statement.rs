//! What the statements of all purposes have in common.

use std::collections::BTreeSet;

use converge_common::Error;
use converge_common::policy::{self, Condition};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::admitted;
use crate::purpose::Purpose;

/// Where the role is, and the cluster that the task names.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub partition: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub cluster: &'a str,
}

impl Site<'_> {
    pub fn eks_arn(&self, resource: &str) -> String {
        format!("arn:{}:eks:{}:{}:{resource}", self.partition, self.region, self.account)
    }

    /// The `Sid` of our statement. It needs no live cluster, and is the same for one that is made again.
    pub fn sid(&self, purpose: Purpose) -> String {
        let cluster_arn = self.eks_arn(&format!("cluster/{}", self.cluster));
        let hash = hex::encode(&digest(&SHA256, cluster_arn.as_bytes()).as_ref()[..8]);
        match purpose {
            Purpose::Cluster => "ConvergeCluster".to_owned(),
            Purpose::AutoModeCluster => "ConvergeAutoModeCluster".to_owned(),
            Purpose::Node | Purpose::AutoModeNode => "ConvergeNode".to_owned(),
            Purpose::PodIdentity => "ConvergePodIdentity".to_owned(),
            Purpose::Capability => "ConvergeCapability".to_owned(),
            Purpose::Fargate => format!("ConvergeFargate{hash}"),
            Purpose::Irsa => format!("ConvergeIrsa{hash}"),
        }
    }

    pub fn is_ours(&self, purpose: Purpose, statement: &Value) -> bool {
        policy::sid(statement) == Some(&self.sid(purpose))
    }

    /// Whether Converge wrote a statement for another cluster or purpose, so that another task names it.
    pub fn is_of_another_task(&self, purpose: Purpose, statement: &Value) -> bool {
        let is_converges = |sid: &str| {
            let hash = sid.strip_prefix("ConvergeIrsa").or(sid.strip_prefix("ConvergeFargate"));
            hash.is_some_and(|hash| hash.len() == 16)
                || matches!(
                    sid,
                    "ConvergeCluster"
                        | "ConvergeAutoModeCluster"
                        | "ConvergeNode"
                        | "ConvergePodIdentity"
                        | "ConvergeCapability"
                )
        };
        policy::sid(statement).is_some_and(is_converges) && !self.is_ours(purpose, statement)
    }

    /// Whether a statement names the purpose's service, and no other principal.
    pub fn names_only_service(&self, purpose: Purpose, statement: &Value) -> bool {
        let mut named = policy::principals(statement, "Service");
        named.retain(|service| purpose.services(self.partition).contains(&service.as_str()));
        !named.is_empty() && has_only_principal(statement, &json!({"Service": named}))
    }

    /// Whether a statement allows the purpose's service anything.
    pub fn allows_service(&self, purpose: Purpose, statement: &Value) -> bool {
        let named = policy::principals(statement, "Service");
        is_allow(statement) && purpose.services(self.partition).iter().any(|service| named.contains(*service))
    }
}

pub fn is_allow(statement: &Value) -> bool {
    statement["Effect"] == "Allow"
}

pub fn has_only_principal(statement: &Value, principal: &Value) -> bool {
    policy::same_effect(&json!({"Principal": statement["Principal"]}), &json!({"Principal": principal}))
}

pub fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?'])
}

/// Whether all that `pattern` matches is matched by one of `others`.
pub fn is_among(pattern: &str, others: &BTreeSet<String>) -> bool {
    // Taken as text, a pattern's wildcards can be absorbed only by a `*`, but `?` would absorb a `*` too.
    let absorbs = |other: &String| !(other.contains('?') && pattern.contains('*'));
    // A policy variable could stand for anything.
    !pattern.contains('$')
        && others.iter().any(|it| it == pattern || (absorbs(it) && policy::matches(it, pattern)))
}

/// The patterns that pass a condition, if it is a test for text or an ARN. The keys that we look at
/// always have exactly one value, so the operator's qualifiers make no difference.
pub fn passing(condition: &Condition) -> Option<BTreeSet<String>> {
    let operator = condition.operator.rsplit(':').next()?.trim_end_matches("IfExists");
    let values = condition.values.iter().cloned();
    match operator {
        "StringLike" => Some(values.collect()),
        "ArnLike" | "ArnEquals" if condition.key == "aws:sourcearn" => Some(values.collect()),
        // Here a wildcard is only text, which no service account or profile has in its name.
        "StringEquals" => Some(values.filter(|value| !is_pattern(value)).collect()),
        _ => None,
    }
}

/// One value alone and several as a list, as IAM stores them.
pub fn one_or_many<'a>(values: impl IntoIterator<Item = &'a str>) -> Value {
    let values: Vec<&str> = values.into_iter().collect();
    if let [only] = values[..] { only.into() } else { values.into() }
}

/// A statement, as messages name it.
pub fn title(statement: &Value) -> String {
    match policy::sid(statement) {
        Some(sid) => format!("the trust statement {sid}"),
        None => "a trust statement with no Sid".to_owned(),
    }
}

/// The warning for a statement that stays, and lets in `whom` beyond the task.
pub fn lets_in_more(statement: &Value, whom: &str) -> String {
    format!(
        "{} stays, and lets in more than the task: {whom}; `purge_trust: true` removes that",
        title(statement)
    )
}

/// The refusal of a statement of ours whose edits cannot be kept.
pub fn edited_too_far(statement: &Value) -> Error {
    Error::refused(format!(
        "{} has been edited so that it no longer grants what the task needs; mend it, or set \
         `purge_trust: true` to drop the edits",
        title(statement)
    ))
}

/// What `purge_trust` leaves of `have`, given the statements that a new role would get.
pub fn purge(site: Site<'_>, purpose: Purpose, ours: &[Value], have: &[Value]) -> Vec<Value> {
    let stays = |statement: &&Value| {
        ours.iter().any(|it| policy::same_effect(it, statement))
            || site.is_of_another_task(purpose, statement)
            || (!is_allow(statement) && !site.is_ours(purpose, statement))
    };
    have.iter().filter(stays).cloned().collect()
}

pub fn allows_an_eks_issuer(statement: &Value) -> bool {
    let is_eks =
        |arn: &String| arn.contains(":oidc-provider/oidc.eks.") || arn.contains(":oidc-provider/oidc-eks.");
    is_allow(statement) && policy::principals(statement, "Federated").iter().any(is_eks)
}

/// Whether a role with these statements is one for this purpose. The issuers of other platforms, such
/// as a CI service's, do not make it a role for pods.
pub fn is_of_kind(site: Site<'_>, purpose: Purpose, statements: &[Value]) -> bool {
    let is_for_pods = matches!(purpose, Purpose::Irsa | Purpose::PodIdentity);
    statements.iter().any(|statement| {
        site.is_ours(purpose, statement)
            || site.allows_service(purpose, statement)
            || (is_for_pods && allows_an_eks_issuer(statement))
    })
}

/// For `absent` once the cluster is gone: a statement without our `Sid` may have been that cluster's.
pub fn warn_of_unlabelled(statements: &[Value], warnings: &mut Vec<String>) {
    let is_labelled =
        |statement: &Value| policy::sid(statement).is_some_and(|sid| sid.starts_with("ConvergeIrsa"));
    for statement in statements.iter().filter(|it| allows_an_eks_issuer(it) && !is_labelled(it)) {
        warnings.push(format!(
            "{} stays: without the cluster, there is no telling whether it names that cluster's issuer",
            title(statement)
        ));
    }
}

/// Names each Allow for a principal that is not the purpose's. Those for the purpose's own principal are
/// judged where its statement is made.
pub fn warn_of_other_principals(
    site: Site<'_>,
    purpose: Purpose,
    statements: &[Value],
    warnings: &mut Vec<String>,
) {
    for statement in statements.iter().filter(|it| is_allow(it) && !site.is_of_another_task(purpose, it)) {
        let is_the_purposes = match purpose {
            Purpose::Irsa => {
                let first = policy::principals(statement, "Federated").pop_first();
                let is_eks = allows_an_eks_issuer(statement) || site.is_ours(purpose, statement);
                is_eks && has_only_principal(statement, &json!({"Federated": first}))
            }
            _ => site.names_only_service(purpose, statement),
        };
        if !is_the_purposes {
            warnings.push(lets_in_more(statement, &admitted::naming(std::slice::from_ref(statement))));
        }
    }
}
