//! What a run knows of the role and of what uses it.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::partition;
use converge_common::policy::Document;
use converge_common::tags::Tags;
use converge_common::{Fact, Stop};
use converge_eks::names::account;
use converge_eks::uses::Use;
use converge_eks::{Cluster, Described};
use serde_json::Value;

use crate::quotas::Quotas;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub region: String,
    pub role: Option<Role>,
    /// The ARNs of the attached policies.
    pub attached: BTreeSet<String>,
    pub inline: BTreeMap<String, Value>,
    pub cluster: Fact<Option<Described<Cluster>>>,
    /// The caller's account, which is read only while there is no role to tell it.
    pub account: Fact<String>,
    /// The ARN of each of `managed_policies` that is not attached yet and exists.
    pub policy_arns: Fact<BTreeMap<String, String>>,
    pub quotas: Fact<Quotas>,
    /// Those of the policies that [`Need::Denying`] asked about that have a Deny.
    pub denying: Fact<BTreeSet<String>>,
    /// What would break if the role, or the purpose's trust, went.
    pub uses: Fact<Vec<Use>>,
    pub instance_profiles: Fact<Vec<String>>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Cluster,
    Account,
    /// These of `managed_policies`.
    PolicyArns(Vec<String>),
    Quotas,
    Denying(Vec<String>),
    Uses(Removal),
    InstanceProfiles,
}

/// What `absent` takes away.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Removal {
    Trust,
    Role,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Role {
    pub name: String,
    pub arn: String,
    /// A later role of the same name has another.
    pub id: String,
    pub path: String,
    pub create_date: String,
    pub trust: Trust,
    pub settings: Settings,
    pub boundary: Option<String>,
    pub tags: Tags,
}

/// A trust policy, whole and opened for editing.
#[derive(Clone, Debug, PartialEq)]
pub struct Trust {
    pub json: Value,
    pub document: Document,
}

/// What UpdateRole sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub description: Option<String>,
    pub max_session_duration: u32,
}

/// IAM's default for a role's longest session, in seconds.
pub const ONE_HOUR: u32 = 3600;

impl Observed {
    pub fn id(&self) -> Option<&String> {
        self.role.as_ref().map(|role| &role.id)
    }

    pub fn partition(&self) -> &'static str {
        partition(&self.region)
    }

    pub fn account(&self) -> Result<&str, Stop<Need>> {
        match self.role.as_ref().and_then(|role| account(&role.arn)) {
            Some(account) => Ok(account),
            None => Ok(self.account.require(Need::Account)?),
        }
    }

    pub fn cluster(&self) -> Result<Option<&Described<Cluster>>, Stop<Need>> {
        Ok(self.cluster.require(Need::Cluster)?.as_ref())
    }
}

/// The ARN of a policy of AWS's. `name` may start with its path.
pub fn aws_policy(partition: &str, name: &str) -> String {
    format!("arn:{partition}:iam::aws:policy/{name}")
}

/// The ARNs that an item of `managed_policies` can mean. AWS's policies have unique names, but an ARN
/// also needs the path, which few users know.
pub fn candidate_arns(partition: &str, given: &str) -> Vec<String> {
    if given.starts_with("arn:") {
        return vec![given.to_owned()];
    }
    let paths = if given.contains('/') { &[""][..] } else { &["", "service-role/", "job-function/"] };
    paths.iter().map(|path| aws_policy(partition, &format!("{path}{given}"))).collect()
}
