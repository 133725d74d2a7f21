//! When the workloads of a Fargate profile are rolled, and onto what.

use converge_common::{Error, Fate, Step};
use converge_kube::fargate::{Goal, Handover, Revival, Selector};
use converge_kube::{Change, PodPlan, View};

use super::{Heir, Host, MOVING_TAG, moving_tag, takes_moving_tag};
use crate::child::{Child, ChildKind, ChildWrite, Context, Creation, PlanOf, Planned, ReplaceStrategy};

const BY_HAND: &str = "pods that are left Pending have to be deleted by hand";

fn selectors<K: ChildKind>(settings: &K::Settings) -> Vec<Selector> {
    match K::host(settings) {
        Host::Fargate(selectors) => selectors,
        Host::Nothing | Host::Nodes(_) => Vec::new(),
    }
}

impl<K: ChildKind> Context<'_, K> {
    /// Calls `plan` with a handover that only takes back our pins, for it to adapt.
    fn handover<T>(&self, plan: impl FnOnce(Handover<'_>) -> T) -> T {
        let (stand_in, done) = (self.spec.stand_in_name(), self.changes_made());
        plan(Handover {
            profile: &self.spec.name,
            stand_in: &stand_in,
            from: None,
            goal: Goal::Unpin,
            selectors: &[],
            force: self.spec.pods.force,
            done: &done,
        })
    }

    pub(super) fn unpin(&self, view: &View, force: bool) -> Result<PodPlan, Error> {
        self.handover(|handover| Handover { force, ..handover }.plan(view))
    }

    pub(super) fn pin_to_stand_in(
        &self,
        stand_in: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let (view, selectors) = (self.view_for_replacement()?, selectors::<K>(stand_in.settings));
        let (from, goal) = (Some(self.spec.name.as_str()), Goal::Pin(stand_in.name));
        let pins =
            self.handover(|handover| Handover { from, goal, selectors: &selectors, ..handover }.plan(view))?;
        self.tag_ahead_of(&pins, true, plan);
        Self::append(pins, true, plan);
        Ok(())
    }

    /// Without a pin, a pod gets the first profile by name. That is the real one, unless its name is so long
    /// that the stand-in's was cut. Then the pods leave by a pin, which goes once the stand-in has.
    pub(super) fn roll_off_stand_in(
        &self,
        heir: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
        delete: impl FnOnce(&mut PlanOf<K>) -> Planned<K, ()>,
    ) -> Planned<K, ()> {
        let (view, selectors) = (self.view_for_replacement()?, selectors::<K>(heir.settings));
        let stand_in = self.spec.stand_in_name();
        let needs_pin = stand_in < self.spec.name;
        let (from, goal) =
            (Some(stand_in.as_str()), if needs_pin { Goal::Pin(heir.name) } else { Goal::Unpin });
        let earlier: Vec<&Change> = plan.writes().filter_map(ChildWrite::in_kubernetes).collect();
        let rolls = self.handover(|handover| {
            let handover = Handover { from, goal, selectors: &selectors, ..handover };
            if heir.child.is_some() { handover.plan(view) } else { Ok(handover.foresee(view, &earlier)) }
        })?;
        let pins: Vec<&Change> = rolls.writes().collect();
        let unpins = self.handover(|handover| handover.foresee(view, &pins));
        if !needs_pin || unpins.steps.is_empty() {
            Self::append(rolls, true, plan);
            return delete(plan);
        }
        let arn = heir.child.map_or("", |child| child.arn.as_str());
        if heir.child.is_none_or(|child| takes_moving_tag(&child.tags)) {
            self.set_moving_tag(arn, true).for_each(|write| plan.write(write.replacing()));
        } else if heir.child.is_some_and(|child| !child.tags.contains_key(MOVING_TAG)) {
            return Err(Error::refused("it has no room for one more tag, so remove a tag first").into());
        }
        Self::append(rolls, true, plan);
        delete(plan)?;
        Self::append(unpins, false, plan);
        self.set_moving_tag(arn, false).for_each(|write| plan.write(write));
        Ok(())
    }

    /// For `state: absent`: a pin that outlived its profile would keep the pods from every other one.
    pub(in crate::child) fn unpin_before_removal(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        if matches!(self.host(), Host::Fargate(_))
            && (self.is_tagged() || self.stand_in()?.is_some())
            && self.minds_pods()?
            && let Some(view) = self.view_or_warn("any pins of an unfinished replacement stay", plan)?
        {
            let mut unpins = self.unpin(view, true)?;
            unpins.steps.retain(|step| matches!(step, Step::Write(_)));
            Self::append(unpins, false, plan);
        }
        Ok(())
    }

    /// Creates the task's resource, and then deletes the pods that a gap has left Pending. Until that is
    /// done it has the tag, so that the run after a kill does it.
    pub(in crate::child) fn create_and_revive(
        &self,
        mut new: Box<Creation<K::Settings>>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let view = self.view_after_gap(None, plan)?;
        let revival = view.map(|view| self.revival(view, &new.settings, None)).unwrap_or_default();
        let takes_tag = !revival.steps.is_empty() && takes_moving_tag(&new.tags);
        if takes_tag {
            new.tags.extend(moving_tag(true).set);
        }
        plan.write(ChildWrite::Create(new));
        Self::append(revival, true, plan);
        // It has no ARN yet. This write is never sent, since a fresh plan follows the creation.
        self.set_moving_tag("", false).filter(|_| takes_tag).for_each(|write| plan.write(write));
        Ok(())
    }

    /// Deletes the pods that this run's replacement has left Pending, unless the tag sees to that.
    pub(in crate::child) fn revive_pods(
        &self,
        live: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        if !self.is_tagged()
            && let Some(view) = self.view_after_gap(Some(live), plan)?
        {
            Self::append(self.revival(view, &live.settings, Some(live)), true, plan);
        }
        Ok(())
    }

    /// The view, if pods may have been left Pending. `live` is the new profile, once it exists.
    fn view_after_gap(
        &self,
        live: Option<&Child<K::Settings>>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, Option<&View>> {
        let leaves_gap = self.spec.replace == Some(ReplaceStrategy::DeleteFirst);
        let has_deleted = self.memory.sent().any(|record| record.write.is_delete());
        // With `delete_first`, a creation may be the second half of a run that was killed.
        let mut sightings = self.memory.observations().chain([self.have]);
        let saw_gap =
            live.is_none() || sightings.any(|have| have.live().is_none_or(|it| it.lifecycle.is_creating()));
        if !matches!(self.host(), Host::Fargate(_))
            || !(has_deleted || (leaves_gap && saw_gap))
            || !self.minds_pods()?
        {
            return Ok(None);
        }
        self.view_or_warn(BY_HAND, plan)
    }

    pub(super) fn revival(
        &self,
        view: &View,
        settings: &K::Settings,
        live: Option<&Child<K::Settings>>,
    ) -> PodPlan {
        let revival = Revival {
            profile: &self.spec.name,
            stand_in: &self.spec.stand_in_name(),
            selectors: &selectors::<K>(settings),
            created_at: live.map(|live| live.lifecycle.incarnation.0.as_str()),
            done: &self.changes_made(),
        };
        let mut plan = revival.plan(view);
        let denial = self.memory.records().find_map(|record| match &record.fate {
            Fate::Skipped(Some(denial)) if record.write.in_kubernetes().is_some() => Some(denial),
            _ => None,
        });
        if let Some(denial) = denial {
            plan.steps.clear();
            plan.warn(format!("{BY_HAND}: {denial}"));
            plan.unconverged = true;
        }
        plan
    }
}
