//! The steps that every plan for something in a cluster is made of.

use converge_common::Fact;
use converge_common::tags::Tags;

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::pods::MOVING_TAG;
use super::spec::STAND_IN_TAG;
use super::state::{Child, Need};
use super::write::Creation;
use crate::deletion::Deletion;
use crate::updates::{History, InFlight};
use crate::{Resource, cluster, fargate_queue};

impl<'a, K: ChildKind> Context<'a, K> {
    /// A fact with which to check a new resource. If it is denied, a plain creation leaves the `check` to
    /// EKS, whose refusal costs nothing. A replacement cannot do without it.
    pub fn fact_for_check<T>(
        &self,
        fact: &'a Fact<T>,
        need: K::Need,
        (service, check): (&str, &str),
        plan: &mut PlanOf<K>,
    ) -> Planned<K, Option<&'a T>> {
        let is_replacement =
            self.have.live().is_some() || self.replaced().is_some() || self.stand_in()?.is_some();
        if is_replacement {
            return fact.require(Need::Own(need)).map(Some);
        }
        fact.if_permitted(Need::Own(need), service, check, &mut plan.warnings)
    }

    /// Waits while the cluster is busy, and marks the plan if there is no cluster to write to.
    pub(super) fn require_cluster(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        Ok(cluster::require(&self.spec.cluster, self.cluster()?, plan)?)
    }

    /// The update that the task's resource is undergoing, and its history.
    pub(super) fn in_flight(
        &self,
        live: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, (Option<InFlight>, &History)> {
        let history = History::of(&self.have.history, Need::History, &mut plan.warnings)?;
        Ok((history.in_flight(&self.spec.resource(), &live.lifecycle), history))
    }

    /// Plans the wait for a namesake that is being deleted, if there is one.
    pub(super) fn await_free_name(&self, plan: &mut PlanOf<K>) {
        if let Some(leaving) = &self.have.resource {
            plan.wait(self.spec.resource().until_deleted(&leaving.lifecycle.incarnation));
        }
    }

    pub(super) fn creation(
        &self,
        name: String,
        settings: K::Settings,
        tags: Tags,
    ) -> Planned<K, Box<Creation<K::Settings>>> {
        let resource = K::resource(name.clone());
        let queue = self.queue(&resource)?;
        Ok(Box::new(Creation {
            operation: K::CREATE,
            resource,
            name,
            settings,
            tags,
            restores: false,
            replaces: false,
            must_be_healthy: false,
            queue,
        }))
    }

    /// The successor of `old` under the task's name: the arguments, over what `old` has.
    pub(super) fn successor(
        &self,
        old: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, Box<Creation<K::Settings>>> {
        let settings = K::new_settings(self, Some(old), plan)?;
        let mut inherited = old.tags.clone();
        inherited.retain(|key, _| key != STAND_IN_TAG && key != MOVING_TAG);
        self.spec.tags.change(&inherited)?.record(&inherited, &mut plan.diff);
        let creation = self.creation(self.spec.name.clone(), settings, self.spec.tags.over(&inherited)?)?;
        Ok(Box::new(Creation { replaces: true, ..*creation }))
    }

    /// Plans the wait for whatever EKS is doing to `child`, and returns the delete that is to follow.
    pub(super) fn deletion(
        &self,
        resource: Resource,
        child: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, Deletion> {
        let lifecycle = &child.lifecycle;
        // One whose pods have nowhere to run is CREATING for as long as that lasts.
        let is_endless = K::HEALS && lifecycle.is_creating();
        if lifecycle.is_busy() && !is_endless {
            plan.wait(resource.until_settled(lifecycle));
        }
        let queue = self.queue(&resource)?;
        Ok(Deletion { preserve: self.spec.preserve, ..Deletion::new(resource, lifecycle, queue) })
    }

    fn queue(&self, resource: &Resource) -> Planned<K, Option<String>> {
        Ok(self
            .cluster()?
            .and_then(|cluster| fargate_queue::queue_of(resource, &self.have.endpoint, cluster)))
    }
}
