//! Holds a run to a plan that a person has approved.

use std::collections::BTreeSet;

use crate::{Action, Effect, Error, Result};

/// The effects that the plan had on each resource.
pub(crate) struct Gate(BTreeSet<(String, Effect)>);

impl Gate {
    pub fn new(approved: &[Action]) -> Self {
        Self(approved.iter().map(|action| (action.resource.clone(), action.effect)).collect())
    }

    /// Refuses a roll, a replacement or a delete that the plan lacked. `own` is the resource of an
    /// action that names none.
    pub fn admit(&self, action: &Action, own: &str) -> Result<()> {
        let resource = if action.resource.is_empty() { own } else { &action.resource };
        let has = |effect| self.0.contains(&(resource.to_owned(), effect));
        // Whoever has agreed to a replacement has agreed to new nodes.
        if action.effect < Effect::Roll
            || has(action.effect)
            || (action.effect == Effect::Roll && has(Effect::Replace))
        {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{resource} would be {}, which the approved plan lacked; run the command again to see the new plan",
            action.effect.participle()
        )))
    }
}
