//! Whose bucket it must be.

use converge_e2e::network::{ACCOUNT, OTHER_ACCOUNT};
use converge_e2e::{Fault, Service, World, json, merged};

use crate::bucket::fixtures::*;

#[test]
fn another_accounts_bucket_that_lets_the_caller_in_is_used_only_if_that_account_is_named() {
    let world = with_bucket();
    world.put_object(NAME, "a", "x");
    world.give_bucket_away(NAME);
    let adopt = json!({"name": NAME});
    for task in [&adopt, &force()] {
        let run = world.refuses(MODULE, task, "access_denied").assert_msg("`expected_bucket_owner`");
        assert!(run["backend"].is_null(), "{run}");
    }
    let owner = json!({"expected_bucket_owner": OTHER_ACCOUNT});
    world.unchanged(MODULE, merged(adopt, &owner));
    // The caller's own list could not show its date anyway.
    world.inject(Fault::Deny.on("ListBuckets").always());
    world.converges(MODULE, merged(force(), owner)).assert_warning("cannot be told from a later one");
}

#[test]
fn sts_shares_the_first_round_trip_and_one_read_follows() {
    let world = with_bucket();
    let hang = world.inject(Fault::Hang.on_any().times(7));
    let running = world.module(MODULE).args(args(json!({}))).spawn();
    world.wait_until("seven requests at once", || hang.hits() == 7);
    hang.release();
    let run = running.wait().assert_unchanged();
    assert_eq!((run.calls.len(), run.warnings().len()), (8, 0), "{run}");
    assert_eq!(run.calls[7].headers["x-amz-expected-bucket-owner"], ACCOUNT);
}

#[test]
fn every_write_names_the_callers_account() {
    let world = World::new();
    world.old_bucket(NAME);
    world.put_object(NAME, "a", "x");
    for task in [args(json!({})), force()] {
        for call in world.run(MODULE, task).assert_changed().calls.iter().filter(|call| call.is_write) {
            assert_eq!(call.headers["x-amz-expected-bucket-owner"], ACCOUNT, "{call}");
        }
    }
}

#[test]
fn a_store_without_sts_gets_a_warning_and_its_keys_go_nowhere_else() {
    let world = with_bucket();
    world.inject(
        Fault::error(400, "InvalidParameterValue", "Unsupported action").on("GetCallerIdentity").always(),
    );
    world.unchanged(MODULE, args(json!({}))).assert_warning("owner is not checked");

    // A dead proxy on the loopback would stop a request that was meant for AWS.
    let world = with_bucket();
    let store = world.env().into_iter().find(|(name, _)| *name == "AWS_ENDPOINT_URL").unwrap().1;
    let run = world.module(MODULE).args(args(json!({}))).env_remove("AWS_ENDPOINT_URL");
    let run = run.env("AWS_ENDPOINT_URL_S3", store).env("HTTPS_PROXY", "http://127.0.0.1:1").run();
    let run = run.assert_unchanged().assert_warning("owner is not checked");
    assert!(run.calls.iter().all(|call| call.service == Service::S3), "{run}");
}

#[test]
fn an_sts_that_is_denied_or_intercepted_does_not_switch_the_check_off() {
    for (fault, kind) in [(Fault::Deny, "access_denied"), (Fault::ProxyHtml(403), "unreachable")] {
        let world = with_bucket();
        world.inject(fault.on("GetCallerIdentity").always());
        for task in [args(json!({})), absent()] {
            world.refuses(MODULE, task, kind).assert_msg("`expected_bucket_owner`");
        }
    }
}
