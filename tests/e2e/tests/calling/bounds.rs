//! Replies that never end, and pipes that do not block.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::Duration;

use converge_e2e::network::*;
use converge_e2e::{Fault, World, binary};

use super::*;

#[test]
fn a_large_result_arrives_whole_through_pipes_that_do_not_block() {
    let world = World::new();
    let entry = |number| json!({"principal_arn": format!("arn:aws:iam::123456789012:role/team-{number}")});
    let entries: Vec<Value> = (0..3000).map(entry).collect();
    let args =
        json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "access_entries": entries});
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    theirs.set_nonblocking(true).unwrap();
    let [stdin, stdout] = [(); 2].map(|()| OwnedFd::from(theirs.try_clone().unwrap()));
    drop(theirs);
    let mut child =
        world.command(binary("eks_cluster")).arg("--check").stdin(stdin).stdout(stdout).spawn().unwrap();

    // The pauses let the module find its input empty, and later its output full.
    sleep(Duration::from_millis(300));
    ours.write_all(args.to_string().as_bytes()).unwrap();
    ours.shutdown(std::net::Shutdown::Write).unwrap();
    let mut output = vec![0];
    ours.read_exact(&mut output).unwrap();
    sleep(Duration::from_millis(100));
    ours.read_to_end(&mut output).unwrap();

    assert!(child.wait().unwrap().success() && output.len() > 300_000, "{} bytes", output.len());
    let result: Value = serde_json::from_slice(&output).unwrap();
    assert_eq!(result["actions"].as_array().unwrap().len(), 3001);
}

#[test]
fn a_reply_that_never_ends_is_cut_off_and_asked_for_again() {
    let world = World::new();
    world.active_cluster("prod");
    world.inject(Fault::EndlessBody.on("DescribeCluster"));
    let run = world.module("eks_cluster").args(json!({"name": "prod"})).env("CONVERGE_LOG", "warn");
    let run = run.env("CONVERGE_REQUEST_TIMEOUT", "120").allow_stderr().run().assert_unchanged();
    assert!(run.stderr.contains("the reply is larger than 4 MiB"), "{run}");
}

#[test]
fn a_list_whose_tokens_go_round_is_an_error() {
    let world = World::new();
    world.active_cluster("prod");
    // Not for ever, so that a run which follows the cycle ends, and fails this test.
    world.inject(Fault::TokenCycle.on("ListClusters").times(50));
    let run = world.run("eks_cluster_info", json!({})).failure("aws");
    assert!(run.calls.len() <= 4, "{run}");
}
