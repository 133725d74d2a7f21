//! Entries that have outlived their role.

use converge_e2e::Fault;
use converge_e2e::network::{SUBNETS, USER_ARN};

use crate::access::*;

const OPS: &str = "arn:aws:iam::123456789012:role/ops";

fn make_role(world: &World) {
    let trust =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    world.create_role("ops", &json!({"Version": "2012-10-17", "Statement": [trust]}));
}

/// A cluster with an entry for [`OPS`], whose role has since been deleted.
fn with_deleted_role(policies: &[&str], extra: Value) -> World {
    let world = world();
    make_role(&world);
    world.add_access_entry("prod", OPS, policies, extra);
    world.delete_role("ops");
    world
}

fn with_remade_role(policies: &[&str], extra: Value) -> World {
    let world = with_deleted_role(policies, extra);
    make_role(&world);
    assert!(!world.has_live_entry("prod", OPS));
    world
}

fn of_ops(extra: Value) -> Value {
    merged(entry(json!({"principal_arn": OPS})), extra)
}

#[test]
fn it_is_made_anew_by_either_module() {
    let stated = json!({"principal_arn": OPS, "policies": [{"policy": VIEW}]});
    for (module, args) in [
        (MODULE, entry(stated.clone())),
        ("eks_cluster", json!({"name": "prod", "access_entries": [stated]})),
    ] {
        let world = with_remade_role(&[ADMIN], json!({"tags": {"team": "a"}}));
        let run = world.converges_as_planned(module, args);
        assert_eq!(run.operations(), ["DeleteAccessEntry", "CreateAccessEntry", "AssociateAccessPolicy"]);
        assert!(run["actions"].as_array().unwrap().iter().all(|it| it["effect"] == "replace"), "{run}");
        assert!(world.has_live_entry("prod", OPS));
        assert_eq!(held(&world, OPS), json!({VIEW: []}));
        assert_eq!(world.access_entry("prod", OPS).unwrap()["tags"], json!({"team": "a"}));
    }
}

#[test]
fn no_grant_is_dropped_or_inherited_unless_the_task_states_it() {
    for (policies, extra, stated) in [
        (&[VIEW][..], json!({}), json!({"policies": []})),
        (&[], json!({"kubernetesGroups": ["a"]}), json!({"kubernetes_groups": []})),
        (&[], json!({"username": "ops"}), json!({"username": "ops"})),
        (&[], json!({"type": "EC2_LINUX"}), json!({"type": "EC2_LINUX"})),
    ] {
        let (world, name) =
            (with_remade_role(policies, extra), stated.as_object().unwrap().keys().next().unwrap());
        world.refuses(MODULE, of_ops(json!({})), "refused").assert_msg(&format!("give `{name}`"));
        world.converges(MODULE, of_ops(stated.clone()));
        assert!(world.has_live_entry("prod", OPS));
    }
}

#[test]
fn it_never_counts_as_an_admin() {
    for seed in [with_deleted_role, with_remade_role] {
        let world = seed(&[ADMIN], json!({}));
        world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
        world.converges(MODULE, entry(json!({"principal_arn": USER_ARN, "state": "absent", "force": true})));
        world.refuses(MODULE, entry(json!({"state": "absent"})), "refused").assert_msg("the last who has it");
        world.converges(MODULE, entry(json!({"state": "absent", "force": true})));
        world.converges(MODULE, of_ops(json!({"state": "absent"})));
    }
}

#[test]
fn one_that_cannot_be_made_anew_or_judged_is_left() {
    let useless = with_deleted_role(&[], json!({})).unchanged(MODULE, of_ops(json!({})));
    assert!(!useless.assert_warning("lets nobody in").converged());

    let world = with_remade_role(&[ADMIN], json!({}));
    let foreign = "arn:aws:iam::210987654321:role/ops";
    world.add_access_entry("prod", foreign, &[], json!({}));
    assert!(
        !world.unchanged(MODULE, entry(json!({"principal_arn": foreign}))).requests().contains(&"GetRole")
    );

    world.inject(Fault::Deny.on("GetRole").always());
    world.unchanged(MODULE, of_ops(json!({}))).assert_warning("iam:GetRole is denied");
    world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
    world.converges(MODULE, entry(json!({"principal_arn": USER_ARN, "state": "absent", "force": true})));
    world.refuses(MODULE, entry(json!({"state": "absent"})), "access_denied");
}

#[test]
fn nodes_whose_role_was_made_again_get_a_live_entry() {
    for (purpose, module, args, create) in [
        ("node", "eks_nodegroup", json!({"node_role": OPS, "subnets": SUBNETS}), "CreateNodegroup"),
        (
            "fargate",
            "fargate_profile",
            json!({"role_arn": OPS, "selectors": [{"namespace": "a"}]}),
            "CreateFargateProfile",
        ),
    ] {
        let (world, absent) = (world(), json!({"state": "absent"}));
        let role = json!({"name": "ops", "purpose": purpose, "cluster_name": "prod"});
        let nodes = merged(args, json!({"name": "web", "cluster_name": "prod", "wait": true}));
        world.run("eks_iam_role", &role).assert_changed();
        assert_eq!(world.run(module, &nodes).operations(), [create]);
        world.run(module, merged(&nodes, &absent)).assert_changed();
        world.run("eks_iam_role", merged(&role, &absent)).assert_changed();
        world.run("eks_iam_role", &role).assert_changed();
        assert_eq!(world.converges_as_planned(module, &nodes).operations(), ["DeleteAccessEntry", create]);
        assert!(world.has_live_entry("prod", OPS));
    }
}

#[test]
fn a_node_group_does_not_drop_the_grants_of_a_dead_entry() {
    let group = json!({"name": "web", "cluster_name": "prod", "node_role": OPS, "subnets": SUBNETS});
    with_remade_role(&[VIEW], json!({})).refuses("eks_nodegroup", group, "refused").assert_msg("dead");
}
