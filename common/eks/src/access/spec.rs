//! An access entry's arguments, and the rules that can be checked without asking EKS.

use std::collections::BTreeSet;

use converge_common::text::quote;
use converge_common::{Error, Result, State, tags};
use schemars::JsonSchema;
use serde::Deserialize;

use super::entry::{Policies, policy_name};
use crate::names::as_set;

// The members that both modules' arguments flatten in.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct EntryParams {
    /// The IAM role or user, with its path. An assumed-role ARN from STS is not one.
    #[schemars(extend(
        "pattern" = "^arn:aws[a-z-]*:iam::[0-9]{12}:(root|(role|user)/[!-~]+)$",
        "x-expects" = "the ARN of an IAM role or user"
    ))]
    principal_arn: String,
    /// The entry's type, `STANDARD` on creation. It cannot change. The others are for nodes and take
    /// no `username` or `kubernetes_groups`.
    #[serde(rename = "type")]
    #[schemars(extend("enum" = [
        "STANDARD", "EC2", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX", "HYPERPOD_LINUX", null
    ]))]
    kind: Option<String>,
    /// The name that Kubernetes knows the principal by. EKS makes one up on creation.
    username: Option<String>,
    /// The Kubernetes groups that the principal is in. `[]` removes all.
    kubernetes_groups: Option<Vec<String>>,
    /// The exact set of access policies. New ones are granted before others are revoked. Omitted,
    /// policies are left alone.
    policies: Option<Vec<PolicyParams>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct PolicyParams {
    /// An access policy's name, such as `AmazonEKSViewPolicy`, or its ARN.
    #[schemars(extend(
        "pattern" = "^(arn:aws[a-z-]*:eks::aws:cluster-access-policy/)?[A-Za-z0-9]+$",
        "x-expects" = "an EKS access policy's name or ARN"
    ))]
    policy: String,
    /// The namespaces that the policy applies to. Omitted, it applies to the whole cluster.
    #[schemars(length(min = 1))]
    #[schemars(extend("x-keep-empty" = true, "x-expects" = "some namespaces, or omitted for the whole cluster"))]
    namespaces: Option<Vec<String>>,
}

/// One entry as it is wanted. `None` leaves a setting unmanaged.
#[derive(Clone, Debug, Default)]
pub struct EntrySpec {
    pub state: State,
    pub principal: String,
    pub kind: Option<String>,
    pub username: Option<String>,
    pub groups: Option<BTreeSet<String>>,
    pub policies: Option<Policies>,
    pub tags: tags::Wanted,
    /// Lifts the guards of admins and of nodes.
    pub force: bool,
    /// Read the policies even when they are unmanaged, to report them.
    pub report_policies: bool,
}

const RESERVED_USERNAMES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

impl EntrySpec {
    /// `prefix` goes before argument names in messages, such as `access_entries[0].`.
    pub fn new(prefix: &str, params: EntryParams, state: State, tags: tags::Wanted) -> Result<Self> {
        let partition = params.principal_arn.split(':').nth(1).unwrap_or("aws");
        let policies = params.policies.map(|specs| policies(prefix, partition, specs)).transpose()?;
        let spec = Self {
            state,
            kind: params.kind,
            username: params.username,
            groups: params.kubernetes_groups.map(as_set),
            principal: params.principal_arn,
            policies,
            tags,
            ..Self::default()
        };
        if state == State::Present {
            spec.check(prefix)?;
        }
        Ok(spec)
    }

    fn check(&self, prefix: &str) -> Result<()> {
        let invalid = |name: &str, why: String| Err(Error::invalid(format!("`{prefix}{name}` {why}")));
        let kind = self.kind.as_deref().unwrap_or("STANDARD");
        if let Some(name) = self.argument_invalid_for(kind) {
            return invalid(name, format!("cannot be set on an entry of type {kind}"));
        }
        if kind != "STANDARD" && !self.principal.contains(":role/") {
            return invalid("principal_arn", format!("must be a role for an entry of type {kind}"));
        }
        let username = self.username.as_deref().unwrap_or_default();
        if let Some(reserved) = RESERVED_USERNAMES.iter().find(|reserved| username.starts_with(**reserved)) {
            return invalid("username", format!("cannot start with {reserved}, which EKS reserves"));
        }
        if username.split_once("{{SessionName").is_some_and(|(before, _)| !before.contains(':')) {
            return invalid("username", "needs a colon before {{SessionName}}".to_owned());
        }
        match self.groups.iter().flatten().find(|group| group.starts_with("system:")) {
            Some(group) => invalid(
                "kubernetes_groups",
                format!(
                    "cannot hold {}: EKS refuses system: groups, so grant one of `policies` instead",
                    quote(group)
                ),
            ),
            None => Ok(()),
        }
    }

    /// An argument that is given, though an entry of this type cannot take it.
    pub(super) fn argument_invalid_for(&self, kind: &str) -> Option<&'static str> {
        let given = [
            ("username", self.username.is_some()),
            ("kubernetes_groups", self.groups.as_ref().is_some_and(|groups| !groups.is_empty())),
            // Auto Mode's nodes get their rights from a policy.
            (
                "policies",
                kind != "EC2" && self.policies.as_ref().is_some_and(|policies| !policies.is_empty()),
            ),
        ];
        given.into_iter().find(|(_, given)| *given && kind != "STANDARD").map(|(name, _)| name)
    }
}

fn policies(prefix: &str, partition: &str, specs: Vec<PolicyParams>) -> Result<Policies> {
    let mut policies = Policies::new();
    for spec in specs {
        let name = policy_name(&spec.policy);
        let arn = format!("arn:{partition}:eks::aws:cluster-access-policy/{name}");
        if policies.insert(arn, as_set(spec.namespaces.unwrap_or_default())).is_some() {
            return Err(Error::invalid(format!(
                "`{prefix}policies` lists {name} twice; give it once, with all its namespaces"
            )));
        }
    }
    Ok(policies)
}
