//! A run's actions, gathered by resource. The message, the text for people and Ansible's lines all come from these.

use std::collections::HashMap;

use crate::text::{count, list};
use crate::{Action, Diff, Effect};

/// All that a run does to one resource.
pub struct Block<'a> {
    pub resource: &'a str,
    pub effect: Effect,
    pub steps: Vec<&'a str>,
    /// How many of the steps are rolls.
    rolls: usize,
    pub diff: Option<&'a Diff>,
}

/// One block for each resource, in the order of their first actions. `diffs` are by resource.
pub(super) fn gather<'a>(actions: &'a [Action], diffs: &'a HashMap<String, Diff>) -> Vec<Block<'a>> {
    let (mut blocks, mut places) = (Vec::new(), HashMap::new());
    for Action { resource, effect, summary, .. } in actions {
        let place = *places.entry(resource).or_insert(blocks.len());
        if place == blocks.len() {
            blocks.push(Block {
                resource,
                effect: *effect,
                steps: Vec::new(),
                rolls: 0,
                diff: diffs.get(resource),
            });
        }
        let block = &mut blocks[place];
        block.steps.push(summary);
        block.rolls += usize::from(*effect == Effect::Roll);
        // The updates and rolls that finish a new resource are part of creating it.
        if !matches!((block.effect, *effect), (Effect::Create, Effect::Update | Effect::Roll)) {
            block.effect = block.effect.max(*effect);
        }
    }
    blocks
}

impl Block<'_> {
    /// A diff has each cost once, though an upgrade rolls a node group at every hop.
    pub fn costs(&self) -> Vec<String> {
        let in_all = |cost: &String| match self.rolls {
            times @ 2.. if cost.starts_with("rolls ") => format!("{cost} {times} times"),
            _ => cost.clone(),
        };
        self.diff.into_iter().flat_map(|diff| &diff.costs).map(in_all).collect()
    }

    /// A line for a roll, a replacement or a delete.
    pub fn disruption(&self) -> Option<String> {
        let mut line = format!("{} would be {}", self.resource, self.effect.participle());
        if let Some(diff) = self.diff.filter(|diff| !diff.forcing.is_empty()) {
            line += &format!(" to change {}", list(&diff.forcing));
        }
        if !self.costs().is_empty() {
            line += &format!(", which {}", list(self.costs()));
        }
        (self.effect >= Effect::Roll).then_some(line)
    }
}

/// The gravest effect, as words that follow the title of the task's `own` resource.
pub(super) fn gravest(blocks: &[Block<'_>], own: &str, is_plan: bool) -> String {
    let own_effect = blocks.iter().find(|block| block.resource == own).map(|block| block.effect);
    let worst = blocks.iter().map(|block| block.effect).max().filter(|worst| *worst >= Effect::Roll);
    let (auxiliary, changes) = if is_plan { ("would be", "would change") } else { ("was", "has changed") };
    match (own_effect, worst) {
        (Some(Effect::Create), None) => format!("{auxiliary} created"),
        (_, None) => changes.to_owned(),
        (own_effect, Some(worst)) if own_effect == Some(worst) => {
            format!("{auxiliary} {}", worst.participle())
        }
        (_, Some(worst)) => {
            let hit: Vec<_> =
                blocks.iter().filter(|block| block.effect == worst).map(|it| it.resource).collect();
            let named = if hit.len() > 3 { count(hit.len(), "resource") } else { list(hit) };
            format!("{changes}, with {named} {}", worst.participle())
        }
    }
}
