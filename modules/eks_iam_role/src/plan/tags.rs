//! A role's tags: the task's, its owner's, and the presets' claims.

use converge_common::tags::{Tags, Wanted, editable};
use converge_common::{Error, Result};
use converge_iam::tags::{self, Retag};

use super::presets::Presets;
use super::types::Plan;
use crate::observed::Role;
use crate::presets::CLAIM;
use crate::spec::Spec;

const MOST: usize = 50;

/// The task's tags, and its owner's.
fn of_task(spec: &Spec) -> Wanted {
    let mut wanted = spec.tags.clone();
    if let Some(tags) = &mut wanted.tags {
        tags.extend(spec.owner.clone());
    }
    wanted
}

fn require_room(count: usize) -> Result<()> {
    if count <= MOST {
        return Ok(());
    }
    Err(Error::refused(format!(
        "with the tags that Converge keeps on it, it would have {count}, and IAM allows {MOST}; remove some first"
    )))
}

pub fn for_creation(spec: &Spec, presets: &Presets) -> Result<Tags> {
    let mut all = tags::for_creation(&of_task(spec))?.unwrap_or_default();
    all.extend(spec.owner.clone());
    all.extend(presets.new_claims.clone());
    require_room(all.len())?;
    Ok(all)
}

/// The writes of the task's own tags, which come after those of the claims.
pub fn changes(spec: &Spec, role: &Role, presets: &Presets, plan: &mut Plan) -> Result<Vec<Retag>> {
    let (claims, others): (Tags, Tags) =
        role.tags.clone().into_iter().partition(|(key, _)| key.starts_with(CLAIM));
    let wanted = in_stored_case(&of_task(spec), &others);
    let retags = tags::plan(&wanted, &others, &mut plan.diff)?;
    let claimed = claims.len() + presets.new_claims.len();
    if !presets.new_claims.is_empty() {
        require_room(editable(&others).len() + claimed)?;
    }
    if !retags.is_empty() {
        let end = editable(&wanted.change(&others)?.applied_to(&others));
        require_room(end.len() + claimed - presets.ended_claims.len())?;
    }
    if !presets.new_claims.is_empty() || !presets.ended_claims.is_empty() {
        let mut after = claims.clone();
        after.retain(|key, _| !presets.ended_claims.contains(key));
        after.extend(presets.new_claims.clone());
        plan.diff.add("preset_tags", claims, after);
    }
    Ok(retags)
}

/// A role's tag keys ignore letter case, so a key that it has keeps its spelling.
fn in_stored_case(wanted: &Wanted, have: &Tags) -> Wanted {
    let stored =
        |key: &String| have.keys().find(|it| it.to_lowercase() == key.to_lowercase()).unwrap_or(key).clone();
    let respelt = |tags: &Tags| tags.iter().map(|(key, value)| (stored(key), value.clone())).collect();
    Wanted { tags: wanted.tags.as_ref().map(respelt), purge: wanted.purge }
}
