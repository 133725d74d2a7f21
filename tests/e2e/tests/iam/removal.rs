//! The guards and waits of `state: absent`.

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Fault, Op};

use super::*;

/// Makes the role `app`, and returns its ARN and the task that removes it.
fn made(world: &World, purpose: &str) -> (Value, Value) {
    let args = role(purpose, json!({"cluster_name": (purpose == "fargate").then_some("prod")}));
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
    world.refuses(ROLE, &removal, "refused").assert_msg("in use by cluster prod");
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

    // From another region, only EKS's instance profile shows the group.
    let blind = merged(&removal, json!({"region": "eu-west-1"}));
    world.refuses(ROLE, blind, "refused").assert_msg("instance profile");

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
    world.refuses(ROLE, &removal, "refused").assert_msg("Auto Mode of cluster prod");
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
    for lookup in [
        "ListInstanceProfilesForRole",
        "ListClusters",
        "DescribeCluster",
        "ListNodegroups",
        "ListFargateProfiles",
        "ListAddons",
        "ListCapabilities",
        "ListPodIdentityAssociations",
    ] {
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(ROLE, &removal, "access_denied");
        world.clear_faults();
    }
}

/// Makes something use the role with this ARN.
type Seed = fn(&World, &Value);

fn associate(world: &World, cluster: &str, roles: Value) {
    let body = merged(json!({"namespace": "web", "serviceAccount": "api"}), roles);
    world.eks_now("POST", &format!("/clusters/{cluster}/pod-identity-associations"), body);
}

#[test]
fn a_role_stays_while_a_part_of_another_cluster_uses_it() {
    let users: [(&str, Seed); 4] = [
        ("association web/api of cluster other", |world, arn| {
            associate(world, "other", json!({"roleArn": arn}))
        }),
        ("association web/api of cluster other", |world, arn| {
            associate(world, "other", json!({"roleArn": POD_ROLE, "targetRoleArn": arn}));
        }),
        ("add-on vpc-cni of cluster other", |world, arn| {
            world.active_addon("other", "vpc-cni", json!({"serviceAccountRoleArn": arn}));
        }),
        ("capability argo of cluster other", |world, arn| {
            let capability = world.active_capability("other", "argo");
            world.edit(capability["arn"].as_str().unwrap(), |doc| doc["roleArn"] = arn.clone());
        }),
    ];
    for (user, seed) in users {
        let world = with_prod();
        world.active_cluster("other");
        let (arn, removal) = made(&world, "pod_identity");
        seed(&world, &arn);
        let removal = merged(removal, json!({"cluster_name": "prod"}));
        world.refuses(ROLE, &removal, "refused").assert_msg(user);
        world.hold(Op::ClusterDelete);
        if !user.starts_with("capability") {
            world.eks("DELETE", "/clusters/other", Value::Null);
            waits_for(&world, &removal, Op::ClusterDelete, "DescribeCluster");
        }
    }
}

#[test]
fn a_user_that_comes_during_the_run_is_noticed() {
    let world = with_prod();
    let (arn, removal) = made(&world, "pod_identity");
    let held = world.inject(Fault::Hang.on("ListClusters").nth(2));
    let running = world.module(ROLE).args(removal).spawn();
    held.wait_for_hit();
    associate(&world, "prod", json!({"roleArn": arn}));
    held.release();
    running.wait().failure("refused").assert_no_write();
}

/// A throttled write is sent again with no new plan, so only the check before each try can stop it.
#[test]
fn a_throttled_delete_stops_for_a_new_user() {
    let world = with_prod();
    let (arn, removal) = made(&world, "pod_identity");
    let throttle = world.inject(Fault::Throttle.on("DeleteRole").always());
    let running = world.module(ROLE).args(removal).spawn();
    throttle.wait_for_hit();
    associate(&world, "prod", json!({"roleArn": arn}));
    running.wait().failure("refused").assert_msg("in use by pod identity association");
}

#[test]
fn force_deletes_a_role_that_is_in_use() {
    let world = with_prod();
    let (arn, removal) = made(&world, "node");
    world.active_nodegroup("prod", "web", json!({"nodeRole": arn}));
    let forced = world.converges_as_planned(ROLE, merged(removal, json!({"force": true})));
    assert_eq!(forced.operations()[0], "RemoveRoleFromInstanceProfile");
    assert_eq!(world.role("app"), None);
}

#[test]
fn only_the_purposes_trust_goes_while_the_role_lets_others_in() {
    let world = with_prod();
    let arn = world.converges(ROLE, irsa("prod", &["api"]))["arn"].clone();
    world.active_addon("prod", "vpc-cni", json!({"serviceAccountRoleArn": arn}));
    let (alone, (_, removal)) = (statements(&world).len(), made(&world, "pod_identity"));
    let run = world.converges_as_planned(ROLE, &removal).assert_warning("also lets in the pods of web/api");
    assert_eq!((run.operations(), statements(&world).len()), (vec!["UpdateAssumeRolePolicy"], alone));

    made(&world, "pod_identity");
    associate(&world, "prod", json!({"roleArn": arn}));
    world.refuses(ROLE, &removal, "refused").assert_msg("association web/api");
    world.refuses(ROLE, absent(irsa("prod", &["api"])), "refused").assert_msg("add-on vpc-cni");
}

#[test]
fn a_statement_that_also_names_others_is_not_taken_for_the_purposes() {
    let world = World::new();
    let both = json!({"Principal": {"Service": ["ec2.amazonaws.com", "ssm.amazonaws.com"]}});
    world.create_role("app", &document(&[merged(trusting(""), both)]));
    world.refuses(ROLE, absent(role("node", json!({}))), "refused").assert_msg("names other principals");
}
