//! Deleting a role, or taking one cluster's trust out of a shared one.

use converge_common::text::list;
use converge_common::{Error, Result, Stop, Timeout, Wait};
use converge_eks::deletion;
use converge_iam::Issuer;
use serde_json::Value;

use super::types::{Memory, Pending, Plan, refuse_unrelated, set_trust, site, unrelated};
use crate::observed::{Need, Observed, Role, Uses};
use crate::purpose::Purpose;
use crate::spec::Spec;
use crate::trust::{self, fargate, irsa};
use crate::write::Change;

pub fn remove(
    spec: &Spec,
    have: &Observed,
    role: &Role,
    memory: &Memory,
    plan: &mut Plan,
) -> Result<Vec<Change>, Stop<Need>> {
    if memory.observations().find_map(Observed::id).is_some_and(|first| *first != role.id) {
        deletion::spare_successor(format!("role {}", spec.name), plan);
        return Ok(Vec::new());
    }
    let old = &role.trust.document.statements;
    if !trust::is_of_kind(site(spec, have)?, spec.purpose, old) {
        if !spec.purpose.is_per_cluster() {
            return Err(refuse_unrelated(spec).into());
        }
        // This is also how a shared role looks once the cluster's trust is out, so it is no failure.
        if memory.sent().next().is_none() {
            plan.warn(format!("role {} stays: {}", role.name, unrelated(spec)));
        }
        return Ok(Vec::new());
    }

    let remaining = remaining_statements(spec, have, old, plan)?;
    if !remaining.is_empty() {
        let change = set_trust(role, remaining, plan)?;
        if change.is_some() && spec.purpose == Purpose::Fargate {
            guard_cluster(spec, have.uses.require(Need::Uses)?, plan)?;
        }
        return Ok(Vec::from_iter(change));
    }

    let uses = have.uses.require(Need::Uses)?;
    guard_cluster(spec, uses, plan)?;
    guard_instance_profiles(role, uses, plan)?;
    plan.diff.delete();
    // The trust policy is not touched, so that the next run still knows the role if this one is killed.
    let detach = have.attached.iter().cloned().map(Change::Detach);
    let inline = have.inline.keys().cloned().map(Change::DeleteInline);
    Ok(detach.chain(inline).chain([Change::Delete]).collect())
}

/// The statements that keep the role in being.
fn remaining_statements(
    spec: &Spec,
    have: &Observed,
    old: &[Value],
    plan: &mut Plan,
) -> Result<Vec<Value>, Stop<Need>> {
    let site = site(spec, have)?;
    match spec.purpose {
        Purpose::Fargate => Ok(fargate::revoke(site, old, &mut plan.warnings)?),
        Purpose::Irsa => {
            let others = irsa::revoke_ours(site, old)?;
            if others.is_empty() {
                return Ok(others);
            }
            let Some(issuer) = have.cluster()?.and_then(Issuer::of) else {
                trust::warn_of_unlabelled(&others, &mut plan.warnings);
                return Ok(others);
            };
            Ok(irsa::Provider { site, issuer: &issuer }.revoke(&others)?)
        }
        purpose => {
            trust::warn_of_other_users(site, purpose, old, &mut plan.warnings);
            Ok(Vec::new())
        }
    }
}

/// Refuses while the cluster needs the role, and waits for what is being deleted: EKS uses the role to clean up.
fn guard_cluster(spec: &Spec, uses: &Uses, plan: &mut Plan) -> Result<()> {
    let live = uses.in_cluster.iter().filter(|(_, lifecycle)| !lifecycle.is_deleting());
    let live: Vec<String> = live.map(|(resource, _)| resource.to_string()).collect();
    if !live.is_empty() {
        let (users, cluster) = (list(live), spec.cluster_name());
        return Err(Error::refused(format!("it is in use in cluster {cluster}; first delete {users}")));
    }
    for (resource, lifecycle) in &uses.in_cluster {
        plan.wait(resource.until_deleted(&lifecycle.incarnation));
    }
    Ok(())
}

/// Taking a role out of an instance profile breaks the instances, so that is never done.
fn guard_instance_profiles(role: &Role, uses: &Uses, plan: &mut Plan) -> Result<()> {
    let (of_eks, of_others): (Vec<_>, Vec<_>) =
        uses.instance_profiles.iter().cloned().partition(|name| is_made_by_eks(name) && *name != role.name);
    if !of_others.is_empty() {
        return Err(Error::refused(format!(
            "instances may be using it through the instance profile {}; take it out of that first",
            list(of_others)
        )));
    }
    if !of_eks.is_empty() {
        let what = "EKS to delete its instance profile";
        plan.wait(Wait::new(Timeout::Operation, what, Pending::InstanceProfiles(of_eks)));
    }
    Ok(())
}

/// EKS's names start with `eks` and end in a generated id, unlike one that a person chose, such as
/// `eks-nodes`. A wrong guess only turns a refusal into a wait, or a wait into a refusal.
fn is_made_by_eks(profile: &str) -> bool {
    let mut parts = profile.rsplit(['-', '_']);
    let (id, before) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    let is_hex = |part: &str| part.bytes().all(|it| it.is_ascii_hexdigit());
    let ends_a_uuid = before.len() == 4 && is_hex(before);
    let is_account = id.len() == 12 && id.bytes().all(|it| it.is_ascii_digit()) && !ends_a_uuid;
    profile.starts_with("eks") && (8..=20).contains(&id.len()) && is_hex(id) && !is_account
}
