//! What blocks the VPC and may have come with the cluster, though no tag gives it to the cluster. A name
//! or a likeness proves nothing, so these are only ever named.

use converge_common::tags::Tags;
use converge_common::text::quote;
use converge_eks::karpenter::KARPENTER_TAGS;

use crate::inventory::{Group, Holder, Interface, Inventory, Target};
use crate::ownership::{self, CONTROLLER_TAGS, GUARDDUTY_TAG, Owner};
use crate::params::Spec;
use crate::plan::Plan;

pub fn name_them(spec: &Spec, all: &Inventory, plan: &mut Plan) {
    let cluster = &spec.cluster;
    let mut name = |target: &Target, tags: &Tags, likeness: Option<String>| {
        if let Some(sign) = sign_in_tags(cluster, tags)
            .or(likeness)
            .filter(|_| ownership::by_tags(cluster, tags) == Owner::Unmarked)
        {
            plan.warn(format!(
                "{target} stays and blocks the VPC: {sign}, but no tag gives it to this cluster"
            ));
        }
    };
    all.instances
        .iter()
        .filter(|one| !one.is_shutting_down)
        .for_each(|one| name(&one.target, &one.tags, None));
    all.balancers.iter().for_each(|one| name(&one.target, &one.tags, None));
    for interface in all.interfaces.iter().filter(|one| is_detached_from_node(one)) {
        name(
            &interface.target,
            &interface.tags,
            Some("the VPC resource controller made it for a node".to_owned()),
        );
    }
    for group in &all.groups {
        let likeness = ownership::has_controllers_name(cluster, group)
            .then(|| format!("it is named {}", quote(&group.name)));
        name(&group.target, &group.tags, likeness);
    }
    for group in all.groups.iter().filter(|group| is_guarddutys(group)) {
        name_guarddutys(cluster, group, all, plan);
    }
}

fn sign_in_tags(cluster: &str, tags: &Tags) -> Option<String> {
    if ownership::mentions(cluster, tags) {
        return Some(format!("a tag mentions {cluster}"));
    }
    let key = CONTROLLER_TAGS.iter().chain(&KARPENTER_TAGS).find(|key| tags.contains_key(**key))?;
    Some(format!("it has a Kubernetes controller's tag {key}"))
}

/// GuardDuty adds one endpoint and one group to a VPC for all that it monitors there, and leaves both.
fn name_guarddutys(cluster: &str, group: &Group, all: &Inventory, plan: &mut Plan) {
    let members = all.interfaces.iter().filter(|one| one.groups.contains(&group.target.id));
    let mut endpoints = members.filter_map(|one| one.description.strip_prefix("VPC Endpoint Interface "));
    let endpoint = endpoints.next().map(|id| format!("VPC endpoint {id} and ")).unwrap_or_default();
    plan.warn(format!(
        "GuardDuty's runtime monitoring has left {endpoint}{}, which the VPC cannot be deleted with; \
         remove that once nothing in the VPC is monitored",
        group.target
    ));
    // Beside another cluster they are still needed, and the VPC is not about to go.
    let is_anothers =
        |one: &Interface| is_of_any_control_plane(one) && !ownership::is_of_control_plane(cluster, one);
    plan.unconverged |= !all.interfaces.iter().any(is_anothers);
}

fn is_guarddutys(group: &Group) -> bool {
    group.tags.contains_key(GUARDDUTY_TAG) || group.name.starts_with("GuardDutyManagedSecurityGroup-")
}

fn is_of_any_control_plane(interface: &Interface) -> bool {
    interface.description.starts_with("Amazon EKS ")
}

/// A trunk or branch interface, which pods with security groups of their own get.
fn is_detached_from_node(interface: &Interface) -> bool {
    interface.holder == Holder::Nothing && interface.description.starts_with("aws-k8s-")
}

/// Whether a plan could delete, wait for or name this interface. Most of a large VPC's are nothing to it.
pub fn may_matter(cluster: &str, interface: &Interface, all: &Inventory) -> bool {
    let is_claimed = |owner: Owner| matches!(owner, Owner::Cluster | Owner::InDoubt(_));
    let is_free = matches!(interface.holder, Holder::Nothing | Holder::Detaching | Holder::Service);
    let node = if let Holder::Instance { id, .. } = &interface.holder { all.instance(id) } else { None };
    // One in doubt is named only if it is free, or will be.
    let is_held = !is_free
        && node.is_some_and(|node| {
            !node.is_shutting_down && !is_claimed(ownership::by_tags(cluster, &node.tags))
        });
    let owner = ownership::of_interface(cluster, interface, all);
    owner.is_cluster()
        || (is_claimed(owner) && !is_held)
        || matches!(interface.holder, Holder::Balancer(_))
        || is_of_any_control_plane(interface)
        || is_detached_from_node(interface)
        || all
            .groups_of(interface)
            .any(|group| is_claimed(ownership::of_group(cluster, group)) || is_guarddutys(group))
}
