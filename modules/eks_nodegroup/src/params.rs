//! The arguments, and the fields that are returned.

use converge_common::Fields;
use converge_common::tags::Tags;
use converge_eks::child::ReplaceStrategy;
use converge_eks::names::{ClusterName, KubernetesVersion, RoleArn, SubnetId};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::launch::LaunchSettings;
use crate::policies::{NodeRepair, UpdateConfig, WarmPool};
use crate::settings::{Labels, RemoteAccess, Scaling, Taint, Template};

/// Create, update, replace or delete a managed node group of an EKS cluster.
///
/// An omitted option changes nothing, so an autoscaler's desired size stands. Nodes are rolled only
/// when `version`, `release_version`, `launch_settings` or the launch template's version differs from the
/// group's. A run that has something to change waits while the cluster or the group is being created or updated.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "name": "workers", "cluster_name": "prod", "node_role": "arn:aws:iam::123456789012:role/eks-nodes",
        "subnets": ["subnet-0a1b2c3d", "subnet-4e5f6a7b"], "instance_types": ["m7i.large"],
        "scaling_config": {"min_size": 2, "max_size": 10}, "labels": {"pool": "general"}, "wait": true
    },
    {
        "name": "workers", "cluster_name": "prod", "wait": true,
        "launch_settings": {"volume": {"size": 100}, "kubelet": {"maxPods": 58}, "instance_tags": {"team": "web"}}
    },
    {"name": "workers", "cluster_name": "prod", "version": "1.34", "wait": true},
    {"name": "workers", "cluster_name": "prod", "release_version": "latest", "wait": true},
    {"name": "workers", "cluster_name": "prod", "state": "absent", "wait": true}
]))]
pub struct Params {
    /// The node group's name.
    #[schemars(length(max = 63), extend(
        "pattern" = "^[0-9A-Za-z][A-Za-z0-9_-]*$",
        "x-expects" = "letters, digits, - and _, starting with a letter or a digit"
    ))]
    pub name: String,
    /// The cluster that the node group is in.
    pub cluster_name: ClusterName,
    /// The nodes' IAM role. Creation needs it. It cannot change in place.
    pub node_role: Option<RoleArn>,
    /// The subnets that nodes run in, in any order. Creation needs them. They cannot change in place.
    #[schemars(length(min = 1, max = 100))]
    pub subnets: Option<Vec<SubnetId>>,
    /// The number of nodes. An omitted size stays as it is, except that the desired size moves as
    /// far as a new bound requires. On creation the sizes are 1, 2 and 1, moved to fit those given.
    pub scaling_config: Option<Scaling>,
    /// How a roll goes. An omitted member stays as it is.
    pub update_config: Option<UpdateConfig>,
    /// Automatic repair of unhealthy nodes. An omitted member stays as it is.
    pub node_repair_config: Option<NodeRepair>,
    /// A pool of prepared instances that lets the group grow faster. An omitted member stays as it is.
    pub warm_pool_config: Option<WarmPool>,
    /// The nodes' Kubernetes labels: the exact set, so `{}` removes all.
    pub labels: Option<Labels>,
    /// The nodes' Kubernetes taints, in any order: the exact set, so `[]` removes all.
    #[schemars(length(max = 100))]
    pub taints: Option<Vec<Taint>>,
    /// The nodes' Kubernetes version, at most the cluster's. A change rolls every node, to that
    /// version's newest AMI unless `release_version` names one. A new group gets the cluster's.
    /// With a minimum such as `>=1.33`, an older group rolls to that version and a newer one stays.
    pub version: Option<KubernetesVersion>,
    /// The release of the EKS AMI, such as `1.33.5-20251103`. A change rolls every node. `latest` is the
    /// newest for the group's AMI type and Kubernetes version, and is looked up on every run. With one
    /// that is older than the group's, the nodes stay, and the result has a warning and `converged: false`.
    pub release_version: Option<String>,
    /// An EC2 launch template. It excludes `disk_size` and `remote_access`. Only its version can
    /// change in place, which rolls every node.
    pub launch_template: Option<Template>,
    /// Has the module make and own a launch template for the group; `{}` gives IMDSv2 only and encrypted gp3
    /// volumes. An omitted member stays as it is. A change is one new version, and rolls every node. A group
    /// without such a template needs `replace` to get one. It excludes `launch_template`. The template is
    /// deleted with the group, so `state: absent` then waits for the group to be gone.
    pub launch_settings: Option<LaunchSettings>,
    /// The instance types; EKS's default is `t3.medium`. They cannot change in place, and their order
    /// counts only on creation.
    #[schemars(length(min = 1, max = 100))]
    pub instance_types: Option<Vec<String>>,
    /// Any AMI type that EKS has, such as `AL2023_x86_64_STANDARD` or `BOTTLEROCKET_ARM_64`. Omitted
    /// on creation, EKS chooses. It cannot change in place.
    pub ami_type: Option<String>,
    /// `ON_DEMAND`, which is EKS's default, `SPOT`, or any other that EKS has. It cannot change in place.
    pub capacity_type: Option<String>,
    /// The root disk in GiB; EKS's default is 20, and 50 for Windows. It cannot change in place, except with
    /// `launch_settings`, where it stands for `volume.size`.
    #[schemars(range(min = 1, max = 65536))]
    pub disk_size: Option<i32>,
    /// SSH access to the nodes. It cannot change in place, except with `launch_settings`. There the key goes
    /// into the template, and `launch_settings.security_groups` open the port in the place of `source_sg`.
    pub remote_access: Option<RemoteAccess>,
    /// Finish a roll even if a pod disruption budget keeps pods from being drained. In a replacement or a
    /// removal, move the pods that can move, and let the others end with their nodes.
    #[serde(default)]
    pub force: bool,
    /// Act inside the cluster, as the task's own identity: drain the group within its pods' disruption
    /// budgets before `absent` or a stand-in replacement deletes it, and refuse a roll that a budget would
    /// never allow. If Kubernetes cannot be asked, the replacement is refused, and the others warn. With
    /// `false`, EKS ends a deleted group's nodes together.
    #[schemars(extend("default" = true))]
    pub use_kubernetes: Option<bool>,
    /// Let `version`, `release_version`, or the version of a launch template that names an AMI, be lower
    /// than the group's, and `launch_settings.ami_id` be older.
    #[serde(default)]
    pub allow_downgrade: bool,
    /// With `true`, a change that cannot be made in place replaces the group and all its nodes, at the
    /// cluster's version; so does a failed group. It needs `node_role` and `subnets`. Omitted options
    /// and tags carry over.
    #[serde(default)]
    pub replace: bool,
    /// How `replace: true` goes about it. `stand_in` first creates the new group as `NAME-stand-in`, so
    /// that pods have somewhere to run throughout; it implies `wait`, and restarts pods twice.
    /// `delete_first` deletes the old group and then creates the new one.
    #[serde(default)]
    pub replace_strategy: ReplaceStrategy,
    /// Let a replacement with `launch_settings`, `disk_size` or `remote_access` drop a launch template that
    /// the module did not make. Without it, that is refused.
    #[serde(default)]
    pub purge_launch_template: bool,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The node group's name.
    nodegroup_name: Option<String>,
    /// The node group's ARN.
    nodegroup_arn: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// `CREATING`, `ACTIVE`, `UPDATING`, `DEGRADED` or `DELETING`.
    status: Option<String>,
    /// The nodes' Kubernetes version.
    version: Option<String>,
    /// The AMI's release, or the id of a launch template's own AMI.
    release_version: Option<String>,
    /// The nodes' IAM role.
    node_role: Option<String>,
    /// The subnets that nodes run in.
    subnets: Option<Vec<String>>,
    /// The number of nodes.
    scaling_config: Option<Scaling>,
    /// `max_unavailable` or `max_unavailable_percentage`, and `update_strategy` if it is set.
    update_config: Option<Fields>,
    /// The settings of automatic repair, if any are set.
    node_repair_config: Option<Fields>,
    /// The settings of the warm pool, if any are set.
    warm_pool_config: Option<Fields>,
    /// The nodes' Kubernetes labels.
    labels: Option<Labels>,
    /// The nodes' Kubernetes taints.
    taints: Option<Vec<Taint>>,
    /// The launch template's `id`, `name` and `version`, if the group has one.
    launch_template: Option<Fields>,
    /// The settings in the group's template, if the module made that. They can be given back as they are.
    /// `user_data` is masked, and security groups are ids.
    #[schemars(extend("x-omit-null" = true))]
    launch_settings: Option<Fields>,
    /// The instance types, unless a launch template sets them.
    instance_types: Option<Vec<String>>,
    /// The AMI type; `CUSTOM` for a launch template's own AMI.
    ami_type: Option<String>,
    /// The capacity type.
    capacity_type: Option<String>,
    /// The root disk in GiB, unless the group has a launch template.
    disk_size: Option<i32>,
    /// `ec2_ssh_key` and `source_security_groups`, if SSH access is on.
    remote_access: Option<Fields>,
    /// What EKS made for the group, such as `auto_scaling_groups`.
    resources: Option<Fields>,
    /// `issues`, a list of `code`, `message` and `resource_ids`.
    health: Option<Fields>,
    /// The node group's tags.
    tags: Option<Tags>,
    /// When the node group was created, in ISO 8601.
    created_at: Option<String>,
    /// When it last changed, in ISO 8601.
    modified_at: Option<String>,
    /// All of the above once more, only from a run that creates the group and does not wait, since
    /// that is where community.aws puts them.
    nodegroup: Option<Fields>,
}
