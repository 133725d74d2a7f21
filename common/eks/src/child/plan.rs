//! Decides what a node group, a Fargate profile or an add-on needs.

use converge_common::{Effect, Kind, State, Step, Stop, Timeout, Write};

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::pods::MOVING_TAG;
use super::spec::ReplaceStrategy;
use super::state::{Child, Need, Observed};
use super::write::{ChildWrite, InPlaceUpdate};
use crate::deletion::{self, Verdict};
use crate::{cluster, tags};

impl<K: ChildKind> Context<'_, K> {
    pub(super) fn plan(&self) -> Planned<K, PlanOf<K>> {
        let mut plan = match self.steps() {
            Err(Stop::Fails(error)) => self.undo_before(error)?,
            plan => plan?,
        };
        plan.recovery.undoes =
            self.has_touched_pods() || plan.leading_writes().any(|write| write.in_kubernetes().is_some());
        Ok(plan)
    }

    fn steps(&self) -> Planned<K, PlanOf<K>> {
        let mut plan = PlanOf::<K>::default();
        if self.memory.failure().is_some() {
            self.undo_moves(&mut plan)?;
        }
        match (self.spec.state, self.memory.failure(), self.replaced()) {
            (State::Absent, None, _) => self.absent(&mut plan)?,
            (State::Absent, Some(_), _) => {
                plan.recovery.left = self.have.live().map(|_| "it was not deleted".to_owned());
            }
            (State::Present, None, _) => {
                self.present(&mut plan)?;
                self.renew_node_entry(&mut plan)?;
            }
            (State::Present, Some(_), Some(replaced)) if self.stand_in()?.is_none() => {
                self.restore(&replaced, &mut plan)?;
            }
            (State::Present, Some(_), _) => self.clean_up_stand_in(&mut plan)?,
        }
        self.check_rights(&mut plan)?;
        // An update that someone else has started takes as long as one of ours.
        for step in &mut plan.steps {
            if let (Step::Wait(wait), Some(live)) = (step, self.have.live())
                && wait.timeout == Timeout::Update
            {
                wait.timeout = K::update_timeout(&live.settings);
            }
        }
        Ok(plan)
    }

    fn absent(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        self.unpin_before_removal(plan)?;
        // The stand-in goes first. Left alone by a killed run, it would pass its settings on to
        // whatever is next created under the real name.
        if self.stand_in()?.is_some() {
            self.remove(&self.spec.stand_in_name(), Observed::at_stand_ins_name, plan)?;
        }
        self.remove(&self.spec.name, |have| have.resource.as_deref(), plan)
    }

    /// Deletes the incarnation that `find` first showed in this run, and no other.
    fn remove(
        &self,
        name: &str,
        find: fn(&Observed<K>) -> Option<&Child<K::Settings>>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let Some(child) = find(self.have) else { return Ok(()) };
        let resource = K::resource(name.to_owned());
        let first = self.memory.observations().find_map(find).map(|first| &first.lifecycle);
        match deletion::judge(first, &child.lifecycle) {
            Verdict::Spare => deletion::spare_successor(resource, plan),
            Verdict::Await => plan.wait(resource.until_deleted(&child.lifecycle.incarnation)),
            Verdict::Delete => {
                cluster::wait_if_busy(self.cluster()?, plan);
                let deletion = self.deletion(resource.clone(), child, plan)?;
                self.drain_before_removal(name, plan)?;
                plan.write(ChildWrite::Delete(deletion, None));
                plan.diff.delete();
                if !self.spec.preserve {
                    let is_own = resource == self.spec.resource();
                    let diff = if is_own { &mut plan.diff } else { plan.diff.of(resource.path()) };
                    diff.cost(K::cost_of_delete(&child.settings));
                }
            }
        }
        Ok(())
    }

    fn present(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let Some(live) = self.have.live() else {
            // Whatever the task says of replacing, a stand-in holds the settings of the one that is gone.
            return match (self.stand_in()?.filter(|found| !found.lifecycle.is_deleting()), self.replaced()) {
                (Some(stand_in), _) => self.succeed_stand_in(stand_in, plan),
                (None, Some(replaced)) => self.finish_replacement(&replaced, plan),
                (None, None) => self.create(plan),
            };
        };
        if K::needs_replacement(self, live, plan)? {
            return match self.spec.replace == Some(ReplaceStrategy::StandIn) || self.stand_in()?.is_some() {
                true => self.replace_behind_stand_in(live, plan),
                false => self.delete_first(live, plan),
            };
        }
        self.finish_moving(live, plan)?;
        self.keep(live, plan)?;
        self.report_if_overtaken(live, plan)?;
        if (self.spec.watches_stand_in(self.memory) || self.is_tagged())
            && let Some(stand_in) = self.stand_in()?
        {
            return self.retire_stand_in(stand_in, live, plan);
        }
        self.revive_pods(live, plan)
    }

    fn create(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        if let Some(missing) = &self.spec.missing {
            self.require_cluster(plan)?;
            return Ok(missing.instead_of_creation(self.spec.resource(), plan)?);
        }
        let settings = K::new_settings(self, None, plan)?;
        self.require_cluster(plan)?;
        self.await_free_name(plan);
        let tags = self.spec.tags.for_creation()?.unwrap_or_default();
        let creation = self.creation(self.spec.name.clone(), settings, tags)?;
        plan.diff.create(creation.arguments());
        self.create_and_revive(creation, plan)
    }

    /// Plans the tags and the in-place updates of a resource that stays.
    fn keep(&self, live: &Child<K::Settings>, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let (resource, lifecycle) = (self.spec.resource(), &live.lifecycle);
        let updates = match K::updates(self, live, plan) {
            // The update in flight may be the very one that removes the reason.
            Err(Stop::Fails(error)) if error.kind == Kind::Refused && lifecycle.is_updating() => {
                plan.warn(format!("unless the update in progress changes that, {error}"));
                plan.wait_and_replan(resource.until_settled(lifecycle));
                return Ok(());
            }
            updates => updates?,
        };
        let mut tags = live.tags.clone();
        tags.remove(MOVING_TAG);
        let retags = tags::plan(&self.spec.tags, &live.arn, &resource, &tags, &mut plan.diff)?;
        if !lifecycle.is_active() && !lifecycle.has_failed() && !lifecycle.health.issues.is_empty() {
            plan.warn(format!("{resource} was found {}", lifecycle.describe()));
        }
        // There is nothing to wait for if it does not heal by itself.
        let stays_degraded = lifecycle.is_degraded() && !K::HEALS;
        plan.unconverged |= stays_degraded;

        // Tagging works while a resource is busy, so it needs no wait.
        retags.into_iter().for_each(|write| plan.write(ChildWrite::Tags(write)));
        if lifecycle.is_updating() && lifecycle.lacks_nodes() {
            plan.warn(
                "its update in progress cannot end until the cluster has nodes, so it is not waited for",
            );
            plan.unconverged = true;
            return Ok(());
        }
        if updates.is_empty() {
            if lifecycle.is_updating() {
                self.await_update(live, plan)?;
            } else if !lifecycle.is_active() && !stays_degraded {
                plan.wait(resource.until_active());
            }
            return Ok(());
        }

        self.require_cluster(plan)?;
        if updates.iter().any(|update| update.action().effect == Effect::Roll) {
            self.have.history.require(Need::History)?;
            self.check_roll(plan)?;
        }
        let (in_flight, history) = self.in_flight(live, plan)?;
        match in_flight {
            Some(update) => plan.wait(update.wait),
            None if lifecycle.is_busy() => plan.wait(resource.until_settled(lifecycle)),
            None => {}
        }
        for update in updates {
            history.warn_of_earlier_failure(update.kind(), plan);
            plan.write(ChildWrite::Update(update));
        }
        Ok(())
    }

    /// The resource looks as wanted, but an update is in flight. If that may change something that
    /// the task manages, what is shown is the old value, and the run has to see the new one.
    fn await_update(&self, live: &Child<K::Settings>, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let (resource, spec) = (self.spec.resource(), self.spec);
        if K::manages(spec, None)
            && let (Some(update), _) = self.in_flight(live, plan)?
            && update.may_be(|kind| K::manages(spec, Some(kind)))
        {
            plan.warn(
                "an update in progress may change what this task manages, so more changes may follow it",
            );
            plan.wait_and_replan(update.wait);
        } else {
            plan.wait(resource.until_settled(&live.lifecycle));
        }
        Ok(())
    }
}
