//! Failures, kills and other writers in the middle of a walk.

use std::collections::BTreeSet;
use std::thread::{self, sleep};
use std::time::Duration;

use converge_e2e::{Fault, Op, Signal, Value, World, json};

use crate::upgrade::{
    UPGRADE, assert_nothing_refused, full, moves, raise_control_plane, set_status, small, to, upgrades,
};

#[test]
fn a_failed_roll_stops_the_walk_and_the_next_run_goes_on() {
    let world = small("1.32");
    world.active_nodegroup("prod", "b", json!({}));
    world.active_addon("prod", "kube-proxy", json!({}));
    world.fail_next(Op::NodegroupRoll);
    let failed = world.run(UPGRADE, to("1.34", json!({}))).failure("resource_failed");
    let failed = failed.assert_msg("moving node group a to 1.33").assert_msg("`force: true`");
    assert!(failed.changed() && failed["error"]["code"] == "PodEvictionFailure", "{failed}");
    assert_eq!(moves(&failed.calls), ["prod 1.33", "a 1.33"]);

    let run = upgrades(&world, &to("1.34", json!({"force": true})));
    assert_eq!(moves(&run.calls)[..3], ["a 1.33", "b 1.33", "prod 1.34"]);
    let mut writes = run.calls.iter().filter(|call| call.is_write);
    assert!(writes.all(|call| (call.body["force"] == true) == (call.operation == "UpdateNodegroupVersion")));
}

#[test]
fn rolls_under_way_beside_a_failed_one_are_followed_and_no_other_starts() {
    let world = small("1.33");
    ["b", "c"].into_iter().for_each(|name| drop(world.active_nodegroup("prod", name, json!({}))));
    ["a", "b"].into_iter().for_each(|name| world.hold_named(Op::NodegroupRoll, name));
    let mut running = world.module(UPGRADE).args(to("1.34", json!({"max_parallel_nodegroups": 2}))).spawn();
    world.wait_until("both roll", || world.writes().len() == 3);
    world.fail_next(Op::NodegroupRoll);
    world.release_named(Op::NodegroupRoll, "a");
    world.wait_for_calls("DescribeUpdate", world.calls_to("DescribeUpdate").len() + 5);
    assert!(running.is_running());
    world.release_named(Op::NodegroupRoll, "b");
    running.wait().failure("resource_failed").assert_msg("node group a");
    assert_eq!(
        ["a", "b", "c"].map(|name| world.nodegroup("prod", name).unwrap()["version"].clone()),
        ["1.33", "1.34", "1.33"]
    );
}

#[test]
fn a_failed_control_plane_or_add_on_stops_the_walk() {
    for (op, made) in [(Op::ClusterUpgrade, 1), (Op::AddonUpdate, 3)] {
        let world = small("1.32");
        world.active_addon("prod", "kube-proxy", json!({}));
        world.fail_next(op);
        assert_eq!(world.run(UPGRADE, to("1.34", json!({}))).failure("resource_failed").writes().len(), made);
    }
}

/// Runs to 1.34, and lets `rival` act while the control plane moves.
fn with_rival(world: &World, rival: impl FnOnce()) -> converge_e2e::Outcome {
    let hang = world.inject(Fault::HangAfter.on("UpdateClusterVersion"));
    let running = world.module(UPGRADE).args(to("1.34", json!({}))).spawn();
    hang.wait_for_hit();
    rival();
    hang.release();
    running.wait()
}

#[test]
fn what_another_writer_deletes_moves_further_or_adds_is_taken_as_found() {
    let world = small("1.33");
    world.active_addon("prod", "kube-proxy", json!({}));
    world.active_addon("prod", "vpc-cni", json!({"addonVersion": "v1.19.6-eksbuild.7"}));
    world.active_fargate_profile("prod", "kube-system", json!({}));
    let run = with_rival(&world, || {
        world.eks_now("DELETE", "/clusters/prod/node-groups/a", Value::Null);
        world.eks_now("DELETE", "/clusters/prod/addons/vpc-cni", Value::Null);
        world.eks_now(
            "POST",
            "/clusters/prod/addons/kube-proxy/update",
            json!({"addonVersion": "v1.34.1-eksbuild.2"}),
        );
        world.active_addon("prod", "coredns", json!({"addonVersion": "v1.9.3-eksbuild.1"}));
    });
    assert_eq!(moves(&run.success().calls), ["prod 1.34", "coredns v1.12.4-eksbuild.2"]);
}

#[test]
fn a_group_that_is_degraded_after_its_roll_stops_the_walk() {
    let world = small("1.33");
    world.active_nodegroup("prod", "b", json!({}));
    let hang = world.inject(Fault::HangAfter.on("UpdateNodegroupVersion"));
    let running = world.module(UPGRADE).args(to("1.34", json!({}))).spawn();
    hang.wait_for_hit();
    world.settle();
    set_status(&world, &world.nodegroup("prod", "a").unwrap()["nodegroupArn"], "DEGRADED");
    hang.release();
    let failed = running.wait().failure("resource_failed").assert_msg("DEGRADED");
    assert_eq!(moves(&failed.calls), ["prod 1.34", "a 1.34"]);
}

#[test]
fn without_a_version_an_upgrade_in_flight_decides_the_target() {
    let world = small("1.32");
    raise_control_plane(&world, "1.33");
    world.hold(Op::ClusterUpgrade);
    world.eks("POST", "/clusters/prod/updates", json!({"version": "1.34"}));
    world.check(UPGRADE, json!({"name": "prod"})).assert_warning("the cluster is UPDATING");
    let running = world.module(UPGRADE).args(json!({"name": "prod"})).spawn();
    world.wait_for_calls("DescribeCluster", 4);
    world.release(Op::ClusterUpgrade);
    assert_eq!(moves(&running.wait().success().calls), ["a 1.34"]);
}

#[test]
fn a_replacement_that_is_under_way_is_waited_for_and_its_successor_judged() {
    let world = small("1.32");
    world.hold(Op::NodegroupDelete);
    world.eks("DELETE", "/clusters/prod/node-groups/a", Value::Null);
    let running = world.module(UPGRADE).args(to("1.33", json!({"wait_timeout": 30}))).spawn();
    world.wait_for_calls("DescribeNodegroup", 2);
    let survey = world.inject(Fault::HangAfter.on("ListNodegroups"));
    world.release(Op::NodegroupDelete);
    // The survey has found no group, in the moment before the replacement creates the next.
    survey.wait_for_hit();
    world.active_nodegroup("prod", "a", json!({"amiType": "AL2_x86_64"}));
    survey.release();
    running.wait().failure("refused").assert_msg("node group a cannot follow").assert_no_write();
}

#[test]
fn two_runs_at_once_make_each_move_once() {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world.active_nodegroup("prod", "a", json!({}));
    world.set_duration(Op::NodegroupRoll, Duration::from_millis(500));
    let runs = [(); 2].map(|()| world.module(UPGRADE).args(to("1.34", json!({}))).spawn());
    runs.into_iter().for_each(|running| drop(running.wait().success()));
    assert_eq!(moves(&world.calls()), ["prod 1.33", "a 1.33", "prod 1.34", "a 1.34"]);
}

/// Every version at the end, with the add-ons' other settings.
fn end_state(world: &World) -> Vec<Value> {
    let groups = ["a", "b"].map(|name| world.nodegroup("prod", name));
    let addons =
        ["aws-ebs-csi-driver", "coredns", "kube-proxy", "vpc-cni"].map(|name| world.addon("prod", name));
    let members = ["status", "version", "addonVersion", "configurationValues", "serviceAccountRoleArn"];
    let all = [world.cluster("prod")].into_iter().chain(groups).chain(addons).flatten();
    all.map(|doc| members.iter().map(|member| doc[member].clone()).collect()).collect()
}

/// Kills a walk once its `nth` request has acted. What that request starts is still running, and
/// does not show in any status, when the next run begins.
fn kill_and_rerun(nth: usize, nodes_may_trail: bool, expected: &[Value]) {
    const SLOW: [Op; 5] =
        [Op::ClusterUpgrade, Op::NodegroupRoll, Op::AddonUpdate, Op::InsightsRefresh, Op::StatusLag];
    let (world, args) = (full(), to("1.34", json!({})));
    world.set_rules(|rules| (rules.nodes_may_trail, rules.insights_block) = (nodes_may_trail, true));
    let hang = world.inject(Fault::Hang.on_any().nth(nth));
    let mut first = world.module(UPGRADE).args(&args).spawn();
    hang.wait_for_hit();
    first.signal(Signal::STOP);
    SLOW.into_iter().for_each(|op| world.hold(op));
    hang.release();
    world.wait_until("the request has acted", || {
        world.calls().iter().all(|call| call.fault.is_none() || call.ended.is_some())
    });
    first.kill();

    let (mut second, mut seen) = (world.module(UPGRADE).args(&args).spawn(), world.mark());
    if !world.is_idle() {
        // It has found the operation once it falls silent between two polls.
        world.wait_until("the next run has begun", || world.mark() > seen);
        while second.is_running() && std::mem::replace(&mut seen, world.mark()) != seen {
            sleep(Duration::from_millis(150));
        }
    }
    SLOW.into_iter().for_each(|op| world.release(op));
    let second = second.wait().success();
    assert_nothing_refused(&second);
    assert_eq!(end_state(&world), expected, "killed at request {nth}\n{second}");
    let made = moves(&world.calls());
    assert_eq!(made.iter().collect::<BTreeSet<_>>().len(), made.len(), "killed at request {nth}: {made:?}");
}

/// By default a sample, with a write of each kind. `CONVERGE_SWEEP=` tries every request.
#[test]
fn killed_at_any_request_the_next_run_finishes_and_nothing_moves_twice() {
    let world = full();
    world.set_rules(|rules| rules.insights_block = true);
    let whole = world.run(UPGRADE, to("1.34", json!({}))).success();
    let (requests, expected) = (whole.requests(), end_state(&world));
    let mut points: Vec<usize> = (1..=requests.len()).collect();
    if std::env::var_os("CONVERGE_SWEEP").is_none() {
        let writes =
            ["UpdateAddon", "UpdateClusterVersion", "UpdateNodegroupVersion", "StartInsightsRefresh"];
        let first_of = |write| requests.iter().position(|request| *request == write).unwrap() + 1;
        points.retain(|nth| nth % 97 == 0);
        points.extend(writes.map(first_of));
    }
    println!("{} kill points of {}", points.len(), requests.len());
    thread::scope(|scope| {
        for share in points.chunks(points.len().div_ceil(3)) {
            scope.spawn(|| share.iter().for_each(|nth| kill_and_rerun(*nth, nth % 2 == 0, &expected)));
        }
    });
}
