//! Draining a node group: cordon its nodes, evict its pods within their budgets, and wait until the
//! pods that take their place are Ready.

mod evictions;
mod fit;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use converge_common::{Action, Effect, Result, Timeout, Wait};
use serde_json::json;

pub use evictions::Evictions;
pub use fit::{Group, Shape};

use crate::model::{CORDONED, DRAINING_UNTIL, Node, Pod};
use crate::steps::{Edit, first_few, refuse_unless};
use crate::{Awaited, Change, PodPlan, Type, View, time};

const DRAIN: &str = "DrainNode";
/// How long a drain counts as under way after its run last said so, in seconds.
const LEASE: i64 = 60;
/// How long a pod may find no node before that counts as final, in seconds. The scheduler tries again
/// within seconds; an autoscaler needs minutes.
const PATIENCE: i64 = 30;
const PATIENCE_FOR_GROWTH: i64 = 600;

pub struct Drain<'a> {
    pub group: &'a str,
    /// Summaries name each node. Those of a stand-in do not, since check mode cannot know its nodes.
    pub names_nodes: bool,
    /// The cluster's node groups, this one included.
    pub groups: &'a [Group],
    /// Move what can move, and leave the rest.
    pub force: bool,
    /// The ways past a pod that cannot move.
    pub remedy: &'a str,
    pub wait_timeout: Option<Duration>,
    /// The changes that this run has made so far.
    pub done: &'a [&'a Change],
}

/// Whether `group` has pods to move, or a drain of it has begun. If not, it needs no drain.
pub fn is_needed(view: &View, group: &str) -> bool {
    view.nodes_of(group).any(Node::is_marked) || !view.pods_to_move(group).is_empty()
}

/// Whether the pods of `group` have nowhere to go, now or later, so that its removal is a teardown.
pub fn is_last(view: &View, group: &str, groups: &[Group]) -> bool {
    let leaving: Vec<_> = groups.iter().filter(|it| it.is_leaving).map(|it| it.name.as_str()).collect();
    let stays = |name: Option<&str>| name.is_none_or(|name| name != group && !leaving.contains(&name));
    view.pools.as_ref().is_some_and(Vec::is_empty)
        && !groups.iter().any(|it| stays(Some(&it.name)))
        && !view.nodes.iter().any(|node| stays(node.group()) && !node.taints.iter().any(|it| it.repels()))
}

/// A group that some run is draining at this moment, if any.
pub fn under_way(view: &View) -> Option<&str> {
    // A time that is further ahead than any run would set is not believed.
    let is_current = |until: i64| (view.now..=view.now + 2 * LEASE).contains(&until);
    view.nodes.iter().filter(|node| node.draining_until.is_some_and(is_current)).find_map(Node::group)
}

/// The pods whose budgets would make a roll of `group` fail, each with the reason, if there are any.
pub fn blocks_roll(view: &View, group: &str) -> Option<String> {
    let mut vetoes = BTreeMap::new();
    for pod in view.pods_to_move(group).into_iter().filter(|pod| pod.ends.is_none()) {
        if let Some(veto) = view.budgets.veto(pod) {
            vetoes.entry(veto).or_insert(pod);
        }
    }
    let reasons: Vec<_> =
        vetoes.iter().map(|(veto, pod)| format!("{pod} cannot be evicted: {veto}")).collect();
    (!reasons.is_empty()).then(|| first_few(&reasons))
}

/// Takes our marks off the nodes of `group`, and lifts the cordons that are ours.
pub fn undo(view: &View, group: &str) -> PodPlan {
    let mut plan = PodPlan::default();
    for node in view.nodes_of(group).filter(|node| node.is_marked()) {
        let marks = json!({CORDONED: null, DRAINING_UNTIL: null});
        let mut patch = json!({"metadata": {"resourceVersion": node.revision, "annotations": marks}});
        if node.cordon_is_ours {
            patch["spec"] = json!({"unschedulable": null});
        }
        let action =
            Action::new(Effect::Update, "UncordonNode", format!("undo the drain of node {}", node.name));
        plan.write(Change { action, object: node.object(), edit: Edit::Patch(patch), planned_at: view.now });
    }
    plan
}

/// Lists the drain of a group that does not exist yet. These writes are never sent, since a fresh
/// plan follows the group's creation.
pub fn foresee(group: &str, nodes: u32) -> PodPlan {
    let mut plan = PodPlan::default();
    for _ in 0..nodes {
        let (action, object) = (action(group, None), Type::NODE.named("", ""));
        plan.write(Change { action, object, edit: Edit::Patch(json!({})), planned_at: 0 });
    }
    plan
}

fn action(group: &str, node: Option<&str>) -> Action {
    let node = node.map_or("a node".to_owned(), |name| format!("node {name}"));
    Action::new(Effect::Delete, DRAIN, format!("drain {node} of node group {group}"))
}

/// How many of these pods each controller has, without those that are ending.
fn replicas<'a>(pods: &[&'a Pod]) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    for pod in pods.iter().copied() {
        *counts.entry(pod.owner()).or_default() += usize::from(pod.ends.is_none());
    }
    counts
}

impl Drain<'_> {
    pub fn plan(&self, view: &View) -> Result<PodPlan> {
        let mut plan = PodPlan::default();
        let nodes: Vec<_> = view.nodes_of(self.group).collect();
        let ours = self.done.iter().filter(|change| change.action.operation == DRAIN);
        let begun: BTreeMap<_, _> = ours.map(|change| (&change.object.name, change.planned_at)).collect();
        let since = nodes.iter().filter_map(|node| begun.get(&node.name)).min().copied().unwrap_or(view.now);

        let mut pods = view.pods_to_move(self.group);
        let mut reasons = BTreeMap::new();
        let replicas = replicas(&pods);
        pods.retain(|pod| match self.obstacle(view, pod, replicas[pod.owner()], since, &mut plan) {
            Ok(moves) => moves,
            Err(why) => {
                reasons.entry(why).or_insert(*pod);
                false
            }
        });
        let seating = fit::seat(view, self, &pods);
        let homeless: BTreeSet<_> = seating.homeless.iter().map(|(pod, _)| &pod.uid).collect();
        pods.retain(|pod| !homeless.contains(&pod.uid));
        for (pod, why) in &seating.homeless {
            reasons.entry(why.clone()).or_insert(*pod);
        }
        let reasons: Vec<_> = reasons.iter().map(|(why, pod)| format!("{pod}: {why}")).collect();
        refuse_unless(self.force, &reasons, self.remedy, &mut plan)?;
        plan.warnings.extend(seating.warning);

        // Every node is cordoned before the first eviction, so that no pod has to move twice.
        let is_done = |node: &Node| node.is_cordoned && node.is_marked() && begun.contains_key(&node.name);
        for node in nodes.iter().filter(|node| !is_done(node)) {
            plan.write(self.cordon(node, view.now));
        }
        let patience = if seating.can_grow { PATIENCE_FOR_GROWTH } else { PATIENCE };
        let patience = self.wait_timeout.map_or(patience, |limit| patience.min(limit.as_secs() as i64 / 4));
        let evictions = Evictions::new(self, view, &pods, seating.probe, since, patience);
        if evictions.has_work(view) {
            // Its clock starts again whenever a pod has moved.
            let what = format!("the drain of node group {}", self.group);
            plan.wait(Wait::new(Timeout::Queue, what, Awaited::Drain(evictions)));
        }
        Ok(plan)
    }

    /// Whether `pod` is to be evicted, or why it cannot be. Its controller has `replicas` pods to move.
    fn obstacle(
        &self,
        view: &View,
        pod: &Pod,
        replicas: usize,
        since: i64,
        plan: &mut PodPlan,
    ) -> Result<bool, String> {
        if pod.ends.is_some() {
            return Ok(true);
        }
        if pod.traits.controller.is_none() {
            return Err("it has no controller, so nothing would start it again".to_owned());
        }
        if let Some(veto) = view.budgets.veto(pod) {
            return Err(veto);
        }
        if let Some(retries) = view.jobs.get(pod.owner()).filter(|retries| retries.left < replicas) {
            let why = "its Job has too few retries left, so an eviction fails it";
            if !retries.is_scheduled {
                return Err(why.to_owned());
            }
            plan.warn(format!("{pod} does not run again until its CronJob's next turn, since {why}"));
        }
        if !(pod.created > since && pod.traits.placement.ignores_cordons()) {
            return Ok(true);
        }
        // Evicting it again would only bring it back again.
        let why = "it tolerates a cordon, and came back to the group after its eviction";
        if !view.budgets.of(pod).is_empty() {
            return Err(why.to_owned());
        }
        plan.warn(format!("{pod} ends with its node and starts again elsewhere, since {why}"));
        Ok(false)
    }

    fn cordon(&self, node: &Node, now: i64) -> Change {
        let marks = json!({DRAINING_UNTIL: time::format(now + LEASE)});
        let mut patch = json!({"metadata": {"resourceVersion": node.revision, "annotations": marks}});
        if !node.is_cordoned {
            patch["metadata"]["annotations"][CORDONED] = json!("true");
            patch["spec"] = json!({"unschedulable": true});
        }
        let action = action(self.group, self.names_nodes.then_some(node.name.as_str()));
        Change { action, object: node.object(), edit: Edit::Patch(patch), planned_at: now }
    }
}
