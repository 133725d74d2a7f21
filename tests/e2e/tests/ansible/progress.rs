//! What a wait shows while it lasts: under Ansible, and in a log.

use std::fs::{self, File};
use std::process::Stdio;

use converge_e2e::network::{CLUSTER_ROLE, SUBNETS};
use converge_e2e::{Fault, Op, Value, World, json, merged};

use crate::ansible::controller::{Controller, assert_hides, assert_shows, succeed};

on_both_cores!(a_long_wait_shows_as_it_goes_unless_no_log, a_short_wait_shows_nothing);

fn creation(name: &str) -> Value {
    json!({"name": name, "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "wait": true})
}

fn a_long_wait_shows_as_it_goes_unless_no_log(ansible: Controller) {
    ansible.hold(Op::ClusterCreate);
    let local = json!({"ansible_connection": "local"});
    let become_ = merged(&local, ansible.become_with_home(&ansible.home()));
    // The silent host starts first, so its ten seconds are over when the others' are.
    let hosts = json!({"all": {"hosts": {"hidden": local, "plain": local, "sudo": become_}}});
    let task = json!({
        "converge.aws.eks_cluster": creation("{{ inventory_hostname }}"),
        "no_log": "{{ inventory_hostname == 'hidden' }}",
    });
    let play = json!([{"hosts": "all", "gather_facts": false, "tasks": [task]}]);
    let mut playbook = ansible.playbook(ansible.write("play.yml", play.to_string()), &json!({}));
    playbook.arg("--inventory").arg(ansible.write("hosts.json", hosts.to_string()));
    let screen = File::create(ansible.path("screen")).unwrap();
    let running = playbook.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(screen).spawn().unwrap();

    let shown = || fs::read_to_string(ansible.path("screen")).unwrap();
    let shows_wait = |host: &str| {
        let start = format!("progress: [{host}] [0:");
        shown().lines().any(|line| line.starts_with(&start) && line.ends_with(": CREATING"))
    };
    ansible.wait_until("both waits show", || shows_wait("plain") && shows_wait("sudo"));
    ansible.release(Op::ClusterCreate);
    let done = running.wait_with_output().unwrap();
    let stdout = String::from_utf8_lossy(&done.stdout);
    assert!(done.status.success(), "{stdout}{}", shown());
    assert_shows(&shown(), "progress: [plain] CreateCluster: ");
    assert_hides(&shown(), "hidden");
    assert_hides(&stdout, "progress:");
}

fn a_short_wait_shows_nothing(ansible: Controller) {
    let call = ["localhost", "-m", "converge.aws.eks_cluster", "-a", &creation("prod").to_string()];
    let output = succeed(ansible.tool("ansible").args(call));
    assert_shows(&output, "CHANGED");
    assert_hides(&output, "progress:");
}

#[test]
fn the_log_has_a_status_once_however_often_it_is_polled() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    let run = world.module("eks_cluster").args(creation("prod")).env("CONVERGE_LOG", "info");
    let running = run.allow_stderr().spawn();
    world.wait_for_calls("DescribeCluster", 6);
    world.release(Op::ClusterCreate);
    let run = running.wait().assert_changed();
    assert_eq!(run.stderr.matches(": CREATING").count(), 1, "{run}");
    assert_shows(&run.stderr, "CreateCluster: ");
}

#[test]
fn a_read_that_is_being_retried_counts_as_a_wait() {
    let world = World::new();
    world.active_cluster("prod");
    world.inject(Fault::error(500, "ServerException", "try later").on("DescribeCluster"));
    let run = world.module("eks_cluster").args(json!({"name": "prod"})).env("CONVERGE_LOG", "info");
    assert_shows(&run.allow_stderr().run().assert_unchanged().stderr, "waiting for another try: ");
}

#[test]
fn progress_goes_to_a_pipe_and_never_into_a_file() {
    let world = World::new();
    let file = world.write("notes", "mine");
    world
        .module("eks_cluster")
        .args(creation("prod"))
        .env("CONVERGE_PROGRESS_PIPE", &file)
        .run()
        .assert_changed();
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}
