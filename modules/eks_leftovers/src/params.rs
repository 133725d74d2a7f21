//! The arguments, and the fields that are returned.

use converge_eks::names::ClusterName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inventory::{Group, Kind};
use crate::ownership::{self, Owner};

/// Remove what a deleted EKS cluster left in its VPC, so that the VPC can be deleted next.
///
/// It takes only what lies in that VPC and is tagged as the cluster's, and never what is marked
/// `shared` or is also another cluster's. Whatever of the cluster's it leaves is named in a warning.
/// It is refused while the cluster exists in that VPC, waits while the cluster is being deleted, and
/// returns once AWS has released all that it deleted.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"state": "absent", "cluster_name": "prod", "vpc_id": "vpc-0a1b2c3d4e5f67890"},
    {
        "state": "absent", "cluster_name": "prod", "vpc_id": "vpc-0a1b2c3d4e5f67890",
        "kinds": ["instances", "load_balancers", "network_interfaces", "security_groups"]
    }
]))]
pub struct Params {
    /// It must be given, so that a task that deletes says so.
    #[allow(dead_code, reason = "it has one value")]
    state: Absent,
    /// The name that the cluster had.
    cluster_name: ClusterName,
    /// The VPC that the cluster was in. Tags hold only a cluster's name, and names are reused.
    #[schemars(extend(
        "pattern" = "^vpc-([0-9a-f]{8}|[0-9a-f]{17})$",
        "x-expects" = "a VPC id such as vpc-0a1b2c3d4e5f67890"
    ))]
    vpc_id: String,
    /// What to remove: by default `load_balancers`, `network_interfaces` and `security_groups`.
    /// `load_balancers` are classic, network and application ones, with the cluster's target groups.
    /// `security_groups` are those that EKS or a controller made; `tagged_security_groups` are those and
    /// any other that is tagged `owned`, such as your own for the nodes. `instances` are Karpenter's.
    #[schemars(length(min = 1), extend("x-keep-empty" = true, "x-expects" = "a list of at least one kind"))]
    kinds: Option<Vec<Kinds>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Absent {
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Kinds {
    LoadBalancers,
    NetworkInterfaces,
    SecurityGroups,
    TaggedSecurityGroups,
    Instances,
}

#[derive(Serialize, JsonSchema)]
pub struct Returns {
    /// What this run deleted, in order; in check mode, what it would delete.
    pub deleted: Vec<Deleted>,
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    /// What it was.
    pub kind: Kind,
    /// EC2's id, the name of a classic load balancer, or else the ARN.
    pub id: String,
}

/// The arguments, checked.
#[derive(Clone, Debug)]
pub struct Spec {
    pub cluster: String,
    pub vpc: String,
    kinds: Vec<Kinds>,
}

impl Spec {
    pub fn new(params: Params) -> Self {
        let usual = vec![Kinds::LoadBalancers, Kinds::NetworkInterfaces, Kinds::SecurityGroups];
        Self { cluster: params.cluster_name.into(), vpc: params.vpc_id, kinds: params.kinds.unwrap_or(usual) }
    }

    pub fn removes(&self, kind: Kind) -> bool {
        self.kinds.contains(&match kind {
            Kind::Instance => Kinds::Instances,
            Kind::LoadBalancer | Kind::TargetGroup => Kinds::LoadBalancers,
            Kind::NetworkInterface => Kinds::NetworkInterfaces,
            Kind::SecurityGroup if self.kinds.contains(&Kinds::TaggedSecurityGroups) => return true,
            Kind::SecurityGroup => Kinds::SecurityGroups,
        })
    }

    /// Whose a group is, where that decides whether it is deleted.
    pub fn owner_of(&self, group: &Group) -> Owner {
        let is_enough = self.kinds.contains(&Kinds::TaggedSecurityGroups)
            || ownership::is_made_by_controller(&self.cluster, group);
        let reason = "it has only the `owned` tag, and may be another tool's; `tagged_security_groups` in `kinds` deletes it";
        ownership::of_group(&self.cluster, group).unless(!is_enough, reason)
    }
}
