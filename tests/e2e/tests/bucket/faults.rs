//! Lagging reads, conflicts, lost replies, kills and other writers.

use std::time::Duration;

use converge_e2e::{Fault, Op, Value, World, json};

use crate::bucket::fixtures::*;

fn everything() -> Value {
    args(json!({"tags": {"Team": "platform"}, "noncurrent_version_days": 30}))
}

fn aborted() -> Fault {
    Fault::error(409, "OperationAborted", "A conflicting conditional operation is currently in progress.")
}

#[test]
fn lagging_reads_cause_no_second_write() {
    let world = World::new();
    world.set_duration(Op::BucketUnseen, Duration::from_millis(600));
    world.set_duration(Op::BucketFlicker, Duration::from_millis(600));
    let created = world.converges(MODULE, everything());
    let expected =
        ["CreateBucket", "PutBucketVersioning", "PutBucketLifecycleConfiguration", "PutBucketPolicy"];
    assert_eq!(created.writes(), expected);
    assert!(created["versioning"] == true && created["enforce_tls"] == true, "{created}");
}

#[test]
fn one_stale_read_of_the_last_runs_write_is_no_drift() {
    let world = World::new();
    world.run(MODULE, everything()).assert_changed();
    let stale = world.inject(Fault::StaleRead.on("GetBucketLifecycleConfiguration"));
    assert_eq!(world.run(MODULE, everything()).assert_unchanged()["noncurrent_version_days"], 30);
    assert_eq!(stale.hits(), 1);
}

#[test]
fn a_merge_never_starts_from_a_stale_read() {
    let world = with_bucket();
    world.run(MODULE, args(json!({"tags": {"Theirs": "x"}}))).assert_changed();
    // Old, new, old: the last read before the write would be one without their tag.
    let stale = [1, 3].map(|nth| world.inject(Fault::StaleRead.on("GetBucketTagging").nth(nth)));
    world.run(MODULE, args(json!({"tags": {"Ours": "x"}, "purge_tags": false}))).assert_changed();
    assert_eq!(stale.map(|fault| fault.hits()), [1, 1]);
    assert_eq!(stored(&world)["tags"], json!({"Ours": "x", "Theirs": "x"}));
}

#[test]
fn after_a_conflict_the_other_writers_statement_is_merged() {
    let world = World::new();
    world.versioned_bucket(NAME);
    let conflict = world.inject(aborted().on("PutBucketPolicy").always());
    let running = world.module(MODULE).args(args(json!({}))).spawn();
    conflict.wait_for_hit();
    set_policy(&world, reader_statement("Theirs"));
    // Only a write that was planned after theirs gets through.
    let hits = conflict.hits();
    world.wait_until("two more tries", || conflict.hits() >= hits + 2);
    world.clear_faults();
    running.wait().assert_changed();
    assert_eq!(sids(&world), ["Theirs", SID]);
}

#[test]
fn a_conflict_that_lasts_ends_in_a_timeout_that_explains_it() {
    let world = World::new();
    world.inject(aborted().on("CreateBucket").always());
    let failed = world.run(MODULE, args(json!({"wait_timeout": 1}))).failure("timeout");
    assert!(!failed.changed() && failed["error"]["code"] == "OperationAborted", "{failed}");
    failed.assert_msg("deleted recently");
}

#[test]
fn a_lost_reply_counts_and_is_not_sent_again() {
    let world = World::new();
    world.be_compatible_store();
    world.set_unsupported(&[]);
    for operation in ALL_WRITES {
        world.inject(Fault::DropReply.on(operation));
    }
    assert_eq!(world.converges_as_planned(MODULE, everything()).writes(), ALL_WRITES);
}

#[test]
fn a_killed_run_is_finished_by_the_next() {
    let world = World::new();
    let hang = world.inject(Fault::HangAfter.on("PutBucketVersioning"));
    let running = world.module(MODULE).args(everything()).spawn();
    hang.wait_for_hit();
    running.kill();
    assert_eq!(world.converges_as_planned(MODULE, everything()).writes(), ALL_WRITES[6..]);
}

#[test]
fn a_denied_read_is_never_taken_for_a_missing_setting() {
    let world = with_bucket();
    world.inject(Fault::error(403, "AccessDenied", "Access Denied").on("GetBucketPolicy").always());
    world
        .refuses(MODULE, args(json!({"skip_unsupported": true})), "access_denied")
        .assert_msg("GetBucketPolicy");
}

#[test]
fn a_failure_after_a_write_says_that_something_changed() {
    let world = World::new();
    world.inject(Fault::error(403, "AccessDenied", "Access Denied").on("PutBucketPolicy"));
    let failed = world.run(MODULE, args(json!({}))).failure("access_denied");
    assert!(failed.changed(), "{failed}");
    assert_eq!(failed.operations(), ["CreateBucket", "PutBucketVersioning"]);
}

#[test]
fn parallel_runs_on_one_bucket_all_succeed() {
    let world = World::new();
    world.set_duration(Op::BucketWrite, Duration::from_millis(50));
    let runs: Vec<_> = (0..5).map(|_| world.module(MODULE).args(everything()).spawn()).collect();
    for run in runs {
        assert!(run.wait().success().converged());
    }
    assert_eq!((sids(&world), rules(&world).len()), (vec![json!(SID)], 1));
    world.unchanged(MODULE, everything());
}
