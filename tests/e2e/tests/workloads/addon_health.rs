//! Add-ons that are degraded or have failed.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, json};

use crate::workloads::{ADDON, addon, prod};

#[test]
fn degraded_for_want_of_nodes_is_explained_and_never_created_again() {
    let world = prod();
    world.active_addon("prod", "coredns", json!({}));
    let args = addon("coredns", json!({"wait": false, "resolve_conflicts": "OVERWRITE"}));
    let found = world
        .unchanged(ADDON, args)
        .assert_warning("InsufficientNumberOfReplicas")
        .assert_warning("need nodes");
    assert!(!found.converged() && found["status"] == "DEGRADED", "{found}");

    let timed_out = world.run(ADDON, addon("coredns", json!({"wait_timeout": 1}))).failure("timeout");
    timed_out.assert_msg("no nodes available").assert_msg("need nodes").assert_no_write();

    // A toleration is one way to mend it, so an update must not wait for it to be healthy.
    let edit = addon("coredns", json!({"wait": false, "configuration": {"tolerations": []}}));
    assert_eq!(world.run(ADDON, edit).assert_changed().writes(), ["UpdateAddon"]);
}

#[test]
fn an_update_that_cannot_end_without_nodes_is_never_waited_for() {
    let world = prod();
    world.active_addon("prod", "coredns", json!({}));
    world.hold(Op::AddonUpdate);
    let latest = |wait| addon("coredns", json!({"version": "latest", "wait": wait}));
    world.check(ADDON, latest(true)).assert_changed().assert_warning("no nodes");
    world.run(ADDON, latest(true)).failure("refused").assert_msg("add nodes first").assert_no_write();
    assert_eq!(world.run(ADDON, latest(false)).assert_changed().writes(), ["UpdateAddon"]);
    assert!(!world.unchanged(ADDON, latest(true)).assert_warning("not waited for").converged());
}

#[test]
fn a_failed_one_is_not_deleted_if_its_successor_cannot_be_checked() {
    let world = prod();
    world.fail_next(Op::AddonCreate);
    world.active_addon("prod", "vpc-cni", json!({}));
    world.inject(Fault::Deny.on("DescribeAddonVersions").always());
    world.refuses(ADDON, addon("vpc-cni", json!({"version": "v9.9.9"})), "access_denied");
}

#[test]
fn a_wait_ends_when_nodes_arrive() {
    let world = prod();
    let running = world.module(ADDON).args(addon("coredns", json!({}))).spawn();
    world.wait_for_calls("DescribeAddon", 3);
    world.active_nodegroup("prod", "workers", json!({}));
    let created = running.wait().assert_changed();
    assert_eq!((created.writes(), &created["status"]), (vec!["CreateAddon"], &json!("ACTIVE")));
}

#[test]
fn one_that_is_stuck_in_creation_can_be_deleted() {
    let world = prod();
    world.hold(Op::AddonCreate);
    world.run(ADDON, addon("coredns", json!({"wait": false}))).assert_changed();
    world.converges_as_planned(ADDON, addon("coredns", json!({"state": "absent"})));
}

#[test]
fn a_clash_fails_until_overwrite_is_given_and_the_software_stays_meanwhile() {
    let world = prod();
    world.fail_next(Op::AddonCreate);
    let first = addon(
        "vpc-cni",
        json!({"version": "latest", "service_account_role_arn": POD_ROLE, "tags": {"a": "1"}}),
    );
    let failed = world.run(ADDON, &first).failure("resource_failed");
    assert!(failed.changed() && failed["error"]["code"] == "ConfigurationConflict", "{failed}");
    world.refuses(ADDON, &first, "resource_failed").assert_msg("`resolve_conflicts: OVERWRITE`");

    // It waits unasked, so a try that fails again is a failure and not a change.
    let retry = addon("vpc-cni", json!({"resolve_conflicts": "OVERWRITE", "wait": false}));
    world.hold(Op::AddonCreate);
    let running = world.module(ADDON).args(&retry).spawn();
    world.wait_for_calls("CreateAddon", 2);
    world.fail_next(Op::AddonCreate);
    world.release(Op::AddonCreate);
    running.wait().failure("resource_failed");

    let mended = world.converges_as_planned(ADDON, &retry);
    assert_eq!(mended.writes(), ["DeleteAddon", "CreateAddon"]);
    assert!(world.calls_to("DeleteAddon").iter().all(|call| call.params["preserve"] == "true"));
    world.unchanged(ADDON, &first);
}

#[test]
fn a_failed_one_that_owns_associations_is_not_deleted() {
    let world = prod();
    world.fail_next(Op::AddonCreate);
    let owned = json!({"podIdentityAssociations": [{"serviceAccount": "aws-node", "roleArn": POD_ROLE}]});
    world.active_addon("prod", "vpc-cni", owned);
    world.refuses(ADDON, addon("vpc-cni", json!({"resolve_conflicts": "OVERWRITE"})), "resource_failed");
}

#[test]
fn an_update_that_failed_is_a_failure_until_one_succeeds() {
    let world = prod();
    world.active_addon("prod", "vpc-cni", json!({}));
    world.fail_next_with(Op::AddonUpdate, "ConfigurationConflict", "Conflicts found");
    let failed = world.run(ADDON, addon("vpc-cni", json!({"version": "latest"}))).failure("resource_failed");
    assert!(failed.changed() && failed.msg().ends_with("Conflicts found"), "{failed}");
    world.refuses(ADDON, addon("vpc-cni", json!({})), "resource_failed").assert_msg("UPDATE_FAILED");

    // Going back to the version that EKS still shows is an update too.
    let back = addon("vpc-cni", json!({"version": "v1.20.4-eksbuild.2", "wait": false}));
    assert_eq!(world.converges_as_planned(ADDON, back).assert_warning("earlier try")["status"], "ACTIVE");
}

#[test]
fn a_failed_delete_is_a_failure_and_can_be_tried_again() {
    let world = prod();
    world.active_addon("prod", "vpc-cni", json!({}));
    world.fail_next(Op::AddonDelete);
    let absent = addon("vpc-cni", json!({"state": "absent"}));
    world.run(ADDON, &absent).failure("resource_failed").assert_msg("DELETE_FAILED");
    world.refuses(ADDON, addon("vpc-cni", json!({})), "resource_failed");
    world.converges(ADDON, &absent);
}
