//! `wait_for_access`, as the identity that the context logs in with.

use converge_e2e::network::USER_ARN;
use converge_e2e::{Call, Fault, Review};

use crate::kubeconfig::*;

const VIEWER: &str = "arn:aws:iam::123456789012:role/teams/viewer";

fn waiting(extra: Value) -> Value {
    prod(merged(json!({"wait_for_access": true}), extra))
}

/// The verb that each review asked about: `*` for an admin, `list` for a viewer.
fn verbs(run: &Outcome) -> Vec<&str> {
    fn verb(call: &Call) -> Option<&str> {
        call.body["spec"]["resourceAttributes"]["verb"].as_str()
    }
    run.calls.iter().filter_map(verb).collect()
}

/// A cluster in mode API that has no entry for the caller.
fn closed() -> World {
    let world = World::new();
    let access = json!({"authenticationMode": "API", "bootstrapClusterCreatorAdminPermissions": false});
    world.active_cluster_with("prod", json!({"accessConfig": access}));
    world
}

#[test]
fn it_waits_whether_or_not_the_file_changes_but_not_in_check_mode() {
    let world = world();
    let plan = untouched(&world, || world.check(MODULE, waiting(json!({})))).assert_changed();
    assert!(plan["access_ready"].is_null() && verbs(&plan).is_empty(), "{plan}");
    for changed in [true, false] {
        world.script_reviews("prod", &[Review::Unauthorized, Review::Denied]);
        let run = world.run(MODULE, waiting(json!({}))).success();
        assert_eq!((run.changed(), &run["access_ready"], verbs(&run)), (changed, &json!(true), vec!["*"; 4]));
    }
    let removal = world.run(MODULE, absent(waiting(json!({})))).assert_changed();
    assert!(removal["access_ready"].is_null() && verbs(&removal).is_empty(), "{removal}");
}

#[test]
fn an_identity_with_no_entry_is_refused_before_the_file_is_written() {
    let world = closed();
    refuses(&world, &waiting(json!({})), "refused").assert_msg(USER_ARN).assert_msg("eks_access_entry");
    world.add_access_entry("prod", USER_ARN, &[], json!({}));
    refuses(&world, &waiting(json!({"role_arn": VIEWER})), "refused").assert_msg(VIEWER);
    world.inject(Fault::Deny.on("ListAccessEntries").always());
    refuses(&world, &waiting(json!({})), "access_denied");
}

#[test]
fn the_contexts_role_is_assumed_also_when_it_is_new_or_only_the_file_names_it() {
    let world = closed();
    world.add_access_entry("prod", VIEWER, &["AmazonEKSViewPolicy"], json!({}));
    world.hide_role(VIEWER, 6);
    for role in [json!(VIEWER), Value::Null] {
        let run = world.run(MODULE, waiting(json!({"role_arn": role}))).success();
        assert_eq!(verbs(&run), ["list"; 2], "{run}");
    }
}

#[test]
fn a_role_that_cannot_be_assumed_never_falls_back_to_the_caller() {
    let world = world();
    world.hide_role(VIEWER, usize::MAX);
    let run = world.run(MODULE, waiting(json!({"role_arn": VIEWER, "wait_timeout": 2}))).failure("timeout");
    assert!(run.changed() && verbs(&run).is_empty() && run.msg().contains("AssumeRole"), "{run}");
}

#[test]
fn the_profile_that_the_context_keeps_signs_the_token() {
    let mut world = closed();
    world.add_access_entry("prod", VIEWER, &["AmazonEKSViewPolicy"], json!({}));
    world.add_key("AKIAVIEWER0000000000", VIEWER);
    let keys = "[viewer]\naws_access_key_id = AKIAVIEWER0000000000\naws_secret_access_key = secret\n";
    world.set_env("AWS_SHARED_CREDENTIALS_FILE", world.write("credentials", keys));
    let exec = json!({"args": ["get-token"], "env": [{"name": "AWS_PROFILE", "value": "viewer"}]});
    let before = json!({
        "contexts": [{"name": ARN, "context": {"cluster": ARN, "user": ARN}}],
        "users": [{"name": ARN, "user": {"exec": exec}}],
    });
    world.write("home/.kube/config", before.to_string());
    assert_eq!(verbs(&world.run(MODULE, waiting(json!({}))).assert_changed()), ["list"; 2]);
}
