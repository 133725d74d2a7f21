//! The release's example playbooks and script, as users copied them.

use std::{env, fs};

use converge_e2e::network::VPC;
use converge_e2e::{World, binary, json};

use crate::ansible::controller::{Controller, assert_hides, assert_shows, changed_tasks, succeed};
use crate::compat::fixture;

/// Runs these playbooks in turn, and returns how many tasks have changed something.
#[track_caller]
fn play(ansible: &Controller, names: &[&str]) -> usize {
    let paths = names.iter().map(|name| fixture(&format!("v0.2.0/examples/{name}.yml")));
    let mut playbook = ansible.tool("ansible-playbook");
    playbook.arg("--extra-vars").arg(json!({"output_dir": ansible.path("out")}).to_string());
    changed_tasks(&succeed(playbook.args(paths)))
}

/// `PATH`, with the folder of these modules first.
fn path_with(modules: &[&str]) -> String {
    let programs: Vec<_> = modules.iter().map(|name| binary(name)).collect();
    format!("{}:{}", programs[0].parent().unwrap().display(), env::var("PATH").unwrap())
}

#[test]
fn the_playbooks_build_upgrade_and_remove_a_platform() {
    let Some(ansible) = Controller::new("ansible-oldest") else { return };
    let building = ["state-bucket", "platform", "parallel-profiles", "upgrade"];
    assert!(play(&ansible, &building) > 0);
    assert_eq!(ansible.nodegroup("platform", "system").unwrap()["version"], "1.34");
    assert_eq!(ansible.fargate_profile("platform", "previews").unwrap()["status"], "ACTIVE");
    let written = |name| fs::read_to_string(ansible.path("out").join(name)).unwrap();
    assert_shows(&written("backend.tfbackend"), "bucket = \"platform-state-123456789012\"");
    assert_shows(&written("kubeconfig"), "cluster/platform");

    let writes = ansible.writes();
    assert_eq!((play(&ansible, &building), ansible.writes()), (0, writes));

    assert_eq!(play(&ansible, &["teardown"]), 2);
    assert_eq!(ansible.cluster("platform"), None);
    assert_hides(&written("kubeconfig"), "cluster/platform");
}

#[test]
fn the_playbooks_move_patch_and_adopt_nodes() {
    let Some(ansible) = Controller::new("ansible-oldest") else { return };
    ansible.active_cluster_with("platform", json!({"version": "1.32"}));
    ansible.active_nodegroup("platform", "system", json!({"amiType": "AL2_x86_64"}));
    let (al2023, release) = ("AL2023_x86_64_STANDARD", "1.32.99-20990101");
    assert_eq!(play(&ansible, &["al2023"]), 1);
    ansible.publish_release(al2023, "1.32", release);
    play(&ansible, &["patch", "adopt"]);
    let group = ansible.nodegroup("platform", "system").unwrap();
    assert_eq!([&group["amiType"], &group["releaseVersion"]], [al2023, release]);
    assert_shows(&fs::read_to_string(ansible.path("out/adopted.yml")).unwrap(), "converge.aws.eks_nodegroup");
}

#[test]
fn the_playbooks_build_and_remove_a_fargate_cluster() {
    let Some(ansible) = Controller::new("ansible-oldest") else { return };
    play(&ansible, &["fargate"]);
    assert_eq!(ansible.addon("serverless", "coredns").unwrap()["status"], "ACTIVE");
    assert!(ansible.role("serverless-app").is_some());

    ansible.add_leftovers("serverless");
    play(&ansible, &["fargate-teardown"]);
    ansible.try_delete_vpc(VPC).unwrap();
    let left = ansible.snapshot();
    for kind in ["clusters", "roles", "oidcProviders"] {
        assert!(left[kind].as_object().is_none_or(|all| all.is_empty()), "{}", left[kind]);
    }
}

#[test]
fn the_drift_check_keeps_its_exit_statuses() {
    let world = World::new();
    world.active_cluster("prod");
    for (extra, status) in [("tags", 0), ("logging", 3), ("loging", 1)] {
        let value = if extra == "tags" { json!({}) } else { json!(["audit"]) };
        let file = world.write("eks_cluster.json", json!({"name": "prod", extra: value}).to_string());
        let mut check = world.command("bash");
        check.arg(fixture("v0.2.0/examples/drift.sh")).arg(file).env("PATH", path_with(&["eks_cluster"]));
        assert_eq!(check.output().unwrap().status.code(), Some(status), "{extra}");
    }
}

#[test]
fn the_script_builds_repeats_and_removes_a_platform() {
    let world = World::new();
    let path = path_with(&["s3_state_bucket", "eks_cluster", "fargate_profile"]);
    let output = succeed(world.command("bash").arg(fixture("v0.2.0/examples/demo.sh")).env("PATH", path));
    let count = |outcome: &str| output.lines().filter(|line| line.starts_with(outcome)).count();
    assert_eq!((count("changed "), count("ok "), count("FAILED")), (7, 5, 0), "{output}");
    assert_shows(&output, "Kubernetes answers at https://127.0.0.1:");
    let left = world.snapshot();
    assert_eq!((&left["clusters"], &left["buckets"]), (&json!({}), &json!({})));
}
