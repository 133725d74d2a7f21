//! The guards and waits of `state: absent`.

use converge_e2e::{Fault, Op};

use super::*;

/// Makes the role `app`, and returns its ARN and the task that removes it.
fn made(world: &World, purpose: &str) -> (Value, Value) {
    let args = role(purpose, json!({"cluster_name": "prod"}));
    let arn = world.run(ROLE, &args).assert_changed()["arn"].clone();
    world.settle();
    (arn, absent(args))
}

/// Starts the removal, sees it poll with no write, and then lets `held` end.
fn waits_for(world: &World, removal: &Value, held: Op, poll: &str) {
    world.check(ROLE, removal).assert_changed();
    world.clear_calls();
    let running = world.module(ROLE).args(removal).spawn();
    world.wait_for_calls(poll, 3);
    assert_eq!(world.writes(), [""; 0]);
    world.release(held);
    running.wait().assert_changed();
    assert_eq!(world.role("app"), None);
}

#[test]
fn a_role_stays_while_its_cluster_lives_and_goes_once_that_is_deleted() {
    let world = World::new();
    let (arn, removal) = made(&world, "cluster");
    world.active_cluster_with("prod", json!({"roleArn": arn}));
    world.refuses(ROLE, &removal, "refused").assert_msg("first delete the cluster");
    world.hold(Op::ClusterDelete);
    world.eks("DELETE", "/clusters/prod", Value::Null);
    waits_for(&world, &removal, Op::ClusterDelete, "DescribeCluster");
}

#[test]
fn a_role_stays_while_a_node_group_uses_it() {
    let world = with_prod();
    let (arn, removal) = made(&world, "node");
    world.active_nodegroup("prod", "web", json!({"nodeRole": arn}));
    world.refuses(ROLE, &removal, "refused").assert_msg("node group web");

    // Without `cluster_name`, only EKS's instance profile shows the group.
    let blind = merged(&removal, json!({"cluster_name": null, "wait_timeout": 1}));
    world.run(ROLE, blind).failure("timeout").assert_msg("instance profile").assert_no_write();

    world.hold(Op::NodegroupDelete);
    world.eks("DELETE", "/clusters/prod/node-groups/web", Value::Null);
    waits_for(&world, &removal, Op::NodegroupDelete, "DescribeNodegroup");
}

#[test]
fn a_profile_keeps_its_clusters_trust_in_a_shared_role_too() {
    let world = with_prod();
    let (arn, removal) = made(&world, "fargate");
    world.active_fargate_profile("prod", "web", json!({"podExecutionRoleArn": arn}));
    world.refuses(ROLE, &removal, "refused").assert_msg("Fargate profile web");
    world.converges(ROLE, role("fargate", json!({"cluster_name": "other"})));
    world.refuses(ROLE, &removal, "refused").assert_msg("Fargate profile web");
}

#[test]
fn auto_modes_instance_profile_is_waited_for_after_its_cluster() {
    let world = World::new();
    let (arn, removal) = made(&world, "auto_mode_node");
    let cluster = world.active_cluster("prod");
    world.edit(cluster["arn"].as_str().unwrap(), |doc| doc["computeConfig"] = json!({"nodeRoleArn": arn}));
    world.refuses(ROLE, &removal, "refused").assert_msg("first delete the cluster");
    world.hold(Op::InstanceProfileDelete);
    world.eks("DELETE", "/clusters/prod", Value::Null);
    world.wait_until("the cluster's end", || world.cluster("prod").is_none());
    waits_for(&world, &removal, Op::InstanceProfileDelete, "ListInstanceProfilesForRole");
}

#[test]
fn someones_instance_profile_stops_the_delete_with_nothing_detached() {
    let world = World::new();
    let (_, removal) = made(&world, "node");
    world.add_instance_profile("eks-nodes", "app");
    world.refuses(ROLE, removal, "refused").assert_msg("instance profile eks-nodes");
}

#[test]
fn no_guard_of_use_passes_unread() {
    let world = with_prod();
    let (_, removal) = made(&world, "node");
    for lookup in ["ListInstanceProfilesForRole", "DescribeCluster", "ListNodegroups", "ListFargateProfiles"]
    {
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(ROLE, &removal, "access_denied");
        world.clear_faults();
    }
}

#[test]
fn deleting_a_whole_role_names_who_else_loses_it() {
    let world = with_prod();
    world.converges(ROLE, irsa("prod", &["api"]));
    let removal = absent(role("pod_identity", json!({})));
    world.check(ROLE, removal).assert_changed().assert_warning("ConvergeIrsa");
}
