//! Plans the cluster's `access_entries`, and what depends on its authentication mode.

use converge_common::{Error, Result, Wait};
use converge_eks::Cluster;
use converge_eks::access::{self, Availability, Review, same_identity};
use converge_eks::endpoint::Endpoint;
use serde_json::{Map, Value};

use super::migration::Migration;
use super::purge;
use super::types::{Memory, Plan, Planned};
use crate::aws_auth::UNFINISHED_TAG;
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::ClusterWrite;

/// Refuses what a cluster that ends in authentication `mode` cannot have.
pub(super) fn check_mode_suits(spec: &Spec, mode: &str) -> Result<()> {
    let needs = [
        ("access_entries", !spec.access_entries.is_empty()),
        ("auto_mode", spec.auto_mode == Some(true)),
        ("remote_network_config", spec.wants_remote_networks()),
    ];
    match needs.iter().find(|(_, given)| *given && mode == "CONFIG_MAP") {
        Some((name, _)) => Err(Error::refused(format!(
            "`{name}` cannot be used while the cluster stays in CONFIG_MAP; set `authentication_mode: API_AND_CONFIG_MAP`"
        ))),
        None => Ok(()),
    }
}

/// Refuses `wait_for_access` if the caller could never get into a cluster that ends in `mode`.
pub(super) fn check_caller_can_enter(
    spec: &Spec,
    have: &Observed,
    memory: &Memory,
    mode: &str,
) -> Planned<()> {
    let was_created = memory.accepted().any(|record| matches!(record.write, ClusterWrite::Create(_)));
    if !spec.wait_for_access || (spec.creator_is_admin && (was_created || have.live().is_none())) {
        return Ok(());
    }
    // The wait reads the principals and the caller in any mode, so a denial should show before the first write.
    let present = match (have.live(), have.access.availability) {
        (None, _) => None,
        (Some(_), Availability::Now) => {
            Some(have.access.principals.require(Need::Access(access::Need::Principals))?)
        }
        // The entries cannot be read yet. A later plan decides.
        (Some(_), _) => return Ok(()),
    };
    let caller = have.access.caller.require(Need::Access(access::Need::Caller))?;
    let wanted = spec.access_entries.iter().map(|entry| &entry.principal);
    if mode == "API" && !wanted.chain(present.into_iter().flatten()).any(|it| same_identity(it, caller)) {
        return Err(access::no_entry(caller, "add one to `access_entries`").into());
    }
    Ok(())
}

/// The wait for the caller's access, which includes whatever this run has granted.
pub(super) fn until_allowed(
    spec: &Spec,
    cluster: &Cluster,
    endpoint: Endpoint,
    memory: &Memory,
) -> Wait<Review> {
    let mut wait = Review::until_allowed(cluster, endpoint);
    for record in memory.accepted() {
        match &record.write {
            ClusterWrite::Create(_) => wait.pending.is_creator = spec.creator_is_admin,
            ClusterWrite::Access(access::AccessWrite {
                principal,
                edit: access::Edit::Associate { policy, namespaces, .. },
                ..
            }) => {
                wait.pending
                    .granted
                    .entry(principal.clone())
                    .or_default()
                    .insert(policy.clone(), namespaces.clone());
            }
            _ => {}
        }
    }
    wait
}

pub(super) fn writes(
    spec: &Spec,
    have: &Observed,
    migration: &Migration,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<Vec<ClusterWrite>> {
    let mut entries = spec.access_entries.clone();
    entries
        .retain(|listed| !migration.entries.iter().any(|it| same_identity(&it.principal, &listed.principal)));
    entries.extend(migration.entries.iter().cloned().chain(purge::strays(spec, have, memory, plan)?));
    let changes = access::plan(&entries, &have.access).map_err(|stop| stop.map(Need::Access))?;
    let (mut before, mut after) = (Map::new(), Map::new());
    for (principal, one) in changes.diffs {
        plan.diff.of(access::path(&principal)).merge(None, one.clone());
        before.insert(principal.clone(), Value::Object(one.before));
        after.insert(principal, Value::Object(one.after));
    }
    plan.diff.add("access_entries", before, after);
    plan.diff.leave_to_others("access_entries");
    plan.warnings.extend(changes.warnings);
    plan.unconverged |= changes.unconverged;
    changes.waits.into_iter().for_each(|wait| plan.wait(wait));
    let mut writes = changes.writes;
    for write in writes.iter_mut().filter(|write| migration.unfinished.contains(&write.principal)) {
        if let access::Edit::Create { tags, .. } = &mut write.edit {
            tags.insert(UNFINISHED_TAG.0.to_owned(), UNFINISHED_TAG.1.to_owned());
        }
    }
    let finished = migration.unfinished.iter().cloned().map(ClusterWrite::Migrated);
    Ok(writes.into_iter().map(ClusterWrite::Access).chain(finished).collect())
}
