//! A delete is aimed at the bucket that the run first saw, and never at a later one of that name.

use converge_e2e::{Fault, World, json, merged};

use crate::bucket::fixtures::*;

/// Deletes the bucket with all that it holds, and makes another.
fn remake(world: &World) {
    for version in world.object_versions(NAME) {
        let (key, id) = (version["key"].as_str().unwrap(), version["id"].as_str().unwrap());
        world.s3("DELETE", &format!("/{NAME}/{key}?versionId={id}"), "");
    }
    world.s3("DELETE", &format!("/{NAME}"), "");
    next_second();
    world.create_bucket(NAME);
}

#[test]
fn a_bucket_remade_while_the_delete_is_throttled_stays() {
    let world = with_bucket();
    let outcome = while_throttled(&world, "DeleteBucket", absent(), || remake(&world));
    // The run may have looked in the second when there was no bucket, and ended there.
    assert!(!outcome.success().changed() && world.bucket(NAME).is_some());
}

#[test]
fn a_successor_is_neither_emptied_nor_deleted_nor_a_failure() {
    let discard = merged(force(), json!({"discard_state": true}));
    for (args, operation, nth, body) in [
        (force(), "GetObject", 1, LIVE_STATE),
        (force(), "ListObjectVersions", 3, "x"),
        // The listing of the first batch, after three observations and the count.
        (discard.clone(), "ListObjectVersions", 5, LIVE_STATE),
        (discard, "ListBuckets", 4, LIVE_STATE),
    ] {
        let world = World::new();
        world.create_bucket(NAME);
        world.put_object(NAME, "state", EMPTY_STATE);
        let hang = world.inject(Fault::Hang.on(operation).nth(nth));
        let running = world.module(MODULE).args(args).spawn();
        hang.wait_for_hit();
        remake(&world);
        world.put_object(NAME, "state", body);
        hang.release();
        let outcome = running.wait().success().assert_no_write().assert_warning("made again");
        assert!(!outcome.changed() && !outcome.converged(), "{outcome}");
        assert_eq!(world.object(NAME, "state"), Some(body.into()));
    }
}

#[test]
fn a_bucket_remade_just_before_the_delete_or_after_it_stays() {
    for (fault, changed) in
        [(Fault::Hang.on("ListBuckets").nth(4), false), (Fault::HangAfter.on("DeleteBucket"), true)]
    {
        let world = with_bucket();
        let hang = world.inject(fault);
        let running = world.module(MODULE).args(absent()).spawn();
        hang.wait_for_hit();
        if changed {
            world.create_bucket(NAME);
        }
        remake(&world);
        hang.release();
        assert_eq!(running.wait().success().assert_warning("made again").changed(), changed);
        assert!(world.bucket(NAME).is_some());
    }
}

#[test]
fn a_bucket_whose_date_cannot_be_read_is_not_emptied() {
    let world = with_bucket();
    world.put_object(NAME, "a", "x");
    world.inject(Fault::Deny.on("ListBuckets").always());
    for discard in [false, true] {
        let args = merged(force(), json!({"discard_state": discard}));
        world.refuses(MODULE, args, "access_denied").assert_msg("s3:ListAllMyBuckets");
    }
}

#[test]
fn a_store_that_gives_no_creation_date_gets_a_warning() {
    let world = with_bucket();
    world.inject(Fault::error(501, "NotImplemented", "No").on("ListBuckets").always());
    world.converges(MODULE, absent()).assert_warning("cannot be told from a later one");
}
