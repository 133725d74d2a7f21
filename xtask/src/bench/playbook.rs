//! Under `ansible-playbook`: one task with nothing to do, and the platform example up and down.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;

use super::measure::{median, timed};
use super::rig::{Programs, Rig, cluster};
use super::table;
use crate::dist;
use crate::workspace::{output, root};

const ROUNDS: usize = 5;
/// A tenth of the real durations keeps the run to a few minutes, and makes Ansible's start and the
/// waiters' shortest pause weigh ten times what they would.
const PLATFORM_SCALE: f64 = 0.1;

pub fn task(programs: &Programs) -> Result<()> {
    let rig = Rig::new(programs, 0.0001)?;
    install_collection(&rig)?;
    rig.prepare("eks_cluster", &cluster("bench"))?;
    let play = |module: &str, arguments: &serde_json::Value, tasks: usize| -> Result<f64> {
        let play = json!([{"hosts": "localhost", "gather_facts": false, "tasks": vec![json!({module: arguments}); tasks]}]);
        let (seconds, text) = timed(ansible(&rig, "ansible-playbook").arg(rig.file(&play)?))?;
        ensure!(text.contains("changed=0"), "these tasks were no no-ops: {text}");
        Ok(seconds)
    };
    let sides = [
        ("community.aws.eks_cluster", cluster("bench"), 8),
        ("converge.aws.eks_cluster", cluster("bench"), 100),
        ("ansible.builtin.debug", json!({"msg": "nothing"}), 100),
    ];
    let mut samples = vec![Vec::new(); sides.len()];
    for _ in 0..ROUNDS {
        for ((module, arguments, more), samples) in sides.iter().zip(&mut samples) {
            // The difference leaves out the playbook's start, which is the same for all.
            samples.push(
                (play(module, arguments, 1 + more)? - play(module, arguments, 1)?) * 1e3 / *more as f64,
            );
        }
    }
    let times: Vec<f64> = samples.into_iter().map(median).collect();
    table("A no-op task in a playbook", &["Task", "ms", "Times faster than the peer"]);
    for ((module, ..), time) in sides.iter().zip(&times) {
        println!("| `{module}` | {time:.0} | {:.0} |", times[0] / time);
    }
    Ok(())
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

fn install_collection(rig: &Rig) -> Result<()> {
    let built = dist::Builds::Given(rig.programs.binaries.clone());
    let packages = dist::package(built, &rig.simulator.scratch().join("dist"))?;
    output(ansible(rig, "ansible-galaxy").args(["collection", "install"]).arg(packages.collection)).map(drop)
}

/// The peer's Ansible runs both sides.
fn ansible(rig: &Rig, program: &str) -> Command {
    let bin = rig.programs.python.parent().unwrap_or(Path::new("."));
    let mut command = rig.simulator.command(bin.join(program));
    command
        .env("ANSIBLE_HOME", rig.simulator.scratch())
        .env("ANSIBLE_PIPELINING", "true")
        .env("LC_ALL", "C.UTF-8");
    command
}
