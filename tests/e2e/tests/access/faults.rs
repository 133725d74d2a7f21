//! Lagging IAM, lost replies, kills and rivals.

use converge_e2e::{Fault, encode};

use crate::access::*;

fn viewer() -> Value {
    entry(json!({"kubernetes_groups": ["web"], "policies": [{"policy": VIEW}]}))
}

#[test]
fn a_role_that_iam_does_not_show_yet_is_retried() {
    let world = world();
    world.hide_role(DEV, 2);
    let unseen =
        Fault::error(404, "ResourceNotFoundException", "The specified principalArn could not be found.");
    world.inject(unseen.on("AssociateAccessPolicy"));
    assert_eq!(
        world.run(MODULE, viewer()).assert_changed().writes(),
        ["CreateAccessEntry", "AssociateAccessPolicy"]
    );
}

#[test]
fn a_role_that_never_shows_ends_with_the_words_of_aws() {
    let world = world();
    world.hide_role(DEV, usize::MAX);
    let run = world.run(MODULE, merged(viewer(), json!({"wait_timeout": 1}))).failure("aws");
    assert!(!run.assert_msg("invalid principal").changed());
}

#[test]
fn each_write_survives_a_lost_reply_and_a_kill() {
    let other = entry(json!({"kubernetes_groups": ["jobs"], "policies": [{"policy": EDIT}]}));
    let steps = [
        ("CreateAccessEntry", viewer()),
        ("AssociateAccessPolicy", other.clone()),
        ("UpdateAccessEntry", viewer()),
        ("DisassociateAccessPolicy", other),
        ("DeleteAccessEntry", entry(json!({"state": "absent"}))),
    ];
    let (lossy, killed) = (world(), world());
    for (operation, args) in steps {
        lossy.inject(Fault::DropReply.on(operation));
        let run = lossy.run(MODULE, &args).assert_changed();
        assert_eq!(run.operations(), run.writes(), "{run}");
        lossy.unchanged(MODULE, &args);

        let hang = killed.inject(Fault::HangAfter.on(operation));
        let running = killed.module(MODULE).args(&args).spawn();
        hang.wait_for_hit();
        running.kill();
        killed.clear_faults();
        killed.run(MODULE, &args).success();
        killed.unchanged(MODULE, &args);
    }
}

#[test]
fn an_entry_that_a_rival_makes_first_is_adopted() {
    let world = world();
    let hang = world.inject(Fault::Hang.on("CreateAccessEntry"));
    let running = world.module(MODULE).args(viewer()).spawn();
    hang.wait_for_hit();
    world.add_access_entry("prod", DEV, &[], json!({"username": "theirs"}));
    hang.release();
    let run = running.wait().assert_changed();
    assert_eq!(run.operations(), ["UpdateAccessEntry", "AssociateAccessPolicy"]);
    assert_eq!(run["username"], "theirs");
}

#[test]
fn a_denied_read_is_not_absence() {
    let world = world();
    world.inject(Fault::error(403, "AccessDeniedException", "no").on("DescribeAccessEntry").always());
    world.refuses(MODULE, entry(json!({"state": "absent"})), "access_denied");
}

#[test]
fn of_two_runs_with_different_exact_policies_one_set_stands() {
    let world = world();
    world.add_access_entry("prod", DEV, &[], json!({}));
    // Both have granted before either looks again, so each finds the other's policy to revoke.
    let granted = world.inject(Fault::HangAfter.on("AssociateAccessPolicy").times(2));
    let runs = [VIEW, EDIT]
        .map(|policy| world.module(MODULE).args(entry(json!({"policies": [{"policy": policy}]}))).spawn());
    world.wait_until("both grants", || granted.hits() == 2);
    granted.release();
    for running in runs {
        running.wait().assert_changed();
    }
    let left = held(&world, DEV);
    assert!(left == json!({VIEW: []}) || left == json!({EDIT: []}), "{left}");
}

#[test]
fn a_delete_spares_an_entry_that_a_rival_has_made_anew() {
    let world = world();
    world.add_access_entry("prod", DEV, &[], json!({}));
    let throttled = world.inject(Fault::Throttle.on("DeleteAccessEntry"));
    let hang = world.inject(Fault::Hang.on("DescribeAccessEntry").nth(4));
    let running = world.module(MODULE).args(entry(json!({"state": "absent"}))).spawn();
    hang.wait_for_hit();
    assert_eq!(throttled.hits(), 1);
    world.eks_now("DELETE", &format!("/clusters/prod/access-entries/{}", encode(DEV)), Value::Null);
    world.add_access_entry("prod", DEV, &[], json!({"username": "theirs"}));
    hang.release();
    let run = running.wait().success().assert_warning("a new one of the same name");
    assert!(!run.changed() && !run.converged(), "{run}");
    assert_eq!(world.access_entry("prod", DEV).unwrap()["username"], "theirs");
}

#[test]
fn a_cluster_that_goes_while_the_guard_looks_takes_its_entries_with_it() {
    let world = world();
    world.add_access_entry("prod", DEV, &[ADMIN], json!({}));
    let hang = world.inject(Fault::Hang.on("ListAccessEntries"));
    let running = world.module(MODULE).args(entry(json!({"state": "absent"}))).spawn();
    hang.wait_for_hit();
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    hang.release();
    running.wait().assert_unchanged();
}
