//! Draining a node group: its time beside `kubectl drain` on a real control plane, and the cost of its
//! plan in a large cluster. The simulator runs in this process, which also plays the nodes.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use converge_sim::kube::{ControlPlane, objects};
use converge_sim::{Config, Sim};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::measure::{median, timed, usage};
use crate::rig::Programs;
use crate::table;
use xtask::tools;
use xtask::workspace::output;

const NODES: usize = 10;
const WORKLOADS: usize = 5;
const REPLICAS: usize = 10;
const PODS_PER_NODE: usize = 50;
const ROUNDS: usize = 3;

pub fn compare(programs: &Programs) -> Result<()> {
    tools::install([tools::named("kubernetes")?])?;
    let kubectl = tools::program("kubernetes", "kubectl")?.context("kubectl is not installed")?;
    let plane = ControlPlane::start(kubectl.parent().context("kubectl is in no folder")?)?;
    let title = format!(
        "Draining {NODES} nodes of {WORKLOADS} Deployments with {REPLICAS} pods each, which start in 1 s"
    );
    table(&title, &["`maxUnavailable`", "Converge s", "Fewest Ready", "`kubectl drain` s", "Fewest Ready"]);
    for unavailable in [1, 5, REPLICAS] {
        let (ours, our_fewest) = drain(programs, &plane, unavailable, None)?;
        let (theirs, their_fewest) = drain(programs, &plane, unavailable, Some(&kubectl))?;
        println!("| {unavailable} | {ours:.1} | {our_fewest} | {theirs:.1} | {their_fewest} |");
    }
    drop(plane);

    table(
        "Planning the drain of a group that runs every pod",
        &["Pods", "Nodes", "CPU ms", "Requests", "MiB"],
    );
    [1_000, 10_000].into_iter().try_for_each(|pods| plan(programs, pods))
}

struct Cluster<'a> {
    programs: &'a Programs,
    sim: Sim,
    home: TempDir,
}

impl<'a> Cluster<'a> {
    fn new(programs: &'a Programs) -> Result<Self> {
        let sim = Sim::start(Config { scale: 0.0, ..Config::default() })?;
        sim.active_cluster("bench");
        Ok(Self { programs, sim, home: TempDir::new()? })
    }

    fn add_group(&self, name: &str, nodes: usize) {
        let sizes = json!({"minSize": nodes, "desiredSize": nodes, "maxSize": nodes});
        self.sim.active_nodegroup(
            "bench",
            name,
            json!({"scalingConfig": sizes, "instanceTypes": ["m7i.4xlarge"]}),
        );
    }

    /// A command that reaches the simulator, and sees nothing of the user's.
    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            command.env_remove(name);
        }
        command.envs(self.sim.env()).env("HOME", self.home.path()).current_dir(self.home.path());
        command
    }

    fn module(&self, name: &str, arguments: &Value) -> Result<Command> {
        let file = self.home.path().join(format!("{name}.json"));
        fs::write(&file, arguments.to_string())?;
        let mut command = self.command(&self.programs.binaries.join(name));
        command.arg(file);
        Ok(command)
    }

    fn remove_blue(&self) -> Result<Command> {
        self.module("eks_nodegroup", &json!({"name": "blue", "cluster_name": "bench", "state": "absent"}))
    }
}

/// The seconds that `kubectl`, or else our module, takes, and the fewest Ready pods that a workload had.
/// Ours includes the wait for the last pods to be Ready, and the call that deletes the group.
fn drain(
    programs: &Programs,
    plane: &Arc<ControlPlane>,
    unavailable: usize,
    kubectl: Option<&Path>,
) -> Result<(f64, usize)> {
    let cluster = Cluster::new(programs)?;
    cluster.add_group("blue", NODES);
    let kube = plane.attach(&cluster.sim, "bench");
    let names: Vec<_> = (0..WORKLOADS).map(|number| format!("shop/web-{number}")).collect();
    for name in &names {
        kube.run(objects::deployment(name, REPLICAS));
        kube.run(objects::budget(name, json!({"maxUnavailable": unavailable})));
    }
    cluster.add_group("green", NODES);
    kube.sync();
    kube.set_start_delay(Duration::from_secs(1));
    kube.set_stop_delay(Duration::from_millis(500));
    let counts: Vec<_> = names.iter().map(|name| kube.watch_ready(name)).collect();

    let mut command = cluster.remove_blue()?;
    if let Some(kubectl) = kubectl {
        output(&mut cluster.module("eks_kubeconfig", &json!({"name": "bench"}))?)?;
        command = cluster.command(kubectl);
        command.args(["drain", "--selector=eks.amazonaws.com/nodegroup=blue", "--ignore-daemonsets"]);
    }
    let (seconds, _) = timed(&mut command)?;
    let evicted =
        cluster.sim.calls().iter().filter(|call| call.operation == "EvictPod" && call.took_effect).count();
    ensure!(evicted == WORKLOADS * REPLICAS, "{evicted} pods were evicted");
    Ok((seconds, counts.iter().map(|count| count.lowest()).min().unwrap_or(0)))
}

fn plan(programs: &Programs, pods: usize) -> Result<()> {
    let (cluster, nodes) = (Cluster::new(programs)?, pods / PODS_PER_NODE);
    cluster.add_group("blue", nodes);
    cluster.add_group("green", nodes);
    let kube = cluster.sim.kube("bench");
    let blue = kube.nodes_of("blue");
    for (number, node) in (0..pods).zip(blue.iter().cycle()) {
        let workload = format!("web-{}", number / REPLICAS);
        kube.create(pod(&workload, number, node["metadata"]["name"].as_str().unwrap_or_default()));
        if number % REPLICAS == 0 {
            let mut budget = objects::budget(&format!("shop/{workload}"), json!({"maxUnavailable": 1}));
            budget["status"] = json!({
                "observedGeneration": 1, "expectedPods": REPLICAS, "currentHealthy": REPLICAS,
                "desiredHealthy": REPLICAS - 1, "disruptionsAllowed": 1,
            });
            kube.create(budget);
        }
    }
    let mut command = cluster.remove_blue()?;
    command.arg("--check");
    let drained = output(&mut command)?.matches("\"DrainNode\"").count();
    ensure!(drained == nodes, "the plan drains {drained} of {nodes} nodes");
    let requests = cluster.sim.calls().len();
    let used: Vec<_> = (0..ROUNDS).map(|_| usage(&command)).collect::<Result<_>>()?;
    let cpu = median(used.iter().map(|it| it.cpu_seconds * 1e3).collect());
    let mib = median(used.iter().map(|it| it.peak_mib).collect());
    println!("| {pods} | {} | {cpu:.0} | {requests} | {mib:.1} |", 2 * nodes);
    Ok(())
}

/// A Deployment's pod of about 8 KB, as real ones are.
fn pod(workload: &str, number: usize, node: &str) -> Value {
    let mut pod = objects::pod(&format!("shop/{workload}-{number}"), node);
    pod["metadata"]["labels"] = json!({"app": workload, "pod-template-hash": "5d8f", "team": "shop"});
    let owner = json!({"kind": "ReplicaSet", "name": format!("{workload}-5d8f"), "uid": workload, "controller": true});
    pod["metadata"]["ownerReferences"] = json!([owner]);
    let toleration = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute"});
    pod["spec"]["tolerations"] =
        json!(["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(toleration));
    let container = &mut pod["spec"]["containers"][0];
    container["resources"] = json!({"requests": {"cpu": "100m", "memory": "256Mi"}});
    container["env"] =
        (0..80).map(|index| json!({"name": format!("SETTING_{index}"), "value": "x".repeat(60)})).collect();
    pod
}
