//! The live-state guard.

use converge_e2e::{Fault, World, json, merged};

use crate::bucket::fixtures::*;

#[test]
fn live_state_is_refused_by_name_until_it_is_discarded() {
    for (key, body, says) in [
        ("prod/terraform.tfstate", LIVE_STATE, "lists resources"),
        ("env:/dev/no extension+", LIVE_STATE, "lists resources"),
        ("shared", r#"{"lineage": "a", "outputs": {"id": {"value": 1}}, "resources": []}"#, "lists outputs"),
        (" ", LIVE_STATE, "lists resources"),
        ("sealed", r#"{"meta": {}, "encrypted_data": "AA=="}"#, "encrypted"),
        ("broken.tfstate", "{", "cannot be read"),
        ("prod/terraform.tfstate.tflock", "", "held lock"),
    ] {
        let world = with_bucket();
        world.put_object(NAME, key, body);
        let refused = world.refuses(MODULE, force(), "refused");
        refused.assert_msg(key).assert_msg(says).assert_msg("`discard_state: true`");

        let discarded = world.converges(MODULE, merged(force(), json!({"discard_state": true})));
        assert!(!discarded.requests().contains(&"GetObject") && world.bucket(NAME).is_none(), "{discarded}");
    }
}

#[test]
fn history_and_other_objects_do_not_block() {
    let world = with_bucket();
    for (key, body) in [
        ("destroyed.tfstate", LIVE_STATE),
        ("destroyed.tfstate", EMPTY_STATE),
        ("destroyed.tfstate.tflock", "{}"),
        ("removed.tfstate", LIVE_STATE),
        ("removed.tfstate", EMPTY_STATE),
        ("template.json", r#"{"resources": [{"type": "not a state"}]}"#),
        ("notes.txt", "the lineage of these resources"),
    ] {
        world.put_object(NAME, key, body);
    }
    world.delete_object(NAME, "destroyed.tfstate.tflock");
    world.delete_object(NAME, "removed.tfstate");
    world.converges(MODULE, force());
    assert_eq!(world.bucket(NAME), None);
}

#[test]
fn a_live_state_behind_delete_markers_blocks_wherever_a_page_ends() {
    for (key, page_size) in [("prod.tfstate", 1000), ("no extension", 1)] {
        let world = with_bucket();
        world.put_object(NAME, key, EMPTY_STATE);
        world.put_object(NAME, key, LIVE_STATE);
        (0..2).for_each(|_| world.delete_object(NAME, key));
        world.set_page_size(page_size);
        world.refuses(MODULE, force(), "refused").assert_msg(key).assert_msg("behind a delete marker");
        world.converges(MODULE, merged(force(), json!({"discard_state": true})));
    }
}

#[test]
fn an_emptied_state_behind_a_marker_goes_after_its_live_history() {
    let world = with_bucket();
    for body in [LIVE_STATE, LIVE_STATE, LIVE_STATE, EMPTY_STATE] {
        world.put_object(NAME, "prod.tfstate", body);
    }
    world.delete_object(NAME, "prod.tfstate");
    world.set_page_size(2);
    world.converges(MODULE, force());
}

#[test]
fn the_last_page_is_seen_before_the_first_delete() {
    let world = with_bucket();
    world.seed_versions(NAME, 2_100, 3, true);
    world.put_object(NAME, "zz.tfstate", LIVE_STATE);
    world.put_object(NAME, "a.tfstate.tflock", "{}");
    world.refuses(MODULE, force(), "refused").assert_msg("zz.tfstate").assert_msg("a.tfstate.tflock");
}

#[test]
fn a_long_list_of_keys_is_cut_short() {
    let world = with_bucket();
    for n in 0..200 {
        world.put_object(NAME, &format!("{n:03}.tfstate"), LIVE_STATE);
    }
    let refused =
        world.refuses(MODULE, force(), "refused").assert_msg("000.tfstate").assert_msg("there are more");
    assert!(refused.msg().len() < 2000 && refused.calls.len() < 100, "{refused}");
}

#[test]
fn a_large_object_is_judged_by_all_of_it() {
    let (world, padding) = (with_bucket(), "x".repeat(1 << 20));
    world.put_object(NAME, "archive.bin", &padding);
    world.put_object(NAME, "big", format!(r#"{{"resources": [{{"a": "{padding}"}}], "lineage": "6f1c"}}"#));
    world.refuses(MODULE, force(), "refused").assert_msg("and \"big\" is a state that lists resources;");
    world.put_object(
        NAME,
        "big",
        format!(r#"{{"lineage": "6f1c", "check_results": "{padding}", "resources": []}}"#),
    );
    world.converges(MODULE, force());
}

#[test]
fn an_object_that_s3_withholds_may_be_a_state() {
    let world = with_bucket();
    world.put_object(NAME, "sealed", LIVE_STATE);
    world.inject(Fault::error(403, "AccessDenied", "Not allowed to use the key").on("GetObject").always());
    world.refuses(MODULE, force(), "refused").assert_msg("\"sealed\" cannot be read (AccessDenied)");
}

#[test]
fn a_state_that_reads_as_missing_or_fails_once_still_blocks() {
    for fault in [Fault::error(404, "NoSuchKey", "The specified key does not exist."), Fault::Drop] {
        let world = with_bucket();
        world.put_object(NAME, "fresh.tfstate", LIVE_STATE);
        world.inject(fault.on("GetObject"));
        world.run(MODULE, force()).failure("refused").assert_no_write().assert_msg("lists resources");
    }
}

#[test]
fn a_lock_taken_while_the_bucket_is_emptied_stops_the_run() {
    let world = with_bucket();
    world.seed_versions(NAME, 40, 2, true);
    world.set_page_size(5);
    let hang = world.inject(Fault::Hang.on("DeleteObjects"));
    let running = world.module(MODULE).args(force()).spawn();
    hang.wait_for_hit();
    world.put_object(NAME, "prod.tfstate.tflock", "{}");
    hang.release();
    assert!(running.wait().failure("refused").assert_msg("held lock").changed());
    assert!(world.object(NAME, "prod.tfstate.tflock").is_some());
}

#[test]
fn a_state_written_behind_the_guards_back_stops_the_run_before_any_delete() {
    let world = with_bucket();
    world.seed_versions(NAME, 1_500, 1, false);
    // The first listing asks for one key, and the next two are the guard's pages.
    let hang = world.inject(Fault::Hang.on("ListObjectVersions").nth(3));
    let running = world.module(MODULE).args(force()).spawn();
    hang.wait_for_hit();
    world.put_object(NAME, "0-prod/state", LIVE_STATE);
    // The guard sees this one, with a later time than the state's.
    next_second();
    world.put_object(NAME, "zz", "later");
    hang.release();
    running.wait().failure("refused").assert_no_write().assert_msg("0-prod/state");
    assert_eq!(world.version_count(NAME), 1_502);
}

#[test]
fn a_state_written_while_a_delete_is_throttled_survives_with_its_history() {
    // Without versioning, the new state has the same version id as the object that it replaces.
    for versioned in [true, false] {
        let world = if versioned { with_bucket() } else { World::new() };
        if !versioned {
            world.create_bucket(NAME);
        }
        world.put_object(NAME, "state", EMPTY_STATE);
        let outcome = while_throttled(&world, "DeleteObjects", force(), || {
            world.put_object(NAME, "state", LIVE_STATE);
        });
        outcome.failure("refused").assert_msg("lists resources");
        assert_eq!(world.version_count(NAME), if versioned { 2 } else { 1 });
    }
}

#[test]
fn a_state_written_where_the_emptying_has_already_been_stops_it() {
    let world = with_bucket();
    world.seed_versions(NAME, 40, 1, false);
    world.set_page_size(5);
    let hang = world.inject(Fault::Hang.on("DeleteObjects").nth(2));
    let running = world.module(MODULE).args(force()).spawn();
    hang.wait_for_hit();
    world.put_object(NAME, "0-prod/state", LIVE_STATE);
    hang.release();
    assert!(running.wait().failure("refused").changed());
    assert!(world.version_count(NAME) > 30, "nothing is deleted after the batch in flight");
}

#[test]
fn a_version_that_the_guard_has_read_is_not_read_again() {
    let world = with_bucket();
    (0..30).for_each(|n| drop(world.put_object(NAME, &format!("{n}.tfstate"), EMPTY_STATE)));
    world.set_page_size(7);
    world.run(MODULE, force()).assert_changed();
    assert_eq!(world.calls_to("GetObject").len(), 30);
}
