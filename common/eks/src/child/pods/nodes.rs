//! When a node group is drained, and onto what.

use converge_common::Error;
use converge_kube::drain::{self, Drain, Group};
use converge_kube::{Asked, PodPlan, View};

use super::reads::shape;
use super::{Heir, Host, InsideNeed};
use crate::child::{ChildKind, ChildWrite, Context, Need, PlanOf, Planned};

impl<K: ChildKind> Context<'_, K> {
    /// Drains one of a replacement's pair.
    pub(super) fn drain_onto(
        &self,
        group: &str,
        heir: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let view = self.view_for_replacement()?;
        // A run that was killed may have been draining in the other direction.
        if heir.child.is_some() && !plan.writes().any(|write| write.in_kubernetes().is_some()) {
            Self::append(drain::undo(view, heir.name), true, plan);
        }
        if !drain::is_needed(view, group) {
            return Ok(());
        }
        let known = self.have.inside.groups.require(Need::Inside(InsideNeed::Groups))?;
        let mut groups = known.all.clone();
        // Its room is judged once the steps that make it or change it are over.
        if !plan.steps.is_empty() {
            groups.retain(|it| it.name != heir.name);
            groups.push(Group { is_coming: true, ..known.group(heir.name, shape::<K>(heir.settings)) });
        }
        let drained = self.drain(view, group, &groups, "`force: true` moves the others and goes on")?;
        if group == self.spec.name {
            self.tag_ahead_of(&drained, true, plan);
        }
        Self::append(drained, true, plan);
        Ok(())
    }

    /// Lists the drain of the stand-in, which follows the creation of `successor`.
    pub(super) fn foresee_drain_of_stand_in(
        &self,
        successor: &Heir<'_, K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let (view, stand_in) = (self.view_for_replacement()?, self.spec.stand_in_name());
        let takes_pods = self.have.live().is_some() && drain::is_needed(view, &self.spec.name);
        if takes_pods || drain::is_needed(view, &stand_in) {
            let running = view.nodes.iter().filter(|node| node.group() == Some(stand_in.as_str())).count();
            let coming = if takes_pods { shape::<K>(successor.settings).desired_size } else { 0 };
            Self::append(drain::foresee(&stand_in, coming.max(running as u32)), true, plan);
        }
        Ok(())
    }

    /// Drains the task's group or its stand-in for `state: absent`.
    pub(in crate::child) fn drain_before_removal(&self, name: &str, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        if !matches!(self.host(), Host::Nodes(_)) || !self.minds_pods()? {
            return Ok(());
        }
        // Once a drain has begun, silence means that it has failed. And throttling passes.
        let asked = &self.have.inside.view;
        let is_throttled = matches!(asked, Asked::CannotAsk(error) if error.status == Some(429));
        if !self.spec.pods.force && (self.has_touched_pods() || self.is_tagged() || is_throttled) {
            asked.require(Need::Inside(InsideNeed::View), "to drain it before its delete")?;
        }
        let view = self.view_or_warn("it is not drained before its delete", plan)?;
        let Some(view) = view.filter(|view| drain::is_needed(view, name)) else { return Ok(()) };
        let mut groups = self.have.inside.groups.require(Need::Inside(InsideNeed::Groups))?.all.clone();
        let stand_in = self.stand_in()?.map(|_| self.spec.stand_in_name());
        for group in &mut groups {
            group.is_leaving |= group.name == self.spec.name || Some(&group.name) == stand_in.as_ref();
        }
        if drain::is_last(view, name, &groups) {
            return Ok(());
        }
        let remedy =
            "`force: true` moves the others and goes on, and eks_cluster's `cascade` deletes a whole cluster";
        let drained =
            self.drain(view, name, &groups, remedy).map_err(|error| error.within("it was not deleted"))?;
        if name == self.spec.name {
            self.tag_ahead_of(&drained, false, plan);
        }
        Self::append(drained, false, plan);
        Ok(())
    }

    /// EKS would launch new nodes, try for 15 minutes to evict such a pod, and then fail.
    pub(in crate::child) fn check_roll(&self, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let has_rolled = self.memory.accepted().any(|record| matches!(record.write, ChildWrite::Update(_)));
        if self.spec.pods.force
            || has_rolled
            || !matches!(self.host(), Host::Nodes(_))
            || !self.minds_pods()?
        {
            return Ok(());
        }
        let (need, skipped) =
            (Need::Inside(InsideNeed::RollObstacle), "its disruption budgets were not checked");
        match self.have.inside.roll_obstacle.or_warn(need, skipped, &mut plan.warnings)? {
            Some(Some(obstacle)) => {
                let cause =
                    format!("its roll would fail: {obstacle} (`force: true` overrides disruption budgets)");
                Err(Error::refused(cause).into())
            }
            _ => Ok(()),
        }
    }

    fn drain(&self, view: &View, group: &str, groups: &[Group], remedy: &str) -> Result<PodPlan, Error> {
        let (options, done) = (self.spec.pods, self.changes_made());
        let drain = Drain {
            group,
            names_nodes: group == self.spec.name,
            groups,
            force: options.force,
            remedy,
            wait_timeout: options.wait_timeout,
            done: &done,
        };
        drain.plan(view)
    }
}
