//! Whose a resource is. The task names nothing one by one, so these rules alone decide what may go.

use converge_common::tags::Tags;
use converge_common::text::quote;

use crate::inventory::{Balancer, Group, Instance, Interface};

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
const KARPENTER_TAGS: [&str; 2] = ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"];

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

    fn unless(self, doubt: bool, reason: &str) -> Self {
        if doubt && self.is_cluster() { Self::InDoubt(reason.to_owned()) } else { self }
    }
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
        .unless(has(&"aws:autoscaling:groupName"), "it is in an Auto Scaling group")
        .unless(!KARPENTER_TAGS.iter().any(has), "Karpenter did not launch it")
}

pub fn of_balancer(cluster: &str, balancer: &Balancer) -> Owner {
    by_tags(cluster, &balancer.tags)
        .unless(!balancer.is_usual_type, "it is not a classic, application or network load balancer")
}

pub fn of_group(cluster: &str, group: &Group) -> Owner {
    by_tags(cluster, &group.tags).unless(group.name == "default", "it is the VPC's default group")
}

/// The VPC CNI names the cluster in a tag only if it was told the name. Without that tag, its interface
/// has the groups of the node that it was made for, and those tell whose it is.
pub fn of_interface(cluster: &str, interface: &Interface, groups: &[Group]) -> Owner {
    let owner = by_tags(cluster, &interface.tags);
    let is_of_cni = interface.description.starts_with("aws-K8S-")
        || interface.tags.contains_key("node.k8s.amazonaws.com/instance_id");
    if owner != Owner::Unmarked || !is_of_cni {
        return owner;
    }
    let in_use = groups.iter().filter(|group| interface.groups.contains(&group.target.id));
    let owners: Vec<Owner> = in_use.map(|group| of_group(cluster, group)).collect();
    let is_contested = owners.iter().any(|owner| matches!(owner, Owner::Others | Owner::InDoubt(_)));
    if owners.contains(&Owner::Cluster) {
        Owner::Cluster.unless(is_contested, "it is also in a group that is not this cluster's alone")
    } else if owners.contains(&Owner::Others) {
        Owner::Others
    } else {
        Owner::InDoubt(
            "the VPC CNI made it, but neither its tags nor its groups tell for which cluster".into(),
        )
    }
}
