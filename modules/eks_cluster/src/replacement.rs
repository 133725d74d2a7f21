//! Keeps an upgrade from starting between two steps of a node group's replacement.
//!
//! In that moment nothing is in flight, and the group may not even exist. Yet its successor was planned
//! for the control plane as it is, and may not be possible on the next one.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use converge_common::tags::Tags;
use converge_common::{Common, Progress, Timeout, Wait};
use converge_eks::child::STAND_IN_TAG;
use converge_eks::{Lifecycle, Resource};

/// Twice the longest pause between a replacement's polls.
const LONGEST_LULL: Duration = Duration::from_secs(10);

/// A cluster's node groups, as far as they show a replacement.
#[derive(Clone, Debug, PartialEq)]
pub struct Groups {
    lifecycles: BTreeMap<Resource, Lifecycle>,
    has_stand_in: bool,
}

impl Groups {
    pub fn of<'a>(groups: impl Iterator<Item = (&'a Resource, &'a Lifecycle, &'a Tags)>) -> Self {
        let mut all = Self { lifecycles: BTreeMap::new(), has_stand_in: false };
        for (group, lifecycle, tags) in groups {
            all.lifecycles.insert(group.clone(), lifecycle.clone());
            all.has_stand_in |= tags.contains_key(STAND_IN_TAG);
        }
        all
    }

    pub fn has_stand_in(&self) -> bool {
        self.has_stand_in
    }

    /// Whether a replacement may be about to take its next step. It is not if nothing has happened
    /// since the look `before`, so a stand-in that a killed run has left holds nothing up for long.
    pub fn may_be_between_steps(&self, before: Option<&Self>) -> bool {
        let mut earlier = before.into_iter().flat_map(|before| &before.lifecycles);
        let has_lost_one =
            earlier.any(|(group, it)| it.is_deleting() && !self.lifecycles.contains_key(group));
        has_lost_one || (self.has_stand_in && before != Some(self))
    }
}

/// The time that a replacement gets to take its next step.
#[derive(Clone, Debug, PartialEq)]
pub struct Lull(Instant);

impl Lull {
    /// It stays well inside a short `wait_timeout`.
    pub fn length(common: &Common) -> Duration {
        common.wait_timeout.map_or(LONGEST_LULL, |limit| LONGEST_LULL.min(limit / 10))
    }

    pub fn until(end: Instant) -> Wait<Self> {
        Wait::new(Timeout::Operation, "any replacement of a node group to go on", Self(end))
    }

    pub fn poll(&self) -> Progress {
        if Instant::now() < self.0 {
            Progress::Waiting("no next step yet".to_owned())
        } else {
            Progress::Done
        }
    }
}
