//! Instances, as far as terminating them. The error codes are from the EC2 API reference.

use super::select::{Item, Selector, refusal, select, set, tag_fields, tag_set};
use crate::query::numbered;
use crate::state::State;
use crate::timing::Op;
use crate::vpc::{self, InstanceState, Kind, Network, Resource};
use crate::wire::{Refusal, Request, Result, element, require};

fn missing(id: &str) -> Refusal {
    refusal("InvalidInstanceID.NotFound")(format!("The instance ID '{id}' does not exist"))
}

/// An instance's state, and whether it has termination protection.
fn find(network: &Network, id: &str) -> Result<(InstanceState, bool)> {
    match network.resources.get(id).map(|resource| &resource.kind) {
        Some(Kind::Instance { state, protected, .. }) => Ok((*state, *protected)),
        _ => Err(missing(id)),
    }
}

fn code_and_name(state: InstanceState) -> (u8, &'static str) {
    match state {
        InstanceState::Running => (16, "running"),
        InstanceState::ShuttingDown => (32, "shutting-down"),
        InstanceState::Terminated => (48, "terminated"),
    }
}

fn state_element(member: &str, state: InstanceState) -> String {
    let (code, name) = code_and_name(state);
    format!("<{member}>{}{}</{member}>", element("code", code), element("name", name))
}

/// A terminated instance stays listed for a while (EC2 API reference, TerminateInstances), in no VPC.
pub(super) fn describe(all: &[Resource], request: &Request) -> Result<Vec<Item>> {
    let items = all.iter().filter_map(|instance| {
        let Kind::Instance { state, ref profile, .. } = instance.kind else { return None };
        let vpc = (state != InstanceState::Terminated).then_some(&instance.vpc);
        let xml = [
            element("instanceId", &instance.id),
            state_element("instanceState", state),
            vpc.map(|id| element("vpcId", id)).unwrap_or_default(),
            // EC2 API reference, Instance and IamInstanceProfile.
            profile
                .iter()
                .map(|arn| ["<iamInstanceProfile>", &element("arn", arn), "</iamInstanceProfile>"].concat())
                .collect(),
            tag_set(&instance.tags),
        ];
        let mut fields = vec![
            ("instance-id", instance.id.clone()),
            ("vpc-id", vpc.cloned().unwrap_or_default()),
            ("instance-state-name", code_and_name(state).1.into()),
        ];
        fields.extend(tag_fields(&instance.tags));
        let reservation = element("reservationId", instance.id.replacen("i-", "r-", 1));
        Some(Item { fields, xml: reservation + &set("instancesSet", [xml.concat()]) })
    });
    select(request, items.collect(), &[Selector { parameter: "InstanceId", field: "instance-id", missing }])
}

pub(super) fn attribute(network: &Network, request: &Request) -> Result<String> {
    let (id, name) = (request.param("InstanceId").unwrap_or(""), request.param("Attribute").unwrap_or(""));
    require!(
        name == "disableApiTermination",
        |message| refusal("InvalidParameterValue")(message).unknown(),
        "The simulator does not know the attribute {name}"
    );
    let (_, protected) = find(network, id)?;
    Ok(format!("{}<{name}>{}</{name}>", element("instanceId", id), element("value", protected)))
}

fn set_state(network: &mut Network, id: &str, new: InstanceState) {
    if let Some(Resource { kind: Kind::Instance { state, .. }, .. }) = network.resources.get_mut(id) {
        *state = new;
    }
}

/// It is idempotent, and one bad id fails the whole call (EC2 API reference, TerminateInstances).
pub(super) fn terminate(state: &mut State, request: &Request) -> Result<String> {
    let mut found = vec![];
    for id in numbered(request, "InstanceId") {
        let (previous, protected) = find(state.networks.of(&request.region), id)?;
        require!(
            !protected,
            refusal("OperationNotPermitted"),
            "The instance '{id}' may not be terminated. Modify its 'disableApiTermination' instance attribute \
             and try again."
        );
        found.push((id, previous));
    }
    let mut changes = vec![];
    for (id, previous) in found {
        let mut current = previous;
        if previous == InstanceState::Running {
            current = InstanceState::ShuttingDown;
            set_state(vpc::change(state, &request.region), id, current);
            let (region, instance) = (request.region.clone(), id.to_owned());
            state.start(Op::InstanceTerminate, "", id, move |state, _| {
                vpc::release_interfaces(state, &region, &instance);
                set_state(state.networks.of_mut(&region), &instance, InstanceState::Terminated);
            });
        }
        let states = state_element("currentState", current) + &state_element("previousState", previous);
        changes.push(element("instanceId", id) + &states);
    }
    Ok(set("instancesSet", changes))
}
