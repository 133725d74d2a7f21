//! Access entries as EKS describes them, and all else that planning them looks at.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::tags::Tags;
use converge_common::{Error, Fact};
use serde::Deserialize;

use super::standing::Standing;
use crate::uses::Use;
use crate::{Cluster, Described, Incarnation};

/// The type of an entry for a person or a workload. Every other type is for nodes.
pub const STANDARD: &str = "STANDARD";
pub const ADMIN_POLICY: &str = "AmazonEKSClusterAdminPolicy";

/// Each policy's ARN with its namespaces. No namespaces means the whole cluster.
pub type Policies = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct AccessEntry {
    pub access_entry_arn: String,
    #[serde(rename = "created_at")]
    pub incarnation: Incarnation,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub username: String,
    #[serde(default)]
    pub kubernetes_groups: BTreeSet<String>,
    #[serde(default)]
    pub tags: Tags,
}

/// An entry that exists.
#[derive(Clone, Debug)]
pub struct Found {
    pub entry: Described<AccessEntry>,
    pub policies: Fact<Policies>,
}

/// What is known about who may use a cluster.
#[derive(Clone, Debug, Default)]
pub struct Access {
    pub availability: Availability,
    /// Those of the wanted entries that exist, by principal.
    pub found: BTreeMap<String, Found>,
    /// The standing of each of `found` that is to stay, or that holds cluster admin.
    pub standings: BTreeMap<String, Standing>,
    /// The principal of every entry in the cluster.
    pub principals: Fact<BTreeSet<String>>,
    /// Whether `found` also holds the entries that [`Need::Entries`] asked for.
    pub others: Fact<()>,
    /// The ARN of who is calling.
    pub caller: Fact<String>,
    /// Everyone whose live entry gives cluster admin over the whole cluster. It is denied if the only
    /// candidates are principals that the caller may not read.
    pub admins: Fact<BTreeSet<String>>,
    /// Why a candidate is not among `admins`, if the caller may not read one.
    pub hidden_admin: Option<Error>,
    /// The nodes and capabilities that get in by an entry.
    pub uses: Fact<Vec<Use>>,
    /// The ARNs of the policies that EKS offers.
    pub offered: Fact<BTreeSet<String>>,
    /// The queue that this cluster's revocations take turns in.
    pub queue: String,
}

impl Access {
    /// Whether the principal has an entry that is known to let nobody in.
    pub fn is_dead(&self, principal: &str) -> bool {
        self.standings.get(principal).is_some_and(Standing::is_dead)
    }

    /// Whether the principal is known to be gone, so that no grant to it can work.
    pub fn is_deleted(&self, principal: &str) -> bool {
        matches!(self.standings.get(principal), Some(Standing::Deleted))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    Caller,
    Uses,
    Admins,
    Catalogue,
    PoliciesOf(String),
    Principals,
    /// These principals' entries, with their policies.
    Entries(BTreeSet<String>),
}

/// Whether a cluster takes access entry calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Availability {
    #[default]
    Now,
    /// Once it is created, or its authentication mode has changed.
    Later,
    /// Once this run has created it, which makes the caller its admin.
    LaterWithCallerAsAdmin,
}

impl Availability {
    pub fn of(cluster: &Cluster) -> Self {
        let is_ready = cluster.authentication_mode() != "CONFIG_MAP" && cluster.lifecycle.is_serving();
        if is_ready { Self::Now } else { Self::Later }
    }

    pub(super) fn makes_caller_admin(self) -> bool {
        self == Self::LaterWithCallerAsAdmin
    }
}

/// The name of a principal's entry in a plan.
pub fn path(principal: &str) -> String {
    format!("access_entries/{principal}")
}

/// A policy's name, from its ARN.
pub fn policy_name(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// The username that EKS gives a `STANDARD` entry: a user's ARN, or a role's sessions without its path.
pub fn generated_username(principal: &str) -> String {
    match principal.split_once(":role/") {
        Some((account, path_and_name)) => {
            let name = path_and_name.rsplit('/').next().unwrap_or_default();
            format!("{}:assumed-role/{name}/{{{{SessionName}}}}", account.replacen(":iam:", ":sts:", 1))
        }
        None => principal.to_owned(),
    }
}

pub fn is_service_linked(principal: &str) -> bool {
    principal.contains(":role/aws-service-role/")
}

/// Whether these policies give cluster admin over the whole cluster.
pub fn is_admin(policies: &Policies) -> bool {
    policies.iter().any(|(arn, namespaces)| policy_name(arn) == ADMIN_POLICY && namespaces.is_empty())
}
