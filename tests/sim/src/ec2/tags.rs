//! CreateTags and DeleteTags. The limits are from the EC2 user guide, "Tag your Amazon EC2 resources".

use super::select::refusal;
use crate::network::ALL_SUBNETS;
use crate::query::{Tags, numbered};
use crate::state::State;
use crate::vpc;
use crate::wire::{Request, Result, require};

/// An id's prefix, the resource's type in an ARN, and the code for one that does not exist.
const TYPES: [(&str, &str, &str); 4] = [
    ("subnet-", "subnet", "InvalidSubnetID.NotFound"),
    ("sg-", "security-group", "InvalidGroup.NotFound"),
    ("eni-", "network-interface", "InvalidNetworkInterfaceID.NotFound"),
    ("i-", "instance", "InvalidInstanceID.NotFound"),
];

pub(super) fn resource_type(id: &str) -> &'static str {
    TYPES.iter().find(|(prefix, ..)| id.starts_with(prefix)).map_or("*", |found| found.1)
}

/// The keys of `LIST.1.Key` and so on, each with its value if it has one.
pub(super) fn given<'a>(request: &'a Request, list: &str) -> Result<Vec<(&'a str, Option<&'a str>)>> {
    let member = |n: usize, name: &str| request.param(&format!("{list}.{n}.{name}"));
    let tags: Vec<_> = (1..).map_while(|n| Some((member(n, "Key")?, member(n, "Value")))).collect();
    for (key, value) in &tags {
        let invalid = refusal("InvalidParameterValue");
        require!(
            !key.starts_with("aws:"),
            invalid,
            "Tag keys starting with 'aws:' are reserved for internal use"
        );
        require!(
            (1..=128).contains(&key.chars().count()) && value.unwrap_or("").chars().count() <= 256,
            invalid,
            "A tag's key must have 1 to 128 characters, and its value at most 256"
        );
    }
    Ok(tags)
}

fn current(state: &State, region: &str, id: &str) -> Result<Tags> {
    let network = state.networks.of(region);
    let found = match ALL_SUBNETS.iter().any(|subnet| subnet.id == id && network.has_vpc(subnet.vpc)) {
        true => Some(network.tags.get(id).cloned().unwrap_or_default()),
        false => vpc::contents(state, region).into_iter().find(|one| one.id == id).map(|one| one.tags),
    };
    found.ok_or_else(|| match TYPES.iter().find(|(prefix, ..)| id.starts_with(prefix)) {
        Some((_, kind, code)) => refusal(code)(format!("The {kind} ID '{id}' does not exist")),
        None => refusal("InvalidID")(format!("The ID '{id}' is not valid")),
    })
}

/// CreateTags overwrites. DeleteTags removes a tag that is given with a value only if it has that value, and
/// with no tags given removes all but AWS's (EC2 API reference). One bad id fails the whole call.
pub(super) fn change(state: &mut State, request: &Request, creates: bool) -> Result<()> {
    let asked = given(request, "Tag")?;
    require!(
        !creates || !asked.is_empty(),
        refusal("MissingParameter"),
        "The request must contain the parameter tagSet"
    );
    let mut changed = vec![];
    for id in numbered(request, "ResourceId") {
        let mut tags = current(state, &request.region, id)?;
        if creates {
            tags.extend(asked.iter().map(|(key, value)| ((*key).into(), value.unwrap_or("").into())));
        } else {
            let is_named = |key: &str, value: &str| {
                asked.is_empty() || asked.iter().any(|it| it.0 == key && it.1.is_none_or(|it| it == value))
            };
            tags.retain(|key, value| key.starts_with("aws:") || !is_named(key, value));
        }
        require!(
            tags.keys().filter(|key| !key.starts_with("aws:")).count() <= 50,
            refusal("TagLimitExceeded"),
            "The maximum number of Tags for a resource has been reached."
        );
        changed.push((id, tags));
    }
    let network = vpc::change(state, &request.region);
    for (id, tags) in changed {
        match network.resources.get_mut(id) {
            Some(stored) => stored.tags = tags,
            None if tags.is_empty() => drop(network.tags.remove(id)),
            None => drop(network.tags.insert(id.into(), tags)),
        }
    }
    Ok(())
}
