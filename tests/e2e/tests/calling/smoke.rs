//! The script behind `cargo xtask smoke`, against the simulator.

use std::io::Write;

use converge_e2e::network::*;
use converge_e2e::{Op, Outcome, Run, Signal, World, binary};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::*;

/// An account with a cluster and a bucket of its own, which must survive.
fn account() -> (World, Value) {
    let world = World::new();
    world.active_cluster("prod");
    world.create_bucket("state");
    let before = world.snapshot();
    (world, before)
}

fn smoke(world: &World, account: &str, input: &str) -> Run {
    let programs = ["s3_state_bucket", "fargate_profile", "eks_kubeconfig", "eks_cluster"].map(binary);
    let path = format!("{}:{}", programs[0].parent().unwrap().display(), std::env::var("PATH").unwrap());
    let shell = world.program("sh").flag("-c").flag(r#"exec bash "$@" <"$0""#).flag(input);
    let script = shell.flag(workspace_root().join("tests/smoke.sh")).env("PATH", path).raw();
    let subnets = SUBNETS.join(",");
    let flags =
        ["--account", account, "--role-arn", CLUSTER_ROLE, "--subnets", &subnets, "--pod-role-arn", POD_ROLE];
    flags.iter().fold(script, Run::flag)
}

fn agreed(world: &World) -> Run {
    smoke(world, ACCOUNT, "/dev/null").flag("--yes")
}

fn typing(world: &World, answer: &str) -> Outcome {
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&terminal).and_then(|()| unlockpt(&terminal)).unwrap();
    let name = ptsname(&terminal, Vec::new()).unwrap();
    let mut run = smoke(world, ACCOUNT, name.to_str().unwrap()).spawn();
    world.wait_until("the question", || !run.is_running() || run.stderr().contains("Type yes"));
    assert_eq!(world.writes(), [""; 0]);
    let mut keyboard = std::fs::File::from(terminal);
    writeln!(keyboard, "{answer}").unwrap();
    run.wait()
}

#[test]
fn it_says_what_it_will_do_and_leaves_the_account_as_it_was() {
    let (world, before) = account();
    let outcome = typing(&world, "yes");
    assert_eq!((outcome.code, world.snapshot()), (Some(0), before), "{outcome}");
    for said in ["In us-east-1 of account 123456789012", "USD 0.10", "Passed"] {
        assert!(outcome.stdout.contains(said), "{outcome}");
    }
    for write in ["CreateBucket", "CreateCluster", "CreateFargateProfile"] {
        assert!(outcome.writes().contains(&write), "{outcome}");
    }
    assert!(!world.home().join(".kube").exists());
}

#[test]
fn it_writes_nothing_without_a_yes_or_in_another_account() {
    let world = World::new();
    assert_eq!(typing(&world, "").assert_no_write().code, Some(2));
    assert_eq!(smoke(&world, ACCOUNT, "/dev/null").run().assert_no_write().code, Some(2));
    let elsewhere = smoke(&world, OTHER_ACCOUNT, "/dev/null").flag("--yes").run().assert_no_write();
    assert!(elsewhere.failed() && !elsewhere.stdout.contains("this creates"), "{elsewhere}");
}

#[test]
fn it_cleans_up_after_a_failure() {
    let (world, before) = account();
    world.fail_next(Op::FargateCreate);
    let outcome = agreed(&world).run();
    assert!(outcome.stderr.contains("fargate_profile failed"), "{outcome}");
    assert_eq!((outcome.code, world.snapshot()), (Some(1), before), "{outcome}");
}

#[test]
fn it_cleans_up_after_ctrl_c() {
    let (world, before) = account();
    world.hold(Op::ClusterCreate);
    let mut run = agreed(&world).spawn();
    world.wait_for_calls("CreateCluster", 1);
    run.signal(Signal::INT);
    world.release(Op::ClusterCreate);
    let outcome = run.wait();
    assert_eq!((outcome.code, world.snapshot()), (Some(130), before), "{outcome}");
}
