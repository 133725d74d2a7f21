//! What moves, and in which order.

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Fault, Op, World, json};

use crate::upgrade::{UPGRADE, count, full, moves, raise_control_plane, set_status, small, to, upgrades};

#[test]
fn three_minors_in_one_task_under_either_rule_for_trailing_nodes() {
    for nodes_may_trail in [false, true] {
        let world = full();
        world.set_rules(|rules| (rules.nodes_may_trail, rules.insights_block) = (nodes_may_trail, true));
        let associations = world.pod_identity_associations("prod");
        let run = upgrades(&world, &to("1.34", json!({})));
        let expected = [
            "vpc-cni v1.18.6-eksbuild.1, vpc-cni v1.19.6-eksbuild.7",
            "prod 1.32, a 1.32, b 1.32, coredns v1.11.4-eksbuild.2, kube-proxy v1.32.0-eksbuild.4",
            "prod 1.33, a 1.33, b 1.33, aws-ebs-csi-driver v1.51.0-eksbuild.1, coredns v1.12.4-eksbuild.2",
            "vpc-cni v1.20.4-eksbuild.2, kube-proxy v1.33.0-eksbuild.4",
            "prod 1.34, a 1.34, b 1.34, kube-proxy v1.34.0-eksbuild.4",
        ];
        assert_eq!(moves(&run.calls).join(", "), expected.join(", "));
        assert_eq!((&run["name"], &run["version"]), (&json!("prod"), &json!("1.34")));
        assert_eq!(run["nodegroups"][1], json!({"name": "b", "from": "1.31", "to": "1.34"}));
        let cni = json!({"name": "vpc-cni", "from": "v1.17.1-eksbuild.1", "to": "v1.20.4-eksbuild.2"});
        assert_eq!(run["addons"][3], cni);
        let diff = ["before", "after"].map(|side| &run["diff"][side]["nodegroups/a"]["version"]);
        assert_eq!(diff, ["1.31", "1.34"]);
        assert!(run.warnings().is_empty(), "{run}");

        assert_eq!(world.addon("prod", "coredns").unwrap()["configurationValues"], "replicaCount: 3");
        assert_eq!(world.addon("prod", "vpc-cni").unwrap()["serviceAccountRoleArn"], POD_ROLE);
        assert_eq!(world.pod_identity_associations("prod"), associations);
        assert!(world.calls_to("UpdateAddon").iter().all(|call| call.body["resolveConflicts"] == "PRESERVE"));
        assert!(run.calls.iter().all(|call| call.body["force"] != true), "{run}");
    }
}

#[test]
fn without_a_version_nodes_and_add_ons_catch_up_in_one_move_each() {
    let world = small("1.31");
    world.active_addon("prod", "kube-proxy", json!({}));
    raise_control_plane(&world, "1.32");
    raise_control_plane(&world, "1.33");
    let args = json!({"cluster_name": "prod", "addon_version": "latest", "resolve_conflicts": "overwrite"});
    let run = upgrades(&world, &args);
    assert_eq!(moves(&run.calls), ["a 1.33", "kube-proxy v1.33.1-eksbuild.2"]);
    assert_eq!(world.calls_to("UpdateAddon")[0].body["resolveConflicts"], "OVERWRITE");
    // The default is lower, and an add-on never goes down.
    world.unchanged(UPGRADE, json!({"name": "prod"}));
}

#[test]
fn lagging_nodes_are_levelled_before_the_control_plane_moves() {
    let world = small("1.31");
    raise_control_plane(&world, "1.32");
    world.set_rules(|rules| rules.nodes_may_trail = false);
    assert_eq!(moves(&upgrades(&world, &to("1.33", json!({}))).calls), ["a 1.32", "prod 1.33", "a 1.33"]);
}

#[test]
fn what_is_skipped_or_cannot_be_moved_stays_and_is_named() {
    let world = small("1.32");
    world.active_nodegroup("prod", "own", json!({"launchTemplate": {"name": "custom-ami"}}));
    world.active_addon("prod", "vpc-cni", json!({"addonVersion": "v1.18.6-eksbuild.1"}));
    world.active_fargate_profile("prod", "web", json!({}));
    let skips = json!({"restart_fargate_pods": false, "skip_nodegroups": "own", "skip_addons": ["vpc-cni"], "ignore_insights": "EKS add-on version compatibility"});
    let run = upgrades(&world, &to("1.33", skips))
        .assert_warning("node group own is skipped and stays at 1.32")
        .assert_warning("v1.18.6-eksbuild.1, which EKS does not offer for Kubernetes 1.33")
        .assert_warning("restart those of Fargate profile web");
    assert_eq!(moves(&run.calls), ["prod 1.33", "a 1.33"]);
    assert_eq!(run["nodegroups"][1], json!({"name": "own", "from": "1.32", "to": "1.32"}));
}

#[test]
fn an_add_on_that_was_degraded_is_updated_and_not_waited_for() {
    let world = small("1.32");
    let addon = world.active_addon("prod", "coredns", json!({}))["addonArn"].clone();
    set_status(&world, &addon, "DEGRADED");
    let hang = world.inject(Fault::HangAfter.on("UpdateAddon"));
    let running = world.module(UPGRADE).args(to("1.33", json!({}))).spawn();
    hang.wait_for_hit();
    world.settle();
    set_status(&world, &addon, "DEGRADED");
    hang.release();
    let run = running.wait().assert_changed().assert_warning("DEGRADED");
    assert_eq!(moves(&run.calls), ["prod 1.33", "a 1.33", "coredns v1.12.4-eksbuild.2"]);
}

#[test]
fn an_add_on_with_no_nodes_is_refused_before_the_control_plane_moves() {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world.active_addon("prod", "coredns", json!({}));
    world
        .refuses(UPGRADE, to("1.33", json!({})), "refused")
        .assert_msg("add-on coredns has no node to run on");
    assert_eq!(moves(&upgrades(&world, &to("1.33", json!({"skip_addons": "coredns"}))).calls), ["prod 1.33"]);
}

#[test]
fn a_minimum_raises_an_older_cluster_and_lets_a_newer_ones_nodes_catch_up() {
    let world = small("1.32");
    assert_eq!(moves(&upgrades(&world, &to(">=1.33", json!({}))).calls), ["prod 1.33", "a 1.33"]);
    raise_control_plane(&world, "1.34");
    assert_eq!(moves(&upgrades(&world, &to(">=1.33", json!({}))).calls), ["a 1.34"]);
}

#[test]
fn no_more_node_groups_roll_at_once_than_the_task_allows() {
    for limit in [1, 2] {
        let world = small("1.33");
        ["b", "c"].into_iter().for_each(|name| drop(world.active_nodegroup("prod", name, json!({}))));
        world.hold(Op::NodegroupRoll);
        let args = if limit == 1 { json!({}) } else { json!({"max_parallel_nodegroups": limit}) };
        let running = world.module(UPGRADE).args(to("1.34", args)).spawn();
        world.wait_for_calls("UpdateNodegroupVersion", limit);
        world.wait_for_calls("DescribeUpdate", world.calls_to("DescribeUpdate").len() + 3 * limit);
        assert_eq!(world.calls_to("UpdateNodegroupVersion").len(), limit);
        world.release(Op::NodegroupRoll);
        assert_eq!(count(&running.wait().assert_changed(), "UpdateNodegroupVersion"), 3);
    }
}

#[test]
fn a_no_op_takes_three_round_trips() {
    let world = full();
    world.run(UPGRADE, to("1.32", json!({}))).assert_changed();
    // Each round is held back until all of it has arrived, so none of its requests waits for another.
    let lists = ["DescribeCluster", "ListNodegroups", "ListAddons", "ListFargateProfiles", "ListInsights"];
    let rounds = [
        lists.map(|operation| (operation, 1)).to_vec(),
        vec![("DescribeNodegroup", 2), ("DescribeAddon", 4)],
        vec![("DescribeAddonVersions", 4)],
    ];
    let hold =
        |(operation, times): &(&str, usize)| (world.inject(Fault::Hang.on(operation).times(*times)), *times);
    let held = rounds.map(|round| round.iter().map(hold).collect::<Vec<_>>());
    let running = world.module(UPGRADE).args(to("1.32", json!({}))).spawn();
    for round in held {
        world.wait_until("a whole round has arrived", || {
            round.iter().all(|(hang, times)| hang.hits() == *times)
        });
        round.iter().for_each(|(hang, _)| hang.release());
    }
    let run = running.wait().assert_unchanged();
    assert!(run.converged() && run.calls.len() == 15, "{run}");
}

#[test]
fn check_mode_passes_in_an_empty_account() {
    let (world, args) = (World::new(), to("1.34", json!({"skip_addons": ["coredns"]})));
    let planned = world.check(UPGRADE, &args).assert_changed().assert_warning("cluster prod does not exist");
    assert_eq!((&planned["version"], &planned["nodegroups"]), (&json!("1.34"), &json!([])));
    let run = world.run(UPGRADE, &args).failure("not_found").assert_no_write();
    assert!(!run.changed() && !run.stdout.contains("check mode"), "{run}");
}

#[test]
fn a_stand_in_is_skipped_with_its_group() {
    let world = small("1.33");
    world.active_nodegroup("prod", "b", json!({}));
    for real in ["a", "b"] {
        let tags = json!({"tags": {"converge:stand-in-for": real}});
        world.active_nodegroup("prod", &format!("{real}-stand-in"), tags);
    }
    let run = upgrades(&world, &to("1.34", json!({"skip_nodegroups": "a", "wait_timeout": 10})));
    assert_eq!(moves(&run.calls), ["prod 1.34", "b 1.34", "b-stand-in 1.34"]);
    run.assert_warning("node group a-stand-in is skipped");
}
