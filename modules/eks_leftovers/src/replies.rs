//! The items of EC2's and load balancing's lists, as the inventory holds them.

use converge_common::Result;
use converge_common::aws::Xml;
use converge_common::tags::Tags;

use crate::inventory::{Balancer, Group, GroupUse, Holder, Instance, Interface, Rule, Target, TargetGroup};
use crate::ownership;

pub fn instance(item: &Xml, target: Target) -> Result<Instance> {
    let is_shutting_down = item.required("instanceState/name")? == "shutting-down";
    Ok(Instance { target, tags: ec2_tags(item), is_shutting_down, is_managed: is_managed(item) })
}

pub fn interface(item: &Xml, target: Target) -> Result<Interface> {
    Ok(Interface {
        target,
        tags: ec2_tags(item),
        description: text(item, "description"),
        account: text(item, "ownerId"),
        groups: item.items("groupSet").map(|group| text(group, "groupId")).collect(),
        holder: holder(item),
    })
}

pub fn group_uses(interface: &Xml) -> impl Iterator<Item = GroupUse> {
    interface.items("groupSet").map(|group| GroupUse {
        group: text(group, "groupId"),
        interface: text(interface, "networkInterfaceId"),
        vpc: text(interface, "vpcId"),
    })
}

pub fn group(item: &Xml, target: Target) -> Result<Group> {
    let (name, account) = (text(item, "groupName"), text(item, "ownerId"));
    Ok(Group { target, tags: ec2_tags(item), name, account, rules: rules(item)? })
}

pub fn classic_balancer(item: &Xml, target: Target) -> Result<Balancer> {
    let target = Target { created: Some(item.required("CreatedTime")?.to_owned()), ..target };
    Ok(Balancer { target, tags: Tags::new(), is_usual_type: true, groups: texts(item, "SecurityGroups") })
}

pub fn v2_balancer(item: &Xml, target: Target) -> Result<Balancer> {
    let is_usual_type = matches!(item.text("Type"), Some("application" | "network"));
    Ok(Balancer { target, tags: Tags::new(), is_usual_type, groups: texts(item, "SecurityGroups") })
}

pub fn target_group(item: &Xml, target: Target) -> Result<TargetGroup> {
    Ok(TargetGroup { target, tags: Tags::new(), balancers: texts(item, "LoadBalancerArns") })
}

fn is_managed(item: &Xml) -> bool {
    item.text("operator/managed") == Some("true")
}

pub fn text(item: &Xml, path: &str) -> String {
    item.text(path).unwrap_or_default().to_owned()
}

fn texts(item: &Xml, list: &str) -> Vec<String> {
    item.items(list).map(|member| text(member, "")).collect()
}

pub fn ec2_tags(item: &Xml) -> Tags {
    let telling = item.items("tagSet").filter(|tag| tag.text("key").is_some_and(ownership::is_telling));
    telling.map(|tag| (text(tag, "key"), text(tag, "value"))).collect()
}

fn holder(interface: &Xml) -> Holder {
    let member = |path| interface.text(path).filter(|text| !text.is_empty());
    let is_detached = member("status") == Some("available");
    if member("requesterManaged") == Some("true") || (is_detached && is_managed(interface)) {
        let service = if is_detached { Holder::Service } else { Holder::Other };
        let label = member("description").and_then(|text| text.strip_prefix("ELB "));
        return label.map_or(service, |label| Holder::Balancer(label.to_owned()));
    }
    let is_same_account =
        member("attachment/instanceOwnerId").is_none_or(|owner| Some(owner) == member("ownerId"));
    match (member("status"), member("attachment/status"), member("attachment/instanceId")) {
        (Some("available"), ..) => Holder::Nothing,
        (Some("detaching"), ..) | (_, Some("detaching"), _) => Holder::Detaching,
        (_, _, Some(id)) if is_same_account => Holder::Instance {
            id: id.to_owned(),
            deletes_it: member("attachment/deleteOnTermination") == Some("true"),
        },
        _ => Holder::Other,
    }
}

fn rules(group: &Xml) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for (list, egress) in [("ipPermissions", false), ("ipPermissionsEgress", true)] {
        for permission in group.items(list) {
            let port = |name| permission.text(name).map(str::to_owned);
            for peer in permission.items("groups") {
                let protocol = permission.required("ipProtocol")?.to_owned();
                let (from_port, to_port) = (port("fromPort"), port("toPort"));
                rules.push(Rule { egress, protocol, from_port, to_port, peer: text(peer, "groupId") });
            }
        }
    }
    rules.sort();
    Ok(rules)
}
