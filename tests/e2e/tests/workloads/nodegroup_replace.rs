//! `replace: true`: what carries over, and what is found out before the nodes are gone.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, json, merged};

use crate::{NODEGROUP, OTHER_ROLE, group, prod, prod_with_group, sent, upgrade, whole_group};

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
    let args = whole_group(json!({"instance_types": ["g6.xlarge"], "replace": true}));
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
    let new =
        world.converges_as_planned(NODEGROUP, whole_group(json!({"node_role": OTHER_ROLE, "replace": true})));
    assert_eq!((&new["version"], &new["launch_template"]["version"]), (&json!("1.34"), &json!("2")));
}

#[test]
fn what_a_template_excludes_is_left_behind_in_both_directions() {
    let world = prod_with_group(json!({"diskSize": 80, "remoteAccess": {"ec2SshKey": "ops"}}));
    let replace =
        |extra| world.converges_as_planned(NODEGROUP, merged(whole_group(extra), json!({"replace": true})));
    let templated = replace(json!({"launch_template": {"name": "custom-ami"}}));
    let request = sent(&templated, "CreateNodegroup");
    assert!(
        ["diskSize", "remoteAccess", "amiType", "releaseVersion"].iter().all(|name| request[name].is_null())
    );
    assert_eq!(replace(json!({"capacity_type": "SPOT"}))["ami_type"], "CUSTOM");
    let plain = replace(json!({"disk_size": 30})).assert_warning("no launch template");
    assert!(plain["launch_template"].is_null() && plain["ami_type"] != "CUSTOM", "{plain}");
}

#[test]
fn a_failed_group_is_mended() {
    let world = prod();
    world.fail_next(Op::NodegroupCreate);
    let args = whole_group(json!({"replace": true}));
    assert_eq!(world.run(NODEGROUP, &args).failure("resource_failed").writes(), ["CreateNodegroup"]);
    assert_eq!(world.converges_as_planned(NODEGROUP, &args).writes(), BOTH);
}

#[test]
fn nothing_is_deleted_when_the_successor_could_not_be_created() {
    let world = prod_with_group(json!({}));
    let partial = group(json!({"disk_size": 40, "replace": true}));
    world.refuses(NODEGROUP, partial, "refused").assert_msg("needs `node_role` and `subnets`");
    let cases = [
        (json!({"version": "1.32"}), "refused", "cluster's version"),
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
        let args = merged(whole_group(extra), json!({"capacity_type": "SPOT", "replace": true}));
        world.run(NODEGROUP, args).failure(kind).assert_msg(says).assert_no_write();
    }
}

#[test]
fn it_needs_no_ec2_permission() {
    let world = prod_with_group(json!({"launchTemplate": {"name": "workers"}}));
    for lookup in ["DescribeSubnets", "DescribeLaunchTemplateVersions"] {
        world.inject(Fault::error(403, "UnauthorizedOperation", "no").on(lookup).always());
    }
    let args = whole_group(json!({"capacity_type": "SPOT", "replace": true}));
    assert_eq!(world.converges_as_planned(NODEGROUP, args)["launch_template"]["name"], "workers");
}

#[test]
fn a_successor_that_eks_refuses_leaves_the_inherited_settings_in_the_message() {
    let world = prod_with_group(json!({"labels": {"pool": "batch"}}));
    let args = whole_group(json!({"disk_size": 40, "release_version": "1.33.0-20991231", "replace": true}));
    let failed = world.run(NODEGROUP, args).failure("aws").assert_msg(r#""labels":{"pool":"batch"}"#);
    assert!(failed.changed() && failed.operations() == ["DeleteNodegroup"], "{failed}");
}
