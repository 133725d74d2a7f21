//! Pod identity associations.

use converge_e2e::network::*;
use converge_e2e::{Fault, Value, World, json, merged};

use crate::workloads::{ASSOCIATION, OTHER_ROLE, association, prod, sent};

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
    let changed = world.converges_as_planned(
        ASSOCIATION,
        association(json!({"role_arn": OTHER_ROLE, "tags": {}, "purge_tags": true})),
    );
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

#[test]
fn a_target_role_and_a_policy_are_set_compared_by_meaning_and_removed() {
    let world = prod();
    let allow = |action| json!({"Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]});
    let target = format!("arn:aws:iam::{OTHER_ACCOUNT}:role/data");
    let args = association(json!({"target_role_arn": target, "policy": allow(json!("s3:GetObject"))}));
    let planned = world.check(ASSOCIATION, &args);
    let created = world.converges_as_planned(ASSOCIATION, &args);
    for name in ["target_role_arn", "disable_session_tags", "policy"] {
        assert!(!created[name].is_null() && created[name] == planned[name], "{name}\n{created}");
    }
    world.unchanged(
        ASSOCIATION,
        association(json!({"policy": format!("{:#}", allow(json!(["s3:GetObject"])))})),
    );

    let changed =
        world.converges_as_planned(ASSOCIATION, association(json!({"policy": allow(json!("s3:*"))})));
    assert_eq!(changed["target_role_arn"], target);
    let tagged = association(json!({"disable_session_tags": false}));
    world.refuses(ASSOCIATION, &tagged, "refused").assert_msg("`purge_policy: true`");
    let purge = merged(tagged, json!({"purge_policy": true, "purge_target_role": true}));
    let bare = world.converges_as_planned(ASSOCIATION, purge);
    assert!(bare["policy"].is_null() && bare["target_role_arn"].is_null(), "{bare}");
    world.refuses(ASSOCIATION, args, "refused").assert_msg("`disable_session_tags: true`");
}

#[test]
fn a_policy_that_is_empty_or_no_json_is_invalid() {
    let world = prod();
    let policy = json!({"Statement": []});
    for (extra, says) in [
        (json!({"policy": {}}), "needs a `Statement`"),
        (json!({"policy": "Statement: []"}), "not JSON"),
        (json!({"policy": policy, "disable_session_tags": false}), "`disable_session_tags: true`"),
        (json!({"policy": policy, "purge_policy": true}), "exclude"),
        (json!({"target_role_arn": NODE_ROLE, "purge_target_role": true}), "exclude"),
        (json!({"target_role_arn": "data"}), "`target_role_arn`"),
    ] {
        let refused = world.run(ASSOCIATION, association(extra)).failure("invalid_input").assert_msg(says);
        assert!(refused.calls.is_empty(), "{refused}");
    }
}

#[test]
fn a_policy_that_someone_sets_while_the_update_is_throttled_stays() {
    let world = prod();
    let id = world.run(ASSOCIATION, association(json!({}))).assert_changed()["association_id"].clone();
    let throttle = world.inject(Fault::Throttle.on("UpdatePodIdentityAssociation").always());
    let running = world.module(ASSOCIATION).args(association(json!({"role_arn": OTHER_ROLE}))).spawn();
    throttle.wait_for_hit();
    let theirs = json!({"disableSessionTags": true, "policy": r#"{"Statement":[]}"#});
    world.eks_now(
        "POST",
        &format!("/clusters/prod/pod-identity-associations/{}", id.as_str().unwrap()),
        theirs.clone(),
    );
    let sends_it_back = |call: &converge_e2e::Call| call.body["policy"] == theirs["policy"];
    world.wait_until("a fresh plan", || {
        world.calls_to("UpdatePodIdentityAssociation").iter().any(sends_it_back)
    });
    world.clear_faults();
    assert_eq!(running.wait().assert_changed()["policy"], theirs["policy"]);
}
