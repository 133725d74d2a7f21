//! What a node group's run refuses, with nothing written.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, json, merged};

use crate::workloads::{NODEGROUP, OTHER_ROLE, edit_group, group, prod, prod_with_group, whole_group};

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = prod();
    let taint = |value| json!({"key": "a", "value": value, "effect": "NO_SCHEDULE"});
    let cases = [
        (json!({"name": "a/../b"}), "`name`"),
        (json!({"name": "n".repeat(64)}), "at most 63"),
        (json!({"node_role": "eks-nodes"}), "`node_role`"),
        (json!({"subnets": []}), "`subnets`"),
        (json!({"instance_type": "t3.small"}), "`instance_types`"),
        (json!({"disk_size": 0}), "`disk_size`"),
        (json!({"version": "1.33.2"}), "`version`"),
        (json!({"scaling_config": {"min_size": 3, "max_size": 2}}), "`min_size` 3 above `max_size` 2"),
        (json!({"scaling_config": {"desired_size": 3, "max_size": 2}}), "`desired_size` 3 above"),
        (json!({"scaling_config": {"min_size": -1}}), "at least 0"),
        (json!({"scaling_config": {"max_size": 9_999_999_999_u64}}), "at most"),
        (json!({"update_config": {"max_unavailable": 1, "max_unavailable_percentage": 1}}), "exclude"),
        (json!({"launch_template": {"name": "workers"}, "disk_size": 30}), "`disk_size` exclude"),
        (json!({"launch_template": {"name": "workers", "id": TEMPLATE_WORKERS}}), "exclude"),
        (json!({"launch_template": {"name": "workers", "version": "newest"}}), "$Latest"),
        (json!({"remote_access": {"ec2_ssh_key": "ops", "source_sg": []}}), "`remote_access.source_sg`"),
        (json!({"remote_access": {"ec2_ssh_key": "ops", "source_sg": ""}}), "`remote_access.source_sg`"),
        (json!({"labels": {"a": "v".repeat(64)}}), "`labels`"),
        (
            json!({"labels": (0..501).map(|at| (format!("k{at}"), "v")).collect::<converge_e2e::Value>()}),
            "at most 500",
        ),
        (json!({"taints": vec![taint("1"); 101]}), "at most 100"),
        (json!({"taints": [{"key": "a", "effect": "NEVER"}]}), "NO_SCHEDULE"),
        (json!({"taints": [{"effect": "NO_SCHEDULE"}]}), "`taints[0].key` is required"),
        (json!({"taints": [taint("1"), taint("2")]}), "two values"),
    ];
    for (extra, says) in cases {
        let refused = world.run(NODEGROUP, whole_group(extra)).failure("invalid_input").assert_msg(says);
        assert!(refused.calls.is_empty(), "{refused}");
    }
}

#[test]
fn a_change_that_eks_cannot_make_is_refused_even_beside_one_that_it_can() {
    let world = prod_with_group(json!({}));
    let cases = [
        ("node_role", json!(OTHER_ROLE), "role/eks-nodes"),
        ("subnets", json!([SUBNET_A1]), SUBNET_B1),
        ("instance_types", json!(["m7i.large"]), "t3.medium"),
        ("ami_type", json!("BOTTLEROCKET_ARM_64"), "AL2023_x86_64_STANDARD"),
        ("capacity_type", json!("SPOT"), "ON_DEMAND"),
        ("disk_size", json!(40), "from 20 to 40"),
        ("remote_access", json!({"ec2_ssh_key": "ops"}), "from none"),
        ("launch_template", json!({"name": "workers"}), "from none"),
    ];
    for (name, value, old) in cases {
        let args = group(json!({name: value, "tags": {"a": "1"}, "labels": {"a": "1"}}));
        world
            .refuses(NODEGROUP, args, "immutable")
            .assert_msg(name)
            .assert_msg(old)
            .assert_msg("`replace: true`");
    }
}

#[test]
fn a_bound_is_never_moved_unasked() {
    let world = prod_with_group(json!({}));
    for given in [json!({"desired_size": 5}), json!({"min_size": 3}), json!({"max_size": 1})] {
        let args = group(json!({"scaling_config": given, "tags": {"a": "1"}}));
        world.refuses(NODEGROUP, args, "refused").assert_msg("give both");
    }
}

#[test]
fn a_creation_names_what_it_lacks() {
    let world = prod();
    world
        .refuses(NODEGROUP, group(json!({"node_role": NODE_ROLE})), "not_found")
        .assert_msg("needs `subnets`");
    let edit = group(json!({"labels": {"a": "1"}}));
    world
        .run(NODEGROUP, &edit)
        .failure("not_found")
        .assert_msg("`node_role` and `subnets`")
        .assert_no_write();
    let planned = world.check(NODEGROUP, &edit).assert_changed().assert_warning("earlier task");
    assert!(!planned.assert_warning("node group workers").converged());
    let elsewhere = world.run(NODEGROUP, whole_group(json!({"cluster_name": "none"}))).failure("not_found");
    assert_eq!(elsewhere["error"]["code"], "ResourceNotFoundException");

    for (extra, says) in [
        (json!({"version": "1.32"}), "only at its cluster's version"),
        (json!({"version": "1.33", "release_version": "1.32.9-20260101"}), "Kubernetes 1.32"),
        (json!({"ami_type": "CUSTOM"}), "needs a `launch_template`"),
        (json!({"launch_template": {"version": 2}}), "`launch_template.id`"),
        (json!({"remote_access": {"source_sg": [SG_ADMIN]}}), "ec2_ssh_key"),
    ] {
        world.refuses(NODEGROUP, whole_group(extra), "refused").assert_msg(says);
    }
}

#[test]
fn check_mode_makes_the_checks_of_a_creation() {
    let world = prod();
    for (extra, kind, says) in [
        (json!({"version": "1.43"}), "refused", "the newest is 1.35"),
        (json!({"version": ">=1.43"}), "refused", "the newest is 1.35"),
        (json!({"version": "1.43", "cluster_name": "later"}), "refused", "the newest is 1.35"),
        (json!({"subnets": [OTHER_SUBNET_A]}), "not_found", OTHER_SUBNET_A),
        (json!({"capacity_type": "SPTO"}), "refused", "typo"),
        (json!({"ami_type": "AL2023_x86_64"}), "refused", "typo"),
        (
            json!({"instance_types": ["m7g.large"], "ami_type": "AL2023_x86_64_STANDARD"}),
            "refused",
            "cannot run",
        ),
        (json!({"instance_types": ["m7g.large"]}), "refused", "cannot run"),
        (json!({"ami_type": "AL2023_ARM_64_STANDARD"}), "refused", "cannot run"),
        (json!({"instance_types": ["m7i.lrage"]}), "not_found", "m7i.lrage"),
        (
            json!({"instance_types": (0..21).map(|at| format!("m{at}.large")).collect::<Vec<_>>()}),
            "refused",
            "at most 20",
        ),
        (json!({"labels": {"k8s.io/a": "1"}}), "refused", "the label"),
        (json!({"release_version": "newest"}), "refused", "no AMI release"),
        (json!({"node_role": format!("arn:aws:iam::{OTHER_ACCOUNT}:role/nodes")}), "refused", "account"),
    ] {
        world.refuses(NODEGROUP, whole_group(extra), kind).assert_msg(says);
    }
    for (extra, says) in [
        (json!({"subnets": ["subnet-0dead"]}), "subnet-0dead"),
        (json!({"launch_template": {"name": "later"}}), "later"),
        (json!({"remote_access": {"ec2_ssh_key": "later"}}), "later"),
    ] {
        world.check(NODEGROUP, whole_group(extra.clone())).assert_changed().assert_warning(says);
        world.run(NODEGROUP, whole_group(extra)).failure("not_found").assert_no_write();
    }
    world.inject(Fault::Deny.on("DescribeInstanceTypes").always());
    world
        .converges(NODEGROUP, whole_group(json!({"instance_types": ["m7i.large"]})))
        .assert_warning("skipped");
}

#[test]
fn an_ami_type_that_is_newer_than_the_sdk_is_sent_as_it_is() {
    let world = prod();
    let args = whole_group(json!({"ami_type": "AL2023_RISCV_64_STANDARD"}));
    assert_eq!(world.converges(NODEGROUP, &args)["ami_type"], "AL2023_RISCV_64_STANDARD");
    let typo = merged(args, json!({"name": "other", "ami_type": "AL9"}));
    assert!(!world.run(NODEGROUP, typo).failure("aws").assert_msg("AL9").changed());
}

#[test]
fn a_failed_creation_is_a_failure_then_and_later() {
    let world = prod();
    world.fail_next_with(Op::NodegroupCreate, "NodeCreationFailure", "Instances failed to join");
    let failed = world.run(NODEGROUP, whole_group(json!({}))).failure("resource_failed");
    assert!(failed.changed() && failed.msg().ends_with("Instances failed to join"), "{failed}");
    let later = world.refuses(NODEGROUP, whole_group(json!({"wait": false})), "resource_failed");
    assert_eq!(later.assert_msg("`replace: true`")["error"]["code"], "NodeCreationFailure");
}

#[test]
fn a_degraded_group_is_reported_and_never_replaced_or_waited_on() {
    let world = prod();
    world.hold(Op::NodegroupCreate);
    let running = world.module(NODEGROUP).args(whole_group(json!({}))).spawn();
    world.wait_until("the group", || world.nodegroup("prod", "workers").is_some());
    edit_group(&world, |doc| {
        doc["status"] = json!("DEGRADED");
        doc["health"] =
            json!({"issues": [{"code": "AccessDenied", "message": "no access", "resourceIds": ["r-1"]}]});
    });
    assert!(!running.wait().assert_changed().assert_warning("AccessDenied (r-1): no access").converged());
    for extra in [json!({}), json!({"replace": true})] {
        assert!(!world.unchanged(NODEGROUP, whole_group(extra)).assert_warning("DEGRADED").converged());
    }
}

#[test]
fn a_degraded_group_is_sent_its_updates_and_a_refusal_is_final() {
    let world = prod_with_group(json!({}));
    edit_group(&world, |doc| {
        doc["status"] = json!("DEGRADED");
        doc["health"] = json!({"issues": [{"code": "AsgInstanceLaunchFailures", "message": "no capacity"}]});
    });
    let cure = group(json!({"scaling_config": {"min_size": 0, "desired_size": 0}}));
    world.set_rules(|rules| rules.degraded_updates = false);
    world.run(NODEGROUP, &cure).failure("aws").assert_msg("DEGRADED");
    assert_eq!(world.calls_to("UpdateNodegroupConfig").len(), 1);

    world.set_rules(|rules| rules.degraded_updates = true);
    let cured = world.converges_as_planned(NODEGROUP, cure).assert_warning("no capacity");
    assert_eq!(cured["scaling_config"]["desired_size"], 0);
}
