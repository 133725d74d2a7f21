//! A role's managed policies.

use std::collections::BTreeSet;

use converge_common::text::{list, quote};
use converge_common::{Error, Kind, Stop};

use super::policies::Changes;
use super::types::{Plan, quotas, site};
use crate::observed::{Need, Observed, aws_policy, candidate_arns};
use crate::purpose::{BLOCK_STORAGE_POLICIES, CNI_POLICY, Purpose};
use crate::quotas::USUAL_ATTACHED;
use crate::spec::Spec;
use crate::write::Change;

/// The ARNs in `dropped` go even without `purge_policies`, unless the task needs them.
pub fn changes(
    spec: &Spec,
    dropped: &BTreeSet<String>,
    have: &Observed,
    plan: &mut Plan,
) -> Result<Changes, Stop<Need>> {
    let of_aws = |name: &str| aws_policy(have.partition(), name);
    let mut wanted = named_arns(spec, have, plan)?;
    wanted.extend(spec.purpose.policies().iter().copied().map(of_aws));
    let block_storage = BLOCK_STORAGE_POLICIES.map(of_aws);
    if spec.purpose == Purpose::AutoModeCluster && !block_storage.iter().any(|arn| wanted.contains(arn)) {
        let attached = block_storage.iter().find(|arn| have.attached.contains(*arn));
        wanted.insert(attached.unwrap_or(&block_storage[0]).clone());
    }
    if !spec.purge_policies {
        wanted.extend(have.attached.difference(dropped).cloned());
    }
    let cni = of_aws(CNI_POLICY);
    if spec.purpose == Purpose::Node {
        match spec.cni_policy {
            Some(false) => drop(wanted.remove(&cni)),
            None if !have.attached.contains(&cni) && !is_new(spec, have)? => {}
            _ => drop(wanted.insert(cni.clone())),
        }
    }
    if wanted != have.attached {
        plan.diff.add("managed_policies", have.role.as_ref().map(|_| &have.attached), &wanted);
    }

    let mut additions: Vec<String> = wanted.difference(&have.attached).cloned().collect();
    // The CNI's policy goes first, while the role still counts as new.
    additions.sort_by_key(|arn| *arn != cni);
    let mut removals: Vec<String> = have.attached.difference(&wanted).cloned().collect();
    if !removals.is_empty() {
        let names = removals.iter().filter_map(|arn| arn.rsplit('/').next());
        plan.diff.cost(format!("takes {} from whatever runs as the role", list(names)));
    }
    let making_room =
        if additions.is_empty() { Vec::new() } else { making_room(have, &wanted, &removals, plan)? };
    removals.retain(|arn| !making_room.contains(arn));
    removals.sort_by_key(|arn| may_be_a_guardrail(arn));
    Ok(Changes {
        making_room: making_room.into_iter().map(Change::Detach).collect(),
        additions: additions.into_iter().map(Change::Attach).collect(),
        removals: removals.into_iter().map(Change::Detach).collect(),
    })
}

/// The account's own policies are the ones that tend to hold a Deny, so they are detached last.
pub fn may_be_a_guardrail(arn: &str) -> bool {
    !arn.contains("::aws:policy/")
}

/// A role is new until its creation is finished, perhaps by a later run: it has our statement, and none
/// of the purpose's policies yet.
fn is_new(spec: &Spec, have: &Observed) -> Result<bool, Stop<Need>> {
    let (Some(role), site) = (&have.role, site(spec, have)?) else { return Ok(true) };
    let is_attached = |name: &&str| have.attached.contains(&aws_policy(site.partition, name));
    Ok(role.trust.document.statements.iter().all(|statement| site.is_ours(spec.purpose, statement))
        && !spec.purpose.policies().iter().any(is_attached))
}

/// Those of `removals` that must go before the additions fit.
fn making_room(
    have: &Observed,
    wanted: &BTreeSet<String>,
    removals: &[String],
    plan: &mut Plan,
) -> Result<Vec<String>, Stop<Need>> {
    let peak = wanted.len() + removals.len();
    if peak <= USUAL_ATTACHED {
        return Ok(Vec::new());
    }
    let Some(most) = quotas(have, plan)?.attached.filter(|most| peak > *most) else { return Ok(Vec::new()) };
    if wanted.len() > most {
        let cause =
            format!("it would have {} managed policies, and the account's quota is {most}", wanted.len());
        return Err(Error::refused(cause).into());
    }
    let denying = have.denying.require(Need::Denying(removals.to_vec()))?;
    let room: Vec<String> =
        removals.iter().filter(|arn| !denying.contains(*arn)).take(peak - most).cloned().collect();
    if room.len() < peak - most {
        let cause = format!(
            "the new policies fit the quota of {most} only if the Deny in {} goes first; remove that in a task of its own",
            list(denying)
        );
        return Err(Error::refused(cause).into());
    }
    Ok(room)
}

/// The ARNs of `managed_policies`. Only one that is not attached is looked up, and so is a boundary that
/// replaces another, since that write comes late.
fn named_arns(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<BTreeSet<String>, Stop<Need>> {
    let partition = have.partition();
    let (mut wanted, mut unseen) = (BTreeSet::new(), Vec::new());
    for given in &spec.managed {
        let candidates = candidate_arns(partition, given);
        match have.attached.iter().find(|arn| candidates.iter().any(|it| it.eq_ignore_ascii_case(arn))) {
            Some(arn) => drop(wanted.insert(arn.clone())),
            None => unseen.push(given.clone()),
        }
    }
    let old_boundary = have.role.as_ref().and_then(|role| role.boundary.as_ref());
    unseen.extend(spec.boundary.clone().filter(|new| old_boundary.is_some_and(|old| old != new)));
    if unseen.is_empty() {
        return Ok(wanted);
    }
    let need = Need::PolicyArns(unseen.clone());
    let found = have.policy_arns.if_permitted(need, "iam", "`managed_policies`", &mut plan.warnings)?;
    for given in unseen {
        let as_given = candidate_arns(partition, &given).swap_remove(0);
        let arn = found.and_then(|found| found.get(&given));
        if found.is_some() && arn.is_none() {
            let error = Error::new(Kind::NotFound, format!("the policy {} does not exist", quote(&given)));
            if as_given.contains("::aws:policy/") {
                let is_name = !given.starts_with("arn:");
                return Err(if is_name {
                    error.with_hint("one of the account's own needs its ARN")
                } else {
                    error
                }
                .into());
            }
            // An earlier task may create one of the account's own.
            plan.missing.get_or_insert(error);
        }
        if spec.managed.contains(&given) {
            wanted.insert(arn.cloned().unwrap_or(as_given));
        }
    }
    Ok(wanted)
}
