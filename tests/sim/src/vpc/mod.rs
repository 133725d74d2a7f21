//! What lies in the VPCs, which EC2 and load balancing both show and delete.

mod seed;
mod store;
mod use_by_eks;

pub(crate) use seed::{add, add_leftovers};
pub(crate) use store::{Balancer, InstanceState, Kind, Network, Networks, Resource, Rule};
pub(crate) use use_by_eks::cluster_deleted;

use crate::network::{ACCOUNT, ALL_GROUPS, partition};
use crate::query;
use crate::state::State;
use crate::timing::Op;

/// The group that every fixed group has a rule for. It is in no VPC here.
const PEER: &str = "sg-0c00000000000000f";

pub(crate) fn arn(service: &str, region: &str, resource: &str) -> String {
    format!("arn:{}:{service}:{region}:{ACCOUNT}:{resource}", partition(region))
}

/// Everything in a region's VPCs: the fixed groups, what EKS keeps for its clusters, and what is stored.
pub(crate) fn contents(state: &State, region: &str) -> Vec<Resource> {
    let network = state.networks.of(region);
    let mut all = vec![];
    for group in ALL_GROUPS.iter().filter(|group| network.has_vpc(group.vpc)) {
        if !network.deleted.contains(group.id) {
            all.push(Resource::new(group.id, group.vpc, Kind::SecurityGroup { name: group.name.into() }));
            // Rules hold the ids of other groups, which a careless reader takes for this one's.
            let rule = Kind::Rule(Rule::open(group.id, PEER));
            all.push(Resource::new(&group.id.replace("sg-", "sgr-"), group.vpc, rule));
        }
    }
    all.retain(|resource| !network.deleted.contains(&resource.id));
    all.extend(use_by_eks::held(state, region));
    for resource in &mut all {
        if let Some(tags) = network.tags.get(&resource.id) {
            resource.tags.clone_from(tags);
        }
    }
    all.extend(network.resources.values().cloned());
    all
}

/// A region's network, about to be changed. Stale reads can still see it as it was.
pub(crate) fn change<'a>(state: &'a mut State, region: &str) -> &'a mut Network {
    query::remember(&mut state.network_history, state.networks.clone());
    state.networks.of_mut(region)
}

/// Answers a read from the present, or with `stale` from before the last change that it would show.
pub(crate) fn read<T: PartialEq>(state: &mut State, stale: bool, answer: impl Fn(&mut State) -> T) -> T {
    let past = if stale { state.network_history.clone() } else { vec![] };
    query::earlier_answer(state, |state| &mut state.networks, past, answer)
}

/// Removes the interfaces that go with `holder`, and detaches the others.
pub(crate) fn release_interfaces(state: &mut State, region: &str, holder: &str) {
    let mut freed_groups = vec![];
    change(state, region).resources.retain(|_, resource| match &mut resource.kind {
        Kind::NetworkInterface { attached_to, outlives_holder, groups, .. }
            if attached_to.as_deref() == Some(holder) =>
        {
            *attached_to = None;
            freed_groups.extend(groups.iter().cloned());
            *outlives_holder
        }
        _ => true,
    });
    freed_groups.iter().for_each(|group| state.open_spell(Op::GroupRelease, group));
}
