//! The arguments, and the fields that are returned.

use converge_common::tags::Tags;
use converge_common::{Common, Result};
use converge_eks::access::{EntryParams, EntrySpec, Policies, policy_name};
use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Let an IAM role or user into an EKS cluster, with its Kubernetes groups and access policies.
///
/// An entry that exists is adopted, also one that EKS made, and keeps whatever is not given. Taking
/// cluster admin from the caller or from the last principal who has it, or an entry from the nodes that
/// use it, is refused without `force`. An entry that is older than its role is dead, and is made anew.
/// The cluster's authentication mode must be `API` or `API_AND_CONFIG_MAP`. A run waits while the
/// cluster is being created or updated, and always finishes its work.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "cluster_name": "prod", "principal_arn": "arn:aws:iam::123456789012:role/developers",
        "policies": [
            {"policy": "AmazonEKSViewPolicy"},
            {"policy": "AmazonEKSEditPolicy", "namespaces": ["web", "jobs"]}
        ]
    },
    {"cluster_name": "prod", "principal_arn": "arn:aws:iam::123456789012:role/developers", "state": "absent"}
]))]
pub struct Params {
    /// The cluster that the entry is in.
    cluster_name: ClusterName,
    #[serde(flatten)]
    entry: EntryParams,
    /// Go ahead even if this takes cluster admin from the caller or from the last who has it, or the
    /// entry from a node group, Fargate profile or capability that uses it.
    #[serde(default)]
    force: bool,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The cluster's name.
    cluster_name: Option<String>,
    /// The IAM role or user.
    principal_arn: Option<String>,
    /// The entry's own ARN.
    access_entry_arn: Option<String>,
    /// `STANDARD`, or a type for nodes.
    r#type: Option<String>,
    /// The name that Kubernetes knows the principal by.
    username: Option<String>,
    /// The Kubernetes groups that the principal is in.
    kubernetes_groups: Option<Vec<String>>,
    /// The entry's access policies, in the form that the argument `policies` takes.
    policies: Option<Vec<Grant>>,
    /// The entry's tags.
    tags: Option<Tags>,
    /// When the entry was created, in ISO 8601.
    created_at: Option<String>,
    /// When the entry last changed, in ISO 8601.
    modified_at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Grant {
    /// The policy's name.
    policy: String,
    /// The namespaces that it applies to, or null for the whole cluster.
    namespaces: Option<Vec<String>>,
}

pub fn grants(policies: &Policies) -> Vec<Grant> {
    let each = policies.iter().map(|(arn, namespaces)| Grant {
        policy: policy_name(arn).to_owned(),
        namespaces: (!namespaces.is_empty()).then(|| namespaces.iter().cloned().collect()),
    });
    each.collect()
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub cluster: String,
    pub entry: EntrySpec,
    /// Whether a removal looks for Karpenter's nodes. eks_karpenter has a wider guard of its own.
    pub(crate) minds_karpenter: bool,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        let entry = EntrySpec::new("", params.entry, common.state, common.tags.clone())?;
        let entry = EntrySpec { force: params.force, report_policies: true, ..entry };
        Ok(Self { cluster: params.cluster_name.into(), entry, minds_karpenter: false })
    }

    /// The entry, as the list that the shared logic takes.
    pub fn entries(&self) -> &[EntrySpec] {
        std::slice::from_ref(&self.entry)
    }
}
