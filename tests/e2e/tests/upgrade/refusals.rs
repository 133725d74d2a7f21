//! Each reason not to start is found before any write, and comes with its way forward.

use converge_e2e::{Fault, Op, Value, World, json};

use crate::upgrade::{UPGRADE, raise_control_plane, set_status, small, to};

fn add_group(world: &World, name: &str, extra: Value) -> Value {
    world.active_nodegroup("prod", name, extra)["nodegroupArn"].clone()
}

/// How to bring a reason about in a cluster at 1.31 that is to reach 1.35, what the message then
/// says, and the way forward.
type Reason = (fn(&World), &'static str, &'static str);

const REASONS: [Reason; 9] = [
    (
        |world| drop(add_group(world, "old", json!({"amiType": "AL2_x86_64"}))),
        "node group old cannot follow to 1.35",
        "`replace: true`",
    ),
    (
        |world| drop(add_group(world, "own", json!({"launchTemplate": {"name": "custom-ami"}}))),
        "node group own cannot follow to 1.35",
        "`launch_template.version`",
    ),
    (
        |world| drop(add_group(world, "left", json!({}))),
        "node group left is skipped and stays at 1.31, more than three minors behind 1.35",
        "give a lower `version`",
    ),
    (
        |world| {
            world.active_addon("prod", "metrics-server", json!({}));
            world.withdraw_addon("metrics-server", "1.33");
        },
        "add-on metrics-server in no version for Kubernetes 1.33",
        "`skip_addons`",
    ),
    (
        |world| set_status(world, &add_group(world, "sick", json!({})), "DEGRADED"),
        "node group sick is DEGRADED",
        "`skip_nodegroups`",
    ),
    (
        |world| set_status(world, &add_group(world, "dead", json!({})), "CREATE_FAILED"),
        "node group dead is CREATE_FAILED",
        "with eks_nodegroup",
    ),
    (
        |world| {
            set_status(world, &world.active_addon("prod", "coredns", json!({}))["addonArn"], "UPDATE_FAILED")
        },
        "add-on coredns is UPDATE_FAILED",
        "with eks_addon",
    ),
    (
        |world| {
            world.fail_next(Op::FargateCreate);
            world.active_fargate_profile("prod", "web", json!({}));
        },
        "Fargate profile web is CREATE_FAILED",
        "with fargate_profile",
    ),
    (
        |world| world.set_insight("prod", "Deprecated APIs", "ERROR", json!({})),
        "insight \"Deprecated APIs\" is at ERROR for 1.32",
        "`ignore_insights`",
    ),
];

fn refusal(reasons: &[Reason], version: &str) -> String {
    let world = small("1.31");
    reasons.iter().for_each(|(bring_about, ..)| bring_about(&world));
    let skipped = world.nodegroup("prod", "left").map(|_| "left");
    let refused = world.refuses(UPGRADE, to(version, json!({"skip_nodegroups": skipped})), "refused");
    reasons
        .iter()
        .fold(refused, |run, (_, says, remedy)| run.assert_msg(says).assert_msg(remedy))
        .msg()
        .to_owned()
}

#[test]
fn each_reason_is_enough() {
    for reason in REASONS {
        assert!(!refusal(&[reason], "1.35").contains("reasons"));
    }
}

#[test]
fn all_reasons_come_in_one_message() {
    let message = refusal(&REASONS, "1.43");
    assert!(message.contains("for 10 reasons"), "{message}");
    assert!(
        message.contains("does not offer Kubernetes 1.43; give a `version` of at most 1.35"),
        "{message}"
    );
}

#[test]
fn a_lower_version_is_refused() {
    small("1.33").refuses(UPGRADE, to("1.32", json!({})), "refused").assert_msg("below the running 1.33");
}

#[test]
fn what_a_reconciler_would_refuse_is_found_before_any_write() {
    let world = small("1.31");
    world.active_addon("prod", "vpc-cni", json!({"addonVersion": "v1.17.1-eksbuild.1"}));
    raise_control_plane(&world, "1.32");
    raise_control_plane(&world, "1.33");
    world.refuses(UPGRADE, to("1.34", json!({})), "refused").assert_msg("no v1.18 for Kubernetes 1.33");
}

#[test]
fn a_degraded_group_may_be_skipped() {
    let world = small("1.33");
    set_status(&world, &add_group(&world, "sick", json!({})), "DEGRADED");
    world.converges_as_planned(UPGRADE, to("1.34", json!({"skip_nodegroups": ["sick"]})));
}

#[test]
fn a_name_to_skip_must_exist() {
    let world = small("1.33");
    for (extra, says) in [
        (json!({"skip_nodegroups": ["A"]}), "no node group A to skip (it has node group a)"),
        (json!({"skip_addons": ["a"]}), "no add-on a to skip"),
    ] {
        world.refuses(UPGRADE, to("1.34", extra), "not_found").assert_msg(says);
    }
}

#[test]
fn no_check_passes_on_a_lookup_that_was_denied() {
    let lookups = ["ListNodegroups", "DescribeAddon", "ListFargateProfiles", "DescribeAddonVersions"];
    for lookup in lookups.into_iter().chain(["DescribeClusterVersions", "ListInsights", "ListUpdates"]) {
        let world = small("1.33");
        world.active_addon("prod", "kube-proxy", json!({}));
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(UPGRADE, to("1.34", json!({})), "access_denied");
    }
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = World::new();
    for (extra, says) in [
        (json!({"state": "absent"}), "`state: absent`"),
        (json!({"version": "1.34.1"}), "`version`"),
        (json!({"addon_version": "v1.2.3"}), "latest"),
        (json!({"max_parallel_nodegroups": 0}), "`max_parallel_nodegroups`"),
        (json!({"skip_addons": [""]}), "`skip_addons[0]`"),
    ] {
        let refused = world.run(UPGRADE, to("1.34", extra)).failure("invalid_input").assert_msg(says);
        assert!(refused.calls.is_empty(), "{refused}");
    }
}
