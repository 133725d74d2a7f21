//! A node group's life, and the settings that change in place.

use converge_e2e::network::*;
use converge_e2e::{Op, Value, World, json, merged};

use crate::workloads::{NODEGROUP, edit_group, group, prod, prod_with_group, sent, whole_group};

fn everything() -> Value {
    whole_group(json!({
        "instance_types": ["m7i.large", "m6i.large"], "ami_type": "BOTTLEROCKET_x86_64", "capacity_type": "SPOT",
        "disk_size": 80, "remote_access": {"ec2_ssh_key": "ops", "source_sg": [SG_NODES, SG_ADMIN]},
        "scaling_config": {"min_size": 1, "max_size": 5, "desired_size": 3},
        "update_config": {"max_unavailable_percentage": 25}, "version": "1.33", "release_version": "1.49.0-713f44ce",
        "labels": {"appName": "web", "tier": "1"}, "tags": {"costCenter": "7"},
        "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}, {"key": "team", "value": "a", "effect": "NO_EXECUTE"}],
    }))
}

fn sizes(min: i32, max: i32, desired: i32) -> Value {
    json!({"min_size": min, "max_size": max, "desired_size": desired})
}

#[test]
fn is_created_with_every_option_and_deleted() {
    let world = prod();
    let created = world.converges_as_planned(NODEGROUP, everything());
    assert!(created.converged());
    assert_eq!(created["status"], "ACTIVE");
    assert_eq!(created["labels"], json!({"appName": "web", "tier": "1"}));
    assert_eq!(created["tags"], json!({"costCenter": "7"}));
    assert_eq!(created["scaling_config"], sizes(1, 5, 3));
    let expected = json!({
        "nodegroupName": "workers", "nodeRole": NODE_ROLE, "subnets": SUBNETS,
        "instanceTypes": ["m7i.large", "m6i.large"], "amiType": "BOTTLEROCKET_x86_64", "capacityType": "SPOT",
        "diskSize": 80, "remoteAccess": {"ec2SshKey": "ops", "sourceSecurityGroups": [SG_NODES, SG_ADMIN]},
        "scalingConfig": {"minSize": 1, "maxSize": 5, "desiredSize": 3},
        "updateConfig": {"maxUnavailablePercentage": 25}, "version": "1.33", "releaseVersion": "1.49.0-713f44ce",
        "labels": {"appName": "web", "tier": "1"}, "tags": {"costCenter": "7"},
        "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}, {"key": "team", "value": "a", "effect": "NO_EXECUTE"}],
    });
    assert_eq!(sent(&created, "CreateNodegroup"), expected);

    let deleted = world.converges_as_planned(NODEGROUP, merged(everything(), json!({"state": "absent"})));
    assert_eq!(deleted.operations(), ["DeleteNodegroup"]);
    assert_eq!(world.nodegroup("prod", "workers"), None);
}

#[test]
fn order_spelling_and_omission_are_no_drift_and_a_no_op_is_one_request() {
    let world = prod();
    world.run(NODEGROUP, everything()).assert_changed();
    edit_group(&world, |doc| doc["tags"]["aws:cloudformation:stack-name"] = json!("nodes"));
    let respelt = json!({
        "subnets": format!("{SUBNET_B1},{SUBNET_A1}"), "instance_types": ["m6i.large", "m7i.large", "m6i.large"],
        "ami_type": "bottlerocket_X86_64", "capacity_type": "spot", "disk_size": "80",
        "remote_access": {"source_sg": [SG_ADMIN, SG_NODES]}, "scaling_config": {"max_size": "5"}, "version": 1.33,
        "labels": {"tier": 1, "appName": "web"}, "force": true,
        "taints": [{"key": "team", "value": "a", "effect": "no_execute"}, {"key": "gpu", "value": "", "effect": "NO_SCHEDULE"}],
    });
    let empty =
        json!({"scaling_config": {}, "update_config": {}, "launch_template": {}, "remote_access": {}});
    for args in [everything(), merged(everything(), respelt), group(json!({})), group(empty)] {
        assert_eq!(world.unchanged(NODEGROUP, args).requests(), ["DescribeNodegroup"]);
    }
    let absent = group(json!({"name": "other", "state": "absent"}));
    let run = world.unchanged(NODEGROUP, absent);
    let mut requests = run.requests();
    requests.sort_unstable();
    assert_eq!(requests, ["DescribeLaunchTemplates", "DescribeNodegroup", "DescribeNodegroup"]);
}

#[test]
fn a_new_groups_sizes_fit_those_that_are_given() {
    let world = prod();
    let cases = [
        (json!(null), sizes(1, 2, 1)),
        (json!({"min_size": 3}), sizes(3, 3, 3)),
        (json!({"min_size": 0, "max_size": 9}), sizes(0, 9, 1)),
        (json!({"desired_size": 0}), sizes(0, 2, 0)),
        (json!({"desired_size": 7}), sizes(1, 7, 7)),
        (json!({"max_size": 1}), sizes(1, 1, 1)),
    ];
    for (number, (given, expected)) in cases.into_iter().enumerate() {
        let args =
            whole_group(json!({"name": format!("pool-{number}"), "scaling_config": given, "wait": false}));
        assert_eq!(world.run(NODEGROUP, args).assert_changed()["scaling_config"], expected);
    }
}

#[test]
fn an_autoscalers_size_stands_and_moves_only_as_far_as_a_bound_requires() {
    let world = prod_with_group(json!({"scalingConfig": {"minSize": 1, "maxSize": 10, "desiredSize": 7}}));
    let scale = |given| world.converges_as_planned(NODEGROUP, group(json!({"scaling_config": given})));
    let widened = scale(json!({"max_size": 20}));
    assert_eq!(
        sent(&widened, "UpdateNodegroupConfig"),
        json!({"scalingConfig": {"minSize": 1, "maxSize": 20}})
    );
    assert_eq!(widened["scaling_config"], sizes(1, 20, 7));
    assert_eq!(scale(json!({"max_size": 5}))["scaling_config"], sizes(1, 5, 5));
    assert_eq!(scale(json!({"min_size": 8, "max_size": 9}))["scaling_config"], sizes(8, 9, 8));
    assert_eq!(scale(json!({"min_size": 0, "desired_size": 0}))["scaling_config"], sizes(0, 9, 0));
}

#[test]
fn labels_and_taints_are_exact_sets_sent_as_differences() {
    let taint = |key, value, effect| json!({"key": key, "value": value, "effect": effect});
    let world = prod_with_group(json!({
        "labels": {"keep": "1", "edit": "1", "drop": "1"},
        "taints": [taint("a", "1", "NO_SCHEDULE"), taint("a", "1", "NO_EXECUTE"), taint("b", "1", "NO_SCHEDULE")],
    }));
    let args = group(json!({
        "labels": {"keep": "1", "edit": "2"},
        "taints": [taint("a", "2", "NO_SCHEDULE"), taint("b", "1", "NO_SCHEDULE")],
    }));
    let expected = json!({
        "labels": {"addOrUpdateLabels": {"edit": "2"}, "removeLabels": ["drop"]},
        "taints": {"addOrUpdateTaints": [taint("a", "2", "NO_SCHEDULE")], "removeTaints": [taint("a", "1", "NO_EXECUTE")]},
    });
    assert_eq!(sent(&world.converges_as_planned(NODEGROUP, args), "UpdateNodegroupConfig"), expected);

    let cleared = world.converges_as_planned(NODEGROUP, group(json!({"labels": {}, "taints": []})));
    assert_eq!((&cleared["labels"], &cleared["taints"]), (&json!({}), &json!([])));
}

#[test]
fn a_new_update_limit_keeps_the_strategy() {
    let world = prod_with_group(json!({"updateConfig": {"maxUnavailable": 2, "updateStrategy": "MINIMAL"}}));
    world.unchanged(NODEGROUP, group(json!({"update_config": {"max_unavailable": 2}})));
    let args = group(json!({"update_config": {"max_unavailable_percentage": 50}}));
    let expected = json!({"max_unavailable_percentage": 50, "update_strategy": "MINIMAL"});
    assert_eq!(world.converges_as_planned(NODEGROUP, args)["update_config"], expected);
}

#[test]
fn the_diff_holds_only_what_differs_and_check_mode_names_the_same_actions() {
    let world = prod_with_group(json!({"tags": {"old": "1"}}));
    let args = whole_group(
        json!({"scaling_config": {"max_size": 4}, "labels": {}, "tags": {"new": "1"}, "purge_tags": true}),
    );
    let planned = world.module(NODEGROUP).args(&args).check().diff().run().assert_changed();
    let real = world.module(NODEGROUP).args(&args).diff().run().assert_changed();
    let expected = json!({
        "before": {"scaling_config": sizes(2, 2, 2), "tags": {"old": "1"}},
        "after": {"scaling_config": sizes(2, 4, 2), "tags": {"new": "1"}},
    });
    assert_eq!((&planned["diff"], &real["diff"]), (&expected, &expected));
    assert_eq!(planned["actions"], real["actions"]);
    assert_eq!(real.writes(), ["UntagResource", "TagResource", "UpdateNodegroupConfig"]);
}

#[test]
fn a_creation_without_wait_also_answers_under_nodegroup_and_the_next_task_waits_for_it() {
    let world = prod();
    world.hold(Op::NodegroupCreate);
    let started = world.run(NODEGROUP, whole_group(json!({"wait": false}))).assert_changed();
    assert!(!started.converged());
    assert_eq!(
        (&started["status"], &started["nodegroup"]["status"]),
        (&json!("CREATING"), &json!("CREATING"))
    );
    assert!(!world.unchanged(NODEGROUP, whole_group(json!({"wait": false}))).converged());

    world.clear_calls();
    let next = world.module(NODEGROUP).args(group(json!({"labels": {"a": "1"}}))).spawn();
    world.wait_for_calls("DescribeNodegroup", 2);
    world.release(Op::NodegroupCreate);
    assert_eq!(
        sent(&next.wait().assert_changed(), "UpdateNodegroupConfig")["labels"]["addOrUpdateLabels"]["a"],
        "1"
    );
}

#[test]
fn one_that_is_being_deleted_is_absent_and_is_waited_out_to_be_made_again() {
    let world = prod_with_group(json!({"labels": {"old": "1"}}));
    world.hold(Op::NodegroupDelete);
    let absent = group(json!({"state": "absent", "wait": false}));
    world.run(NODEGROUP, &absent).assert_changed();
    assert!(!world.unchanged(NODEGROUP, &absent).converged());

    world.clear_calls();
    let again = world.module(NODEGROUP).args(whole_group(json!({}))).spawn();
    world.wait_for_calls("DescribeNodegroup", 2);
    world.release(Op::NodegroupDelete);
    let again = again.wait().assert_changed();
    assert_eq!((again.writes(), &again["labels"]), (vec!["CreateNodegroup"], &json!({})));
}

#[test]
fn check_mode_passes_in_an_empty_account() {
    let world = World::new();
    let planned =
        world.check(NODEGROUP, everything()).assert_changed().assert_warning("cluster prod does not exist");
    assert_eq!((&planned["nodegroup_name"], &planned["disk_size"]), (&json!("workers"), &json!(80)));
    assert_eq!(planned.result.get("nodegroup_arn"), Some(&Value::Null));
    world.check(NODEGROUP, group(json!({"version": "1.34"}))).success().assert_warning("earlier task");
    world.run(NODEGROUP, everything()).failure("not_found").assert_no_write();
    world.unchanged(NODEGROUP, group(json!({"state": "absent"})));
}
