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

/// A program that a script starts in the background inherits SIGINT as ignored, and bash can then neither
/// trap it nor restore it. So Perl restores it, as at a terminal. It is ignored first, so that every
/// run of these tests shows that.
const AS_AT_A_TERMINAL: &str =
    r#"trap '' INT; exec perl -e '$SIG{INT} = "DEFAULT"; exec @ARGV' bash "$@" <"$0""#;

fn smoke(world: &World, account: &str, input: &str) -> Run {
    let iam = ["eks_iam_role", "eks_oidc_provider"];
    let modules = ["s3_state_bucket", "fargate_profile", "eks_kubeconfig", "eks_cluster"];
    let programs: Vec<_> = modules.into_iter().chain(iam).map(binary).collect();
    let path = format!("{}:{}", programs[0].parent().unwrap().display(), std::env::var("PATH").unwrap());
    let shell = world.program("sh").flag("-c").flag(AS_AT_A_TERMINAL).flag(input);
    let script = shell.flag(workspace_root().join("tests/smoke.sh")).env("PATH", path).raw();
    let subnets = SUBNETS.join(",");
    ["--account", account, "--subnets", &subnets].iter().fold(script, Run::flag)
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
    for said in ["In us-east-1 of account 123456789012", "USD 0.10", "IAM roles", "Passed"] {
        assert!(outcome.stdout.contains(said), "{outcome}");
    }
    for write in
        ["CreateBucket", "CreateRole", "CreateCluster", "CreateOpenIDConnectProvider", "CreateFargateProfile"]
    {
        assert!(outcome.writes().contains(&write), "{outcome}");
    }
    assert!(!world.home().join(".kube").exists());
}

#[test]
fn it_makes_only_the_roles_that_are_not_given() {
    let (cluster, pods) = (["--role-arn", CLUSTER_ROLE], ["--pod-role-arn", POD_ROLE]);
    for (flags, roles, profiles) in
        [([cluster, pods].concat(), 0, 1), (cluster.into(), 0, 0), (pods.into(), 2, 1)]
    {
        let (world, before) = account();
        let outcome = flags.iter().fold(agreed(&world), Run::flag).run();
        assert_eq!((outcome.code, world.snapshot()), (Some(0), before), "{outcome}");
        let made = ["CreateRole", "CreateFargateProfile"]
            .map(|write| world.calls_to(write).iter().filter(|call| call.took_effect).count());
        assert_eq!(made, [roles, profiles], "{outcome}");
        assert_eq!(outcome.requests().contains(&"GetRole"), roles > 0, "{outcome}");
    }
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
