//! Taking a purpose's trust out of a role, and deleting the role if it then lets nobody in.

use converge_common::text::list;
use converge_common::{Error, Result, Stop, Timeout, Wait, policy};
use converge_eks::{deletion, uses};
use converge_iam::Issuer;
use serde_json::Value;

use super::managed::may_be_a_guardrail;
use super::presets;
use super::types::{Memory, Pending, Plan, set_trust, site, unrelated};
use crate::observed::{Need, Observed, Removal, Role};
use crate::purpose::Purpose;
use crate::spec::Spec;
use crate::trust::{self, admitted, fargate, irsa, service};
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
    let site = site(spec, have)?;
    if !trust::is_of_kind(site, spec.purpose, old) {
        // This is also how a shared role looks once the purpose's trust is out, so it is no failure.
        if memory.sent().next().is_none() {
            let reason = match spec.owner {
                Some(_) => format!("it lets in {}", admitted::naming(old)),
                None => unrelated(spec),
            };
            plan.warn(format!("role {} stays: {reason}", role.name));
        }
        return Ok(Vec::new());
    }

    let remaining = remaining_statements(spec, have, old, plan)?;
    if remaining.iter().any(trust::is_allow) || remaining == *old {
        if !spec.purpose.is_per_cluster() {
            plan.warn(format!(
                "role {} stays, since it also lets in {}",
                role.name,
                admitted::naming(&remaining)
            ));
        }
        let is_for_pods = |it: &Value| site.allows_service(Purpose::PodIdentity, it);
        let ends_presets = spec.purpose == Purpose::Irsa && !remaining.iter().any(is_for_pods);
        let change = set_trust(have, role, remaining, plan)?;
        if change.is_some() {
            guard_users(spec, have, Removal::Trust, plan)?;
        }
        if change.is_some() && matches!(spec.purpose, Purpose::Node | Purpose::AutoModeNode) {
            guard_instance_profiles(spec, have, role, memory, plan)?;
        }
        // The other clusters' pods must not keep what was meant for this cluster's controllers. The trust
        // goes last, so that the next run finishes a killed one.
        let mut policies = presets::of_cluster(spec, have);
        policies.retain(|_| ends_presets && change.is_some());
        if !policies.is_empty() {
            plan.diff.add("inline_policies", &policies, ());
        }
        return Ok(policies.into_iter().map(Change::DeleteInline).chain(change).collect());
    }

    guard_users(spec, have, Removal::Role, plan)?;
    let mut changes = guard_instance_profiles(spec, have, role, memory, plan)?;
    plan.diff.delete();
    admitted::costs(old, &[], &mut plan.diff);
    // The trust policy is not touched, so that the next run still knows the role if this one is killed.
    // The role can be assumed until the end, so what may limit it goes last.
    let detach = have.attached.iter().map(|arn| (may_be_a_guardrail(arn), Change::Detach(arn.clone())));
    let inline = have.inline.iter();
    let inline =
        inline.map(|(name, it)| (policy::denials(it).count() > 0, Change::DeleteInline(name.clone())));
    let mut policies: Vec<_> = detach.chain(inline).collect();
    policies.sort_by_key(|(may_deny, _)| *may_deny);
    changes.extend(policies.into_iter().map(|(_, change)| change));
    changes.push(Change::Delete);
    Ok(changes)
}

/// The statements that are not the purpose's to remove.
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
            let provider = irsa::Provider { site, issuer: &issuer };
            if spec.force || spec.purge_trust {
                return Ok(provider.revoke_all(&others)?);
            }
            Ok(provider.revoke(&spec.subjects.clone().unwrap_or_default(), &others, &mut plan.warnings))
        }
        _ if spec.force => Ok(Vec::new()),
        purpose => Ok(service::revoke(site, purpose, old)?),
    }
}

/// Refuses while a cluster needs the role, and waits for what is being deleted: EKS uses the role to clean up.
fn guard_users(spec: &Spec, have: &Observed, removal: Removal, plan: &mut Plan) -> Result<(), Stop<Need>> {
    let need = Need::Uses(removal);
    if spec.force {
        let found = have.uses.if_permitted(need, "eks", "what uses the role", &mut plan.warnings)?;
        if let Some(found) = found.filter(|found| !found.is_empty()) {
            plan.diff.cost(format!("takes the role from {}", uses::naming(found)));
        }
        return Ok(());
    }
    for (cluster, wait) in
        uses::guard("it", have.uses.require(need)?, "delete its users first, or set `force: true`")?
    {
        plan.wait(wait.map(|pending| Pending::Eks(Some(cluster.clone()), pending)));
    }
    Ok(())
}

/// Taking a role out of an instance profile breaks the instances, so only `force` gives such changes.
fn guard_instance_profiles(
    spec: &Spec,
    have: &Observed,
    role: &Role,
    memory: &Memory,
    plan: &mut Plan,
) -> Result<Vec<Change>, Stop<Need>> {
    let profiles = have.instance_profiles.require(Need::InstanceProfiles)?;
    if profiles.is_empty() {
        return Ok(Vec::new());
    }
    if spec.force {
        plan.diff.cost(format!("takes the role from the instances of {}", list(profiles)));
        return Ok(profiles.iter().cloned().map(Change::LeaveInstanceProfile).collect());
    }
    // EKS deletes a group's profile with the group, and Auto Mode's some time after the cluster. Any
    // other of its profiles is that of a group in another region, which nobody may be deleting.
    let had_users =
        memory.observations().chain([have]).any(|it| it.uses.known().is_some_and(|uses| !uses.is_empty()));
    let is_going = |name: &&String| {
        let is_auto_modes = spec.purpose == Purpose::AutoModeNode || name.contains(&have.region);
        is_made_by_eks(name) && **name != role.name && (had_users || is_auto_modes)
    };
    let staying: Vec<_> = profiles.iter().filter(|name| !is_going(name)).collect();
    if !staying.is_empty() {
        let cause = format!(
            "instances may be using it through the instance profile {}, perhaps in another region; take it \
             out of that first, or set `force: true`",
            list(staying)
        );
        return Err(Error::refused(cause).into());
    }
    let what = "EKS to delete its instance profile";
    plan.wait(Wait::new(Timeout::Operation, what, Pending::InstanceProfiles(profiles.clone())));
    Ok(Vec::new())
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
