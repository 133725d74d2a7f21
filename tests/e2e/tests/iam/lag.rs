//! IAM shows a write late, to other services and to itself.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Outcome};

use super::*;

/// Runs a task, and ends the lag only once `operation` has met it twice.
fn outlasting(world: &World, lag: Op, module: &str, args: &Value, operation: &str) -> Outcome {
    world.clear_calls();
    let mut running = world.module(module).args(args).spawn();
    let refusals = || world.calls_to(operation).iter().filter(|call| call.error_code.is_some()).count();
    world.wait_until("two refusals", || refusals() >= 2 || !running.is_running());
    world.release(lag);
    let outcome = running.wait().assert_changed();
    assert!(refusals() >= 2, "{outcome}");
    outcome
}

#[test]
fn what_is_made_straight_after_its_role_waits_for_eks_to_see_it() {
    let world = World::new();
    let inside = |extra| merged(json!({"name": "web", "cluster_name": "prod", "wait": true}), extra);
    let account = json!({"cluster_name": "prod", "namespace": "web", "service_account": "api"});
    for (purpose, module, argument, args, operation) in [
        (
            "cluster",
            "eks_cluster",
            "role_arn",
            json!({"name": "prod", "subnets": SUBNETS, "wait": true}),
            "CreateCluster",
        ),
        ("node", "eks_nodegroup", "node_role", inside(json!({"subnets": SUBNETS})), "CreateNodegroup"),
        (
            "fargate",
            "fargate_profile",
            "role_arn",
            inside(json!({"selectors": [{"namespace": "web"}]})),
            "CreateFargateProfile",
        ),
        ("pod_identity", "eks_pod_identity_association", "role_arn", account, "CreatePodIdentityAssociation"),
    ] {
        world.hold(Op::RoleLag);
        let made =
            world.run(ROLE, json!({"name": purpose, "purpose": purpose, "cluster_name": "prod"})).success();
        outlasting(&world, Op::RoleLag, module, &merged(args, json!({argument: made["arn"]})), operation);
    }
}

#[test]
fn a_node_group_waits_for_eks_to_see_a_changed_trust_policy() {
    let world = with_prod();
    let arn = world.create_role("app", &document(&[trusting("ec2.amazonaws.com")]));
    let refusal =
        "Following required service principals [ec2.amazonaws.com] were not found in the trust relationships";
    world.inject(Fault::error(400, "InvalidParameterException", refusal).on("CreateNodegroup").times(2));
    let args = json!({"name": "web", "cluster_name": "prod", "node_role": arn, "subnets": SUBNETS});
    world.run("eks_nodegroup", args).assert_changed();
}

#[test]
fn iams_own_lag_is_waited_out_and_no_write_is_made_twice() {
    let (world, args) = (with_prod(), role("cluster", json!({})));
    world.hold(Op::RoleUnseen);
    let mut running = world.module(ROLE).args(&args).spawn();
    world.wait_until("reads of the new role", || {
        world.calls_to("GetRole").len() >= 4 || !running.is_running()
    });
    world.hold(Op::RoleArnLag);
    world.release(Op::RoleUnseen);
    let reads = world.calls_to("GetRole").len();
    world.wait_until("reads of its id", || {
        world.calls_to("GetRole").len() >= reads + 2 || !running.is_running()
    });
    world.release(Op::RoleArnLag);
    let made = running.wait().assert_changed();
    assert_eq!(made.writes(), ["CreateRole", "AttachRolePolicy"]);
    assert_eq!(made["arn"], "arn:aws:iam::123456789012:role/app");

    world.hold(Op::RoleDetachLag);
    let deleted = outlasting(&world, Op::RoleDetachLag, ROLE, &absent(args), "DeleteRole");
    assert_eq!(deleted.writes(), ["DetachRolePolicy", "DeleteRole"]);

    world.hold(Op::ProviderUnseen);
    let made = outlasting(
        &world,
        Op::ProviderUnseen,
        PROVIDER,
        &json!({"cluster_name": "prod"}),
        "GetOpenIDConnectProvider",
    );
    assert_eq!(made.writes(), ["CreateOpenIDConnectProvider"]);
}

#[test]
fn a_concurrent_modification_is_sent_again() {
    let world = World::new();
    world.inject(Fault::error(409, "ConcurrentModification", "Try again.").on("AttachRolePolicy"));
    world.converges_as_planned(ROLE, role("cluster", json!({})));
}

#[test]
fn both_wait_for_the_issuer_of_a_cluster_that_is_being_created() {
    for (module, args) in [(ROLE, irsa("prod", &["api"])), (PROVIDER, json!({"cluster_name": "prod"}))] {
        let world = World::new();
        world.hold(Op::ClusterCreate);
        world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
        world.check(module, &args).assert_changed();
        let running = world.module(module).args(&args).spawn();
        world.wait_for_calls("DescribeCluster", 4);
        assert_eq!(world.writes(), [""; 0]);
        world.release(Op::ClusterCreate);
        assert!(running.wait().assert_changed().stdout.contains(&issuer(&world, "prod")));
    }
}
