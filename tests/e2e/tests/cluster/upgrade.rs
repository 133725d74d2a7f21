//! The control plane's own upgrade, beside its node groups.

use converge_e2e::Fault;

use super::*;

/// A cluster and its node group `web`, both at 1.31.
fn with_nodes() -> World {
    let world = with_prod(json!({"version": "1.31", "bootstrapSelfManagedAddons": false}));
    world.active_nodegroup("prod", "web", json!({}));
    world
}

fn to(version: &str) -> Value {
    editing(json!({"version": version}))
}

#[test]
fn it_moves_the_control_plane_alone() {
    let world = with_nodes();
    let run = world.converges_as_planned(MODULE, to("1.32"));
    assert_eq!((run.writes(), run.warnings()), (vec!["UpdateClusterVersion"], vec![]));
    assert!(world.calls_to("UpdateClusterVersion")[0].body["force"].is_null());
    assert_eq!(world.nodegroup("prod", "web").unwrap()["version"], "1.31");
}

#[test]
fn nodes_that_would_end_four_minors_behind_stop_it_before_any_write() {
    let args = merged(to("1.35"), json!({"logging": ["api"], "force_update_version": true}));
    with_nodes()
        .refuses(MODULE, args, "refused")
        .assert_msg("node group web (1.31)")
        .assert_msg("eks_upgrade");
}

#[test]
fn nodes_behind_at_a_hop_get_a_warning_under_either_rule() {
    for (nodes_may_trail, kind, reached) in [(true, "", "1.34"), (false, "aws", "1.32")] {
        let world = with_nodes();
        world.set_rules(|rules| rules.nodes_may_trail = nodes_may_trail);
        for run in [world.check(MODULE, to("1.34")).success(), world.run(MODULE, to("1.34"))] {
            let run = run.assert_warning("node group web (1.31)").assert_warning("eks_upgrade");
            assert!(run.changed() && ["", kind].contains(&run.error_kind()), "{run}");
        }
        assert_eq!(prod(&world)["version"], reached);
    }
}

#[test]
fn a_node_roll_in_flight_is_waited_out() {
    let world = with_nodes();
    world.run(MODULE, to("1.32")).assert_changed();
    world.hold(Op::NodegroupRoll);
    world.eks("POST", "/clusters/prod/node-groups/web/update-version", json!({"version": "1.32"}));
    assert_eq!(world.check(MODULE, to("1.33")).operations(), ["UpdateClusterVersion"]);
    let run = run_while_held(&world, to("1.33"), Op::NodegroupRoll, "DescribeUpdate").assert_changed();
    assert_eq!(run.calls.iter().filter(|call| call.is_write).count(), 1, "{run}");
    assert_eq!((&run["version"], run.warnings()), (&json!("1.33"), vec![]));
}

#[test]
fn a_node_roll_that_starts_between_two_tries_is_waited_out() {
    let world = with_nodes();
    world.run(MODULE, to("1.32")).assert_changed();
    world.clear_calls();
    let stalled = world.inject(Fault::Hang.on("UpdateClusterVersion"));
    let running = world.module(MODULE).args(to("1.33")).spawn();
    stalled.wait_for_hit();
    world.hold(Op::NodegroupRoll);
    world.eks("POST", "/clusters/prod/node-groups/web/update-version", json!({"version": "1.32"}));
    world.wait_until("the roll shows", || world.nodegroup("prod", "web").unwrap()["status"] == "UPDATING");
    let mark = world.mark();
    world.clear_faults();
    world.wait_until("an update is followed", || {
        world.calls_since(mark).iter().any(|call| call.operation == "DescribeUpdate")
    });
    assert_eq!(world.writes(), [""; 0]);
    world.release(Op::NodegroupRoll);
    assert_eq!(running.wait().assert_changed().writes(), ["UpdateClusterVersion"]);
}

#[test]
fn node_versions_that_cannot_be_read_start_no_upgrade() {
    for (fault, kind) in [(Fault::ProxyHtml(404), "unreachable"), (Fault::Deny, "access_denied")] {
        let world = with_nodes();
        world.inject(fault.on("ListNodegroups").always());
        world.refuses(MODULE, to("1.32"), kind);
    }
}

#[test]
fn a_target_that_cannot_be_looked_up_starts_no_upgrade() {
    let world = with_nodes();
    world.inject(Fault::Deny.on("DescribeClusterVersions").always());
    world.refuses(MODULE, to("1.32"), "access_denied");
}

#[test]
fn force_overrides_readiness_checks_at_every_hop() {
    let world = with_prod(json!({"version": "1.33"}));
    world.set_rules(|rules| rules.insights_block = true);
    world.set_insight("prod", "Deprecated APIs", "ERROR", json!({}));
    assert!(!world.run(MODULE, to("1.35")).failure("refused").assert_msg("Deprecated APIs").changed());
    let run = world.converges_as_planned(MODULE, merged(to("1.35"), json!({"force_update_version": true})));
    let forced: Vec<_> =
        run.calls.iter().filter(|call| call.is_write).map(|call| &call.body["force"]).collect();
    assert_eq!(forced, [true, true]);
}

#[test]
fn a_replacement_that_is_between_two_steps_is_waited_for() {
    let world = with_nodes();
    world.hold(Op::NodegroupDelete);
    world.eks("DELETE", "/clusters/prod/node-groups/web", Value::Null);
    let running = world.module(MODULE).args(merged(to("1.32"), json!({"wait_timeout": 30}))).spawn();
    world.wait_for_calls("DescribeNodegroup", 2);
    world.release(Op::NodegroupDelete);
    world.wait_for_calls("ListUpdates", world.calls_to("ListUpdates").len() + 1);
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert_eq!(world.active_nodegroup("prod", "web", json!({}))["version"], "1.31");
    assert_eq!(running.wait().assert_changed()["version"], "1.32");
}

#[test]
fn a_replacement_that_is_draining_is_waited_for() {
    let world = with_nodes();
    world.active_nodegroup("prod", "web-stand-in", json!({"tags": {"converge:stand-in-for": "web"}}));
    let kube = world.kube("prod");
    let node = format!("/api/v1/nodes/{}", kube.nodes_of("web")[0]["metadata"]["name"].as_str().unwrap());
    let mark = |until: Value| {
        kube.patch(&node, json!({"metadata": {"annotations": {"converge/draining-until": until}}}))
    };
    let until = jiff::Timestamp::now() + std::time::Duration::from_secs(100);
    mark(until.strftime("%Y-%m-%dT%H:%M:%SZ").to_string().into());
    let mut running = world.module(MODULE).args(merged(to("1.32"), json!({"wait_timeout": 10}))).spawn();
    world.wait_until("some polls", || world.calls_to("ListNodes").len() > 3 || !running.is_running());
    assert_eq!(world.writes(), [""; 0]);
    mark(Value::Null);
    assert_eq!(running.wait().assert_changed()["version"], "1.32");
}

#[test]
fn a_killed_walk_is_finished_with_no_hop_made_twice() {
    let world = with_prod(json!({"version": "1.33"}));
    world.hold(Op::ClusterUpgrade);
    let hang = world.inject(Fault::HangAfter.on("UpdateClusterVersion"));
    let running = world.module(MODULE).args(to("1.35")).spawn();
    hang.wait_for_hit();
    running.kill();
    assert_eq!(world.check(MODULE, to("1.35")).operations(), ["UpdateClusterVersion"]);
    let run = run_while_held(&world, to("1.35"), Op::ClusterUpgrade, "DescribeUpdate").assert_changed();
    assert_eq!((&run["version"], world.calls_to("UpdateClusterVersion").len()), (&json!("1.35"), 2));
}
