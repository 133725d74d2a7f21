//! The release's example playbooks and script, as users copied them.

use std::{env, fs};

use converge_e2e::{World, binary, json};

use crate::ansible::controller::{Controller, assert_hides, assert_shows, changed_tasks, succeed};
use crate::compat::fixture;

#[test]
fn the_playbooks_build_upgrade_and_remove_a_platform() {
    let Some(ansible) = Controller::new("ansible-oldest") else { return };
    let play = |names: &[&str]| {
        let paths: Vec<_> = names.iter().map(|name| fixture(&format!("examples/{name}.yml"))).collect();
        let mut playbook = ansible.tool("ansible-playbook");
        playbook.arg("--extra-vars").arg(json!({"output_dir": ansible.path("out")}).to_string());
        changed_tasks(&succeed(playbook.args(paths)))
    };
    let building = ["state-bucket", "platform", "parallel-profiles", "upgrade"];
    assert!(play(&building) > 0);
    assert_eq!(ansible.nodegroup("platform", "system").unwrap()["version"], "1.34");
    assert_eq!(ansible.fargate_profile("platform", "previews").unwrap()["status"], "ACTIVE");
    let written = |name| fs::read_to_string(ansible.path("out").join(name)).unwrap();
    assert_shows(&written("backend.tfbackend"), "bucket = \"platform-state-123456789012\"");
    assert_shows(&written("kubeconfig"), "cluster/platform");

    let writes = ansible.writes();
    assert_eq!((play(&building), ansible.writes()), (0, writes));

    assert_eq!(play(&["teardown"]), 2);
    assert_eq!(ansible.cluster("platform"), None);
    assert_hides(&written("kubeconfig"), "cluster/platform");
}

#[test]
fn the_script_builds_repeats_and_removes_a_platform() {
    let world = World::new();
    let [module, ..] = ["s3_state_bucket", "eks_cluster", "fargate_profile"].map(binary);
    let path = format!("{}:{}", module.parent().unwrap().display(), env::var("PATH").unwrap());
    let output = succeed(world.command("bash").arg(fixture("examples/demo.sh")).env("PATH", path));
    let count = |outcome: &str| output.lines().filter(|line| line.starts_with(outcome)).count();
    assert_eq!((count("changed "), count("ok "), count("FAILED")), (7, 5, 0), "{output}");
    assert_shows(&output, "Kubernetes answers at https://127.0.0.1:");
    let left = world.snapshot();
    assert_eq!((&left["clusters"], &left["buckets"]), (&json!({}), &json!({})));
}
