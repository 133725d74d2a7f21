//! Moving pods before their nodes or their profile go. All but `asking` and `faults` run on a real control plane.

mod asking;
mod fargate;
mod faults;
mod kills;
mod nodes;
mod rights;
mod stuck;
mod upgrade;

use std::time::Duration;

use converge_e2e::kube::{Kube, ReadyCount, RealCluster, objects};
use converge_e2e::network::{NODE_ROLE, POD_ROLE, SUBNETS};
use converge_e2e::{Config, Outcome, Value, World, json, merged, programs};

const NODEGROUP: &str = "eks_nodegroup";
const PROFILE: &str = "fargate_profile";
const UPGRADE: &str = "eks_upgrade";
const PIN: &str = "eks.amazonaws.com/fargate-profile";

/// The cluster `prod` at 1.32, in a world where operations end as soon as their work is done.
fn prod() -> World {
    let world = World::with(Config { scale: 0.0, ..Config::default() });
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world
}

/// Puts real Kubernetes behind `prod`. Pods take long enough to start for a dip to show.
fn attach(world: &World) -> Option<RealCluster> {
    let kube = programs::real_cluster(world, "prod")?;
    kube.set_start_delay(Duration::from_millis(50));
    Some(kube)
}

/// A group that cannot grow.
fn add_group(world: &World, name: &str, nodes: usize, extra: Value) {
    let sizes = json!({"scalingConfig": {"minSize": nodes, "desiredSize": nodes, "maxSize": nodes}});
    world.active_nodegroup("prod", name, merged(sizes, extra));
}

/// A task that replaces the group `blue`.
fn replace_blue(disk_size: usize, extra: Value) -> Value {
    let task = json!({
        "name": "blue", "cluster_name": "prod", "node_role": NODE_ROLE, "subnets": SUBNETS, "disk_size": disk_size,
        "replace": true,
    });
    merged(task, extra)
}

fn remove_blue(extra: Value) -> Value {
    merged(json!({"name": "blue", "cluster_name": "prod", "state": "absent", "wait": true}), extra)
}

/// A task that replaces a profile with one that selects `shop` and one more namespace.
fn replace_profile(name: &str, namespace: &str, extra: Value) -> Value {
    let selectors = json!([{"namespace": "shop"}, {"namespace": namespace}]);
    let task = json!({"name": name, "cluster_name": "prod", "role_arn": POD_ROLE, "selectors": selectors, "replace": true});
    merged(task, extra)
}

/// Runs a workload, with a budget that lets one of its pods go.
fn run_with_budget(kube: &RealCluster, workload: Value) {
    let name =
        format!("{}/{}", workload["metadata"]["namespace"], workload["metadata"]["name"]).replace('"', "");
    let least = workload["spec"]["replicas"].as_u64().unwrap() - 1;
    kube.run(workload);
    kube.run(objects::budget(&name, json!({"minAvailable": least})));
}

/// A Deployment and a StatefulSet of three pods each, of which two must stay Ready.
struct Shop([(String, ReadyCount); 2]);

impl Shop {
    fn open(kube: &RealCluster, namespace: &str) -> Self {
        let [web, db] = ["web", "db"].map(|name| format!("{namespace}/{name}"));
        run_with_budget(kube, objects::deployment(&web, 3));
        run_with_budget(kube, objects::stateful_set(&db, 3));
        Self([web, db].map(|name| (name.clone(), kube.watch_ready(&name))))
    }

    #[track_caller]
    fn assert_kept_its_budgets(&self, kube: &RealCluster) {
        for (name, count) in &self.0 {
            kube.wait_ready(name, 3);
            assert!(count.lowest() >= 2, "{name} went down to {} Ready pods", count.lowest());
        }
    }

    #[track_caller]
    fn assert_went_down(&self) {
        for (name, count) in &self.0 {
            assert!(count.lowest() < 2, "{name} kept its budget, so the test shows nothing");
        }
    }
}

fn summaries(run: &Outcome) -> Vec<&str> {
    run["actions"].as_array().unwrap().iter().map(|action| action["summary"].as_str().unwrap()).collect()
}

/// Check mode lists just what the real run then does, and a second run does not even call Kubernetes.
#[track_caller]
fn converges(world: &World, module: &str, task: &Value) -> Outcome {
    let plan = world.check(module, task).assert_changed();
    let real = world.run(module, task).assert_changed();
    assert_eq!(summaries(&plan), summaries(&real), "{real}");
    let again = world.run(module, task).assert_unchanged();
    assert!(again.calls.iter().all(|call| call.service != converge_e2e::Service::Kube), "{again}");
    real
}

fn cordoned(kube: &Kube) -> Vec<Value> {
    let nodes = kube.list("/api/v1/nodes").into_iter().filter(|node| node["spec"]["unschedulable"] == true);
    nodes.map(|node| node["metadata"]["name"].clone()).collect()
}

/// No node or workload has a mark of ours, no template a pin but `own_pins`, and nothing in EKS our tag.
#[track_caller]
fn assert_no_marks(world: &World, kube: &Kube, own_pins: &[&str]) {
    let paths = ["/api/v1/nodes", "/apis/apps/v1/deployments", "/apis/apps/v1/statefulsets"];
    let objects: Vec<_> = paths.into_iter().flat_map(|path| kube.list(path)).collect();
    for metadata in objects.iter().map(|object| &object["metadata"]) {
        assert!(!metadata["annotations"].to_string().contains("converge/"), "a mark is left: {metadata}");
    }
    let pins = objects.iter().filter_map(|it| it["spec"]["template"]["metadata"]["labels"][PIN].as_str());
    assert_eq!(pins.collect::<Vec<_>>(), own_pins);
    assert!(!world.snapshot().to_string().contains("converge:moving-pods"), "the tag is left");
}
