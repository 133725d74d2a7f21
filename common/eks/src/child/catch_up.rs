//! Catching up before each delete of a replacement behind a stand-in.
//!
//! Creating one of the pair takes minutes, in which people and autoscalers go on changing the other.
//! So the one that stays first gets the size and the settings that the one that goes has by then.

use converge_common::tags::{Wanted, editable};
use converge_common::{Diff, Result};

use super::kind::{ChildKind, Context, PlanOf};
use super::spec::STAND_IN_TAG;
use super::state::Child;
use super::write::{ChildWrite, Creation};
use crate::tags;

/// One of a pair, which is about to take over from the other.
pub struct CatchUp<'a, S> {
    pub name: &'a str,
    pub has: &'a S,
    /// The settings to catch up with. A size only ever rises.
    pub other: &'a S,
    /// If given, only the size carries over, and the settings in which `other` differs from these.
    pub since: Option<&'a S>,
}

impl<K: ChildKind> Context<'_, K> {
    /// Before the old one goes: makes the stand-in what it would be if it were `created_now`.
    pub(super) fn update_stand_in(
        &self,
        stand_in: &Child<K::Settings>,
        created_now: &Creation<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Result<()> {
        let pair = CatchUp {
            name: &created_now.name,
            has: &stand_in.settings,
            other: &created_now.settings,
            since: None,
        };
        self.catch_up(stand_in, &pair, Wanted { tags: Some(created_now.tags.clone()), purge: true }, plan)
    }

    /// Before the stand-in goes: gives the successor its size, and what this run has seen change on it.
    pub(super) fn update_successor(
        &self,
        successor: &Child<K::Settings>,
        stand_in: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Result<()> {
        let earlier = self.replaced().map(|replaced| replaced.then).or(self.memory.observations().next());
        let since = earlier.and_then(|then| then.at_stand_ins_name()).unwrap_or(stand_in);
        let mut tags = editable(&stand_in.tags);
        tags.remove(STAND_IN_TAG);
        let named = &self.spec.tags;
        tags.retain(|key, value| {
            let is_managed = named.tags.as_ref().is_some_and(|all| named.purge || all.contains_key(key));
            !is_managed && since.tags.get(key) != Some(value)
        });
        let pair = CatchUp {
            name: &self.spec.name,
            has: &successor.settings,
            other: &stand_in.settings,
            since: Some(&since.settings),
        };
        self.catch_up(successor, &pair, Wanted { tags: Some(tags), purge: false }, plan)
    }

    /// Lists the update that a successor will need once it exists, because the stand-in is the larger.
    pub(super) fn foresee_growth(
        &self,
        successor: &Creation<K::Settings>,
        stand_in: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Result<()> {
        let (has, other) = (&successor.settings, &stand_in.settings);
        if let Some(update) =
            K::catch_up(self, &CatchUp { name: &successor.name, has, other, since: Some(other) })?
        {
            plan.write(ChildWrite::Update(update).replacing());
        }
        Ok(())
    }

    fn catch_up(
        &self,
        child: &Child<K::Settings>,
        pair: &CatchUp<'_, K::Settings>,
        tags: Wanted,
        plan: &mut PlanOf<K>,
    ) -> Result<()> {
        let resource = K::resource(pair.name.to_owned());
        for write in tags::plan(&tags, &child.arn, resource, &child.tags, &mut Diff::default())? {
            plan.write(ChildWrite::Tags(write).replacing());
        }
        if let Some(update) = K::catch_up(self, pair)? {
            plan.write(ChildWrite::Update(update).replacing());
        }
        Ok(())
    }
}
