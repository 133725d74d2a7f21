//! What AWS is still taking apart. Interfaces outlast their load balancer or instance by up to minutes,
//! and block their groups and the VPC for as long.

use crate::inventory::{Holder, Interface, Inventory, Target};
use crate::ownership::{of_group, of_instance, of_interface};

/// What becomes of an interface with no write aimed at it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    Vanishes,
    Detached,
    Held,
}

fn is_in_our_group(cluster: &str, interface: &Interface, all: &Inventory) -> bool {
    all.groups
        .iter()
        .any(|group| interface.groups.contains(&group.target.id) && of_group(cluster, group).is_cluster())
}

/// `doomed` are the instances and load balancers that are still to be deleted.
pub fn outlook(cluster: &str, interface: &Interface, all: &Inventory, doomed: &[Target]) -> Outlook {
    match &interface.holder {
        Holder::Nothing | Holder::Detaching => Outlook::Detached,
        Holder::Other => Outlook::Held,
        Holder::Balancer(label) => match all.balancers.iter().find(|balancer| balancer.label() == label) {
            Some(balancer) if !doomed.contains(&balancer.target) => Outlook::Held,
            // The owner of a shared VPC sees other accounts' interfaces, and not their load balancers.
            None if all.vpc_owner.as_ref() != Some(&interface.account)
                && !is_in_our_group(cluster, interface, all) =>
            {
                Outlook::Held
            }
            _ => Outlook::Vanishes,
        },
        Holder::Instance { id, deletes_it } => match all.instances.iter().find(|one| one.target.id == *id) {
            Some(instance) if !instance.is_shutting_down && !doomed.contains(&instance.target) => {
                Outlook::Held
            }
            _ if *deletes_it => Outlook::Vanishes,
            _ => Outlook::Detached,
        },
    }
}

/// The ids of what must be waited for.
///
/// A deleted load balancer has taken its tags with it, so any one's interfaces count. That is also how a
/// run finishes the wait of one that was killed.
pub fn pending<'a>(cluster: &str, all: &'a Inventory) -> Vec<&'a str> {
    let is_ending = |interface: &&Interface| {
        interface.holder != Holder::Nothing
            && outlook(cluster, interface, all, &[]) != Outlook::Held
            && (matches!(interface.holder, Holder::Balancer(_))
                || of_interface(cluster, interface, &all.groups).is_cluster()
                || is_in_our_group(cluster, interface, all))
    };
    let instances =
        all.instances.iter().filter(|one| one.is_shutting_down && of_instance(cluster, one).is_cluster());
    let interfaces = all.interfaces.iter().filter(is_ending).map(|interface| &interface.target);
    instances.map(|instance| &instance.target).chain(interfaces).map(|target| target.id.as_str()).collect()
}
