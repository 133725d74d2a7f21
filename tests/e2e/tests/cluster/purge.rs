//! `purge_access_entries`.

use converge_e2e::{Fault, encode};

use super::*;

fn purging(policy: &str) -> Value {
    editing(json!({"access_entries": [granting(PLATFORM, policy)], "purge_access_entries": true}))
}

/// A cluster with the caller's entry and that of the admin `stray`.
fn with_stray() -> World {
    let world = with_prod(json!({}));
    world.add_access_entry("prod", &role("stray"), &[ADMIN], json!({}));
    world
}

fn has_stray(world: &World) -> bool {
    world.access_entry("prod", &role("stray")).is_some()
}

#[test]
fn only_other_peoples_standard_entries_go_and_only_after_the_grants() {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    world.add_access_entry("prod", POD_ROLE, &[VIEW], json!({}));
    world.active_capability("prod", "argo");
    let mut expected = world.access_entries("prod");
    assert!([USER_ARN, NODE_ROLE, "aws-service-role"].iter().all(|it| expected.join(" ").contains(it)));
    expected.push(PLATFORM.to_owned());
    expected.sort();
    world.add_access_entry("prod", &role("a-stray"), &[ADMIN], json!({}));
    world.set_page_size(2);

    world.check(MODULE, merged(purging(VIEW), json!({"purge_access_entries": false}))).assert_changed();
    let plan = world.module(MODULE).args(purging(VIEW)).check().diff().run();
    assert_eq!(plan["diff"]["after"]["access_entries"][role("a-stray")]["state"], "absent", "{plan}");
    let run = world.converges_as_planned(MODULE, purging(VIEW));
    assert_eq!(run.writes(), ["CreateAccessEntry", "AssociateAccessPolicy", "DeleteAccessEntry"]);
    assert_eq!(world.access_entries("prod"), expected);
}

#[test]
fn the_entry_of_the_callers_role_stays_whatever_its_path() {
    let mut world = with_stray();
    let own = role("sso/operator");
    world.add_access_entry("prod", &own, &[VIEW], json!({}));
    world.add_key("AKIAOPERATOR00000000", &own);
    world.set_env("AWS_ACCESS_KEY_ID", "AKIAOPERATOR00000000");
    world.converges_as_planned(MODULE, purging(ADMIN));
    assert!(world.access_entry("prod", &own).is_some() && world.access_entry("prod", USER_ARN).is_none());
}

#[test]
fn it_needs_the_entries_that_are_to_stay() {
    let world = with_stray();
    for entries in [json!(null), json!([]), json!("")] {
        let args = editing(json!({"access_entries": entries, "purge_access_entries": true}));
        assert!(world.refuses(MODULE, args, "invalid_input").assert_msg("access_entries").calls.is_empty());
    }
}

#[test]
fn the_last_admin_goes_only_when_another_is_granted() {
    let world = with_prod(json!({"accessConfig": {"bootstrapClusterCreatorAdminPermissions": false}}));
    world.add_access_entry("prod", &role("stray"), &[ADMIN], json!({}));
    world.refuses(MODULE, purging(VIEW), "refused").assert_msg("the last who has it");
    world.inject(Fault::Deny.on("AssociateAccessPolicy"));
    assert!(world.run(MODULE, purging(ADMIN)).failure("access_denied").changed() && has_stray(&world));
    world.converges_as_planned(MODULE, purging(ADMIN));
    assert!(!has_stray(&world));
}

#[test]
fn nothing_is_written_if_a_lookup_that_spares_entries_is_denied() {
    for lookup in ["ListAccessEntries", "GetCallerIdentity", "ListCapabilities", "DescribeCapability"] {
        let world = with_stray();
        world.active_capability("prod", "argo");
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(MODULE, purging(VIEW), "access_denied");
    }
}

#[test]
fn an_entry_that_a_rival_makes_anew_is_spared() {
    let world = with_stray();
    let hang = world.inject(Fault::HangAfter.on("CreateAccessEntry"));
    let running = world.module(MODULE).args(purging(VIEW)).spawn();
    hang.wait_for_hit();
    world.eks_now(
        "DELETE",
        &format!("/clusters/prod/access-entries/{}", encode(&role("stray"))),
        Value::Null,
    );
    world.add_access_entry("prod", &role("stray"), &[], json!({}));
    hang.release();
    let run = running.wait().assert_changed().assert_warning("a new one of the same name");
    assert!(!run.converged() && has_stray(&world), "{run}");
}

#[test]
fn a_killed_purge_is_finished_by_the_next_run() {
    let world = with_stray();
    world.add_access_entry("prod", &role("another"), &[], json!({}));
    let hang = world.inject(Fault::HangAfter.on("DeleteAccessEntry"));
    let running = world.module(MODULE).args(purging(VIEW)).spawn();
    hang.wait_for_hit();
    running.kill();
    assert_eq!(world.converges_as_planned(MODULE, purging(VIEW)).writes(), ["DeleteAccessEntry"]);
    assert!(!has_stray(&world));
}
