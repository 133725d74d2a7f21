//! Plays every node's kubelet: pods become Ready and deletions end. No container runs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::pods::{is_leaving, is_ready};
use crate::kube::api::{Api, pod_path};
use crate::kube::{objects, text};

/// What a test can change about the nodes while they run.
#[derive(Clone)]
pub(super) struct Behaviour {
    pub start_delay: Duration,
    pub stop_delay: Duration,
    pub may_start: Arc<dyn Fn(&Value) -> bool + Send + Sync>,
    /// How long a roll tries to empty one node.
    pub roll_patience: Duration,
}

impl Default for Behaviour {
    fn default() -> Self {
        Behaviour {
            start_delay: Duration::ZERO,
            stop_delay: Duration::ZERO,
            may_start: Arc::new(|_| true),
            roll_patience: Duration::from_secs(60),
        }
    }
}

#[derive(Default)]
pub(super) struct Kubelet {
    /// When each pod was first seen on a node, and when it was first seen leaving.
    since: HashMap<(String, bool), Instant>,
}

impl Kubelet {
    pub fn step(&mut self, pods: &[Arc<Value>], behaviour: &Behaviour, api: &mut dyn Api) {
        for pod in pods.iter().filter(|pod| !pod["spec"]["nodeName"].is_null() && !is_ready(pod)) {
            let (key, phase) =
                ((text(&pod["metadata"]["uid"]).into(), is_leaving(pod)), &pod["status"]["phase"]);
            let age = self.since.entry(key).or_insert_with(Instant::now).elapsed();
            if is_leaving(pod) {
                if age >= behaviour.stop_delay && !is_still_charged(pod, api) {
                    api.kill(pod);
                }
                continue;
            }
            let starts = age >= behaviour.start_delay && (behaviour.may_start)(pod);
            if phase != "Pending" && !(starts && phase == "Running") {
                continue;
            }
            // A pod that was bound to a node just as that ended is collected, and never runs.
            let node = format!("/api/v1/nodes/{}", text(&pod["spec"]["nodeName"]));
            if api.call("GET", &node, &Value::Null).0 == 404 {
                api.kill(pod);
                continue;
            }
            let metadata = json!({"resourceVersion": pod["metadata"]["resourceVersion"]});
            let patch = json!({"metadata": metadata, "status": objects::running(starts)});
            api.call("PATCH", &format!("{}/status", pod_path(pod)), &patch);
        }
    }
}

/// Whether a budget's controller has yet to notice that this StatefulSet's pod is ending. If the pod went now, the
/// budget would take its successor, which has the same name, for an evicted pod for two minutes (`disruptedPods` in
/// the API reference of PodDisruptionBudgetStatus). A real pod takes long enough to end.
fn is_still_charged(pod: &Value, api: &mut dyn Api) -> bool {
    let metadata = &pod["metadata"];
    let budgets = format!("/apis/policy/v1/namespaces/{}/poddisruptionbudgets", text(&metadata["namespace"]));
    metadata["ownerReferences"][0]["kind"] == "StatefulSet"
        && api
            .list(&budgets)
            .iter()
            .any(|it| it["status"]["disruptedPods"][text(&metadata["name"])].is_string())
}
