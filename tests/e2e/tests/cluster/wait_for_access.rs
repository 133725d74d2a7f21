//! `wait_for_access`. The kubeconfig's suite has the real API server, and the token's secrecy.

use converge_e2e::{Call, Fault, Review};

use super::*;

const REVIEW: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

fn waiting(extra: Value) -> Value {
    merged(json!({"name": "prod", "wait_for_access": true}), extra)
}

fn without_admin(mode: &str) -> World {
    with_prod(
        json!({"accessConfig": {"authenticationMode": mode, "bootstrapClusterCreatorAdminPermissions": false}}),
    )
}

fn reviews(run: &Outcome) -> Vec<&Call> {
    run.calls.iter().filter(|call| call.operation == REVIEW).collect()
}

#[test]
fn it_sits_out_the_401_and_then_the_denial() {
    let world = without_admin("API");
    for lag in [Op::AccessEntryLag, Op::AccessPolicyLag] {
        world.set_duration(lag, std::time::Duration::from_millis(50));
        world.hold(lag);
    }
    let policies = json!([{"policy": "AmazonEKSEditPolicy", "namespaces": ["dev-*"]}]);
    let args = waiting(json!({"access_entries": [{"principal_arn": USER_ARN, "policies": policies}]}));
    let mut running = world.module(MODULE).args(args).spawn();
    for (status, lag) in [(401, Op::AccessEntryLag), (201, Op::AccessPolicyLag)] {
        let answered = || world.calls_to(REVIEW).iter().filter(|call| call.status == Some(status)).count();
        world.wait_until("some reviews", || answered() >= 3 || !running.is_running());
        assert!(running.is_running(), "it returned too early\n{}", running.wait());
        world.release(lag);
    }
    let run = running.wait().assert_changed();
    assert_eq!((&run["endpoint_ready"], &run["access_ready"]), (&json!(true), &json!(true)));
}

#[test]
fn it_waits_for_its_own_grant_while_the_list_of_policies_lags() {
    let world = without_admin("API");
    world.add_access_entry("prod", USER_ARN, &[], json!({}));
    world.set_duration(Op::AccessPolicyLag, std::time::Duration::from_millis(50));
    world.hold(Op::AccessPolicyLag);
    // Once the run has seen its grant and is at the probe, the list goes back to having none.
    world.script_endpoint("prod", &[converge_e2e::Answer::Status(500); 3]);
    let mut running =
        world.module(MODULE).args(waiting(json!({"access_entries": [granting(USER_ARN, ADMIN)]}))).spawn();
    world.wait_for_calls("/readyz", 1);
    world.inject(Fault::StaleRead.on("ListAssociatedAccessPolicies").always());
    world.wait_until("some reviews", || world.calls_to(REVIEW).len() >= 3 || !running.is_running());
    assert!(running.is_running(), "it returned too early\n{}", running.wait());
    world.release(Op::AccessPolicyLag);
    assert_eq!(running.wait().assert_changed()["access_ready"], true);
}

#[test]
fn one_yes_is_not_enough() {
    use Review::{Allowed, Denied, Unauthorized};
    let world = with_prod(json!({}));
    world.script_reviews("prod", &[Allowed, Unauthorized, Allowed, Denied]);
    let run = world.run(MODULE, waiting(json!({}))).assert_unchanged();
    let [_, _, _, _, first, second] = reviews(&run)[..] else { panic!("{run}") };
    assert_ne!(first.params["connection"], second.params["connection"]);
    assert!(run.calls.iter().all(|call| call.operation != "/readyz" || !call.has_credential));
}

#[test]
fn a_new_clusters_creator_is_waited_for_and_check_mode_asks_nothing() {
    let (world, args) =
        (World::new(), creating(waiting(json!({"authentication_mode": "API", "wait": false}))));
    assert_eq!(world.converges(MODULE, &args)["access_ready"], true);
    let plan = world.check(MODULE, &args).assert_unchanged();
    assert!(plan["access_ready"].is_null() && reviews(&plan).is_empty(), "{plan}");
}

#[test]
fn a_caller_with_no_policy_need_only_be_recognised() {
    let world = without_admin("API");
    let run = world.converges(MODULE, waiting(json!({"access_entries": [{"principal_arn": USER_ARN}]})));
    assert_eq!(run["access_ready"], true);
}

#[test]
fn a_caller_with_no_entry_is_refused_in_mode_api() {
    let args = waiting(json!({"tags": {"a": "b"}}));
    without_admin("API").refuses(MODULE, &args, "refused").assert_msg(USER_ARN);
    let to_api = merged(&args, json!({"authentication_mode": "API"}));
    without_admin("API_AND_CONFIG_MAP").refuses(MODULE, &to_api, "refused");
    let closed = merged(to_api, json!({"bootstrap_cluster_creator_admin_permissions": false}));
    World::new().refuses(MODULE, creating(closed), "refused");
}

#[test]
fn elsewhere_it_may_be_in_aws_auth_and_a_timeout_says_what_kubernetes_answered() {
    let run = without_admin("API_AND_CONFIG_MAP").run(MODULE, waiting(json!({"wait_timeout": 2})));
    run.failure("timeout").assert_msg("answered 401").assert_msg(USER_ARN);

    let world = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world.script_reviews("prod", &[Review::Unauthorized, Review::Denied, Review::Denied]);
    assert_eq!(reviews(&world.run(MODULE, waiting(json!({}))).assert_unchanged()).len(), 3);
}

#[test]
fn policies_that_cannot_be_read_are_not_taken_for_none() {
    for lookup in ["ListAccessEntries", "ListAssociatedAccessPolicies", "GetCallerIdentity"] {
        let world = with_prod(json!({}));
        world.inject(Fault::Deny.on(lookup).always());
        world.run(MODULE, waiting(json!({}))).failure("access_denied");
    }
}
