//! The two VPCs, and the regions that hold them.

use super::select::{Item, Selector, refusal, select};
use crate::network::{ACCOUNT, ALL_GROUPS, OTHER_VPC, VPC, vpc_cidr};
use crate::state::State;
use crate::vpc::{self, InstanceState, Kind, Network, Resource};
use crate::wire::{Refusal, Request, Result, element};

fn missing(id: &str) -> Refusal {
    refusal("InvalidVpcID.NotFound")(format!("The vpc ID '{id}' does not exist"))
}

pub(super) fn describe(network: &Network, request: &Request) -> Result<Vec<Item>> {
    let items = [VPC, OTHER_VPC].into_iter().filter(|id| network.has_vpc(id)).map(|id| {
        let xml = [
            element("vpcId", id),
            element("ownerId", ACCOUNT),
            element("state", "available"),
            element("cidrBlock", vpc_cidr(id)),
            element("isDefault", false),
        ];
        Item { fields: vec![("vpc-id", id.into())], xml: xml.concat() }
    });
    select(request, items.collect(), &[Selector { parameter: "VpcId", field: "vpc-id", missing }])
}

/// Only the regions that are enabled for the account are listed (EC2 API reference, DescribeRegions).
pub(super) fn regions(request: &Request) -> Result<Vec<Item>> {
    let item =
        |name: &str| Item { fields: vec![("region-name", name.into())], xml: element("regionName", name) };
    select(request, crate::network::enabled_regions(&request.region).into_iter().map(item).collect(), &[])
}

/// Everything in a VPC must go first (EC2 API reference, DeleteVpc). The fixed subnets and groups stand for
/// what the VPC's own tool made and deletes, so they go with it.
pub(crate) fn delete(state: &mut State, region: &str, id: &str) -> Result<()> {
    if !state.networks.of(region).has_vpc(id) {
        return Err(missing(id));
    }
    let blocks = |resource: &Resource| match &resource.kind {
        Kind::SecurityGroup { .. } => !ALL_GROUPS.iter().any(|fixed| fixed.id == resource.id),
        Kind::Instance { state, .. } => *state != InstanceState::Terminated,
        Kind::NetworkInterface { .. } | Kind::LoadBalancer(_) => true,
        Kind::Rule(_) | Kind::TargetGroup { .. } | Kind::GroupAssociation { .. } => false,
    };
    if vpc::contents(state, region).iter().any(|resource| resource.vpc == id && blocks(resource)) {
        let message = format!("The vpc '{id}' has dependencies and cannot be deleted.");
        return Err(refusal("DependencyViolation")(message));
    }
    let network = vpc::change(state, region);
    network.resources.retain(|_, resource| resource.vpc != id || resource.rule().is_none());
    network.remove(id);
    Ok(())
}
