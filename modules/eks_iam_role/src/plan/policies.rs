//! A role's managed and inline policies.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::quote;
use converge_common::{Error, Kind, Stop, policy};
use serde_json::Value;

use super::types::Plan;
use crate::observed::{Need, Observed, aws_policy, candidate_arns};
use crate::spec::Spec;
use crate::write::Change;

/// IAM's default quotas for one role. They only decide the order of writes, and IAM enforces its own.
const MOST_ATTACHED: usize = 10;
const MOST_INLINE_CHARACTERS: usize = 10_240;

/// The changes to one kind of policy.
struct Changes {
    additions: Vec<Change>,
    removals: Vec<Change>,
    /// Old and new are within IAM's quota side by side.
    fit_together: bool,
}

/// All additions come before the removals, so that running pods never lack a permission that they
/// keep, even one that moves to the other kind of policy. Only what would not fit is removed earlier.
/// Inline policies come first and go last, since they often deny part of what a managed one allows.
pub fn changes(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<Vec<Change>, Stop<Need>> {
    let (managed, inline) = (managed(spec, have, plan)?, inline(spec, have, plan));
    let (mut early, mut late) = (Vec::new(), Vec::new());
    for Changes { additions, removals, fit_together } in [inline, managed] {
        if fit_together {
            late = [removals, late].concat();
        } else {
            early.extend(removals);
        }
        early.extend(additions);
    }
    Ok([early, late].concat())
}

fn managed(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<Changes, Stop<Need>> {
    let mut wanted = wanted_arns(spec, have, plan)?;
    if !spec.purge_policies {
        wanted.extend(have.attached.iter().cloned());
    }
    if wanted != have.attached {
        plan.diff.add("managed_policies", have.role.as_ref().map(|_| &have.attached), &wanted);
    }
    Ok(Changes {
        additions: wanted.difference(&have.attached).cloned().map(Change::Attach).collect(),
        removals: have.attached.difference(&wanted).cloned().map(Change::Detach).collect(),
        fit_together: wanted.union(&have.attached).count() <= MOST_ATTACHED,
    })
}

/// The ARNs of the purpose's policies and of `managed_policies`. Only one that is not attached is looked up.
fn wanted_arns(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<BTreeSet<String>, Stop<Need>> {
    let partition = have.partition();
    let mut wanted: BTreeSet<String> =
        spec.purpose.policies().iter().map(|it| aws_policy(partition, it)).collect();
    let mut unattached = Vec::new();
    for given in &spec.managed {
        let candidates = candidate_arns(partition, given);
        match have.attached.iter().find(|arn| candidates.iter().any(|it| it.eq_ignore_ascii_case(arn))) {
            Some(arn) => drop(wanted.insert(arn.clone())),
            None => unattached.push(given.clone()),
        }
    }
    if unattached.is_empty() {
        return Ok(wanted);
    }
    let need = Need::PolicyArns(unattached.clone());
    let found = have.policy_arns.if_permitted(need, "iam", "`managed_policies`", &mut plan.warnings)?;
    for given in unattached {
        let as_given = candidate_arns(partition, &given).swap_remove(0);
        let arn = found.and_then(|found| found.get(&given));
        if found.is_some() && arn.is_none() {
            let error = Error::new(Kind::NotFound, format!("the policy {} does not exist", quote(&given)));
            if as_given.contains("::aws:policy/") {
                return Err(error.with_hint("one of the account's own needs its ARN").into());
            }
            // An earlier task may create one of the account's own.
            plan.missing.get_or_insert(error);
        }
        wanted.insert(arn.cloned().unwrap_or(as_given));
    }
    Ok(wanted)
}

fn inline(spec: &Spec, have: &Observed, plan: &mut Plan) -> Changes {
    let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
    let mut others: BTreeMap<_, _> = have.inline.iter().collect();
    for (name, document) in &spec.inline {
        // IAM's names ignore letter case, so a policy that is there keeps its spelling.
        let stored = || have.inline.keys().find(|stored| stored.eq_ignore_ascii_case(name));
        let name = if have.inline.contains_key(name) { name } else { stored().unwrap_or(name) };
        let old = others.remove(name);
        if !old.is_some_and(|old| policy::equivalent(old, document)) {
            before.extend(old.map(|old| (name, old)));
            after.insert(name, document);
        }
    }
    others.retain(|_, _| spec.purge_policies);
    before.extend(&others);
    plan.diff.add(
        "inline_policies",
        (!before.is_empty()).then_some(before),
        (!after.is_empty()).then_some(&after),
    );

    // A policy that is replaced takes only the room of the larger version.
    let size = |document: &Value| document.to_string().len();
    let growth =
        after.iter().map(|(name, new)| size(new).saturating_sub(have.inline.get(*name).map_or(0, size)));
    let peak: usize = have.inline.values().map(size).chain(growth).sum();
    let put = |(name, document): (&String, &Value)| Change::PutInline {
        name: name.clone(),
        document: document.to_string(),
    };
    Changes {
        additions: after.into_iter().map(put).collect(),
        removals: others.into_keys().cloned().map(Change::DeleteInline).collect(),
        fit_together: peak <= MOST_INLINE_CHARACTERS,
    }
}
