//! What AWS is still taking apart. Interfaces outlast their load balancer or instance by up to minutes,
//! and block their groups and the VPC for as long.

use std::collections::BTreeSet;

use crate::inventory::{Group, Holder, Interface, Inventory, Target};
use crate::ownership::{
    NODEGROUP_TAG, by_tags, is_made_by_eks, is_of_control_plane, of_group, of_instance, of_interface,
};

/// What becomes of an interface with no write aimed at it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    Vanishes,
    Detached,
    Held,
}

fn is_in_our_group(cluster: &str, interface: &Interface, all: &Inventory) -> bool {
    all.groups_of(interface).any(|group| of_group(cluster, group).is_cluster())
}

/// Whether the cluster's control plane still reaches into the VPC through this interface.
pub fn is_control_plane_attached(cluster: &str, interface: &Interface) -> bool {
    interface.holder == Holder::Other && is_of_control_plane(cluster, interface)
}

/// For a cluster that still exists: whether this member of `group` will be gone once the cluster is.
pub fn goes_with_cluster(cluster: &str, interface: &Interface, group: &Group, all: &Inventory) -> bool {
    match &interface.holder {
        // Fargate's pods are in the cluster security group, and look like any other service's interfaces.
        Holder::Other => is_of_control_plane(cluster, interface) || is_made_by_eks(group),
        Holder::Instance { id, .. } => all.instance(id).is_some_and(|node| {
            (node.is_managed || node.tags.contains_key(NODEGROUP_TAG))
                && by_tags(cluster, &node.tags).is_cluster()
        }),
        _ => false,
    }
}

/// `doomed` are the instances and load balancers that are still to be deleted.
pub fn outlook(cluster: &str, interface: &Interface, all: &Inventory, doomed: &BTreeSet<Target>) -> Outlook {
    match &interface.holder {
        Holder::Nothing | Holder::Detaching => Outlook::Detached,
        Holder::Other if is_control_plane_attached(cluster, interface) => Outlook::Vanishes,
        Holder::Other | Holder::Service => Outlook::Held,
        Holder::Balancer(label) => {
            match all.balancers.iter().find(|balancer| balancer.target.label() == label) {
                Some(balancer) if !doomed.contains(&balancer.target) => Outlook::Held,
                // The owner of a shared VPC sees other accounts' interfaces, and not their load balancers.
                None if all.vpc_owner.as_ref() != Some(&interface.account)
                    && !is_in_our_group(cluster, interface, all) =>
                {
                    Outlook::Held
                }
                _ => Outlook::Vanishes,
            }
        }
        Holder::Instance { id, deletes_it } => match all.instance(id) {
            Some(instance) if !instance.is_shutting_down && !doomed.contains(&instance.target) => {
                Outlook::Held
            }
            _ if *deletes_it => Outlook::Vanishes,
            _ => Outlook::Detached,
        },
    }
}

/// Whose interfaces to wait for, among those of deleted load balancers.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// Those in the cluster's groups, and those of the load balancers with these labels.
    Own(Vec<String>),
    /// A deleted load balancer has taken its tags with it, so any one may have been the cluster's. That is
    /// how a run finishes the wait of one that was killed.
    Any,
}

/// The ids of what must be waited for. The control plane's interfaces have a wait of their own.
pub fn pending<'a>(cluster: &str, all: &'a Inventory, scope: &Scope) -> Vec<&'a str> {
    let is_in_scope = |interface: &Interface| match (&interface.holder, scope) {
        (Holder::Balancer(label), Scope::Own(labels)) => labels.contains(label),
        (Holder::Balancer(_), Scope::Any) => true,
        _ => false,
    };
    let is_ending = |interface: &&Interface| {
        !matches!(interface.holder, Holder::Nothing | Holder::Other)
            && outlook(cluster, interface, all, &BTreeSet::new()) != Outlook::Held
            && (is_in_scope(interface)
                || of_interface(cluster, interface, all).is_cluster()
                || is_in_our_group(cluster, interface, all))
    };
    let instances =
        all.instances.iter().filter(|one| one.is_shutting_down && of_instance(cluster, one).is_cluster());
    let interfaces = all.interfaces.iter().filter(is_ending).map(|interface| &interface.target);
    instances.map(|instance| &instance.target).chain(interfaces).map(|target| target.id.as_str()).collect()
}
