//! Moving the pods of a node group or a Fargate profile before it is deleted, since EKS ends them all
//! at once, whatever their budgets say.
//!
//! Cordons and pins are marked in Kubernetes. A run with nothing to do does not look there, so while
//! there are any, something in EKS shows it: [`MOVING_TAG`], or the stand-in.

mod nodes;
mod profiles;
mod reads;

use std::collections::BTreeSet;
use std::time::Duration;

use converge_common::tags::{Change as TagChange, Tags};
use converge_common::{Error, Kind, Step, Stop, Wait};
use converge_kube::drain::Shape;
use converge_kube::fargate::Selector;
use converge_kube::{Change, PodPlan, View};

pub use reads::{Groups, Inside, InsideNeed};

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::stand_in::MOST_TAGS;
use super::state::{Child, Need};
use super::write::ChildWrite;
use crate::{Pending, tags};

/// Tells the next run that this one may have left cordons or pins, or owes a restart. It is stored in
/// users' accounts, so it can never change. Its value is `true`.
pub const MOVING_TAG: &str = "converge:moving-pods";

/// How a resource runs pods.
pub enum Host {
    Nothing,
    Nodes(Shape),
    Fargate(Vec<Selector>),
}

/// What the arguments say of pods.
#[derive(Clone, Copy, Debug, Default)]
pub struct PodOptions {
    pub use_kubernetes: bool,
    /// Move what can move, and go on.
    pub force: bool,
    pub wait_timeout: Option<Duration>,
}

/// The one of a replacement's pair that takes over the pods.
pub(super) struct Heir<'a, S> {
    pub name: &'a str,
    pub settings: &'a S,
    /// `None` until it exists.
    pub child: Option<&'a Child<S>>,
}

impl<'a, S> Heir<'a, S> {
    pub fn existing(name: &'a str, child: &'a Child<S>) -> Self {
        Self { name, settings: &child.settings, child: Some(child) }
    }
}

impl<'a, K: ChildKind> Context<'a, K> {
    fn host(&self) -> Host {
        if self.spec.pods.use_kubernetes { K::host(&self.spec.settings) } else { Host::Nothing }
    }

    /// Whether pods are to be looked after, and the cluster can have any that outlive this run.
    fn minds_pods(&self) -> Planned<K, bool> {
        if matches!(self.host(), Host::Nothing) {
            return Ok(false);
        }
        let lifecycle = self.cluster()?.map(|cluster| &cluster.lifecycle);
        Ok(lifecycle.is_some_and(|it| !it.is_deleting() && !it.has_failed() && !it.is_creating()))
    }

    fn view_for_replacement(&self) -> Planned<K, &'a View> {
        self.have.inside.view.require(Need::Inside(InsideNeed::View), "to move its pods").map(|view| &**view)
    }

    fn view_or_warn(&self, skipped: &str, plan: &mut PlanOf<K>) -> Planned<K, Option<&'a View>> {
        let view =
            self.have.inside.view.or_warn(Need::Inside(InsideNeed::View), skipped, &mut plan.warnings)?;
        Ok(view.map(|view| &**view))
    }

    /// What this run has changed in Kubernetes so far.
    fn changes_made(&self) -> Vec<&'a Change> {
        self.memory.accepted().filter_map(|record| record.write.in_kubernetes()).collect()
    }

    fn append(inner: PodPlan, is_replacement: bool, plan: &mut PlanOf<K>) {
        plan.warnings.extend(inner.warnings);
        plan.unconverged |= inner.unconverged;
        plan.steps.extend(inner.steps.into_iter().map(|step| match step {
            Step::Wait(wait) => Step::Wait(wait.map(|awaited| Pending::Pods(Box::new(awaited)))),
            Step::Write(change) if is_replacement => {
                Step::Write(ChildWrite::Pods(Box::new(change)).replacing())
            }
            Step::Write(change) => Step::Write(ChildWrite::Pods(Box::new(change))),
        }));
    }

    /// Stops a run before its first write if the caller may not move the pods. Check mode only warns, since
    /// plans are often made by an identity that may only read.
    pub(super) fn check_rights(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let mut rights = BTreeSet::new();
        for step in &plan.steps {
            match step {
                Step::Write(write) => rights.extend(write.in_kubernetes().and_then(Change::right)),
                Step::Wait(Wait { pending: Pending::Pods(awaited), .. }) => rights.extend(awaited.rights()),
                Step::Wait(_) => {}
            }
        }
        // A move that has begun goes as far as it can, so that its failure takes back its cordons and pins.
        if rights.is_empty()
            || self.memory.sent().next().is_some()
            || self.is_tagged()
            || self.stand_in()?.is_some()
        {
            return Ok(());
        }
        let (need, skipped) =
            (Need::Inside(InsideNeed::Rights(rights)), "the right to move its pods was not checked");
        if let Some(Some(right)) = self.have.inside.lacking.or_warn(need, skipped, &mut plan.warnings)? {
            plan.missing.get_or_insert(Error::refused(format!(
                "its pods cannot be moved, since this identity may not {right}; grant that, as \
                 AmazonEKSClusterAdminPolicy does (`use_kubernetes: false` goes on without)"
            )));
        }
        Ok(())
    }

    /// Sets or removes [`MOVING_TAG`] on the task's resource.
    fn set_moving_tag(&self, arn: &str, is_set: bool) -> impl Iterator<Item = super::kind::WriteOf<K>> {
        tags::writes(arn, self.spec.resource(), &moving_tag(is_set)).into_iter().map(ChildWrite::Tags)
    }

    /// Whether the task's resource has [`MOVING_TAG`]. A task that leaves Kubernetes alone pays it no heed.
    pub(super) fn is_tagged(&self) -> bool {
        self.spec.pods.use_kubernetes
            && self.have.live().is_some_and(|live| live.tags.contains_key(MOVING_TAG))
    }

    /// Tags the task's resource if `moves` will cordon or pin. Even a task that looks for no stand-in sees that.
    fn tag_ahead_of(&self, moves: &PodPlan, is_replacement: bool, plan: &mut PlanOf<K>) {
        let live = self.have.live().filter(|live| takes_moving_tag(&live.tags));
        if let Some(live) = live.filter(|_| moves.writes().next().is_some()) {
            for write in self.set_moving_tag(&live.arn, true) {
                plan.write(if is_replacement { write.replacing() } else { write });
            }
        }
    }

    /// Removes the tag at the end of `plan`, if the task's resource has it.
    pub(super) fn untag(&self, plan: &mut PlanOf<K>) {
        let Some(live) = self.have.live().filter(|_| self.is_tagged()) else { return };
        for write in self.set_moving_tag(&live.arn, false) {
            if !plan.writes().any(|planned| *planned == write) {
                plan.write(write);
            }
        }
    }

    /// Moves the pods of the task's own resource to its stand-in, ahead of its delete.
    pub(super) fn move_to_stand_in(
        &self,
        heir: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        if !self.minds_pods()? {
            return Ok(());
        }
        let context = match self.stand_in()? {
            Some(_) => format!("it was not deleted, and its stand-in, {}, stays", self.stand_in_resource()),
            None => "it was not deleted".to_owned(),
        };
        let moved = match self.host() {
            Host::Nodes(_) => self.drain_onto(&self.spec.name, heir, plan),
            _ => self.pin_to_stand_in(heir, plan),
        };
        moved.map_err(|stop| stop.within(&context))
    }

    /// Moves the pods of the stand-in to `heir`, and then plans the stand-in's `delete`.
    pub(super) fn leave_stand_in(
        &self,
        heir: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
        delete: impl FnOnce(&mut PlanOf<K>) -> Planned<K, ()>,
    ) -> Planned<K, ()> {
        // Until the heir exists the move is only listed, which a run that is under way has no use for.
        if (heir.child.is_none() && self.memory.sent().next().is_some()) || !self.minds_pods()? {
            return delete(plan);
        }
        let context = format!("its stand-in, {}, stays", self.stand_in_resource());
        if matches!(self.host(), Host::Fargate(_)) {
            return self.roll_off_stand_in(heir, plan, delete).map_err(|stop| stop.within(&context));
        }
        let drained = match heir.child {
            Some(_) => self.drain_onto(&self.spec.stand_in_name(), heir, plan),
            None => self.foresee_drain_of_stand_in(heir, plan),
        };
        drained.map_err(|stop| stop.within(&context))?;
        delete(plan)
    }

    /// Finishes what a run left when it stopped with [`MOVING_TAG`] on a resource that now stays.
    pub(super) fn finish_moving(&self, live: &Child<K::Settings>, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        if !self.is_tagged() || !self.minds_pods()? || self.stand_in()?.is_some() {
            return Ok(());
        }
        let Some(view) = self.view_or_warn("cordons, pins or Pending pods may be left", plan)? else {
            plan.unconverged = true;
            return Ok(());
        };
        match self.host() {
            Host::Nodes(_) => Self::append(converge_kube::drain::undo(view, &self.spec.name), false, plan),
            _ => {
                if live.lifecycle.is_creating() {
                    plan.wait(self.spec.resource().until_active());
                }
                Self::append(self.unpin(view, self.spec.pods.force)?, false, plan);
                let revival = self.revival(view, &live.settings, Some(live));
                let is_still_owed = revival.unconverged;
                Self::append(revival, true, plan);
                if is_still_owed {
                    return Ok(());
                }
            }
        }
        self.untag(plan);
        Ok(())
    }

    /// Whether this run has tried to change something in Kubernetes.
    pub(super) fn has_touched_pods(&self) -> bool {
        self.memory.records().any(|record| record.write.in_kubernetes().is_some())
    }

    /// After a failure, lifts our cordons and takes back our pins.
    pub(super) fn undo_moves(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        if self.has_touched_pods()
            && self.minds_pods()?
            && let Some(view) = self.view_or_warn("its cordons or pins stay until the next run", plan)?
        {
            self.undo(view, plan)?;
        }
        Ok(())
    }

    /// A refusal must not leave nodes cordoned or workloads pinned, whichever run did that. So those are
    /// undone first, and the plan after that is refused again.
    pub(super) fn undo_before(&self, refusal: Error) -> Planned<K, PlanOf<K>> {
        let mut plan = PlanOf::<K> { implies_wait: true, unconverged: true, ..PlanOf::<K>::default() };
        if let Some(view) = self.have.inside.view.known().filter(|_| refusal.kind == Kind::Refused) {
            self.undo(view, &mut plan)?;
        }
        if plan.steps.is_empty() {
            return Err(Stop::Fails(refusal));
        }
        if !self.has_touched_pods() {
            plan.warn(format!("it undoes what an earlier run began, and is then refused: {refusal}"));
        }
        Ok(plan)
    }

    fn undo(&self, view: &View, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let stand_in = self.stand_in()?.filter(|it| !it.lifecycle.is_deleting());
        if matches!(self.host(), Host::Nodes(_)) {
            if stand_in.is_some() {
                Self::append(converge_kube::drain::undo(view, &self.spec.stand_in_name()), false, plan);
            }
            if self.have.live().is_some() {
                Self::append(converge_kube::drain::undo(view, &self.spec.name), false, plan);
                self.untag(plan);
            }
            return Ok(());
        }
        // Once the old profile has gone, the pins are what keeps the pods running.
        let is_untouched = |(old, stand_in): (&Child<K::Settings>, &Child<K::Settings>)| {
            self.replaced().is_none() && old.lifecycle.incarnation <= stand_in.lifecycle.incarnation
        };
        if self.have.live().zip(stand_in).is_some_and(is_untouched) {
            Self::append(self.unpin(view, true)?, false, plan);
            self.untag(plan);
        }
        Ok(())
    }
}

/// The change that sets or removes [`MOVING_TAG`].
pub fn moving_tag(is_set: bool) -> TagChange {
    match is_set {
        true => TagChange { set: [(MOVING_TAG.to_owned(), "true".to_owned())].into(), remove: Vec::new() },
        false => TagChange { set: Tags::new(), remove: vec![MOVING_TAG.to_owned()] },
    }
}

/// Whether a resource with these tags lacks [`MOVING_TAG`], and has room for it.
pub fn takes_moving_tag(tags: &Tags) -> bool {
    !tags.contains_key(MOVING_TAG) && tags.len() < MOST_TAGS
}
