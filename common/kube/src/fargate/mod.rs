//! Moving pods on Fargate, which gives a pod its profile and its version once, when the pod is created.
//!
//! So they move by a rollout of their workload. Of the profiles that select a pod, the one that its
//! template pins wins, and else the first by name.

mod handover;
mod rollouts;
mod stranded;

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Action, Effect};
use serde_json::{Value, json};
use wildmatch::WildMatch;

pub use handover::{Goal, Handover};
pub use rollouts::Rollouts;
pub use stranded::Revival;

use crate::model::{Labels, Pod, RESTARTED_AT, Workload};
use crate::steps::{Edit, first_few};
use crate::{Change, PodPlan, View, time};

/// One of a profile's selectors.
#[derive(Clone, Debug)]
pub struct Selector {
    pub namespace: String,
    pub labels: Labels,
}

fn selects(selectors: &[Selector], pod: &Pod) -> bool {
    let fits = |pattern: &str, text: &str| WildMatch::new(pattern).matches(text);
    let has = |(key, value): (&String, &String)| {
        pod.traits.labels.iter().any(|it| fits(key, it.0) && fits(value, it.1))
    };
    selectors.iter().any(|it| fits(&it.namespace, &pod.traits.namespace) && it.labels.iter().all(has))
}

/// A pod's workload, or else its controller, in words.
fn owner_in_words(pod: &Pod) -> String {
    match (pod.workload(), &pod.traits.controller) {
        (Some(workload), _) => workload.to_string(),
        (None, Some(it)) => format!("{} {}/{}", it.kind, pod.traits.namespace, it.name),
        (None, None) => pod.to_string(),
    }
}

/// A patch of `workload` that changes nothing yet.
fn patch_of(workload: &Workload) -> Value {
    json!({"metadata": {"resourceVersion": workload.revision}})
}

/// Makes `patch` restart the pods, as `kubectl rollout restart` does.
fn add_restart(patch: &mut Value, workload: &Workload, now: i64) {
    // The time is in whole seconds, and one that the template has had already would restart nothing.
    let at = workload.restarted_at.map_or(now, |last| now.max(last + 1));
    patch["spec"]["template"]["metadata"]["annotations"] = json!({RESTARTED_AT: time::format(at)});
}

/// Restarts the workloads that have pods on these Fargate `nodes`, so that they get the control plane's
/// `version`. What cannot be restarted safely is named in a warning. `done` is what this run has changed.
pub fn restart(view: &View, nodes: &BTreeSet<&str>, version: &str, done: &[&Change]) -> PodPlan {
    let workloads: BTreeMap<_, _> = view.workloads.iter().map(|it| (&it.object, it)).collect();
    let begun: BTreeSet<_> = done.iter().map(|change| &change.object).collect();
    let (mut changes, mut left) = (BTreeMap::new(), BTreeMap::new());
    for pod in view.pods.iter().filter(|pod| nodes.contains(pod.node.as_str()) && pod.is_serving()) {
        match restartable(view, &workloads, pod) {
            Ok(workload) if begun.contains(&workload.object) => {}
            Ok(workload) => {
                let (object, mut patch) = (workload.object.clone(), patch_of(workload));
                add_restart(&mut patch, workload, view.now);
                let action =
                    Action::new(Effect::Update, "RestartWorkload", format!("restart {object} at {version}"));
                let change = Change { action, object, edit: Edit::Patch(patch), planned_at: view.now };
                changes.insert(&workload.object, (workload, change));
            }
            Err(why) => {
                left.insert(owner_in_words(pod), why);
            }
        }
    }
    let mut plan = PodPlan::default();
    if !left.is_empty() {
        let left: Vec<_> = left.iter().map(|(owner, why)| format!("{owner}: {why}")).collect();
        plan.warn(format!(
            "some Fargate pods keep their version until you restart them: {}",
            first_few(&left)
        ));
    }
    let begun = view.workloads.iter().filter(|it| begun.contains(&it.object)).collect();
    Rollouts::default().schedule(view, begun, changes.into_values().collect(), &mut plan);
    plan
}

/// The Fargate nodes whose pods [`restart`] would leave as they are.
pub fn unrestartable_nodes(view: &View) -> BTreeSet<&str> {
    let workloads = view.workloads.iter().map(|it| (&it.object, it)).collect();
    let stays = |pod: &&Pod| pod.profile().is_some() && restartable(view, &workloads, pod).is_err();
    view.pods.iter().filter(stays).map(|pod| pod.node.as_str()).collect()
}

/// The workload whose rollout would safely replace `pod`, or why there is none.
fn restartable<'a>(
    view: &View,
    workloads: &BTreeMap<&crate::Object, &'a Workload>,
    pod: &Pod,
) -> Result<&'a Workload, String> {
    match pod.workload().and_then(|object| workloads.get(&object).copied()) {
        Some(workload) => workload.obstacle(&view.budgets).map_or(Ok(workload), Err),
        None if pod.traits.controller.is_none() => {
            Err("it has no controller, so nothing would start it again".to_owned())
        }
        None => Err("only a Deployment or a StatefulSet can be rolled".to_owned()),
    }
}
