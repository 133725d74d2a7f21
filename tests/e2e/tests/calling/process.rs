use std::io::Read;
use std::process::Stdio;

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Signal, World, binary, json};
use rustix::pty;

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

/// A terminal: the end that a program is given, and the end that shows what it wrote.
fn terminal() -> (std::fs::File, std::fs::File) {
    let screen = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
    rustix::io::fcntl_setfd(&screen, rustix::io::FdFlags::CLOEXEC).unwrap();
    pty::grantpt(&screen).unwrap();
    pty::unlockpt(&screen).unwrap();
    let path = pty::ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
    let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
    (rustix::fs::open(path, flags, rustix::fs::Mode::empty()).unwrap().into(), screen.into())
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
fn secrets_reach_neither_results_nor_logs() {
    let world = World::new();
    let (secret, token) = ("s3cr3t/AAAAAAAAAAAAAAAA", "t0k3n+BBBBBBBBBBBBBBBB");
    let keys = json!({"access_key": "AKIAOTHER", "secret_key": secret, "session_token": token});
    let echo = format!("The canonical string should have been x-amz-security-token:{token} with {secret}");
    world.inject(Fault::error(403, "InvalidSignatureException", &echo).on_any().always());
    let inputs = [
        harmless(keys.clone()),
        harmless(merged(&keys, json!({"aws_secret_key": format!("{secret}2"), "wait": "maybe"}))),
        harmless(json!({"secret_key": [secret]})),
        harmless(json!({"endpoint_url": format!("http://me:{token}@127.0.0.1:1")})),
    ];
    for args in inputs {
        let run =
            world.module("eks_cluster").args(args).env("CONVERGE_LOG", "trace").allow_stderr().diff().run();
        let shown = format!("{}{}", run.stdout, run.stderr);
        assert!(run.failed() && !shown.contains("s3cr3t") && !shown.contains("t0k3n"), "{run}");
    }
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
