use converge_e2e::network::*;
use converge_e2e::{Fault, Op, World, json};

use super::*;

#[test]
fn creates_keeps_tags_and_deletes() {
    let world = with_prod();
    let selectors =
        json!([{"namespace": "web", "labels": {"appName": "shop", "tier": 1}}, {"namespace": "jobs-*"}]);
    let args = task(
        "web",
        json!({"subnets": [SUBNET_B1, SUBNET_A1], "selectors": selectors, "tags": {"costCenter": "7"}}),
    );
    let created = world.converges_as_planned(MODULE, &args);
    assert_eq!((&created["status"], &created["fargate_profile_name"]), (&json!("ACTIVE"), &json!("web")));
    assert_eq!(created["selectors"][0]["labels"], json!({"appName": "shop", "tier": "1"}));
    assert_eq!(world.calls_to("CreateFargateProfile")[0].body["subnets"], json!([SUBNET_B1, SUBNET_A1]));
    assert_eq!(world.unchanged(MODULE, &args).requests(), ["DescribeFargateProfile"]);

    let retagged =
        world.converges_as_planned(MODULE, merged(&args, json!({"tags": {"team": "a"}, "purge_tags": true})));
    assert_eq!(retagged["tags"], json!({"team": "a"}));
    let added = world.converges_as_planned(MODULE, &args);
    assert_eq!(added["tags"], json!({"team": "a", "costCenter": "7"}));

    // What a delete has no use for cannot fail it.
    world.converges_as_planned(MODULE, absent("web", json!({"subnets": [], "selectors": []})));
    assert_eq!(world.fargate_profile("prod", "web"), None);
}

#[test]
fn order_omitted_subnets_and_empty_labels_are_no_drift() {
    let world = with_prod();
    let selectors = json!([{"namespace": "a"}, {"namespace": "b", "labels": {"x": "1", "y": "2"}}]);
    world.active_fargate_profile("prod", "web", json!({"selectors": selectors}));
    let same = json!([{"namespace": "b", "labels": {"y": 2, "x": 1}}, {"namespace": "a", "labels": {}}]);
    world.unchanged(MODULE, task("web", json!({"selectors": same})));
    world.unchanged(
        MODULE,
        task("web", json!({"selectors": same, "subnets": [SUBNET_B1, SUBNET_A1], "tags": {}})),
    );
    world.unchanged(
        MODULE,
        json!({"name": "web", "cluster_name": "prod", "pod_execution_role_arn": POD_ROLE}),
    );
}

#[test]
fn a_missing_cluster_fails_a_real_run_and_warns_in_check_mode() {
    let world = World::new();
    let plan = world.check(MODULE, task("web", json!({}))).assert_changed().assert_warning("earlier task");
    assert_eq!(
        (plan.operations(), &plan["pod_execution_role_arn"]),
        (vec!["CreateFargateProfile"], &json!(POD_ROLE))
    );
    assert_eq!(plan.result.get("fargate_profile_arn"), Some(&Value::Null));
    world.run(MODULE, task("web", json!({}))).failure("not_found").assert_msg("cluster prod does not exist");
    world.unchanged(MODULE, absent("web", json!({})));
    assert!(!world.lock_dir().exists(), "nothing had to stand in line");
}

#[test]
fn it_waits_while_the_cluster_is_being_created() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
    let running = world.module(MODULE).args(task("web", json!({"wait": false}))).spawn();
    world.wait_for_calls("DescribeCluster", 3);
    world.release(Op::ClusterCreate);
    running.wait().assert_changed();
    assert_eq!(world.calls_to("CreateFargateProfile").len(), 1);
}

#[test]
fn a_profile_being_deleted_is_absent_and_for_present_is_made_again() {
    let world = with_prod();
    world.active_fargate_profile("prod", "web", json!({}));
    world.hold(Op::FargateDelete);
    assert!(!world.run(MODULE, absent("web", json!({"wait": false}))).assert_changed().converged());
    world.unchanged(MODULE, absent("web", json!({"wait": false})));
    world.clear_calls();
    let running = world.module(MODULE).args(task("web", json!({}))).spawn();
    world.wait_for_calls("DescribeFargateProfile", 3);
    world.release(Op::FargateDelete);
    assert_eq!(running.wait().assert_changed().writes(), ["CreateFargateProfile"]);
}

#[test]
fn failures_carry_awss_reason() {
    let world = with_prod();
    world.inject(converge_e2e::Fault::Deny.on("DescribeRouteTables").always());
    world
        .run(MODULE, task("web", json!({"subnets": [SUBNET_PUBLIC]})))
        .failure("aws")
        .assert_msg("not a private subnet");
    world.active_fargate_profile("prod", "web", json!({}));
    world.fail_next_with(Op::FargateDelete, "ClusterUnreachable", "no answer");
    assert!(
        world
            .run(MODULE, absent("web", json!({})))
            .failure("resource_failed")
            .assert_msg("no answer")
            .changed()
    );
    world.converges(MODULE, absent("web", json!({})));
}

#[test]
fn a_delete_whose_reply_is_lost_counts_once() {
    let world = with_prod();
    world.active_fargate_profile("prod", "web", json!({}));
    world.inject(Fault::DropReply.on("DeleteFargateProfile"));
    assert_eq!(
        world.run(MODULE, absent("web", json!({}))).assert_changed().operations(),
        ["DeleteFargateProfile"]
    );
}

#[test]
fn bad_arguments_are_refused_before_any_request() {
    let world = World::new();
    let cases = [
        (json!({"name": "eks-web"}), "eks-"),
        (json!({"selectors": []}), "selectors"),
        (json!({"subnets": []}), "subnets"),
        (json!({"selectors": [{"labels": {"a": "b"}}]}), "`selectors[0].namespace` is required"),
    ];
    for (extra, named) in cases {
        world.run(MODULE, task("web", extra)).failure("invalid_input").assert_msg(named);
    }
    assert!(world.calls().is_empty());
}
