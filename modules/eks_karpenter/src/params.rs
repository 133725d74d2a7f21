//! The arguments, and the fields that are returned.

use converge_common::{Common, Error, Fields, Result, State};
use converge_eks::names::{ClusterName, SubnetId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// AWS allows 50, and the controller's role has three of ours.
const MOST_TAGS: usize = 47;

/// Make what Karpenter needs in AWS: the controller's role and its binding, a node role with its access
/// entry, the interruption queue with its five rules, discovery tags, and Spot's service-linked role.
///
/// The chart is Helm's to install, with the returned `helm_values`. The controller's policy is written
/// for Karpenter 1.14 and narrowed to the cluster. All is planned before the first write. `absent` needs
/// only `cluster_name`, also once the cluster is gone. It removes what this module made, and is refused
/// while Karpenter's instances run. The OIDC provider and Spot's role stay, since others share them.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "cluster_name": "prod", "subnets": ["subnet-0a0000000000000a1", "subnet-0a0000000000000b1"],
        "security_groups": ["cluster"]
    },
    {"cluster_name": "prod", "identity": "irsa", "namespace": "karpenter", "node_role": "prod-nodes"},
    {"cluster_name": "prod", "state": "absent"}
]))]
pub struct Params {
    /// The cluster. Its authentication mode must be `API` or `API_AND_CONFIG_MAP`.
    pub cluster_name: ClusterName,
    /// The controller's namespace: `kube-system` at first, and afterwards as it is.
    #[schemars(length(max = 63), extend(
        "pattern" = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$",
        "x-expects" = "lower-case letters, digits and -, starting and ending with a letter or a digit"
    ))]
    pub namespace: Option<String>,
    /// The controller's service account: `karpenter` at first, and afterwards as it is.
    #[schemars(length(max = 253), extend(
        "pattern" = "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$",
        "x-expects" = "lower-case letters, digits, - and dots, starting and ending with a letter or a digit"
    ))]
    pub service_account: Option<String>,
    /// How the controller gets its role: `pod_identity` at first, and afterwards as it is. That needs the
    /// add-on `eks-pod-identity-agent`. `irsa` also works on Fargate, and registers the cluster's OIDC
    /// provider. A change makes a new role and deletes the old one, so upgrade the Helm release next.
    pub identity: Option<Identity>,
    /// The nodes' role, by name or ARN. It gets an access entry if it has none, and is not changed
    /// otherwise. Omitted, one is made at first, and afterwards it stays as it is.
    #[schemars(length(max = 2048), extend(
        "pattern" = "^(arn:aws[a-z-]*:iam::[0-9]{12}:role/([!-~]+/)?)?[A-Za-z0-9_+=,.@-]{1,64}$",
        "x-expects" = "the name or the ARN of an IAM role"
    ))]
    pub node_role: Option<String>,
    /// The subnets to tag `karpenter.sh/discovery` with the cluster's name. One that this module tagged and
    /// that is no longer listed loses the tag. One whose tag names another cluster is refused.
    #[schemars(length(max = 100))]
    pub subnets: Option<Vec<SubnetId>>,
    /// The security groups to tag in the same way, by id or name. `cluster` is the one that EKS made for
    /// the cluster.
    #[schemars(length(max = 100))]
    pub security_groups: Option<Vec<SecurityGroup>>,
    /// The ARN of a managed policy that limits the roles that this module makes.
    #[schemars(length(max = 2048), extend(
        "pattern" = "^arn:aws[a-z-]*:iam::(aws|[0-9]{12}):policy/[!-~]+$", "x-expects" = "the ARN of an IAM policy"
    ))]
    pub permissions_boundary: Option<String>,
    /// Delete the roles that this module made though Karpenter's instances, or anything else, use them.
    /// Such instances drop out of the cluster, and keep running until you end them.
    #[serde(default)]
    pub force: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Identity {
    #[default]
    PodIdentity,
    Irsa,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend(
    "pattern" = "^[ -~]+$", "maxLength" = 255, "x-expects" = "the id or the name of a security group"
))]
pub struct SecurityGroup(pub String);

#[derive(Serialize, JsonSchema)]
pub struct Returns {
    /// The name of the nodes' role, for `spec.role` of an EC2NodeClass.
    pub node_role: Option<String>,
    /// That role's ARN.
    pub node_role_arn: Option<String>,
    /// The ARN of the controller's role.
    pub controller_role_arn: Option<String>,
    /// The name of the interruption queue.
    pub queue_name: Option<String>,
    /// The namespace to install the chart in.
    pub namespace: Option<String>,
    /// The values for Karpenter's Helm chart: the cluster, the queue and the service account.
    pub helm_values: Option<Fields>,
}

impl Params {
    pub fn check(&self, common: &Common) -> Result<()> {
        let tags = common.tags.tags.as_ref().filter(|_| common.state == State::Present);
        let count = tags.map_or(0, |tags| tags.len());
        if count > MOST_TAGS {
            return Err(Error::invalid(format!(
                "`tags` has {count} tags, and there is room for {MOST_TAGS}"
            )));
        }
        Ok(())
    }
}
