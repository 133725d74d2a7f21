//! Pods. There can be tens of thousands, so what replicas have in common is kept once.

use std::collections::HashSet;
use std::fmt;
use std::rc::Rc;

use converge_common::Result;
use serde::Deserialize;

use super::Labels;
use super::placement::{Placement, Toleration};
use super::resources::Resources;
use super::selector::NodeSelector;
use crate::{Filter, Kube, Meta, Object, Type, time};

/// On a pod it names the Fargate profile that runs it. In a template it pins the pods to that profile.
pub const PROFILE_LABEL: &str = "eks.amazonaws.com/fargate-profile";
/// How long a pod may stay after its grace period. Beyond that, only a finalizer holds it.
const LINGERING: i64 = 30;

#[derive(Clone, Debug)]
pub struct Pod {
    pub(crate) name: String,
    pub(crate) uid: String,
    /// Empty until it is scheduled.
    pub node: String,
    pub(crate) traits: Rc<Traits>,
    /// The names of its PersistentVolumeClaims.
    pub(crate) claims: Vec<String>,
    pub(crate) created: i64,
    pub(crate) is_ready: bool,
    pub(crate) is_pending: bool,
    /// The end of its grace period, if it is being deleted.
    pub(crate) ends: Option<i64>,
    /// Since when the scheduler has found no node for it, and the scheduler's words.
    pub(crate) unschedulable: Option<(i64, String)>,
}

/// What the replicas of a workload share.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Traits {
    pub namespace: String,
    pub labels: Labels,
    pub controller: Option<Controller>,
    pub placement: Placement,
    pub requests: Resources,
    /// Fargate has taken it on. That is decided once, when a pod is created.
    pub is_for_fargate: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Controller {
    pub kind: String,
    pub name: String,
    pub uid: String,
}

/// The traits of the pods that were read so far.
#[derive(Default)]
pub struct Shared(HashSet<Rc<Traits>>);

impl Pod {
    /// The pods that have not finished.
    pub(crate) async fn list(kube: &Kube, filter: Filter<'_>) -> Result<Vec<Self>> {
        let mut shared = Shared::default();
        kube.list(Type::POD, filter, |wire| shared.keep(wire)).await
    }

    pub(crate) fn object(&self) -> Object {
        Type::POD.named(&self.traits.namespace, &self.name)
    }

    pub(crate) fn controller_is(&self, kind: &str) -> bool {
        self.traits.controller.as_ref().is_some_and(|it| it.kind == kind)
    }

    /// The uid of its controller. A pod with none stands for itself.
    pub(crate) fn owner(&self) -> &str {
        self.traits.controller.as_ref().map_or(&self.uid, |controller| &controller.uid)
    }

    /// Its controller, if that is of a kind that is known to keep up a number of replicas.
    pub(crate) fn replicator(&self) -> Option<Object> {
        let Controller { kind, name, .. } = self.traits.controller.as_ref()?;
        let of = [Type::REPLICA_SET, Type::STATEFUL_SET].into_iter().find(|it| it.kind == kind)?;
        Some(of.named(&self.traits.namespace, name))
    }

    /// Whether it belongs to its node, as a DaemonSet's pod and a static pod do.
    pub(crate) fn stays_with_node(&self) -> bool {
        self.controller_is("DaemonSet") || self.controller_is("Node")
    }

    pub(crate) fn is_serving(&self) -> bool {
        self.is_ready && self.ends.is_none()
    }

    pub(crate) fn has_ended(&self, now: i64) -> bool {
        self.ends.is_some_and(|end| now > end + LINGERING)
    }

    pub(crate) fn profile(&self) -> Option<&str> {
        self.traits.labels.get(PROFILE_LABEL).map(String::as_str)
    }

    /// The Deployment or StatefulSet that it would belong to.
    pub fn workload(&self) -> Option<Object> {
        let Traits { namespace, labels, controller, .. } = &*self.traits;
        let Controller { kind, name, .. } = controller.as_ref()?;
        match kind.as_str() {
            "StatefulSet" => Some(Type::STATEFUL_SET.named(namespace, name)),
            "ReplicaSet" => {
                let deployment = name.strip_suffix(labels.get("pod-template-hash")?.as_str())?;
                Some(Type::DEPLOYMENT.named(namespace, deployment.strip_suffix('-')?))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "pod {}/{}", self.traits.namespace, self.name)
    }
}

impl Shared {
    pub fn keep(&mut self, WirePod { metadata, spec, status }: WirePod) -> Option<Pod> {
        if matches!(status.phase.as_str(), "Succeeded" | "Failed") {
            return None;
        }
        let controller = metadata.owner_references.into_iter().find(|owner| owner.controller);
        let traits = Traits {
            namespace: metadata.namespace,
            labels: metadata.labels,
            controller: controller.map(|it| Controller { kind: it.kind, name: it.name, uid: it.uid }),
            requests: spec.requests(),
            is_for_fargate: spec.scheduler_name == "fargate-scheduler",
            placement: Placement {
                selector: spec.node_selector,
                affinity: spec.affinity.node_affinity.required.node_selector_terms,
                tolerations: spec.tolerations,
            },
        };
        let traits = self.0.get(&traits).cloned().unwrap_or_else(|| Rc::new(traits));
        self.0.insert(traits.clone());
        let seconds = |time: &Option<String>| time.as_deref().and_then(time::parse);
        let rejection = status.conditions.iter().find(|it| it.reason == "Unschedulable");
        Some(Pod {
            name: metadata.name,
            uid: metadata.uid,
            node: spec.node_name,
            traits,
            claims: spec.volumes.into_iter().filter_map(|it| Some(it.claim?.claim_name)).collect(),
            created: seconds(&metadata.creation_timestamp).unwrap_or(0),
            is_ready: Condition::holds(&status.conditions, "Ready"),
            is_pending: status.phase == "Pending",
            ends: seconds(&metadata.deletion_timestamp),
            unschedulable: rejection
                .map(|it| (seconds(&it.last_transition_time).unwrap_or(0), it.message.clone())),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<String>,
}

impl Condition {
    pub fn holds(conditions: &[Self], kind: &str) -> bool {
        conditions.iter().any(|it| it.kind == kind && it.status == "True")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WirePod {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    scheduler_name: String,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    overhead: Resources,
    volumes: Vec<PodVolume>,
}

impl Spec {
    /// What the scheduler counts. Sidecars run beside the containers, and other init containers before them.
    fn requests(&self) -> Resources {
        let is_sidecar = |it: &&Container| it.restart_policy == "Always";
        let mut total = Resources::one_pod();
        for container in self.containers.iter().chain(self.init_containers.iter().filter(is_sidecar)) {
            total.combine(&container.resources.requests, u64::saturating_add);
        }
        self.init_containers.iter().for_each(|it| total.combine(&it.resources.requests, u64::max));
        total.combine(&self.overhead, u64::saturating_add);
        total
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: NodeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    resources: ContainerResources,
    restart_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerResources {
    requests: Resources,
}

#[derive(Deserialize)]
struct PodVolume {
    #[serde(rename = "persistentVolumeClaim")]
    claim: Option<Claim>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Claim {
    claim_name: String,
}
