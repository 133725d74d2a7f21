//! Replies that never end, and limits that must not switch a check off.

use converge_e2e::{Fault, binary, json};

use crate::bucket::fixtures::*;

#[test]
fn list_markers_that_go_round_are_an_error() {
    let world = with_bucket();
    world.seed_versions(NAME, 10, 1, false);
    world.set_page_size(2);
    world.inject(Fault::TokenCycle.on("ListObjectVersions").always());
    world.refuses(MODULE, force(), "aws").assert_msg("same paging token");
}

#[test]
fn a_body_that_never_ends_is_given_up_and_read_again() {
    for fault in [Fault::TrickleBody, Fault::EndlessBody] {
        let world = with_bucket();
        world.put_object(NAME, "prod.tfstate", LIVE_STATE);
        world.inject(fault.on("GetObject"));
        let run = world.module(MODULE).args(force()).env("CONVERGE_REQUEST_TIMEOUT", "1").run();
        run.failure("refused").assert_no_write().assert_msg("lists resources");
        assert!(world.calls_to("GetObject").len() > 1);
    }
}

#[test]
fn with_no_time_to_wait_reads_still_have_to_agree() {
    let world = with_bucket();
    world.run(MODULE, args(json!({"tags": {"Theirs": "x"}}))).assert_changed();
    // The first two reads lack their tag, so one read and its confirmation would not find it.
    world.inject(Fault::StaleRead.on("GetBucketTagging").times(2));
    let wanted = args(json!({"tags": {"Ours": "x"}, "purge_tags": false, "wait_timeout": 0}));
    world.run(MODULE, wanted).assert_changed();
    assert_eq!(stored(&world)["tags"], json!({"Ours": "x", "Theirs": "x"}));
}

/// The cap leaves no room for a copy of the object.
#[test]
fn a_quote_that_never_closes_is_read_in_constant_memory() {
    let world = with_bucket();
    world.put_object(NAME, "open.tfstate", format!("{{\"{}", "x".repeat(17 << 20)));
    let capped = world.program("sh").flag("-c").flag(r#"ulimit -d 32768 && exec "$0""#).flag(binary(MODULE));
    capped.args(force()).run().failure("refused").assert_msg("cannot be read");
}
