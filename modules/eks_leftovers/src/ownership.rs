//! Whose a resource is. The task names nothing one by one, so these rules alone decide what may go.

use converge_common::tags::Tags;
use converge_common::text::quote;
use converge_eks::karpenter::KARPENTER_TAGS;

use crate::inventory::{Balancer, Group, Instance, Interface, Inventory};

/// The rest of the key is a cluster's name, and the value is `owned` or `shared`.
const CLUSTER_KEY: &str = "kubernetes.io/cluster/";
/// Tags whose value is the name of the cluster that made the resource.
const OWNER_TAGS: [&str; 5] = [
    "elbv2.k8s.aws/cluster",
    "ingress.k8s.aws/cluster",
    "cluster.k8s.amazonaws.com/name",
    "eks:eks-cluster-name",
    "aws:eks:cluster-name",
];
/// Tags that name a cluster too, but that people and other tools also set. They never give a resource
/// to our cluster, and they do keep it for another.
const USER_TAGS: [&str; 3] = ["KubernetesCluster", "eks:cluster-name", "alpha.eksctl.io/cluster-name"];
/// Tags that Kubernetes' load balancer controllers set, and that name no cluster.
pub const CONTROLLER_TAGS: [&str; 4] = [
    "kubernetes.io/service-name",
    "ingress.k8s.aws/stack",
    "service.k8s.aws/stack",
    "elbv2.k8s.aws/resource",
];
pub const GUARDDUTY_TAG: &str = "GuardDutyManaged";
pub const NODEGROUP_TAG: &str = "eks:nodegroup-name";
const SCALING_GROUP_TAG: &str = "aws:autoscaling:groupName";
const NODE_TAG: &str = "node.k8s.amazonaws.com/instance_id";

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    /// The cluster, and nobody else.
    Cluster,
    /// It may be the cluster's, but it stays for this reason, which a warning gives.
    InDoubt(String),
    /// It is marked as shared, or as another cluster's.
    Others,
    /// No tag speaks of any owner.
    Unmarked,
}

impl Owner {
    pub fn is_cluster(&self) -> bool {
        *self == Self::Cluster
    }

    pub fn unless(self, doubt: bool, reason: &str) -> Self {
        if doubt && self.is_cluster() { Self::InDoubt(reason.to_owned()) } else { self }
    }
}

/// The keys of the tags that can give a resource to `cluster`.
pub fn claiming_keys(cluster: &str) -> Vec<String> {
    OWNER_TAGS.into_iter().map(String::from).chain([format!("{CLUSTER_KEY}{cluster}")]).collect()
}

/// Whether any rule looks at this tag. A VPC can hold very many others, which are not kept.
pub fn is_telling(key: &str) -> bool {
    let single = [GUARDDUTY_TAG, NODEGROUP_TAG, SCALING_GROUP_TAG, NODE_TAG];
    let lists: [&[&str]; 5] = [&OWNER_TAGS, &USER_TAGS, &KARPENTER_TAGS, &CONTROLLER_TAGS, &single];
    key.starts_with(CLUSTER_KEY) || lists.iter().any(|list| list.contains(&key))
}

/// Whether a tag that gives the resource to nobody names the cluster all the same.
pub fn mentions(cluster: &str, tags: &Tags) -> bool {
    USER_TAGS.iter().any(|key| tags.get(*key).is_some_and(|name| name == cluster))
}

/// Names are compared whole and in their letter case, as EKS does.
pub fn by_tags(cluster: &str, tags: &Tags) -> Owner {
    let (mut is_claimed, mut objection) = (false, None);
    for (key, value) in tags.iter() {
        let is_owner_tag = OWNER_TAGS.contains(&key.as_str());
        let objects = match key.strip_prefix(CLUSTER_KEY) {
            Some(name) => name != cluster || value != "owned",
            None if is_owner_tag || USER_TAGS.contains(&key.as_str()) => value != cluster,
            None => continue,
        };
        if objects {
            objection
                .get_or_insert_with(|| format!("it is also tagged {}", quote(&format!("{key}={value}"))));
        } else {
            is_claimed |= !USER_TAGS.contains(&key.as_str());
        }
    }
    match (is_claimed, objection) {
        (true, None) => Owner::Cluster,
        (true, Some(reason)) => Owner::InDoubt(reason),
        (false, Some(_)) => Owner::Others,
        (false, None) => Owner::Unmarked,
    }
}

/// A self-managed node has the cluster's tag too, but it is its Auto Scaling group's or its template's.
pub fn of_instance(cluster: &str, instance: &Instance) -> Owner {
    let has = |key: &&str| instance.tags.contains_key(*key);
    by_tags(cluster, &instance.tags)
        .unless(has(&SCALING_GROUP_TAG), "it is in an Auto Scaling group")
        .unless(!KARPENTER_TAGS.iter().any(has), "Karpenter did not launch it")
        .unless(instance.is_managed && !instance.is_shutting_down, "one of AWS's services manages it")
}

pub fn of_balancer(cluster: &str, balancer: &Balancer) -> Owner {
    by_tags(cluster, &balancer.tags)
        .unless(!balancer.is_usual_type, "it is not a classic, application or network load balancer")
}

pub fn of_group(cluster: &str, group: &Group) -> Owner {
    by_tags(cluster, &group.tags).unless(group.name == "default", "it is the VPC's default group")
}

/// Whether the group is named as EKS and the load balancer controllers name theirs.
pub fn has_controllers_name(cluster: &str, group: &Group) -> bool {
    ["k8s-elb-", "k8s-traffic-", &format!("eks-cluster-sg-{cluster}-")]
        .iter()
        .any(|start| group.name.starts_with(start))
}

/// People put the `owned` tag on their own node groups, since controllers find a node's group by it. So
/// beside that tag, a group needs a sign that a controller made it.
pub fn is_made_by_controller(cluster: &str, group: &Group) -> bool {
    has_controllers_name(cluster, group)
        || OWNER_TAGS.iter().chain(&CONTROLLER_TAGS).any(|key| group.tags.contains_key(*key))
}

/// Whether it is the cluster security group, which EKS makes and tries to delete.
pub fn is_made_by_eks(group: &Group) -> bool {
    group.tags.contains_key("aws:eks:cluster-name")
}

/// EKS reaches into the VPC through interfaces that only their description ties to the cluster.
pub fn is_of_control_plane(cluster: &str, interface: &Interface) -> bool {
    interface.description.strip_prefix("Amazon EKS ") == Some(cluster)
}

/// The VPC CNI names the cluster in a tag only if it was told the name. Without that tag, its interface
/// has the groups of the node that it was made for, and those tell whose it is.
pub fn of_interface(cluster: &str, interface: &Interface, all: &Inventory) -> Owner {
    let owner = by_tags(cluster, &interface.tags);
    if owner != Owner::Unmarked {
        return owner;
    }
    if is_of_control_plane(cluster, interface) {
        return Owner::InDoubt("EKS has left it behind with no tag that names the cluster".into());
    }
    let tagged_node = interface.tags.get(NODE_TAG).map(String::as_str);
    let Some(node) = interface.description.strip_prefix("aws-K8S-").or(tagged_node) else { return owner };
    // Another cluster's node may use our group, and its new interface is detached for a moment.
    let is_for_a_stranger = all
        .instance(node)
        .is_some_and(|instance| !instance.is_shutting_down && !by_tags(cluster, &instance.tags).is_cluster());
    let owners: Vec<Owner> = all.groups_of(interface).map(|group| of_group(cluster, group)).collect();
    let is_contested = owners.iter().any(|owner| matches!(owner, Owner::Others | Owner::InDoubt(_)));
    if owners.contains(&Owner::Cluster) {
        Owner::Cluster
            .unless(is_contested, "it is also in a group that is not this cluster's alone")
            .unless(is_for_a_stranger, &format!("it was made for {node}, which is not this cluster's node"))
    } else if owners.contains(&Owner::Others) {
        Owner::Others
    } else {
        Owner::InDoubt(
            "the VPC CNI made it, but neither its tags nor its groups tell for which cluster".into(),
        )
    }
}
