//! Network interfaces. The error codes are from the EC2 API reference.

use super::select::{Item, Selector, refusal, select, set, tag_set};
use crate::network::ACCOUNT;
use crate::state::State;
use crate::timing::Op;
use crate::vpc::{self, Kind, Resource};
use crate::wire::{Refusal, Request, Result, element, require};

fn missing(id: &str) -> Refusal {
    refusal("InvalidNetworkInterfaceID.NotFound")(format!("The networkInterface ID '{id}' does not exist"))
}

pub(super) fn describe(all: &[Resource], request: &Request) -> Result<Vec<Item>> {
    let items = all.iter().filter_map(|interface| {
        let Kind::NetworkInterface { description, groups, attached_to, outlives_holder, managed } =
            &interface.kind
        else {
            return None;
        };
        // The account hides managed resources (EC2 API reference, ModifyManagedResourceVisibility).
        if *managed && request.param("IncludeManagedResources") != Some("true") {
            return None;
        }
        let instance = attached_to.as_ref().filter(|holder| holder.starts_with("i-"));
        let status = if attached_to.is_some() { "in-use" } else { "available" };
        let attachment = attached_to.as_ref().map(|_| {
            format!(
                "<attachment>{}{}{}</attachment>",
                instance.map(|id| element("instanceId", id)).unwrap_or_default(),
                element("status", "attached"),
                element("deleteOnTermination", instance.is_some() && !outlives_holder),
            )
        });
        let xml = [
            element("networkInterfaceId", &interface.id),
            element("vpcId", &interface.vpc),
            element("ownerId", ACCOUNT),
            element("description", description),
            element("requesterManaged", attached_to.is_some() && instance.is_none()),
            element("status", status),
            set("groupSet", groups.iter().map(|id| element("groupId", id))),
            attachment.unwrap_or_default(),
            format!("<operator>{}</operator>", element("managed", managed)),
            tag_set(&interface.tags),
        ];
        let mut fields = vec![
            ("network-interface-id", interface.id.clone()),
            ("vpc-id", interface.vpc.clone()),
            ("status", status.into()),
            ("description", description.clone()),
            ("group-id", groups.first().cloned().unwrap_or_default()),
        ];
        fields.extend(groups.iter().skip(1).map(|id| ("group-id", id.clone())));
        Some(Item { fields, xml: xml.concat() })
    });
    let selector = Selector { parameter: "NetworkInterfaceId", field: "network-interface-id", missing };
    select(request, items.collect(), &[selector])
}

/// An interface must be detached first (EC2 API reference, DeleteNetworkInterface). The refusal is as users
/// report it (gruntwork-io/cloud-nuke issue 431).
pub(super) fn delete(state: &mut State, region: &str, id: &str) -> Result<()> {
    let found = vpc::contents(state, region).into_iter().find(|resource| resource.id == id);
    let Some(Kind::NetworkInterface { attached_to, groups, .. }) = found.map(|found| found.kind) else {
        return Err(missing(id));
    };
    require!(
        attached_to.is_none(),
        refusal("InvalidParameterValue"),
        "Network interface '{id}' is currently in use."
    );
    vpc::change(state, region).remove(id);
    groups.iter().for_each(|group| state.open_spell(Op::GroupRelease, group));
    Ok(())
}
