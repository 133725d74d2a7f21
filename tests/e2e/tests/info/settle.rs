//! `wait_until_settled`.

use converge_e2e::network::{NODE_ROLE, SUBNETS};
use converge_e2e::{Fault, Op, Running, Value, World, json, merged};

use crate::info::{INFO, full_world, instant_world};

fn args() -> Value {
    json!({"name": "prod", "wait_until_settled": true, "include": ["nodegroups", "addons"]})
}

/// Starts a run, and returns once it has sent `operation` three times, which takes polling.
fn polling(world: &World, operation: &str) -> Running {
    let before = world.calls_to(operation).len();
    let mut running = world.module(INFO).args(args()).spawn();
    world.wait_until("it polls", || world.calls_to(operation).len() >= before + 3 || !running.is_running());
    assert!(running.is_running(), "it did not wait\n{}", running.wait());
    running
}

fn start_nodegroup(world: &World, name: &str) {
    let body = json!({"nodegroupName": name, "nodeRole": NODE_ROLE, "subnets": SUBNETS});
    world.eks("POST", "/clusters/prod/node-groups", body);
}

#[test]
fn a_settled_cluster_is_described_at_once() {
    let run = full_world().unchanged(INFO, args());
    assert!(run.converged() && run.warnings().is_empty(), "{run}");
}

#[test]
fn it_waits_for_each_kind_of_work() {
    let logs = json!({"logging": {"clusterLogging": [{"types": ["api"], "enabled": true}]}});
    let labels = json!({"labels": {"addOrUpdateLabels": {"a": "1"}}});
    for (op, method, path, body, polled) in [
        (Op::ClusterUpdate, "POST", "update-config", logs, "DescribeUpdate"),
        (Op::NodegroupUpdate, "POST", "node-groups/web/update-config", labels, "DescribeUpdate"),
        (Op::AddonDelete, "DELETE", "addons/coredns", Value::Null, "DescribeAddon"),
        (Op::FargateDelete, "DELETE", "fargate-profiles/jobs", Value::Null, "DescribeFargateProfile"),
    ] {
        let world = full_world();
        world.hold(op);
        world.eks(method, &format!("/clusters/prod/{path}"), body);
        let running = polling(&world, polled);
        world.release(op);
        assert!(running.wait().assert_unchanged().converged() && world.is_idle(), "{op:?}");
    }
}

#[test]
fn it_waits_for_an_update_that_the_status_does_not_show() {
    let world = full_world();
    world.hold(Op::ClusterUpdate);
    world.start_own_update("prod");
    let running = polling(&world, "DescribeUpdate");
    world.release(Op::ClusterUpdate);
    running.wait().success();
}

#[test]
fn it_waits_for_the_cluster_and_for_what_is_started_meanwhile() {
    let world = instant_world();
    [Op::ClusterCreate, Op::NodegroupCreate].into_iter().for_each(|op| world.hold(op));
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
    let running = polling(&world, "DescribeCluster");
    // Throttling keeps the run from seeing the cluster before it has its group.
    let throttle = world.inject(Fault::Throttle.on("DescribeCluster").always());
    throttle.wait_for_hit();
    world.release(Op::ClusterCreate);
    start_nodegroup(&world, "web");
    world.clear_faults();
    world.wait_for_calls("DescribeNodegroup", 2);
    world.release(Op::NodegroupCreate);
    assert_eq!(running.wait().success()["clusters"][0]["nodegroups"][0]["status"], "ACTIVE");
}

#[test]
fn a_broken_poll_does_not_end_the_wait() {
    let world = full_world();
    world.hold(Op::NodegroupCreate);
    start_nodegroup(&world, "gpu");
    let running = polling(&world, "DescribeNodegroup");
    for fault in [Fault::ServerError, Fault::Drop, Fault::ProxyHtml(200), Fault::ProxyHtml(404)] {
        world.inject(fault.on("DescribeNodegroup")).wait_for_hit();
    }
    world.release(Op::NodegroupCreate);
    assert_eq!(running.wait().success()["clusters"][0]["nodegroups"][0]["status"], "ACTIVE");
}

#[test]
fn a_degraded_addon_is_waited_for_until_it_has_nodes() {
    let world = instant_world();
    world.active_cluster("prod");
    world.active_addon("prod", "coredns", json!({}));
    let impatient = world.run(INFO, merged(args(), json!({"wait_timeout": 0}))).failure("timeout");
    impatient.assert_msg("add-on coredns is DEGRADED").assert_msg("InsufficientNumberOfReplicas");
    let running = polling(&world, "DescribeAddon");
    world.active_nodegroup("prod", "web", json!({}));
    assert_eq!(running.wait().success()["clusters"][0]["addons"][0]["status"], "ACTIVE");
}

#[test]
fn a_degraded_node_group_is_only_a_warning() {
    let world = full_world();
    let group = world.nodegroup("prod", "web").unwrap();
    world.edit(group["nodegroupArn"].as_str().unwrap(), |group| group["status"] = json!("DEGRADED"));
    world.unchanged(INFO, args()).assert_warning("node group web is DEGRADED");
}

#[test]
fn everything_in_a_failed_status_is_named() {
    let world = full_world();
    world.fail_next_with(Op::NodegroupCreate, "NodeCreationFailure", "Instances failed to join");
    world.active_nodegroup("prod", "gpu", json!({}));
    world.fail_next(Op::AddonCreate);
    world.active_addon("prod", "vpc-cni", json!({}));
    let run = world.refuses(INFO, args(), "resource_failed");
    run.assert_msg("node group gpu is in status CREATE_FAILED")
        .assert_msg("add-on vpc-cni is in status CREATE_FAILED")
        .assert_msg("Instances failed to join");
}

#[test]
fn a_failure_ends_the_wait_while_other_work_goes_on() {
    let world = full_world();
    [Op::NodegroupCreate, Op::FargateDelete].into_iter().for_each(|op| world.hold(op));
    world.fail_next(Op::NodegroupCreate);
    start_nodegroup(&world, "gpu");
    world.eks("DELETE", "/clusters/prod/fargate-profiles/jobs", Value::Null);
    let running = polling(&world, "DescribeFargateProfile");
    world.release(Op::NodegroupCreate);
    running.wait().failure("resource_failed").assert_msg("node group gpu is in status CREATE_FAILED");
}

#[test]
fn an_update_fails_it_only_if_it_was_seen_in_flight() {
    let world = full_world();
    world.hold(Op::NodegroupUpdate);
    world.fail_next_with(Op::NodegroupUpdate, "PodEvictionFailure", "Reached max retries");
    let labels = json!({"labels": {"addOrUpdateLabels": {"a": "1"}}});
    world.eks("POST", "/clusters/prod/node-groups/web/update-config", labels);
    let running = polling(&world, "DescribeUpdate");
    world.release(Op::NodegroupUpdate);
    let run = running.wait().failure("resource_failed");
    run.assert_msg("of node group web ended as Failed").assert_msg("Reached max retries");
    world.unchanged(INFO, args());
}

#[test]
fn check_mode_does_not_wait() {
    let world = full_world();
    world.hold(Op::NodegroupCreate);
    start_nodegroup(&world, "gpu");
    let run = world.check(INFO, args()).success();
    assert!(!run.changed() && !run.converged(), "{run}");
    assert_eq!(run["clusters"][0]["nodegroups"][0]["status"], "CREATING");
}

#[test]
fn a_missing_cluster_has_nothing_to_wait_for() {
    assert_eq!(
        instant_world().unchanged(INFO, args()).assert_warning("does not exist")["clusters"],
        json!([])
    );
}

#[test]
fn an_update_that_starts_and_fails_during_the_wait_counts_unless_it_is_tried_again() {
    for (fails_before, tries_during, fails) in [(false, 1, true), (false, 2, false), (true, 0, false)] {
        let world = full_world();
        let update = || {
            let labels = json!({"labels": {"addOrUpdateLabels": {"a": "1"}}});
            world.eks("POST", "/clusters/prod/node-groups/web/update-config", labels);
        };
        world.fail_next_with(Op::NodegroupUpdate, "PodEvictionFailure", "Reached max retries");
        if fails_before {
            update();
        }
        world.hold(Op::FargateDelete);
        world.eks("DELETE", "/clusters/prod/fargate-profiles/jobs", Value::Null);
        let running = polling(&world, "DescribeFargateProfile");
        (0..tries_during).for_each(|_| update());
        world.release(Op::FargateDelete);
        let run = running.wait();
        if fails {
            run.failure("resource_failed").assert_msg("of node group web ended as Failed");
        } else {
            run.success();
        }
    }
}

fn lengthen_history(world: &World, updates: usize) {
    for number in 0..updates {
        let labels = json!({"labels": {"addOrUpdateLabels": {"n": number.to_string()}}});
        world.eks_now("POST", "/clusters/prod/node-groups/web/update-config", labels);
    }
}

#[test]
fn an_idle_cluster_costs_no_more_with_a_long_history() {
    let [none, long] = [0, 60].map(|updates| {
        let world = full_world();
        lengthen_history(&world, updates);
        world.run(INFO, args()).assert_unchanged().calls.len()
    });
    assert_eq!(none, long);
}

#[test]
fn a_failure_is_noticed_in_a_long_history_and_an_old_one_is_not() {
    for is_running_already in [true, false] {
        let world = full_world();
        world.fail_next(Op::NodegroupUpdate);
        lengthen_history(&world, 20);
        world.unchanged(INFO, args());
        let update = || {
            world.fail_next_with(Op::NodegroupUpdate, "PodEvictionFailure", "Reached max retries");
            world.eks(
                "POST",
                "/clusters/prod/node-groups/web/update-config",
                json!({"labels": {"addOrUpdateLabels": {"a": "1"}}}),
            );
        };
        [Op::NodegroupUpdate, Op::FargateDelete].into_iter().for_each(|op| world.hold(op));
        world.eks("DELETE", "/clusters/prod/fargate-profiles/jobs", Value::Null);
        is_running_already.then(update);
        let running = polling(&world, "DescribeFargateProfile");
        (!is_running_already).then(update);
        [Op::NodegroupUpdate, Op::FargateDelete].into_iter().for_each(|op| world.release(op));
        running.wait().failure("resource_failed").assert_msg("Reached max retries");
    }
}
