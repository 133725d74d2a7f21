//! Access entries and their policies, for `eks_access_entry` and for `eks_cluster`'s `access_entries`.

mod calls;
mod guard;
mod plan;
mod want;

use std::collections::{BTreeMap, BTreeSet};

use converge_common::tags::Tags;
use serde::Deserialize;

pub use plan::{AccessWrite, Changes, plan};
pub use want::{Spec, Wanted};

use crate::Described;

/// Each policy's ARN with its namespaces. No namespaces means the whole cluster.
pub type Policies = BTreeMap<String, BTreeSet<String>>;

/// An access entry as EKS describes it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub access_entry_arn: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub username: String,
    pub kubernetes_groups: BTreeSet<String>,
    pub tags: Tags,
}

/// An entry that exists.
#[derive(Clone, Debug, Default)]
pub struct Found {
    pub entry: Described<Entry>,
    /// Empty if they were not read, because nothing depends on them.
    pub policies: Policies,
}

/// What planning needs to know about a cluster's access.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// Those of the wanted entries that exist, by principal.
    pub found: BTreeMap<String, Found>,
    /// Who is calling. It is read only when someone may lose cluster admin.
    pub caller: Option<String>,
    /// Everyone who has cluster admin. It is read only when someone is to lose it.
    pub admins: BTreeSet<String>,
    /// The cluster is yet to be created, and will make the caller its admin.
    pub caller_becomes_admin: bool,
    /// The policies that EKS offers. They are read only when one is to be associated.
    pub offered: BTreeSet<String>,
}

/// The cluster whose entries are to be observed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// It exists and takes access entry calls.
    Ready,
    /// It will take them once it is created, or its authentication mode has changed.
    Later { caller_becomes_admin: bool },
}

/// A policy's name, from its ARN.
pub fn policy_name(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}
