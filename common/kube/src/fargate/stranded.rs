//! Pods that were created while their profile was missing. Fargate never looks at them again, so they stay
//! Pending until they are deleted and their controller makes new ones.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Action, Effect};

use super::{Selector, owner_in_words, selects};
use crate::model::Pod;
use crate::steps::Edit;
use crate::{Change, PodPlan, Type, View, time};

pub struct Revival<'a> {
    /// The new profile, and the stand-in that it had, if any.
    pub profile: &'a str,
    pub stand_in: &'a str,
    pub selectors: &'a [Selector],
    /// When EKS created the new profile, in ISO 8601. `None` lists the deletes that will follow its creation.
    pub created_at: Option<&'a str>,
    /// The changes that this run has made so far.
    pub done: &'a [&'a Change],
}

impl Revival<'_> {
    pub fn plan(&self, view: &View) -> PodPlan {
        let mut plan = PodPlan::default();
        let mut by_owner: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for pod in view.pods.iter().filter(|pod| self.is_stranded(pod) && selects(self.selectors, pod)) {
            if pod.traits.controller.is_some() {
                by_owner.entry(owner_in_words(pod)).or_default().push((pod.object(), pod.uid.clone()));
            } else {
                plan.warn(format!("{pod} has no controller, so it does not start until you create it again"));
            }
        }
        let done: BTreeSet<_> = self.done.iter().map(|change| &change.action.summary).collect();
        for (owner, pods) in by_owner {
            let summary = format!("delete the pods of {owner} that were left Pending, so that they start");
            if !done.contains(&summary) {
                let action = Action::new(Effect::Update, "DeletePendingPods", summary);
                let object = Type::POD.named("", "");
                plan.write(Change { action, object, edit: Edit::Delete(pods), planned_at: view.now });
            }
        }
        plan
    }

    fn is_stranded(&self, pod: &Pod) -> bool {
        let is_waiting = pod.node.is_empty();
        let is_stranded = match pod.profile() {
            None => is_waiting,
            Some(profile) if profile == self.stand_in => is_waiting,
            Some(profile) if profile == self.profile => self.created_at.is_none_or(|created| {
                let is_older = time::parse(created).is_some_and(|created| pod.created < created);
                is_waiting && (is_older || !pod.traits.is_for_fargate)
            }),
            Some(_) => false,
        };
        is_stranded && pod.ends.is_none() && !pod.stays_with_node()
    }
}
