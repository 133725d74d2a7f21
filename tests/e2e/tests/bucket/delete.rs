//! Deleting a bucket, and emptying it first.

use converge_e2e::{Fault, World, json, merged};

use crate::bucket::fixtures::*;

const ODD_KEYS: [&str; 14] = [
    " ",
    "\t\u{3000}",
    "a b+c%20d",
    "<&>\"'",
    "état/日本語/🪣",
    "line\nbreak\r",
    "bell\u{7}",
    "not-xml\u{ffff}",
    " padded ",
    "folder/",
    "/rooted//twice",
    "../up/./here",
    "query?versionId=1#x",
    "next\u{85}line",
];

#[test]
fn an_empty_bucket_is_deleted_and_a_missing_one_is_one_request_to_s3() {
    for args in [absent(), force()] {
        let world = with_bucket();
        assert_eq!(world.converges_as_planned(MODULE, &args).writes(), ["DeleteBucket"]);
        assert_eq!(world.bucket(NAME), None);
        assert_eq!(world.unchanged(MODULE, &args).requests(), ["GetCallerIdentity", "ListObjectVersions"]);
    }
}

#[test]
fn without_force_even_a_delete_marker_is_refused() {
    let world = with_bucket();
    world.delete_object(NAME, "gone");
    for args in [absent(), merged(absent(), json!({"discard_state": true}))] {
        world.refuses(MODULE, args, "refused").assert_msg("\"gone\"").assert_msg("`force: true`");
    }
}

#[test]
fn force_empties_every_page_and_no_other_bucket() {
    let world = with_bucket();
    world.seed_versions(NAME, 2_500, 7, true);
    world.create_bucket("neighbour");
    world.put_object("neighbour", "objects/00000000", "x");
    let deleted = world.converges(MODULE, force());
    assert_eq!(deleted.operations(), ["DeleteObjects", "DeleteBucket"]);
    let count = |operation| deleted.requests().iter().filter(|it| **it == operation).count();
    assert!(deleted.calls.len() - count("ListBuckets") < 25 && count("ListBuckets") < 12, "{deleted}");
    assert_eq!((world.bucket(NAME), world.version_count("neighbour")), (None, 1));
}

#[test]
fn force_deletes_odd_keys_wherever_a_page_ends() {
    for page_size in [1, 2, 1000] {
        let world = World::new();
        world.create_bucket(NAME);
        // The first version of each has the id `null`.
        for round in 0..2 {
            for key in ODD_KEYS {
                world.put_object(NAME, key, "long enough to be looked at");
            }
            if round == 0 {
                world.run(MODULE, args(json!({}))).assert_changed();
            }
        }
        world.delete_object(NAME, ODD_KEYS[6]);
        world.set_page_size(page_size);
        world.converges(MODULE, force());
        assert_eq!(world.bucket(NAME), None);
    }
}

#[test]
fn a_kill_at_any_batch_revives_no_old_state_or_lock() {
    for batch in 1..=5 {
        let world = with_bucket();
        for _ in 0..3 {
            world.put_object(NAME, "prod.tfstate", LIVE_STATE);
            world.put_object(NAME, "prod.tfstate.tflock", "{}");
            world.delete_object(NAME, "prod.tfstate.tflock");
        }
        world.put_object(NAME, "prod.tfstate", EMPTY_STATE);
        world.set_page_size(2);
        let hang = world.inject(Fault::HangAfter.on("DeleteObjects").nth(batch));
        let running = world.module(MODULE).args(force()).spawn();
        hang.wait_for_hit();
        running.kill();
        world.run(MODULE, force()).assert_changed();
        assert_eq!(world.bucket(NAME), None);
    }
}

#[test]
fn passing_faults_do_not_stop_the_emptying() {
    let world = with_bucket();
    world.seed_versions(NAME, 30, 3, false);
    world.fail_deletes(NAME, "objects/00000004", "InternalError", 2);
    world.inject(Fault::Throttle.on("DeleteObjects"));
    world.inject(Fault::DropReply.on("DeleteObjects").nth(2));
    world.inject(Fault::ServerError.on("ListObjectVersions").nth(2));
    world.inject(Fault::DropReply.on("DeleteBucket"));
    assert_eq!(world.converges(MODULE, force()).operations(), ["DeleteObjects", "DeleteBucket"]);
}

#[test]
fn a_protected_version_is_named_and_never_bypassed() {
    let world = with_bucket();
    let version = world.put_object(NAME, "held", "x");
    world.lock_object(NAME, "held");
    let settings = stored(&world);
    let failed =
        world.run(MODULE, force()).failure("access_denied").assert_msg("\"held\"").assert_msg(&version);
    assert!(!failed.changed(), "{failed}");

    world.put_object(NAME, "free", "x");
    assert!(world.run(MODULE, force()).failure("access_denied").changed());
    assert_eq!((world.version_count(NAME), stored(&world)), (1, settings));
}

#[test]
fn a_bucket_that_refills_is_guarded_and_emptied_again() {
    for (key, body, kind) in [("late.txt", "x", ""), ("late.tfstate", LIVE_STATE, "refused")] {
        let world = with_bucket();
        world.put_object(NAME, "early.txt", "x");
        let hang = world.inject(Fault::Hang.on("DeleteBucket"));
        let running = world.module(MODULE).args(force()).spawn();
        hang.wait_for_hit();
        world.put_object(NAME, key, body);
        hang.release();
        let outcome = running.wait();
        assert!(outcome.error_kind() == kind && outcome.changed(), "{outcome}");
        assert_eq!(world.bucket(NAME).is_some(), kind == "refused");
    }
}

#[test]
fn a_bucket_that_somebody_else_deletes_first_is_no_change() {
    let world = with_bucket();
    let hang = world.inject(Fault::Hang.on("DeleteBucket"));
    let running = world.module(MODULE).args(absent()).spawn();
    hang.wait_for_hit();
    world.s3("DELETE", &format!("/{NAME}"), "");
    hang.release();
    let outcome = running.wait().success();
    assert!(!outcome.changed() && outcome.converged(), "{outcome}");
}
