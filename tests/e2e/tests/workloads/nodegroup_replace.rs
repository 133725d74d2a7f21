//! `replace_strategy: delete_first`: what carries over, and what is found out before the nodes are gone.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Signal, json, merged};

use crate::workloads::{NODEGROUP, OTHER_ROLE, group, prod, prod_with_group, sent, upgrade, whole_group};

const BOTH: [&str; 2] = ["DeleteNodegroup", "CreateNodegroup"];

#[test]
fn all_that_was_omitted_carries_over() {
    let old = json!({
        "amiType": "AL2023_x86_64_NVIDIA", "capacityType": "SPOT", "diskSize": 80, "releaseVersion": "1.33.0-20260101",
        "remoteAccess": {"ec2SshKey": "ops", "sourceSecurityGroups": [SG_ADMIN]},
        "scalingConfig": {"minSize": 1, "maxSize": 9, "desiredSize": 7},
        "updateConfig": {"maxUnavailable": 2, "updateStrategy": "MINIMAL"},
        "labels": {"a": "1"}, "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}], "tags": {"team": "ml"},
        "nodeRepairConfig": {"enabled": true, "maxParallelNodesRepairedCount": 2, "nodeRepairConfigOverrides": [
            {"nodeMonitoringCondition": "Ready", "nodeUnhealthyReason": "X", "minRepairWaitTimeMins": 20, "repairAction": "Reboot"},
        ]},
        "warmPoolConfig": {"enabled": true, "minSize": 1, "poolState": "STOPPED"},
    });
    let world = prod_with_group(old.clone());
    let args = whole_group(
        json!({"instance_types": ["g6.xlarge"], "replace": true, "replace_strategy": "delete_first"}),
    );
    assert_eq!(world.converges_as_planned(NODEGROUP, args).writes(), BOTH);
    let new = world.nodegroup("prod", "workers").unwrap();
    assert_eq!(new["instanceTypes"], json!(["g6.xlarge"]));
    for (name, value) in old.as_object().unwrap() {
        assert_eq!(&new[name], value, "{name}");
    }
}

#[test]
fn the_successor_has_the_clusters_version_and_the_old_template_version() {
    let world = prod_with_group(json!({"launchTemplate": {"name": "workers", "version": "2"}}));
    upgrade(&world);
    let new = world.converges_as_planned(
        NODEGROUP,
        whole_group(json!({"node_role": OTHER_ROLE, "replace": true, "replace_strategy": "delete_first"})),
    );
    assert_eq!((&new["version"], &new["launch_template"]["version"]), (&json!("1.34"), &json!("2")));
}

#[test]
fn what_a_template_excludes_is_left_behind_in_both_directions() {
    let world = prod_with_group(json!({"diskSize": 80, "remoteAccess": {"ec2SshKey": "ops"}}));
    let replace = |extra| {
        world.converges_as_planned(
            NODEGROUP,
            merged(whole_group(extra), json!({"replace": true, "replace_strategy": "delete_first"})),
        )
    };
    let templated = replace(json!({"launch_template": {"name": "custom-ami"}}));
    let request = sent(&templated, "CreateNodegroup");
    assert!(
        ["diskSize", "remoteAccess", "amiType", "releaseVersion"].iter().all(|name| request[name].is_null())
    );
    assert_eq!(replace(json!({"capacity_type": "SPOT"}))["ami_type"], "CUSTOM");
    for dropping in [json!({"disk_size": 30}), json!({"remote_access": {"ec2_ssh_key": "ops"}})] {
        let args = merged(whole_group(dropping), json!({"replace": true}));
        world.refuses(NODEGROUP, args, "refused").assert_msg("`purge_launch_template: true`");
    }
    let plain = replace(json!({"disk_size": 30, "purge_launch_template": true}));
    assert!(plain["launch_template"].is_null() && plain["ami_type"] != "CUSTOM", "{plain}");
}

#[test]
fn a_failed_group_is_mended() {
    let world = prod();
    world.fail_next(Op::NodegroupCreate);
    let args = whole_group(json!({"replace": true, "replace_strategy": "delete_first"}));
    assert_eq!(world.run(NODEGROUP, &args).failure("resource_failed").writes(), ["CreateNodegroup"]);
    assert_eq!(world.converges_as_planned(NODEGROUP, &args).writes(), BOTH);
}

#[test]
fn nothing_is_deleted_when_the_successor_could_not_be_created() {
    let world = prod_with_group(json!({}));
    let partial = group(json!({"disk_size": 40, "replace": true, "replace_strategy": "delete_first"}));
    world.refuses(NODEGROUP, partial, "refused").assert_msg("needs `node_role` and `subnets`");
    let cases = [
        (json!({"version": "1.32"}), "refused", "cluster's version"),
        (json!({"instance_types": ["m7g.large"]}), "refused", "cannot run"),
        (json!({"instance_types": ["m7i.lrage"]}), "not_found", "m7i.lrage"),
        (json!({"remote_access": {"ec2_ssh_key": "nobodys"}}), "not_found", "nobodys"),
        (json!({"labels": {"x": ""}}), "refused", "the label"),
        (json!({"labels": {"kubernetes.io/role": "x"}}), "refused", "the label"),
        (json!({"release_version": "newest"}), "refused", "no AMI release"),
        (
            json!({"ami_type": "BOTTLEROCKET_x86_64", "warm_pool_config": {"enabled": true, "reuse_on_scale_in": true}}),
            "refused",
            "Bottlerocket",
        ),
        (json!({"version": "1.34"}), "not_found", "newer control plane"),
        (json!({"ami_type": "AL2023_x86_64"}), "refused", "typo"),
        (json!({"ami_type": "AL2_x86_64"}), "refused", "no AL2_x86_64 AMI"),
        (json!({"node_role": format!("arn:aws:iam::{OTHER_ACCOUNT}:role/nodes")}), "refused", "account"),
        (json!({"scaling_config": {"desired_size": 9}}), "refused", "`max_size` 2"),
        (json!({"subnets": [SUBNET_A1, "subnet-0dead"]}), "not_found", "subnet-0dead"),
        (json!({"subnets": [OTHER_SUBNET_A]}), "not_found", OTHER_SUBNET_A),
        (
            json!({"remote_access": {"ec2_ssh_key": "ops", "source_sg": ["sg-0dead"]}}),
            "not_found",
            "sg-0dead",
        ),
        (json!({"launch_template": {"name": "wrokers"}}), "not_found", "wrokers"),
        (json!({"launch_template": {"name": "workers", "version": 9}}), "not_found", "version 9"),
        (json!({"launch_template": {"name": "custom-ami"}, "version": "1.33"}), "refused", "its own AMI"),
    ];
    for (extra, kind, says) in cases {
        let args = merged(
            whole_group(extra),
            json!({"capacity_type": "SPOT", "replace": true, "replace_strategy": "delete_first"}),
        );
        world.run(NODEGROUP, args).failure(kind).assert_msg(says).assert_no_write();
    }
}

#[test]
fn nothing_is_deleted_on_a_lookup_that_was_denied() {
    for lookup in [
        "DescribeSubnets",
        "DescribeLaunchTemplateVersions",
        "DescribeInstanceTypes",
        "ListUpdates",
        "DescribeAccessEntry",
    ] {
        let world = prod_with_group(json!({"launchTemplate": {"name": "workers"}}));
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(
            NODEGROUP,
            whole_group(json!({"capacity_type": "SPOT", "replace": true})),
            "access_denied",
        );
    }
}

#[test]
fn the_successor_suits_a_cluster_that_was_upgraded_during_the_delete() {
    for strategy in ["delete_first", "stand_in"] {
        let world = prod_with_group(json!({"labels": {"a": "1"}}));
        world.set_rules(|rules| rules.nodes_may_trail = true);
        let hang = world.inject(Fault::HangAfter.on("DeleteNodegroup"));
        let args = whole_group(json!({"disk_size": 40, "replace": true, "replace_strategy": strategy}));
        let running = world.module(NODEGROUP).args(args).spawn();
        hang.wait_for_hit();
        upgrade(&world);
        hang.release();
        let new = running.wait().assert_changed();
        assert_eq!(
            [&new["version"], &new["disk_size"], &new["labels"]],
            [&json!("1.34"), &json!(40), &json!({"a": "1"})]
        );
    }
}

#[test]
fn a_successor_that_eks_refuses_leaves_the_old_settings_in_place() {
    let world = prod_with_group(json!({"labels": {"pool": "batch"}, "tags": {"team": "ml"}}));
    let args = whole_group(
        json!({"disk_size": 40, "release_version": "1.33.0-20991231", "replace": true, "replace_strategy": "delete_first"}),
    );
    let failed = world.run(NODEGROUP, args).failure("aws").assert_msg("created again with its old settings");
    assert!(failed.changed() && failed.operations() == BOTH, "{failed}");
    assert_eq!(failed["carried_over"]["labels"], json!({"pool": "batch"}));
    let old = json!({"disk_size": 20, "labels": {"pool": "batch"}, "tags": {"team": "ml"}});
    assert_eq!(world.unchanged(NODEGROUP, group(old))["status"], "ACTIVE");
}

#[test]
fn a_run_that_ends_after_the_delete_returns_settings_that_make_the_successor() {
    let sizes = json!({"minSize": 5, "maxSize": 20, "desiredSize": 12});
    let old =
        json!({"scalingConfig": sizes, "taints": [{"key": "a", "effect": "NO_EXECUTE"}], "tags": {"a": "1"}});
    let world = prod_with_group(old.clone());
    let throttle = world.inject(Fault::Throttle.on("CreateNodegroup").always());
    let mut running = world
        .module(NODEGROUP)
        .args(whole_group(json!({"disk_size": 40, "replace": true, "replace_strategy": "delete_first"})))
        .spawn();
    throttle.wait_for_hit();
    running.signal(Signal::TERM);
    let ended = running.wait().failure("interrupted");
    world.clear_faults();
    world.converges(NODEGROUP, group(ended["carried_over"].clone()));
    let new = world.nodegroup("prod", "workers").unwrap();
    for (name, value) in merged(old, json!({"diskSize": 40})).as_object().unwrap() {
        assert_eq!(&new[name], value, "{name}");
    }
}

#[test]
fn a_move_to_arm_does_not_go_back_to_a_release_from_before_a_patch() {
    let world = prod_with_group(json!({}));
    let running = world.nodegroup("prod", "workers").unwrap()["releaseVersion"].clone();
    let args = whole_group(json!({
        "ami_type": "AL2023_ARM_64_STANDARD", "instance_types": ["m7g.large"],
        "release_version": "1.33.0-20260101", "replace": true,
    }));
    let new = world.run(NODEGROUP, args).assert_changed().assert_warning("`allow_downgrade: true`");
    assert_eq!(new["release_version"], running);
}

#[test]
fn a_windows_successor_gets_a_current_ami() {
    let windows = "WINDOWS_CORE_2022_x86_64";
    let world = prod_with_group(json!({"amiType": windows}));
    world.publish_release(windows, "1.33", "1.33-2027.06.01");
    let new = world.converges_as_planned(
        NODEGROUP,
        whole_group(json!({"disk_size": 90, "replace": true, "replace_strategy": "delete_first"})),
    );
    assert_eq!(new["release_version"], "1.33-2027.06.01");
}

#[test]
fn a_group_that_was_asked_to_go_passes_nothing_on() {
    let taints = json!([{"key": "a", "effect": "NO_EXECUTE"}]);
    let world = prod_with_group(
        json!({"capacityType": "SPOT", "remoteAccess": {"ec2SshKey": "ops"}, "taints": taints}),
    );
    world.hold(Op::NodegroupDelete);
    world.run(NODEGROUP, group(json!({"state": "absent", "wait": false}))).assert_changed();
    world.clear_calls();
    let running = world
        .module(NODEGROUP)
        .args(whole_group(json!({"replace": true, "replace_strategy": "delete_first"})))
        .spawn();
    world.wait_for_calls("DescribeNodegroup", 2);
    world.release(Op::NodegroupDelete);
    let new = running.wait().assert_changed();
    assert_eq!((&new["capacity_type"], &new["taints"]), (&json!("ON_DEMAND"), &json!([])));
    assert!(new["remote_access"].is_null(), "{new}");
}
