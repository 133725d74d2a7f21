//! Holds a run to a plan that a person has approved.

use std::collections::{BTreeSet, HashMap};

use crate::output::ending::Ending;
use crate::{Action, Diff, Effect, Error, Result};

/// What the plan showed, by resource.
pub(crate) struct Gate(HashMap<String, Shown>);

#[derive(Default)]
struct Shown {
    effects: BTreeSet<Effect>,
    incarnations: BTreeSet<String>,
    costs: Vec<String>,
}

/// When the work that is put to the gate was planned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Moment {
    /// Before the first write, just as the approved plan was.
    Start,
    /// At its turn, from a state that the approved plan could only foresee.
    Turn,
}

impl Gate {
    pub fn new(approved: &Ending) -> Self {
        let mut all = HashMap::<String, Shown>::new();
        for action in &approved.actions {
            let shown = all.entry(action.resource.clone()).or_default();
            shown.effects.insert(action.effect);
            shown.incarnations.extend(action.incarnation.clone());
        }
        for block in approved.blocks() {
            all.entry(block.resource.to_owned()).or_default().costs = block.costs();
        }
        Self(all)
    }

    /// Refuses work that the approved plan lacked, and work at a cost that it did not show. `own` is the
    /// resource of `diffs`, and of an action that names none.
    pub fn admit(&self, actions: &[Action], diffs: &[Diff], own: &str, moment: Moment) -> Result<()> {
        let nothing = Shown::default();
        // The gravest comes first, so that a refusal names it.
        let mut actions: Vec<&Action> = actions.iter().collect();
        actions.sort_by_key(|action| std::cmp::Reverse(action.effect));
        let objection = actions.into_iter().find_map(|action| {
            let resource = if action.resource.is_empty() { own } else { &action.resource };
            let shown = self.0.get(resource).unwrap_or(&nothing);
            let diffs = diffs.iter().flat_map(|diff| {
                diff.others.get(resource).into_iter().chain((resource == own).then_some(diff))
            });
            let mut costs = diffs.flat_map(|diff| &diff.costs);
            let what = action.effect.participle();
            if !shown.has_effect(action.effect) {
                Some(format!("{resource} would be {what}, which the approved plan lacked"))
            } else if action.incarnation.as_ref().is_some_and(|it| !shown.incarnations.contains(it)) {
                Some(format!(
                    "{resource} is not the one that the approved plan had, but a later one of its name"
                ))
            } else {
                let cost = costs.find(|cost| !shown.has_cost(cost, moment))?;
                Some(format!("the change to {resource} now {cost}, which the approved plan did not show"))
            }
        });
        objection.map_or(Ok(()), |it| {
            Err(Error::refused(format!("{it}; run the command again to see the new plan")))
        })
    }
}

impl Shown {
    fn has_effect(&self, effect: Effect) -> bool {
        let has = |effect| self.effects.contains(&effect);
        match effect {
            // Updates finish a creation and prepare a delete.
            Effect::Update => !self.effects.is_empty(),
            // Whoever has agreed to a replacement has agreed to a new resource, with new nodes.
            Effect::Create | Effect::Roll => has(effect) || has(Effect::Replace),
            Effect::Replace | Effect::Delete => has(effect),
        }
    }

    fn has_cost(&self, cost: &str, moment: Moment) -> bool {
        let has = |effect| self.effects.contains(&effect);
        // Each stage of a replacement has its own costs, and a roll itself makes its group grow. What is new
        // was planned unseen, and what goes may have taken over the pods of what went before it.
        has(Effect::Replace)
            || (has(Effect::Roll) && cost.starts_with("rolls "))
            || (moment == Moment::Turn && (has(Effect::Create) || has(Effect::Delete)))
            || self.costs.iter().any(|shown| is_within(cost, shown))
    }
}

/// Whether `cost` is `shown`, or what is left of it once some of the work is done: a lower count, or a
/// shorter list.
fn is_within(cost: &str, shown: &str) -> bool {
    let mut shown = words(shown).into_iter();
    words(cost).into_iter().all(|(word, number)| shown.any(|(other, most)| word == other && number <= most))
}

/// The words of a cost, each with the count that stands before it. Remarks in brackets are left out, since
/// they can hold an id that AWS had yet to choose.
fn words(cost: &str) -> Vec<(&str, Option<u64>)> {
    let outside = cost.split('(').map(|piece| piece.split_once(')').map_or(piece, |(_, rest)| rest));
    let (mut words, mut number) = (Vec::new(), None);
    for word in outside.flat_map(|piece| piece.split([' ', ','])).filter(|it| !matches!(*it, "" | "and")) {
        match (number.take(), word.parse()) {
            (None, Ok(count)) => number = Some(count),
            (None, Err(_)) => words.push((word, None)),
            (count, _) => words.push((word.trim_end_matches('s'), count)),
        }
    }
    words.extend(number.map(|count| ("", Some(count))));
    words
}

#[cfg(test)]
mod tests {
    use super::is_within;

    #[test]
    fn a_cost_may_shrink_and_may_not_grow() {
        for (cost, shown, expected) in [
            ("ends 1 node", "ends 2 nodes", true),
            ("ends 26 nodes", "ends 2 nodes", false),
            ("takes B and C from it", "takes A, B and C from it", true),
            ("takes A and D from it", "takes A, B and C from it", false),
            ("lets in the pods of a/b (issuer 1F)", "lets in the pods of a/b (issuer UNKNOWN)", true),
            ("pays for extended support on 1.31", "pays for extended support on 1.32", false),
            ("lifts its deletion protection", "cannot be undone", false),
        ] {
            assert_eq!(is_within(cost, shown), expected, "{cost}");
        }
    }
}
