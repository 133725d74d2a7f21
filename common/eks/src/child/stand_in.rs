//! Replacing a resource while a stand-in runs its pods.
//!
//! The steps are: create the stand-in, delete the old resource, create the successor, delete the
//! stand-in. Each plan works out from the two names alone where it is in that order, so the next run
//! finishes one that was killed. Nothing is deleted unless the other of the two is serving, has
//! caught up with it, and has taken over its pods.

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::pods::Heir;
use super::spec::STAND_IN_TAG;
use super::state::{Child, Need};
use super::write::{ChildWrite, Creation};
use crate::{Resource, cluster};
use converge_common::Error;

/// The most tags that a resource can have.
pub(super) const MOST_TAGS: usize = 50;

impl<'a, K: ChildKind> Context<'a, K> {
    pub(super) fn stand_in_resource(&self) -> Resource {
        K::resource(self.spec.stand_in_name())
    }

    pub(super) fn is_stand_in(&self, child: &Child<K::Settings>) -> bool {
        child.tags.get(STAND_IN_TAG) == Some(&self.spec.name)
    }

    /// The stand-in, if there is one. A run that found none and went on without does not look again.
    pub(super) fn stand_in(&self) -> Planned<K, Option<&'a Child<K::Settings>>> {
        let has_begun = self.replaced().is_some() || self.has_created();
        if !K::HAS_STAND_IN || (has_begun && !self.spec.watches_stand_in(self.memory)) {
            return Ok(None);
        }
        Ok(self.have.stand_in.require(Need::StandIn)?.as_ref().filter(|child| self.is_stand_in(child)))
    }

    /// The whole replacement of `old`, from wherever the stand-in has got to.
    pub(super) fn replace_behind_stand_in(
        &self,
        old: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        plan.implies_wait = true;
        let mut successor = self.prepare_replacement(old, plan)?;
        successor.must_be_healthy = true;
        plan.diff.cost("restarts its pods twice");
        let resource = self.stand_in_resource();
        let found = self.have.stand_in.require(Need::StandIn)?.as_ref();
        if found.is_some_and(|found| !self.is_stand_in(found)) {
            let cause =
                format!("it was not deleted; its stand-in would be {resource}, and that name is taken");
            return Err(Error::refused(cause).into());
        }

        let mut usable = None;
        match found {
            None => {}
            Some(leaving) if leaving.lifecycle.is_deleting() => {
                plan.wait(resource.until_deleted(&leaving.lifecycle.incarnation));
            }
            Some(stand_in) if self.can_cover(stand_in, old, &successor) => usable = Some(stand_in),
            Some(stale) => {
                self.empty_and_delete_stand_in(stale, &Heir::existing(&self.spec.name, old), plan)?
            }
        }
        match usable {
            Some(stand_in) if stand_in.lifecycle.is_active() => {
                plan.recovery.carried_over = Some(successor.arguments())
            }
            Some(_) => plan.wait(resource.until_healthy()),
            None => plan.write(ChildWrite::Create(self.stand_in_for(&successor)?)),
        }
        // One that is the older of the two has the pods already.
        if let Some(stand_in) = usable.filter(|it| it.lifecycle.incarnation >= old.lifecycle.incarnation) {
            self.update_stand_in(stand_in, &*self.stand_in_for(&successor)?, plan)?;
        }
        plan.recovery.cleans_up = usable.is_none_or(|stand_in| stand_in.lifecycle.is_creating());
        let deletion = self.deletion(self.spec.resource(), old, plan)?;
        let (name, settings) = (self.spec.stand_in_name(), &successor.settings);
        let coming = Heir { name: &name, settings, child: None };
        self.move_to_stand_in(&usable.map_or(coming, |stand_in| Heir::existing(&name, stand_in)), plan)?;
        plan.write(ChildWrite::Delete(deletion, Some(successor.clone())));
        plan.write(ChildWrite::Create(successor.clone()));
        if let Some(stand_in) = usable {
            self.foresee_growth(&successor, stand_in, plan)?;
        }
        // A stand-in that is still to be created has no incarnation yet, so `old`'s fills the place. That
        // is never sent: a fresh plan follows each create.
        self.empty_and_delete_stand_in(
            usable.unwrap_or(old),
            &Heir { name: &self.spec.name, settings, child: None },
            plan,
        )
    }

    /// Whether `stand_in` will do. If this run is killed, the next takes its settings from there, so one
    /// that an earlier run made with other fixed settings is made anew, unless it is all that runs the pods.
    /// So is one that an upgrade or a patch of `old` has overtaken.
    fn can_cover(
        &self,
        stand_in: &Child<K::Settings>,
        old: &Child<K::Settings>,
        successor: &Creation<K::Settings>,
    ) -> bool {
        if stand_in.lifecycle.has_failed() {
            return false;
        }
        if stand_in.lifecycle.is_degraded() {
            // If it is the older of the two, it has taken over the pods of an earlier incarnation.
            return !old.lifecycle.is_serving() && stand_in.lifecycle.incarnation < old.lifecycle.incarnation;
        }
        let fits = K::is_created_by(&stand_in.settings, &successor.settings)
            || self.has_created_as(&self.spec.stand_in_name());
        (fits && !K::is_outdated(&stand_in.settings, &old.settings, &successor.settings))
            || !old.lifecycle.is_serving()
    }

    fn stand_in_for(&self, successor: &Creation<K::Settings>) -> Planned<K, Box<Creation<K::Settings>>> {
        let mut tags = successor.tags.clone();
        tags.insert(STAND_IN_TAG.to_owned(), self.spec.name.clone());
        if tags.len() > MOST_TAGS {
            let cause = format!(
                "it was not deleted; it has {MOST_TAGS} tags, and its stand-in needs one more, so remove a tag first"
            );
            return Err(Error::refused(cause).into());
        }
        let creation = self.creation(self.spec.stand_in_name(), successor.settings.clone(), tags)?;
        Ok(Box::new(Creation { must_be_healthy: true, replaces: true, ..*creation }))
    }

    fn empty_and_delete_stand_in(
        &self,
        stand_in: &Child<K::Settings>,
        heir: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        self.leave_stand_in(heir, plan, |plan| self.delete_stand_in(stand_in, plan))
    }

    fn delete_stand_in(&self, stand_in: &Child<K::Settings>, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let deletion = self.deletion(self.stand_in_resource(), stand_in, plan)?;
        plan.write(ChildWrite::Delete(deletion, None).replacing());
        Ok(())
    }

    /// The block of the text is the real resource's, so this has to say whose nodes or pods are meant.
    fn cost_of_retiring(stand_in: &Child<K::Settings>) -> String {
        format!("deletes its stand-in, and so {}", K::cost_of_delete(&stand_in.settings))
    }

    /// The old resource is gone. Creates the successor, from the stand-in if another run began the work.
    pub(super) fn succeed_stand_in(
        &self,
        stand_in: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        plan.implies_wait = true;
        let mut successor = match (self.replaced(), &self.spec.missing) {
            (Some(replaced), _) => self.successor_now(&replaced)?,
            (None, Some(missing)) => {
                let what =
                    format!("{}, which {} stands in for,", self.spec.resource(), self.stand_in_resource());
                return Ok(missing.instead_of_creation(what, plan)?);
            }
            (None, None) => self.successor(stand_in, plan)?,
        };
        successor.must_be_healthy = true;
        plan.diff.create(successor.arguments());
        plan.recovery.carried_over = Some(successor.arguments());
        plan.recovery.cleans_up = true;
        self.require_cluster(plan)?;
        self.await_free_name(plan);
        plan.write(ChildWrite::Create(successor.clone()));
        self.foresee_growth(&successor, stand_in, plan)?;
        plan.diff.cost(Self::cost_of_retiring(stand_in));
        let heir = Heir { name: &self.spec.name, settings: &successor.settings, child: None };
        self.empty_and_delete_stand_in(stand_in, &heir, plan)
    }

    /// The successor exists. Deletes the stand-in once that is serving.
    pub(super) fn retire_stand_in(
        &self,
        stand_in: &Child<K::Settings>,
        successor: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let resource = self.stand_in_resource();
        plan.implies_wait = true;
        if stand_in.lifecycle.is_deleting() {
            plan.wait(resource.until_deleted(&stand_in.lifecycle.incarnation));
        } else if successor.lifecycle.is_degraded() {
            plan.warn(format!("its stand-in, {resource}, stays until it is healthy"));
        } else {
            plan.diff.add("stand_in", self.spec.stand_in_name(), ());
            cluster::wait_if_busy(self.cluster()?, plan);
            plan.diff.cost(Self::cost_of_retiring(stand_in));
            self.update_successor(successor, stand_in, plan)?;
            self.empty_and_delete_stand_in(stand_in, &Heir::existing(&self.spec.name, successor), plan)?;
            self.untag(plan);
        }
        Ok(())
    }

    /// After a failure: a stand-in that never worked is removed, and one that runs the pods stays.
    pub(super) fn clean_up_stand_in(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let resource = self.stand_in_resource();
        plan.implies_wait = true;
        plan.recovery.carried_over = self.replaced().map(|replaced| replaced.successor.arguments());
        let old_is_untouched = self.replaced().is_none() && self.have.live().is_some();
        match self.stand_in()? {
            Some(leaving) if leaving.lifecycle.is_deleting() => {
                plan.wait(resource.until_deleted(&leaving.lifecycle.incarnation));
            }
            Some(failed) if old_is_untouched && !failed.lifecycle.is_serving() => {
                self.delete_stand_in(failed, plan)?
            }
            Some(_) => {
                plan.recovery.left =
                    Some(format!("its stand-in, {resource}, stays for the next run to finish"))
            }
            None => plan.recovery.left = old_is_untouched.then(|| "it was not deleted".to_owned()),
        }
        Ok(())
    }
}
