//! Version updates, which replace every node and must never be sent unasked.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, json, merged};

use crate::workloads::{NODEGROUP, edit_group, group, prod, prod_with_group, sent, upgrade, whole_group};

const ROLL: &str = "UpdateNodegroupVersion";
const OLD_RELEASE: &str = "1.33.0-20260101";

#[test]
fn nothing_rolls_unasked_though_the_cluster_and_the_ami_have_moved_on() {
    let world =
        prod_with_group(json!({"releaseVersion": OLD_RELEASE, "launchTemplate": {"name": "workers"}}));
    upgrade(&world);
    for extra in [
        json!({}),
        json!({"version": "1.33", "force": true}),
        json!({"launch_template": {"name": "workers"}}),
    ] {
        assert_eq!(world.unchanged(NODEGROUP, whole_group(extra)).requests(), ["DescribeNodegroup"]);
    }
    let relabelled = world.converges_as_planned(NODEGROUP, whole_group(json!({"labels": {"a": "1"}})));
    assert_eq!(relabelled.writes(), ["UpdateNodegroupConfig"]);
}

#[test]
fn a_roll_moves_only_what_was_named() {
    let world =
        prod_with_group(json!({"releaseVersion": OLD_RELEASE, "launchTemplate": {"name": "workers"}}));
    upgrade(&world);
    let roll = |extra| sent(&world.converges_as_planned(NODEGROUP, group(extra)), ROLL);
    let template = json!({"id": TEMPLATE_WORKERS, "version": "2"});
    assert_eq!(
        roll(json!({"launch_template": {"version": 2}})),
        json!({"version": "1.33", "releaseVersion": OLD_RELEASE, "launchTemplate": template})
    );
    assert_eq!(
        roll(json!({"release_version": "1.33.1-20260601"})),
        json!({"version": "1.33", "releaseVersion": "1.33.1-20260601"})
    );
    assert_eq!(roll(json!({"version": "1.34"})), json!({"version": "1.34"}));
}

#[test]
fn a_release_brings_its_kubernetes_version_and_settings_go_first() {
    let world = prod_with_group(json!({}));
    upgrade(&world);
    let args = group(json!({"release_version": "1.34.1-20261101", "update_config": {"max_unavailable": 3}}));
    let rolled = world.converges_as_planned(NODEGROUP, args);
    assert_eq!((rolled.writes(), &rolled["version"]), (vec!["UpdateNodegroupConfig", ROLL], &json!("1.34")));
}

#[test]
fn latest_and_default_template_versions_are_compared_as_numbers() {
    let world = prod();
    let at = |version| whole_group(json!({"launch_template": {"name": "workers", "version": version}}));
    assert_eq!(world.converges(NODEGROUP, at("$Default"))["launch_template"]["version"], "1");
    assert_eq!(world.converges_as_planned(NODEGROUP, at("$Latest"))["launch_template"]["version"], "3");
    world.unchanged(
        NODEGROUP,
        whole_group(json!({"launch_template": {"id": TEMPLATE_WORKERS, "version": 3}})),
    );

    // Without the lookup there is no telling, and a guess would roll on every run.
    world.inject(
        Fault::error(403, "UnauthorizedOperation", "no").on("DescribeLaunchTemplateVersions").always(),
    );
    world.refuses(NODEGROUP, at("$Latest"), "access_denied");
}

#[test]
fn a_templates_own_ami_rolls_by_the_template_alone() {
    let world = prod();
    let at = |version| {
        whole_group(
            json!({"ami_type": "CUSTOM", "launch_template": {"name": "custom-ami", "version": version}}),
        )
    };
    assert_eq!(world.converges(NODEGROUP, at(1))["ami_type"], "CUSTOM");
    upgrade(&world);
    world.refuses(NODEGROUP, group(json!({"version": "1.34"})), "refused").assert_msg("its own AMI");
    let rolled = world.converges_as_planned(NODEGROUP, at(2));
    assert_eq!(sent(&rolled, ROLL), json!({"launchTemplate": {"id": TEMPLATE_CUSTOM_AMI, "version": "2"}}));
}

#[test]
fn a_version_ahead_of_the_cluster_fails_but_may_follow_an_upgrade_in_check_mode() {
    let world = prod_with_group(json!({}));
    let args = group(json!({"version": "1.34", "tags": {"a": "1"}}));
    world.run(NODEGROUP, &args).failure("not_found").assert_msg("newer control plane").assert_no_write();
    assert_eq!(
        world.check(NODEGROUP, &args).assert_warning("earlier task").operations(),
        ["TagResource", ROLL]
    );
}

#[test]
fn going_back_needs_consent_and_is_then_for_eks_to_judge() {
    let world = prod_with_group(json!({}));
    world
        .refuses(NODEGROUP, group(json!({"version": "1.32"})), "refused")
        .assert_msg("`allow_downgrade: true`");
    let allowed = world.run(NODEGROUP, group(json!({"version": "1.32", "allow_downgrade": true})));
    assert_eq!(sent(&allowed, ROLL), json!({"version": "1.32"}));
}

#[test]
fn a_roll_waits_for_a_cluster_upgrade_that_does_not_show_in_the_status_yet() {
    let world = prod_with_group(json!({}));
    world.hold(Op::ClusterUpgrade);
    world.hold(Op::StatusLag);
    world.eks("POST", "/clusters/prod/updates", json!({"version": "1.34"}));
    assert_eq!(world.cluster("prod").unwrap()["status"], "ACTIVE");
    let running = world.module(NODEGROUP).args(group(json!({"version": "1.34"}))).spawn();
    world.wait_for_calls("DescribeUpdate", 2);
    world.release(Op::ClusterUpgrade);
    assert_eq!(running.wait().assert_changed()["version"], "1.34");
}

#[test]
fn a_failed_roll_reports_code_message_and_nodes_and_force_gets_past_it() {
    let world = prod_with_group(json!({}));
    upgrade(&world);
    let args = group(json!({"version": "1.34"}));
    world.fail_next_with(Op::NodegroupRoll, "PodEvictionFailure", "Reached max retries");
    let failed = world.run(NODEGROUP, &args).failure("resource_failed");
    assert!(
        failed.msg().ends_with("PodEvictionFailure (ip-10-0-1-17.ec2.internal): Reached max retries"),
        "{failed}"
    );
    assert!(failed.changed() && failed["error"]["code"] == "PodEvictionFailure", "{failed}");

    // A run that does not wait must not report the same failing roll as a change for ever.
    world.fail_next(Op::NodegroupRoll);
    world
        .run(NODEGROUP, merged(&args, json!({"wait": false})))
        .failure("resource_failed")
        .assert_warning("earlier try");

    world.fail_next(Op::NodegroupRoll);
    assert_eq!(world.converges(NODEGROUP, merged(&args, json!({"force": true})))["version"], "1.34");
}

#[test]
fn a_roll_in_progress_is_joined_and_not_repeated() {
    let world = prod_with_group(json!({}));
    upgrade(&world);
    world.hold(Op::NodegroupRoll);
    world.hold(Op::StatusLag);
    assert!(
        !world.run(NODEGROUP, group(json!({"version": "1.34", "wait": false}))).assert_changed().converged()
    );
    world.clear_calls();
    let second = world.module(NODEGROUP).args(group(json!({"version": "1.34"}))).spawn();
    world.wait_for_calls("DescribeUpdate", 3);
    world.release(Op::NodegroupRoll);
    assert_eq!(second.wait().assert_unchanged()["version"], "1.34");
}

#[test]
fn an_autoscaler_that_moves_during_a_roll_does_not_fail_the_run() {
    let world = prod_with_group(json!({}));
    upgrade(&world);
    world.hold(Op::NodegroupRoll);
    let args = group(json!({"version": "1.34", "scaling_config": {"max_size": 9, "desired_size": 3}}));
    let running = world.module(NODEGROUP).args(args).spawn();
    world.wait_for_calls(ROLL, 1);
    edit_group(&world, |doc| doc["scalingConfig"]["desiredSize"] = json!(6));
    world.release(Op::NodegroupRoll);
    let rolled = running.wait().assert_changed();
    assert_eq!(rolled.writes(), ["UpdateNodegroupConfig", ROLL]);
    assert_eq!(rolled["scaling_config"]["desired_size"], 6);
}

#[test]
fn the_first_task_takes_nothing_down_after_a_patch_or_an_upgrade() {
    let world = prod();
    let first = whole_group(json!({"version": ">=1.33", "release_version": OLD_RELEASE}));
    world.converges(NODEGROUP, &first);
    for later in [json!({"release_version": "latest"}), json!({"version": ">=1.34"})] {
        if later["version"].is_string() {
            upgrade(&world);
        }
        assert_eq!(world.converges_as_planned(NODEGROUP, group(later)).writes(), [ROLL]);
        assert!(!world.unchanged(NODEGROUP, &first).assert_warning("`allow_downgrade: true`").converged());
    }
    let running = world.nodegroup("prod", "workers").unwrap()["releaseVersion"].clone();
    let replaced =
        world.converges_as_planned(NODEGROUP, merged(first, json!({"disk_size": 40, "replace": true})));
    assert_eq!(replaced["release_version"], running);
    assert!(world.unchanged(NODEGROUP, whole_group(json!({"version": ">=1.33"}))).converged());
}

#[test]
fn a_templates_own_ami_goes_back_only_with_consent() {
    let world = prod_with_group(json!({"launchTemplate": {"name": "custom-ami", "version": "2"}}));
    let at = |version, consent| {
        group(json!({"launch_template": {"version": version}, "allow_downgrade": consent}))
    };
    for version in ["1", "$Default"] {
        assert!(!world.unchanged(NODEGROUP, at(version, false)).assert_warning("do not go back").converged());
    }
    assert_eq!(world.converges_as_planned(NODEGROUP, at("1", true)).writes(), [ROLL]);
}

#[test]
fn a_replacement_takes_a_templates_own_ami_back_only_with_consent() {
    for (version, consent, expected) in [("1", false, "2"), ("$Default", false, "2"), ("$Default", true, "1")]
    {
        let world = prod_with_group(json!({"launchTemplate": {"name": "custom-ami", "version": "2"}}));
        let args = whole_group(json!({
            "launch_template": {"version": version}, "allow_downgrade": consent, "capacity_type": "SPOT",
            "replace": true,
        }));
        let run = world.run(NODEGROUP, args).assert_changed();
        assert_eq!(run["launch_template"]["version"], expected, "{run}");
        assert_eq!(run.converged(), consent, "{run}");
    }
}
