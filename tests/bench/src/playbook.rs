//! Under `ansible-playbook`: one task with nothing to do, the platform example up and down, and a
//! cluster whose parts start together.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::measure::{median, timed};
use crate::rig::{Programs, Rig, SUBNETS, cluster, role};
use crate::table;
use xtask::dist;
use xtask::workspace::{output, root};

const ROUNDS: usize = 5;
/// A tenth of the real durations keeps the run to a few minutes, and makes Ansible's start and the
/// waiters' shortest pause weigh ten times what they would.
const PLATFORM_SCALE: f64 = 0.1;

pub fn task(programs: &Programs) -> Result<()> {
    let rig = Rig::new(programs, 0.0001)?;
    install_collection(&rig)?;
    rig.prepare("eks_cluster", &cluster("bench"))?;
    let sides = [
        ("community.aws.eks_cluster", cluster("bench"), 8),
        ("converge.aws.eks_cluster", cluster("bench"), 100),
        ("ansible.builtin.debug", json!({"msg": "nothing"}), 100),
    ];
    let tasks = sides.clone().map(|(module, arguments, more)| (json!({module: arguments}), more));
    // Has Python compile what Ansible imports.
    time_play(&rig, "localhost", &[], vec![tasks[0].0.clone()])?;
    let once = || time_play(&rig, "localhost", &[], vec![tasks[1].0.clone()]);
    let unpacking = (once()? - once()?) * 1e3;
    let times = time_no_ops(&rig, "localhost", &[], &tasks)?;
    table("A no-op task in a playbook", &["Task", "ms", "Times faster than the peer"]);
    for ((module, ..), time) in sides.iter().zip(&times) {
        println!("| `{module}` | {time:.0} | {:.0} |", times[0] / time);
    }
    println!(
        "\nThe first task after an install takes {unpacking:.0} ms more, to unpack the binary (one sample)."
    );
    Ok(())
}

/// The milliseconds that each task takes on `host`, from playbooks that hold it once, and `more` times more.
pub fn time_no_ops(rig: &Rig, host: &str, flags: &[String], tasks: &[(Value, usize)]) -> Result<Vec<f64>> {
    let play = |task, count| time_play(rig, host, flags, vec![Value::clone(task); count]);
    let mut samples = vec![Vec::new(); tasks.len()];
    for _ in 0..ROUNDS {
        for ((task, more), samples) in tasks.iter().zip(&mut samples) {
            // The difference leaves out the playbook's start, which is the same for all.
            samples.push((play(task, 1 + more)? - play(task, 1)?) * 1e3 / *more as f64);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

/// The seconds that a playbook of these tasks takes. They must change nothing.
pub fn time_play(rig: &Rig, host: &str, flags: &[String], tasks: Vec<Value>) -> Result<f64> {
    let play = json!([{"hosts": host, "gather_facts": false, "tasks": tasks}]);
    let (seconds, text) = timed(ansible(rig, "ansible-playbook").args(flags).arg(rig.file(&play)?))?;
    ensure!(text.contains("changed=0"), "these tasks were no no-ops: {text}");
    Ok(seconds)
}

pub fn platform(programs: &Programs) -> Result<()> {
    let rig = Rig::new(programs, PLATFORM_SCALE)?;
    install_collection(&rig)?;
    let variables = json!({"output_dir": rig.simulator.scratch()}).to_string();
    let examples = ["platform.yml", "teardown.yml"].map(|name| root().join("playbooks-examples").join(name));
    let (whole, _) =
        timed(ansible(&rig, "ansible-playbook").args(["--extra-vars", &variables]).args(examples))?;

    // Operations that overlap count once.
    let (mut busy, mut reached) = (0.0, 0.0_f64);
    for (started, ended) in rig.operations()? {
        busy += (ended - started.max(reached)).max(0.0);
        reached = reached.max(ended);
    }
    let title = format!("The platform example, up and down, at {PLATFORM_SCALE} of real durations");
    table(&title, &["Playbooks, s", "With an operation running, s", "Over"]);
    println!("| {whole:.1} | {busy:.1} | {:.1} % |", (whole / busy - 1.0) * 100.0);
    Ok(())
}

/// A cluster with 3 node groups, 5 add-ons and 2 profiles, started without `wait` and waited for once.
pub fn together(programs: &Programs) -> Result<()> {
    let rig = Rig::new(programs, PLATFORM_SCALE)?;
    install_collection(&rig)?;
    let profile = |name| {
        let selectors = [json!({"namespace": name})];
        json!({"converge.aws.fargate_profile": {
            "cluster_name": "bench", "name": name, "role_arn": role("eks-pods"), "selectors": selectors,
        }})
    };
    let nodegroup = |name| {
        json!({"converge.aws.eks_nodegroup": {
            "cluster_name": "bench", "name": name, "node_role": role("eks-nodes"), "subnets": SUBNETS,
        }})
    };
    let addon = |name| json!({"converge.aws.eks_addon": {"cluster_name": "bench", "name": name}});
    let mut tasks = vec![json!({"converge.aws.eks_cluster": cluster("bench")}), profile("web")];
    tasks.extend(["system", "general", "batch"].map(nodegroup));
    tasks.extend(["vpc-cni", "kube-proxy", "coredns", "eks-pod-identity-agent", "metrics-server"].map(addon));
    // The second profile waits for its turn behind the first, so it comes last.
    tasks.push(profile("jobs"));
    tasks.push(json!({"converge.aws.eks_cluster_info": {"name": "bench", "wait_until_settled": true}}));
    let play = json!([{"hosts": "localhost", "gather_facts": false, "tasks": tasks}]);
    let (whole, _) = timed(ansible(&rig, "ansible-playbook").arg(rig.file(&play)?))?;

    // The cluster comes first. Then the profiles go one after the other, beside everything else.
    let (mut cluster, mut profiles, mut longest_other) = (0.0, 0.0, 0.0_f64);
    for operation in rig.control("GET", "operations")?.as_array().into_iter().flatten() {
        let [started, ended] = ["started", "ended"].map(|time| operation[time].as_f64().unwrap_or_default());
        match operation["op"].as_str().unwrap_or_default() {
            "ClusterCreate" => cluster += ended - started,
            "FargateCreate" => profiles += ended - started,
            _ => longest_other = longest_other.max(ended - started),
        }
    }
    ensure!(cluster > 0.0 && profiles > 0.0, "the simulator reports no such operations");
    let path = cluster + longest_other.max(profiles);
    let title = format!("A cluster whose parts start together, at {PLATFORM_SCALE} of real durations");
    table(&title, &["Playbook, s", "Critical path, s", "Over"]);
    println!("| {whole:.1} | {path:.1} | {:.1} % |", (whole / path - 1.0) * 100.0);
    Ok(())
}

pub fn install_collection(rig: &Rig) -> Result<()> {
    let built = dist::Builds::Given(rig.programs.binaries.clone());
    let collection = dist::package(built, &rig.simulator.scratch().join("dist"), None)?;
    output(ansible(rig, "ansible-galaxy").args(["collection", "install"]).arg(collection)).map(drop)
}

/// The peer's Ansible runs both sides.
fn ansible(rig: &Rig, program: &str) -> Command {
    let bin = rig.programs.python.parent().unwrap_or(Path::new("."));
    let mut command = rig.simulator.command(bin.join(program));
    command
        .env("ANSIBLE_HOME", rig.simulator.scratch())
        .env("XDG_CACHE_HOME", rig.simulator.scratch().join("controller-cache"))
        .env("ANSIBLE_PIPELINING", "true")
        .env("LC_ALL", "C.UTF-8");
    command
}
