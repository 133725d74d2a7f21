//! Security groups and their rules. The error codes are from the EC2 API reference.

use std::collections::BTreeMap;

use super::select::{Item, Selector, refusal, select, set, tag_fields, tag_set};
use crate::network::ACCOUNT;
use crate::state::State;
use crate::timing::Op;
use crate::vpc::{self, Kind, Resource, Rule};
use crate::wire::{Refusal, Request, Result, element, require};

fn missing(id: &str) -> Refusal {
    match id.starts_with("sg-") {
        true => refusal("InvalidGroup.NotFound")(format!("The security group '{id}' does not exist")),
        false => refusal("InvalidGroupId.Malformed")(format!("Invalid id: \"{id}\" (expecting \"sg-...\")")),
    }
}

/// EC2 shows the rules of one protocol and port range as one permission with several peers.
fn permissions(name: &str, rules: &[&Rule], group: &str, egress: bool) -> String {
    let mut by_port: BTreeMap<Option<u16>, Vec<&Rule>> = BTreeMap::new();
    for rule in rules.iter().filter(|rule| rule.group == group && rule.egress == egress) {
        by_port.entry(rule.port).or_default().push(rule);
    }
    let permission = |(port, rules): (Option<u16>, Vec<&Rule>)| {
        let (groups, ranges): (Vec<_>, Vec<_>) =
            rules.into_iter().partition(|rule| rule.peer.starts_with("sg-"));
        let peer = |member: &str, rule: &Rule| match rule.description.as_str() {
            "" => element(member, &rule.peer),
            text => element(member, &rule.peer) + &element("description", text),
        };
        let traffic = match port {
            Some(port) => {
                element("ipProtocol", "tcp") + &element("fromPort", port) + &element("toPort", port)
            }
            None => element("ipProtocol", "-1"),
        };
        traffic
            + &set(
                "groups",
                groups.into_iter().map(|rule| element("userId", ACCOUNT) + &peer("groupId", rule)),
            )
            + &set("ipRanges", ranges.into_iter().map(|rule| peer("cidrIp", rule)))
    };
    set(name, by_port.into_iter().map(permission))
}

pub(super) fn describe(all: &[Resource], request: &Request) -> Result<Vec<Item>> {
    require!(
        request.param("GroupName.1").is_none(),
        refusal("VPCIdNotSpecified"),
        "No default VPC for this user. GroupName is only supported for the default VPC."
    );
    let rules: Vec<&Rule> = all.iter().filter_map(Resource::rule).collect();
    let items = all.iter().filter_map(|group| {
        let Kind::SecurityGroup { name } = &group.kind else { return None };
        let xml = [
            element("ownerId", ACCOUNT),
            element("groupId", &group.id),
            element("groupName", name),
            element("groupDescription", name),
            element("vpcId", &group.vpc),
            permissions("ipPermissions", &rules, &group.id, false),
            permissions("ipPermissionsEgress", &rules, &group.id, true),
            tag_set(&group.tags),
        ];
        let mut fields =
            vec![("group-id", group.id.clone()), ("group-name", name.clone()), ("vpc-id", group.vpc.clone())];
        fields.extend(tag_fields(&group.tags));
        for (filter, egress) in [("ip-permission.group-id", false), ("egress.ip-permission.group-id", true)] {
            let own = rules.iter().filter(|rule| rule.group == group.id && rule.egress == egress);
            fields
                .extend(own.map(|rule| rule.peer.clone()).chain([String::new()]).map(|peer| (filter, peer)));
        }
        Some(Item { fields, xml: xml.concat() })
    });
    select(request, items.collect(), &[Selector { parameter: "GroupId", field: "group-id", missing }])
}

/// The members and filters are from the EC2 API reference, DescribeSecurityGroupVpcAssociations.
pub(super) fn associations(all: &[Resource], request: &Request) -> Result<Vec<Item>> {
    let items = all.iter().filter_map(|association| {
        let Kind::GroupAssociation { group } = &association.kind else { return None };
        let vpc = &association.vpc;
        let xml = [
            element("groupId", group),
            element("vpcId", vpc),
            element("vpcOwnerId", ACCOUNT),
            element("state", "associated"),
        ];
        Some(Item { fields: vec![("group-id", group.clone()), ("vpc-id", vpc.clone())], xml: xml.concat() })
    });
    select(request, items.collect(), &[])
}

pub(super) fn delete(state: &mut State, request: &Request, id: &str) -> Result<()> {
    let all = vpc::contents(state, &request.region);
    let group = all.iter().find(|group| group.is_group(id)).ok_or_else(|| missing(id))?;
    require!(
        !matches!(&group.kind, Kind::SecurityGroup { name } if name == "default"),
        refusal("CannotDelete"),
        "the specified group: \"{id}\" name: \"default\" cannot be deleted by a user"
    );
    let lags = !request.direct && state.spell(Op::GroupRelease, id).is_some();
    require!(
        !lags && !all.iter().any(|other| other.depends_on(group)),
        refusal("DependencyViolation"),
        "resource {id} has a dependent object"
    );
    let network = vpc::change(state, &request.region);
    network.remove_rules_of(id);
    network.remove(id);
    Ok(())
}

/// Each rule must match exactly, its description aside, or none is revoked (EC2 API reference,
/// RevokeSecurityGroupIngress).
pub(super) fn revoke(state: &mut State, request: &Request, id: &str, egress: bool) -> Result<()> {
    let all = vpc::contents(state, &request.region);
    all.iter().find(|group| group.is_group(id)).ok_or_else(|| missing(id))?;
    let mut revoked = vec![];
    for n in 1.. {
        let member = |name: &str| request.param(&format!("IpPermissions.{n}.{name}"));
        let Some(protocol) = member("IpProtocol") else { break };
        let is_same_traffic = |rule: &Rule| match rule.port.map(|port| port.to_string()).as_deref() {
            None => protocol == "-1",
            port => matches!(protocol, "tcp" | "6") && member("FromPort") == port && member("ToPort") == port,
        };
        let groups = (1..).map_while(|at| member(&format!("Groups.{at}.GroupId")));
        for peer in groups.chain((1..).map_while(|at| member(&format!("IpRanges.{at}.CidrIp")))) {
            let is_it = |rule: &Rule| rule.group == id && rule.egress == egress && rule.peer == peer;
            let found =
                all.iter().find(|one| one.rule().is_some_and(|rule| is_it(rule) && is_same_traffic(rule)));
            let message = "The specified rule does not exist in this security group.";
            revoked.push(&found.ok_or_else(|| refusal("InvalidPermission.NotFound")(message.into()))?.id);
        }
    }
    require!(
        !revoked.is_empty(),
        refusal("MissingParameter"),
        "Either 'ipPermissions' or 'securityGroupRuleIds' should be provided."
    );
    let network = vpc::change(state, &request.region);
    revoked.into_iter().for_each(|rule| network.remove(rule));
    Ok(())
}
