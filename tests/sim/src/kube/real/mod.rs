//! A simulated cluster with real Kubernetes behind its endpoint.

mod client;
mod fargate;
mod kubelet;
mod plane;
mod player;
mod pods;
mod processes;

use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(super) use client::Client;
use kubelet::Behaviour;
pub use plane::ControlPlane;
pub(crate) use player::is_at_work;
use player::{JobId, Player};
pub use pods::ReadyCount;
pub use processes::{Processes, free_port};
use serde_json::Value;

use super::{Kube, objects, text};
use crate::Sim;
use crate::api::wait_until;

/// How often EKS's state is looked at while no pod changes.
const TICK: Duration = Duration::from_millis(15);

/// A case that panics must not take the later ones with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the simulator knows of the control plane behind a cluster.
pub(super) struct Link {
    pub client: Arc<Client>,
    /// The operations whose work inside the cluster is done.
    played: Vec<JobId>,
}

#[derive(Default)]
struct Controls {
    behaviour: Mutex<Behaviour>,
    steps: AtomicUsize,
    stop: AtomicBool,
}

/// A cluster's turn on a [`ControlPlane`], which ends when this is dropped. It dereferences to the cluster's
/// [`Kube`]. A workload is named as in [`objects`].
pub struct RealCluster {
    kube: Kube,
    controls: Arc<Controls>,
    player: Option<JoinHandle<()>>,
    plane: Arc<ControlPlane>,
}

impl ControlPlane {
    /// Waits for its turn, empties the control plane, and puts it behind the endpoint of a cluster that exists.
    #[track_caller]
    pub fn attach(self: &Arc<Self>, sim: &Sim, cluster: &str) -> RealCluster {
        let kube = sim.kube(cluster);
        self.take_turn(&kube);
        let mut real = RealCluster { kube, controls: Arc::default(), player: None, plane: self.clone() };
        self.empty();
        let link = Link { client: self.client.clone(), played: vec![] };
        real.shared.lock().endpoints.inside.entry(real.arn.clone()).or_default().real = Some(link);

        let (mut player, controls) = (Player::new(real.kube.clone()), real.controls.clone());
        let (client, pods) = (self.client.clone(), self.pods.clone());
        real.player = Some(thread::spawn(move || {
            while !controls.stop.load(SeqCst) {
                let pods = pods.next(TICK);
                let behaviour = lock(&controls.behaviour).clone();
                player.step(&pods, &behaviour, &mut &*client);
                controls.steps.fetch_add(1, SeqCst);
            }
        }));
        real.sync();
        real
    }
}

impl Drop for RealCluster {
    fn drop(&mut self) {
        self.controls.stop.store(true, SeqCst);
        if let Some(player) = self.player.take() {
            // Its panic has been printed, and has failed the case by a wait that ran out.
            let _ = player.join();
        }
        self.shared.lock().endpoints.inside.remove(&self.arn);
        self.plane.end_turn();
    }
}

impl Deref for RealCluster {
    type Target = Kube;

    fn deref(&self) -> &Kube {
        &self.kube
    }
}

impl RealCluster {
    /// Waits until the nodes are those of EKS's groups. Only seeding needs it: a module's operations wait for theirs.
    pub fn sync(&self) {
        let steps = self.controls.steps.load(SeqCst);
        wait_until("the nodes to follow EKS", || self.controls.steps.load(SeqCst) >= steps + 2);
    }

    /// Creates an object. Waits until a workload's replicas are Ready, or until a budget has a status.
    #[track_caller]
    pub fn run(&self, object: Value) -> Value {
        self.sync();
        let created = self.create(object);
        let name =
            format!("{}/{}", text(&created["metadata"]["namespace"]), text(&created["metadata"]["name"]));
        if let Some(replicas) = created["spec"]["replicas"].as_u64() {
            self.wait_ready(&name, replicas as usize);
        }
        let is_current = |status: &Value| match text(&created["kind"]) {
            "Deployment" | "StatefulSet" => {
                status["availableReplicas"].as_u64().unwrap_or(0) == created["spec"]["replicas"]
            }
            "DaemonSet" => {
                status["observedGeneration"] == 1 && status["numberReady"] == status["desiredNumberScheduled"]
            }
            "PodDisruptionBudget" => status["observedGeneration"] == 1 || status["conditions"].is_array(),
            _ => true,
        };
        wait_until(&format!("the status of {name}"), || {
            self.reread(&created).is_some_and(|object| is_current(&object["status"]))
        });
        created
    }

    /// Waits until exactly this many of a workload's pods are Ready.
    #[track_caller]
    pub fn wait_ready(&self, workload: &str, count: usize) {
        self.plane.pods.catch_up(&self.plane.client);
        wait_until(&format!("{count} Ready pods of {workload}"), || self.plane.pods.ready(workload) == count);
    }

    /// A workload's pods that are not being deleted, Ready or not.
    #[track_caller]
    pub fn pods_of(&self, workload: &str) -> Vec<Value> {
        let (namespace, name) = objects::split(workload);
        let mut found = self.list(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{name}"));
        found.retain(|pod| !pods::is_leaving(pod));
        found
    }

    /// Starts counting a workload's Ready pods.
    pub fn watch_ready(&self, workload: &str) -> ReadyCount {
        ReadyCount::start(&self.plane.pods, &self.plane.client, workload)
    }

    /// How long a pod on a node takes to become Ready. None at first.
    pub fn set_start_delay(&self, delay: Duration) {
        lock(&self.controls.behaviour).start_delay = delay;
    }

    /// How long a deleted pod takes to go. None at first.
    pub fn set_stop_delay(&self, delay: Duration) {
        lock(&self.controls.behaviour).stop_delay = delay;
    }

    /// Keeps the pods for which this is false Running and not Ready. Pods that are Ready stay so.
    pub fn set_may_start(&self, may_start: impl Fn(&Value) -> bool + Send + Sync + 'static) {
        lock(&self.controls.behaviour).may_start = Arc::new(may_start);
    }

    /// How long a roll tries to empty a node before `PodEvictionFailure`: a minute here, and 15 on AWS.
    pub fn set_roll_patience(&self, patience: Duration) {
        lock(&self.controls.behaviour).roll_patience = patience;
    }
}
