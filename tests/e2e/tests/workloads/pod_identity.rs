//! Pod identity associations.

use converge_e2e::network::*;
use converge_e2e::{Fault, Value, World, json, merged};

use crate::{ASSOCIATION, OTHER_ROLE, association, prod, sent};

fn seed(world: &World, body: Value) {
    world.eks_now("POST", "/clusters/prod/pod-identity-associations", body);
}

#[test]
fn is_created_changed_in_place_and_deleted_among_its_neighbours() {
    let world = prod();
    world.set_page_size(1);
    world.set_empty_pages(true);
    for (namespace, account) in [("web", "app-2"), ("jobs", "app")] {
        seed(&world, json!({"namespace": namespace, "serviceAccount": account, "roleArn": POD_ROLE}));
    }
    let neighbours = world.pod_identity_associations("prod");

    let created = world.converges_as_planned(ASSOCIATION, association(json!({"tags": {"appName": "web"}})));
    assert!(created.converged() && created["tags"] == json!({"appName": "web"}), "{created}");
    let changed =
        world.converges_as_planned(ASSOCIATION, association(json!({"role_arn": OTHER_ROLE, "tags": {}})));
    assert_eq!(changed.writes(), ["UpdatePodIdentityAssociation", "UntagResource"]);
    assert_eq!(
        (&changed["association_id"], &changed["role_arn"]),
        (&created["association_id"], &json!(OTHER_ROLE))
    );
    world.converges_as_planned(ASSOCIATION, association(json!({"state": "absent"})));
    assert_eq!(world.pod_identity_associations("prod"), neighbours);
}

#[test]
fn a_no_op_reads_only_the_association() {
    let world = prod();
    assert_eq!(world.unchanged(ASSOCIATION, association(json!({"state": "absent"}))).requests().len(), 1);
    world.run(ASSOCIATION, association(json!({}))).assert_changed();
    for args in [association(json!({})), association(json!({"role_arn": null}))] {
        let requests = ["ListPodIdentityAssociations", "DescribePodIdentityAssociation"];
        assert_eq!(world.unchanged(ASSOCIATION, args).requests(), requests);
    }
}

#[test]
fn a_new_role_keeps_the_policy_and_the_target_role() {
    let world = prod();
    let kept =
        json!({"targetRoleArn": NODE_ROLE, "disableSessionTags": true, "policy": r#"{"Statement":[]}"#});
    seed(&world, merged(&kept, json!({"namespace": "web", "serviceAccount": "app", "roleArn": OTHER_ROLE})));
    let changed = world.converges_as_planned(ASSOCIATION, association(json!({})));
    let expected = merged(&kept, json!({"roleArn": POD_ROLE}));
    assert_eq!(sent(&changed, "UpdatePodIdentityAssociation"), expected);
}

#[test]
fn one_that_an_add_on_owns_is_left_alone() {
    let world = prod();
    let owned = json!({"podIdentityAssociations": [{"serviceAccount": "aws-node", "roleArn": POD_ROLE}]});
    world.active_addon("prod", "vpc-cni", owned);
    let theirs = |extra| {
        merged(association(extra), json!({"namespace": "kube-system", "service_account": "aws-node"}))
    };
    world.unchanged(ASSOCIATION, theirs(json!({})));
    for extra in [json!({"role_arn": OTHER_ROLE}), json!({"tags": {"a": "1"}}), json!({"state": "absent"})] {
        world.refuses(ASSOCIATION, theirs(extra), "refused").assert_msg("addon/prod/vpc-cni");
    }
}

#[test]
fn a_role_that_was_just_made_is_waited_for() {
    let world = prod();
    world.hide_role(POD_ROLE, 2);
    world.converges(ASSOCIATION, association(json!({})));
    assert_eq!(world.calls_to("CreatePodIdentityAssociation").len(), 3);
}

#[test]
fn losing_the_race_to_create_it_converges_on_the_winners() {
    let world = prod();
    let hang = world.inject(Fault::Hang.on("CreatePodIdentityAssociation"));
    let running = world.module(ASSOCIATION).args(association(json!({}))).spawn();
    hang.wait_for_hit();
    seed(&world, json!({"namespace": "web", "serviceAccount": "app", "roleArn": OTHER_ROLE}));
    hang.release();
    assert_eq!(running.wait().assert_changed().operations(), ["UpdatePodIdentityAssociation"]);
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = prod();
    // A blank filter would match every association in the cluster.
    for (name, value) in [
        ("namespace", ""),
        ("namespace", "Web"),
        ("service_account", ""),
        ("service_account", "a&b=c"),
        ("role_arn", "app"),
    ] {
        let refused = world.run(ASSOCIATION, association(json!({name: value, "state": "absent"})));
        assert!(refused.failure("invalid_input").assert_msg(name).calls.is_empty());
    }
}

#[test]
fn what_is_missing_fails_a_real_run_and_is_a_warning_in_check_mode() {
    let world = World::new();
    let planned =
        world.check(ASSOCIATION, association(json!({}))).assert_changed().assert_warning("cluster prod");
    assert_eq!(
        (&planned["role_arn"], planned.result.get("association_id")),
        (&json!(POD_ROLE), Some(&Value::Null))
    );
    world.run(ASSOCIATION, association(json!({}))).failure("not_found").assert_no_write();
    world.unchanged(ASSOCIATION, association(json!({"state": "absent"})));

    world.active_cluster("prod");
    let edit = association(json!({"role_arn": null, "tags": {"a": "1"}}));
    world.check(ASSOCIATION, &edit).success().assert_warning("needs `role_arn`");
    world.run(ASSOCIATION, &edit).failure("not_found").assert_no_write();
}
