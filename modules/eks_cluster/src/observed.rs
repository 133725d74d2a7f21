//! What is known about a cluster. All but the cluster, its access entries and its log group is read only when a plan asks.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use converge_common::Fact;
use converge_common::tags::Tags;
use converge_eks::access::{self, Access};
use converge_eks::ec2::Subnet;
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Lifecycle, Resource};
use converge_kube::Asked;
use serde::Deserialize;

use crate::aws_auth::AwsAuth;
use crate::contents::Contents;
use crate::insights::{Insight, Refresh};
use crate::log_group::LogGroup;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub cluster: Option<Described<Cluster>>,
    pub access: Access,
    /// It is looked for only if the task has `log_retention_days`.
    pub log_group: Option<LogGroup>,
    /// The wanted and the present subnets.
    pub subnets: Fact<Vec<Subnet>>,
    /// The id of each security group that the task names.
    pub group_ids: Fact<BTreeMap<String, String>>,
    /// The versions that EKS offers, with whether each is in standard support.
    pub versions: Fact<BTreeMap<String, bool>>,
    pub history: Fact<History>,
    /// Known once the cluster has been described again after `history`, and was the same.
    pub rechecked: Fact<()>,
    pub nodegroups: Fact<Vec<(Resource, Child)>>,
    /// When `nodegroups` was read.
    pub nodegroups_read_at: Option<Instant>,
    /// The history of each of `nodegroups`, in the same order.
    pub nodegroup_histories: Fact<Vec<History>>,
    /// The group that a replacement is draining. It is read only while there is a stand-in.
    pub draining: Asked<Option<String>>,
    pub insights: Fact<Vec<Described<Insight>>>,
    /// The latest refresh of `insights`. It is read only in order to start the next.
    pub refresh: Fact<Refresh>,
    /// The node groups and Fargate profiles, which block a delete.
    pub children: Fact<Vec<(Resource, Child)>>,
    /// These block it too.
    pub capabilities: Fact<Vec<(Resource, Child)>>,
    /// The roles of the capabilities, whose access entries are never purged.
    pub capability_roles: Fact<BTreeSet<String>>,
    pub aws_auth: Asked<AwsAuth>,
    /// Known once `access` also holds the entries of the principals in `aws_auth`.
    pub row_entries: Fact<()>,
    /// IAM's own ARN for the principal of each row that is to be migrated.
    pub row_principals: Fact<BTreeMap<String, String>>,
    /// What a cascade deletes inside the cluster, and what it leaves.
    pub contents: Asked<Contents>,
    /// EKS's endpoint, which is part of a queue's name.
    pub endpoint: String,
}

/// What an upgrade or a delete needs to know of something in the cluster.
#[derive(Clone, Debug, Deserialize)]
pub struct Child {
    #[serde(flatten)]
    pub lifecycle: Lifecycle,
    pub version: Option<String>,
    #[serde(default)]
    pub scaling_config: Scaling,
    #[serde(default)]
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Scaling {
    pub desired_size: usize,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Access(access::Need),
    Subnets,
    GroupIds { vpc: String },
    Versions,
    History,
    Recheck,
    Nodegroups,
    NodegroupHistories,
    Draining,
    Insights,
    Refresh,
    Children,
    Capabilities,
    CapabilityRoles,
    AwsAuth,
    RowEntries(BTreeSet<String>),
    RowPrincipals(BTreeSet<String>),
    Contents,
}

impl Observed {
    /// The cluster, unless it is being deleted.
    pub fn live(&self) -> Option<&Cluster> {
        self.cluster.as_deref().filter(|cluster| !cluster.lifecycle.is_deleting())
    }

    /// The cluster's VPC or, for one that is to be created, that of its subnets if they were read.
    pub fn vpc(&self) -> Option<&String> {
        let own = self.live().and_then(|cluster| cluster.resources_vpc_config.vpc_id.as_ref());
        own.or_else(|| Some(&self.subnets.known()?.first()?.vpc))
    }
}
