//! The thread that plays EKS's side of a real control plane, and ends EKS's operations as their work gets done.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Link;
use super::fargate::Fargate;
use super::kubelet::{Behaviour, Kubelet};
use super::pods::is_leaving;
use crate::eks::Cluster;
use crate::kube::api::{Api, pod_path};
use crate::kube::mirror::{Mirror, rolls};
use crate::kube::{Kube, text};
use crate::state::{Failure, Job, State};
use crate::timing::Op;

/// How often an eviction that a budget refused is tried again.
const RETRY: Duration = Duration::from_millis(100);

/// An operation of one cluster: its kind, its resource's name and when it started.
pub(super) type JobId = (Op, String, f64);

fn id(job: &Job) -> JobId {
    (job.op, job.name.clone(), job.started)
}

fn link<'a>(state: &'a mut State, arn: &str) -> Option<&'a mut Link> {
    state.endpoints.inside.get_mut(arn)?.real.as_mut()
}

/// Whether an operation that is due must go on, because its nodes or pods have not yet come or gone.
pub(crate) fn is_at_work(state: &State, job: &Job) -> bool {
    let link = state.endpoints.inside.get(&job.cluster).and_then(|inside| inside.real.as_ref());
    matches!(job.op, Op::NodegroupCreate | Op::NodegroupRoll | Op::NodegroupDelete | Op::FargateDelete)
        && link.is_some_and(|link| !link.played.contains(&id(job)))
}

/// How far a roll has come.
struct Roll {
    /// The old nodes that are left, the one being emptied last.
    left: Vec<String>,
    ended: Vec<String>,
    node_began: Instant,
    last_try: Option<Instant>,
}

pub(super) struct Player {
    kube: Kube,
    mirror: Mirror,
    kubelet: Kubelet,
    fargate: Fargate,
    /// By the update's id.
    rolls: HashMap<String, Roll>,
}

impl Player {
    pub fn new(kube: Kube) -> Self {
        let (kubelet, fargate) = (Kubelet::default(), Fargate::default());
        Player { kube, mirror: Mirror::joining_early(), kubelet, fargate, rolls: HashMap::new() }
    }

    pub fn step(&mut self, pods: &[Arc<Value>], behaviour: &Behaviour, api: &mut dyn Api) {
        let (cluster, jobs) = {
            let state = self.kube.shared.lock();
            let jobs =
                state.jobs.iter().filter(|job| job.cluster == self.kube.arn && is_at_work(&state, job));
            (state.eks.clusters.get(&self.kube.arn).cloned(), jobs.map(id).collect::<Vec<_>>())
        };
        let Some(cluster) = cluster else { return };
        self.mirror.sync(&cluster, api);
        self.fargate.step(&cluster, pods, api);
        self.kubelet.step(pods, behaviour, api);
        for job in jobs {
            let outcome = match job.0 {
                Op::NodegroupRoll => self.roll(&cluster, &job.1, behaviour.roll_patience, api),
                _ => Some(Ok(())),
            };
            let Some(outcome) = outcome else { continue };
            let mut state = self.kube.shared.lock();
            match outcome {
                Ok(()) => link(&mut state, &self.kube.arn)
                    .into_iter()
                    .for_each(|link| link.played.push(job.clone())),
                // With `force`, the update succeeds all the same, and the old nodes go with their pods.
                Err(failure) => {
                    state.failures.insert(0, (job.0, failure));
                    state.finish_all(|other| other.cluster == self.kube.arn && id(other) == job);
                }
            }
        }
    }

    /// One step of a roll, and its outcome once it has one. The new nodes have joined. The old ones are cordoned, and
    /// emptied one at a time within the budgets (user guide, "Understand each phase of node updates").
    fn roll(
        &mut self,
        cluster: &Cluster,
        group: &str,
        patience: Duration,
        api: &mut dyn Api,
    ) -> Option<Result<(), Failure>> {
        let Some(update) = rolls(cluster, group, "InProgress").pop() else { return Some(Ok(())) };
        let cordon = |api: &mut dyn Api, nodes: &[String], on: bool| {
            for node in nodes {
                api.call("PATCH", &format!("/api/v1/nodes/{node}"), &json!({"spec": {"unschedulable": on}}));
            }
        };
        let roll = self.rolls.entry(text(&update["id"]).into()).or_insert_with(|| {
            let left = self.mirror.older_than(group, text(&update["id"]));
            cordon(api, &left, true);
            Roll { left, ended: vec![], node_began: Instant::now(), last_try: None }
        });
        let Some(node) = roll.left.last().cloned() else { return Some(Ok(())) };
        if roll.last_try.is_some_and(|last| last.elapsed() < RETRY) {
            return None;
        }
        let pods = api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}"));
        let (daemons, others): (Vec<_>, Vec<_>) =
            pods.iter().partition(|pod| pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet");
        if others.is_empty() {
            api.call("DELETE", &format!("/api/v1/nodes/{node}"), &Value::Null);
            daemons.into_iter().for_each(|pod| api.kill(pod));
            roll.ended.extend(roll.left.pop());
            (roll.node_began, roll.last_try) = (Instant::now(), None);
        } else if roll.node_began.elapsed() > patience {
            cordon(api, &roll.left, false);
            roll.ended.iter().for_each(|node| self.mirror.forget(node));
            let (code, message) = Op::NodegroupRoll.usual_failure();
            return Some(Err(Failure { code: code.into(), message: message.into() }));
        } else {
            for pod in others.into_iter().filter(|pod| !is_leaving(pod)) {
                let metadata = json!({"name": pod["metadata"]["name"]});
                let options = json!({"preconditions": {"uid": pod["metadata"]["uid"]}});
                let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata, "deleteOptions": options});
                api.call("POST", &format!("{}/eviction", pod_path(pod)), &eviction);
            }
            roll.last_try = Some(Instant::now());
        }
        None
    }
}
