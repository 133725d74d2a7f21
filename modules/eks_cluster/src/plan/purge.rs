//! Chooses the entries that `purge_access_entries` removes.

use std::collections::BTreeSet;

use converge_common::State;
use converge_eks::access::{self, Availability, EntrySpec, STANDARD, is_service_linked, same_identity};
use converge_eks::deletion;

use super::types::{Memory, Plan, Planned};
use crate::observed::{Need, Observed};
use crate::spec::Spec;

/// Each entry to remove, as a spec that wants it absent. A fact is asked for only while some entry
/// may still go.
pub(super) fn strays(
    spec: &Spec,
    have: &Observed,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<Vec<EntrySpec>> {
    let access = &have.access;
    if !spec.purge_access_entries {
        return Ok(Vec::new());
    }
    if access.availability != Availability::Now {
        if have.live().is_some_and(|cluster| cluster.authentication_mode() == "CONFIG_MAP") {
            plan.warn(
                "EKS gives the cluster's creator an access entry when it leaves CONFIG_MAP, which \
                 `purge_access_entries` then removes unless it is listed or the caller's",
            );
        }
        return Ok(Vec::new());
    }
    let mut others: BTreeSet<String> =
        access.principals.require(Need::Access(access::Need::Principals))?.clone();
    others.retain(|principal| !spec.lists(principal) && !is_service_linked(principal));
    if !others.is_empty() {
        let caller = access.caller.require(Need::Access(access::Need::Caller))?;
        others.retain(|principal| !same_identity(principal, caller));
    }
    if !others.is_empty() {
        access.others.require(Need::Access(access::Need::Entries(others.clone())))?;
        others.retain(|principal| access.found.get(principal).is_some_and(|it| it.entry.kind == STANDARD));
    }
    if !others.is_empty() {
        let roles = have.capability_roles.require(Need::CapabilityRoles)?;
        others.retain(|principal| !roles.contains(principal));
    }

    let mut strays = Vec::new();
    for principal in others {
        let incarnation =
            |have: &Observed| Some(have.access.found.get(&principal)?.entry.incarnation.clone());
        if memory.observations().find_map(incarnation).is_some_and(|first| Some(first) != incarnation(have)) {
            deletion::spare_successor(format!("the access entry of {principal}"), plan);
        } else {
            strays.push(EntrySpec { state: State::Absent, principal, ..EntrySpec::default() });
        }
    }
    Ok(strays)
}
