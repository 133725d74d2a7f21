//! Handing workloads from one profile of a replacement's pair to the other.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Action, Effect, Result};
use serde_json::json;

use super::{Rollouts, Selector, add_restart, owner_in_words, patch_of, restartable, selects};
use crate::model::{OWN_PIN, PINNED_FOR, PROFILE_LABEL, Pod, Workload};
use crate::steps::{Edit, refuse_unless};
use crate::{Change, Object, PodPlan, View};

const UNPIN: &str = "UnpinWorkload";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal<'a> {
    /// Pin the workloads to this profile.
    Pin(&'a str),
    /// Give them the pin that they had, or none.
    Unpin,
}

#[derive(Clone, Copy)]
pub struct Handover<'a> {
    /// The profile that is being replaced, and its stand-in.
    pub profile: &'a str,
    pub stand_in: &'a str,
    /// The one of the two whose pods have to leave. With `None`, only our pins matter.
    pub from: Option<&'a str>,
    pub goal: Goal<'a>,
    /// The selectors of the one that takes over.
    pub selectors: &'a [Selector],
    /// Move what can move, and leave the rest.
    pub force: bool,
    /// The changes that this run has made so far.
    pub done: &'a [&'a Change],
}

impl Handover<'_> {
    pub fn plan(&self, view: &View) -> Result<PodPlan> {
        let mut plan = PodPlan::default();
        let workloads: BTreeMap<_, _> = view.workloads.iter().map(|it| (&it.object, it)).collect();
        let unpins = self.done.iter().filter(|change| change.action.operation == UNPIN);
        let unpinned: BTreeSet<_> = unpins.map(|change| &change.object).collect();
        let has_begun = |workload: &Workload| match self.goal {
            Goal::Pin(to) => workload.pin() == Some(to) && self.is_marked(workload),
            Goal::Unpin => unpinned.contains(&workload.object) && !self.is_marked(workload),
        };

        // Each workload that has to move, and whether it has pods on the profile that goes.
        let mut moving: BTreeMap<&Object, bool> =
            view.workloads.iter().filter(|it| self.is_marked(it)).map(|it| (&it.object, false)).collect();
        let mut reasons = BTreeMap::new();
        for pod in view.pods.iter().filter(|pod| self.from.is_some() && pod.profile() == self.from) {
            let workload = pod.workload().and_then(|object| workloads.get(&object).copied());
            // A workload with no Ready pod has nothing to lose, and its rollout would never end.
            let runs = if workload.is_some() { pod.is_serving() } else { pod.ends.is_none() };
            if !runs || workload.is_some_and(has_begun) {
                continue;
            }
            match self.mover(view, &workloads, pod) {
                Ok(workload) => {
                    moving.insert(&workload.object, true);
                }
                Err(_) if pod.controller_is("Job") && selects(self.selectors, pod) => {
                    plan.warn(format!("{} loses its running pods with the profile", owner_in_words(pod)));
                }
                Err(why) => {
                    reasons.insert(owner_in_words(pod), why);
                }
            }
        }
        let reasons: Vec<_> = reasons.iter().map(|(owner, why)| format!("{owner}: {why}")).collect();
        refuse_unless(self.force, &reasons, "`force: true` moves the others and goes on", &mut plan)?;

        let waiting = moving.iter().map(|(object, has_pods)| (workloads[object], *has_pods));
        let changes = waiting
            .filter(|(it, _)| !has_begun(it))
            .map(|(it, has_pods)| (it, self.change(view, it, has_pods)));
        let begun = view.workloads.iter().filter(|it| has_begun(it)).collect();
        let rollouts =
            Rollouts { from: self.from.map(str::to_owned), force: self.force, workloads: Vec::new() };
        rollouts.schedule(view, begun, changes.collect(), &mut plan);
        Ok(plan)
    }

    /// Lists a handover that follows other steps: for what has a pin of ours now, and for the workloads
    /// that `earlier` changes will pin. These writes are never sent, since a fresh plan follows those steps.
    pub fn foresee(&self, view: &View, earlier: &[&Change]) -> PodPlan {
        let pinned: BTreeSet<_> = earlier.iter().map(|change| &change.object).collect();
        let on_from = view.pods.iter().filter(|pod| self.from.is_some() && pod.profile() == self.from);
        let there: BTreeSet<_> = on_from.filter(|pod| pod.is_serving()).filter_map(Pod::workload).collect();
        let moves =
            |it: &&Workload| self.is_marked(it) || pinned.contains(&it.object) || there.contains(&it.object);
        let changes = view.workloads.iter().filter(moves).map(|it| (it, self.change(view, it, false)));
        let mut plan = PodPlan::default();
        Rollouts::default().schedule(view, Vec::new(), changes.collect(), &mut plan);
        plan
    }

    fn is_marked(&self, workload: &Workload) -> bool {
        workload.pinned_for.as_deref() == Some(self.profile)
    }

    /// The workload whose rollout moves `pod`, or why it cannot move.
    fn mover<'w>(
        &self,
        view: &View,
        workloads: &BTreeMap<&Object, &'w Workload>,
        pod: &Pod,
    ) -> Result<&'w Workload, String> {
        if !selects(self.selectors, pod) {
            return Err("the new selectors miss it".to_owned());
        }
        let workload = restartable(view, workloads, pod)?;
        if workload.selects_by_pin {
            return Err(format!("its selector has the label {PROFILE_LABEL}, so its pin cannot change"));
        }
        if workload.pin() == Some(self.stand_in) && !self.is_marked(workload) {
            return Err("it is pinned to the stand-in, and not by this module".to_owned());
        }
        Ok(workload)
    }

    fn change(&self, view: &View, workload: &Workload, has_pods: bool) -> Change {
        let (object, mut patch) = (workload.object.clone(), patch_of(workload));
        let (operation, summary, pin) = match self.goal {
            Goal::Pin(to) => {
                if !self.is_marked(workload) {
                    patch["metadata"]["annotations"] =
                        json!({PINNED_FOR: self.profile, OWN_PIN: workload.pin()});
                }
                ("PinWorkload", format!("roll {object} onto Fargate profile {to}"), Some(to))
            }
            Goal::Unpin => {
                // Somebody may have put a pin of their own in the place of ours.
                let is_ours = self.is_marked(workload)
                    && workload.pin().is_some_and(|pin| pin == self.profile || pin == self.stand_in);
                let pin = if is_ours { workload.own_pin.as_deref() } else { workload.pin() };
                if self.is_marked(workload) {
                    patch["metadata"]["annotations"] = json!({PINNED_FOR: null, OWN_PIN: null});
                }
                (UNPIN, format!("roll {object} back to its own choice of Fargate profile"), pin)
            }
        };
        if pin != workload.pin() {
            patch["spec"] = json!({"template": {"metadata": {"labels": {PROFILE_LABEL: pin}}}});
        } else if has_pods {
            add_restart(&mut patch, workload, view.now);
        }
        let action = Action::new(Effect::Update, operation, summary);
        Change { action, object, edit: Edit::Patch(patch), planned_at: view.now }
    }
}
