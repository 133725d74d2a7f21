//! A role's inline policies, which share one limit on their size.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::list;
use converge_common::{Error, Result, policy, secrets};
use serde_json::Value;

use super::policies::Changes;
use super::types::Plan;
use crate::observed::Observed;
use crate::quotas::{self, MOST_INLINE_CHARACTERS};
use crate::spec::Spec;
use crate::write::Change;

/// One policy that changes. `None` is a side on which it does not exist.
struct Edit<'a> {
    name: &'a String,
    old: Option<&'a Value>,
    new: Option<&'a Value>,
}

fn size(document: Option<&Value>) -> usize {
    document.map_or(0, |document| quotas::size(&document.to_string()))
}

/// Whether `one` has a Deny that `other` lacks.
fn denies_more(one: Option<&Value>, other: Option<&Value>) -> bool {
    let is_in_other =
        |denial| other.into_iter().flat_map(policy::denials).any(|it| policy::same_effect(it, denial));
    !one.into_iter().flat_map(policy::denials).all(is_in_other)
}

impl Edit<'_> {
    fn growth(&self) -> usize {
        size(self.new).saturating_sub(size(self.old))
    }

    fn room(&self) -> usize {
        size(self.old).saturating_sub(size(self.new))
    }

    /// It takes a Deny away, and puts none in its place.
    fn lifts_a_deny(&self) -> bool {
        denies_more(self.old, self.new) && !denies_more(self.new, self.old)
    }

    fn change(&self) -> Change {
        match self.new {
            Some(document) => Change::PutInline { name: self.name.clone(), document: document.to_string() },
            None => Change::DeleteInline(self.name.clone()),
        }
    }
}

/// The names in `dropped` go even without `purge_policies`.
pub fn changes(spec: &Spec, dropped: &BTreeSet<String>, have: &Observed, plan: &mut Plan) -> Result<Changes> {
    let mut edits = edits(spec, dropped, have)?;
    let [before, after] = [false, true].map(|is_after| {
        let side = edits.iter().filter_map(|it| Some((it.name, if is_after { it.new } else { it.old }?)));
        Some(side.collect::<BTreeMap<_, _>>()).filter(|side| !side.is_empty())
    });
    plan.diff.add("inline_policies", before, after);

    let growth: usize = edits.iter().map(Edit::growth).sum();
    let mut peak = growth + have.inline.values().map(|it| size(Some(it))).sum::<usize>();
    let end = peak - edits.iter().map(Edit::room).sum::<usize>();
    if growth > 0 && end > MOST_INLINE_CHARACTERS {
        return Err(Error::refused(format!(
            "its inline policies would have {end} characters, and IAM allows {MOST_INLINE_CHARACTERS}; \
             move some to a managed policy or another role, or remove others with `purge_policies: true`"
        )));
    }

    // What grows is written first. If room is short, shrinking a policy is tried before deleting one.
    edits.sort_by_key(|edit| (edit.lifts_a_deny(), edit.new.is_none(), edit.room() > 0));
    let mut changes = Changes::default();
    for edit in &edits {
        if edit.lifts_a_deny() {
            plan.diff.cost(format!("lifts a Deny of inline policy {}", edit.name));
            changes.removals.push(edit.change());
        } else if growth > 0 && peak > MOST_INLINE_CHARACTERS && edit.room() > 0 {
            peak -= edit.room();
            changes.making_room.push(edit.change());
        } else if edit.new.is_some() {
            changes.additions.push(edit.change());
        } else {
            changes.removals.push(edit.change());
        }
        if edit.new.is_none() && !edit.lifts_a_deny() {
            plan.diff.cost(format!("takes inline policy {} from whatever runs as the role", edit.name));
        }
    }
    if growth > 0 && peak > MOST_INLINE_CHARACTERS {
        return Err(Error::refused(format!(
            "the new inline policies fit IAM's {MOST_INLINE_CHARACTERS} characters only if the Deny in {} goes \
             first; keep that policy's name, or remove the Deny in a task of its own",
            list(edits.iter().filter(|edit| edit.lifts_a_deny()).map(|edit| edit.name))
        )));
    }
    Ok(changes)
}

fn edits<'a>(spec: &'a Spec, dropped: &BTreeSet<String>, have: &'a Observed) -> Result<Vec<Edit<'a>>> {
    let (mut edits, mut others): (_, BTreeMap<_, _>) = (Vec::new(), have.inline.iter().collect());
    for (name, document) in &spec.inline {
        // IAM's names ignore letter case, so a policy that is there keeps its spelling.
        let stored = || have.inline.keys().find(|stored| stored.eq_ignore_ascii_case(name));
        let name = if have.inline.contains_key(name) { name } else { stored().unwrap_or(name) };
        let old = others.remove(name);
        let (given, there) = (document.to_string(), old.map(Value::to_string));
        let is_masked =
            secrets::unmask(&format!("inline_policies.{name}"), &given, there.as_deref())? != given;
        if !is_masked && !old.is_some_and(|old| policy::equivalent(old, document)) {
            edits.push(Edit { name, old, new: Some(document) });
        }
    }
    let purged = others.into_iter().filter(|(name, _)| spec.purge_policies || dropped.contains(*name));
    edits.extend(purged.map(|(name, old)| Edit { name, old: Some(old), new: None }));
    Ok(edits)
}
