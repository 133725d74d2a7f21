use std::io::Read;
use std::process::Stdio;

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Signal, World, binary, json};

use super::*;

fn creation() -> Value {
    json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "wait": true})
}

#[test]
fn a_signal_ends_in_a_true_result_and_the_next_run_finishes() {
    for (signal, name) in [(Signal::INT, "SIGINT"), (Signal::TERM, "SIGTERM")] {
        let world = World::new();
        world.hold(Op::ClusterCreate);
        let mut running = world.module("eks_cluster").args(creation()).spawn();
        world.wait_for_calls("DescribeCluster", 3);
        running.signal(signal);
        let run = running.wait().failure("interrupted").assert_msg(name).assert_msg("CREATING");
        assert_eq!((run.changed(), run.operations()), (true, vec!["CreateCluster"]));
        world.release(Op::ClusterCreate);
        assert!(world.run("eks_cluster", creation()).assert_unchanged().converged());
    }
}

#[test]
fn a_write_cut_off_before_its_answer_is_warned_of() {
    let world = World::new();
    let hang = world.inject(Fault::HangAfter.on("CreateCluster"));
    let mut running = world.module("eks_cluster").args(creation()).spawn();
    hang.wait_for_hit();
    running.signal(Signal::TERM);
    running.wait().failure("interrupted").assert_warning("may have taken effect");
}

#[test]
fn a_bad_command_line_is_invalid_input() {
    let world = World::new();
    for (word, said) in
        [("--chek", "--chek"), ("missing.json", "missing.json"), (r#"{"name": "a"}"#, "standard input")]
    {
        world.module("eks_cluster").flag(word).run().failure("invalid_input").assert_msg(said);
    }
}

#[test]
fn a_terminal_on_standard_input_gets_the_help() {
    let (keyboard, _screen) = terminal();
    let output = World::new().command(binary("eks_cluster")).stdin(keyboard).output().unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("Usage: eks_cluster")
    );
}

#[test]
fn a_terminal_on_standard_error_shows_progress() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    let (device, mut screen) = terminal();
    let file = world.write("args.json", creation().to_string());
    let child =
        world.command(binary("eks_cluster")).arg(file).stderr(device).stdout(Stdio::piped()).spawn().unwrap();
    world.wait_for_calls("DescribeCluster", 3);
    world.release(Op::ClusterCreate);
    let mut shown = Vec::new();
    // A terminal whose other end has closed reports an error, not an end of file.
    let _ = screen.read_to_end(&mut shown);
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.contains("] waiting for the cluster to become ACTIVE: CREATING"), "{shown}");
    let result: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(result["changed"], true);
}

#[test]
fn ansibles_terminal_gets_the_result_alone() {
    let world = World::new();
    let (device, mut screen) = terminal();
    let file = world
        .write("args.json", merged(creation(), json!({"_ansible_module_name": "eks_cluster"})).to_string());
    let both = device.try_clone().unwrap();
    assert!(
        world
            .command(binary("eks_cluster"))
            .arg(file)
            .stdout(both)
            .stderr(device)
            .status()
            .unwrap()
            .success()
    );
    let mut shown = Vec::new();
    let _ = screen.read_to_end(&mut shown);
    assert_eq!(serde_json::from_slice::<Value>(&shown).unwrap()["changed"], true);
}

#[test]
fn a_log_level_fills_standard_error() {
    let run = World::new()
        .module("eks_cluster")
        .args(harmless(json!({})))
        .env("CONVERGE_LOG", "debug")
        .allow_stderr()
        .run();
    assert!(run.stderr.contains("/clusters/prod: 404"), "{run}");
}
