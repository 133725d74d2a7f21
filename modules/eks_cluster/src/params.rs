//! The arguments. Their comments are the reference that users read.

use converge_common::tags::Tags;
use converge_eks::access::EntryParams;
use converge_eks::names::{ClusterName, KubernetesVersion, RoleArn, SubnetId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const LOG_TYPES: [&str; 5] = ["api", "audit", "authenticator", "controllerManager", "scheduler"];
/// In the only order that a cluster can move through them.
pub const AUTHENTICATION_MODES: [&str; 3] = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"];

/// Create, update or delete an Amazon EKS cluster.
///
/// Only creation needs more than `name`; an omitted argument leaves its setting as it is.
/// Everything that EKS can change in place converges, one update at a time. A change that EKS cannot
/// make fails before the first write, and a cluster is never replaced.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-module-aliases" = ["aws_eks_cluster"], "examples" = [
    {
        "name": "prod", "version": ">=1.35", "role_arn": "arn:aws:iam::123456789012:role/eks-cluster",
        "subnets": ["subnet-0a1b2c3d", "subnet-4e5f6a7b"], "security_groups": ["control-plane"],
        "access_entries": [{
            "principal_arn": "arn:aws:iam::123456789012:role/platform",
            "policies": [{"policy": "AmazonEKSClusterAdminPolicy"}]
        }],
        "wait_for_endpoint": true
    },
    {"name": "prod", "logging": ["api", "audit"], "log_retention_days": 90, "wait": true},
    {"name": "prod", "migrate_aws_auth": true, "authentication_mode": "API", "wait": true},
    {"name": "prod", "state": "absent", "cascade": true, "wait": true}
]))]
pub struct Params {
    /// The cluster's name.
    pub name: ClusterName,
    /// The IAM role of the control plane. Creation needs it, and it cannot change.
    pub role_arn: Option<RoleArn>,
    /// The control plane's subnets, in at least two zones. Creation needs them. They can change
    /// within the same VPC and the same zones.
    pub subnets: Option<Vec<SubnetId>>,
    /// Security groups for the control plane, by id or by name. Names are looked up in the subnets' VPC.
    pub security_groups: Option<Vec<String>>,
    /// The Kubernetes version, such as `"1.33"`, or a minimum, such as `">=1.33"`, which leaves a newer
    /// cluster alone. An upgrade walks one minor at a time, and stops at an upgrade-readiness insight at
    /// `ERROR`. It moves the control plane alone; eks_upgrade moves the rest too.
    pub version: Option<KubernetesVersion>,
    /// Allow a `version` one minor below the running one. EKS takes it as a rollback, which it
    /// accepts for 7 days after an upgrade.
    #[serde(default)]
    pub allow_downgrade: bool,
    /// Change `version` whatever the insights say. It also sends EKS's `force`.
    #[serde(default)]
    pub force_update_version: bool,
    /// Whether the Kubernetes endpoint answers from the internet. On by default.
    pub endpoint_public_access: Option<bool>,
    /// Whether the Kubernetes endpoint answers from inside the VPC. Off by default.
    pub endpoint_private_access: Option<bool>,
    /// The networks that may reach the public endpoint; by default all. It is ignored while public
    /// access is off, and may be empty only with `endpoint_public_access: false`. While private access
    /// is off the nodes use this endpoint too, so narrowing it needs `endpoint_private_access` to be stated.
    #[schemars(length(max = 40), extend("x-keep-empty" = true))]
    pub public_access_cidrs: Option<Vec<String>>,
    /// The control plane logs that are on. `[]` turns all off.
    pub logging: Option<Vec<LogType>>,
    /// How many days the control plane's log group keeps its events, with `0` for ever. The group is made before
    /// anything is logged, and is never deleted. A shorter period erases older events. CloudWatch Logs takes 1, 3, 5,
    /// 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288 and 3653.
    pub log_retention_days: Option<u32>,
    /// The ARN of a KMS key, or of its alias, to encrypt the cluster's data with. It can be added later, and never
    /// changed or removed.
    #[schemars(extend(
        "pattern" = "^(arn:aws[a-z-]*:kms:[a-z0-9-]+:[0-9]{12}:(key|alias)|alias)/[!-~]+$",
        "x-expects" = "the ARN of a KMS key, or an alias"
    ))]
    pub kms_key_arn: Option<String>,
    /// The family of pod and service addresses, `ipv4` by default. It cannot change.
    #[schemars(extend("enum" = ["ipv4", "ipv6", null]))]
    pub ip_family: Option<String>,
    /// The range of service addresses: private, from /12 to /24, outside the VPC's. It cannot change.
    pub service_ipv4_cidr: Option<String>,
    /// Install the default networking add-ons. Used only on creation: on by default, and off with Auto Mode.
    pub bootstrap_self_managed_addons: Option<bool>,
    /// Where the cluster finds who may use it: `API_AND_CONFIG_MAP` on creation. It moves only
    /// forward, through each step, from `CONFIG_MAP` to `API`. The step to `API` is refused unless an access
    /// entry is a cluster admin, and there is one for the role of each node group and Fargate profile, and for
    /// each row of the `aws-auth` ConfigMap.
    #[schemars(extend("enum" = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API", null]))]
    pub authentication_mode: Option<String>,
    /// Turn access entries on, and give each row of the `aws-auth` ConfigMap an entry that grants the same and no
    /// more. Entries that exist stay as they are, and the ConfigMap is never edited. A row that no entry can stand
    /// for is named, makes `converged` false and blocks `authentication_mode: API`. In that mode it does nothing.
    #[serde(default)]
    pub migrate_aws_auth: bool,
    /// Make the cluster's creator its admin. Used only on creation, and on by default.
    pub bootstrap_cluster_creator_admin_permissions: Option<bool>,
    /// What happens when standard support for the version ends: with `STANDARD` EKS upgrades the
    /// cluster, and with `EXTENDED`, the default, it charges for extended support.
    #[schemars(extend("enum" = ["STANDARD", "EXTENDED", null]))]
    pub support_type: Option<String>,
    /// Refuse to delete the cluster. `state: absent` lifts it only if this is `false`, and is refused if this
    /// is `true`, even where the cluster is not protected yet.
    pub deletion_protection: Option<bool>,
    /// Whether traffic can be shifted away from an impaired zone.
    pub zonal_shift: Option<bool>,
    /// EKS Auto Mode, in which EKS runs nodes, block storage and load balancing.
    pub auto_mode: Option<AutoMode>,
    /// The networks outside AWS that hybrid nodes and their pods are in. They need an
    /// `authentication_mode` with `API`.
    pub remote_network_config: Option<RemoteNetworkConfig>,
    /// The capacity that is set aside for the control plane.
    pub control_plane_scaling_config: Option<ControlPlaneScalingConfig>,
    /// Access entries to add or update; only `purge_access_entries` removes one. The run waits for the
    /// cluster, and returns `endpoint` and `certificate_authority` only once all are in place. Taking
    /// cluster admin from the caller or from the last admin is refused.
    #[schemars(length(max = 3000))]
    pub access_entries: Option<Vec<AccessEntry>>,
    /// Once all of `access_entries` are in place, remove every other entry of type `STANDARD`. The
    /// caller's own stays, as do those of service-linked roles and of the cluster's capabilities.
    #[serde(default)]
    pub purge_access_entries: bool,
    /// Wait until the Kubernetes API server is ready: two answers of 200 in a row from `/readyz`. It
    /// implies `wait`, and shows that the server is up, not who may use it.
    #[serde(default)]
    pub wait_for_endpoint: bool,
    /// Wait until Kubernetes lets the caller do what its access policies grant, twice in a row. It
    /// implies `wait_for_endpoint`. In mode `API`, a caller with no access entry is refused.
    #[serde(default)]
    pub wait_for_access: bool,
    /// With `state: absent`, first delete the node groups, Fargate profiles and capabilities that
    /// block the delete. Without it, the failure names them. Before those it deletes Ingresses, Gateways and
    /// LoadBalancer Services, and then Karpenter's NodePools. Their controllers get 10 minutes for each of the two
    /// steps, or half of `wait_timeout` if that is less; what remains is named. Last go the launch templates
    /// that eks_nodegroup made for its groups. Volumes stay.
    #[serde(default)]
    pub cascade: bool,
    /// Ask Kubernetes, as the task's own identity, before the step to `authentication_mode: API` and in a
    /// `cascade`. If it cannot be asked, the first is refused and the second warns. An upgrade asks only while a
    /// node group has a stand-in, to wait for its drain. `false` does all three without it.
    #[serde(default = "yes")]
    pub use_kubernetes: bool,
}

fn yes() -> bool {
    true
}

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("enum" = LOG_TYPES))]
pub struct LogType(pub String);

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct AutoMode {
    /// Whether Auto Mode is on. It needs an `authentication_mode` with `API`.
    pub enabled: Option<bool>,
    /// The built-in node pools to run. They need `node_role_arn`; `[]` drops both.
    pub node_pools: Option<Vec<NodePool>>,
    /// The IAM role of the built-in pools' nodes. It cannot be swapped for another.
    pub node_role_arn: Option<RoleArn>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[schemars(extend("enum" = ["general-purpose", "system"]))]
pub struct NodePool(pub String);

#[derive(Default, Deserialize, JsonSchema)]
pub struct RemoteNetworkConfig {
    /// Where the nodes are: one item at most. `[]` removes it.
    #[schemars(length(max = 1))]
    pub remote_node_networks: Option<Vec<RemoteNetwork>>,
    /// Where their pods are, which the control plane has to reach for webhooks: one item at most. `[]` removes it.
    #[schemars(length(max = 1))]
    pub remote_pod_networks: Option<Vec<RemoteNetwork>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct RemoteNetwork {
    /// Private IPv4 networks, outside the VPC's range and that of the services.
    pub cidrs: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct ControlPlaneScalingConfig {
    /// `standard`, the default, scales with the load. The others are provisioned, and cost more.
    #[schemars(extend("enum" = ["standard", "tier-xl", "tier-2xl", "tier-4xl", "tier-8xl", null]))]
    pub tier: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct AccessEntry {
    #[serde(flatten)]
    pub entry: EntryParams,
    /// The entry's tags. `purge_tags` applies to them too.
    pub tags: Option<Tags>,
}
