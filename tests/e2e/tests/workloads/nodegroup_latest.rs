//! `release_version: latest`.

use std::time::Duration;

use converge_e2e::{Fault, Op, Value, json};

use crate::workloads::{NODEGROUP, group, prod, prod_with_group, sent, upgrade, whole_group};

const AL2023: &str = "AL2023_x86_64_STANDARD";

fn latest() -> Value {
    group(json!({"release_version": "latest"}))
}

#[test]
fn every_ami_type_is_patched_once() {
    let world = converge_e2e::World::new();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world.set_duration(Op::NodegroupRoll, Duration::ZERO);
    let families = [
        ("AL2", "x86_64 x86_64_GPU ARM_64"),
        ("AL2023", "x86_64_STANDARD ARM_64_STANDARD x86_64_NEURON x86_64_NVIDIA ARM_64_NVIDIA"),
        ("BOTTLEROCKET", "x86_64 x86_64_FIPS x86_64_NVIDIA x86_64_NVIDIA_FIPS"),
        ("BOTTLEROCKET", "ARM_64 ARM_64_FIPS ARM_64_NVIDIA ARM_64_NVIDIA_FIPS"),
        ("WINDOWS_CORE", "2019_x86_64 2022_x86_64 2025_x86_64"),
        ("WINDOWS_FULL", "2019_x86_64 2022_x86_64 2025_x86_64"),
    ];
    let types =
        families.iter().flat_map(|(family, ends)| ends.split(' ').map(move |end| format!("{family}_{end}")));
    // Each type gets a release of its own, so that reading another type's parameter shows.
    for (day, ami_type) in (1..).zip(types) {
        let machine = if ami_type.contains("ARM") { "m7g.large" } else { "m7i.large" };
        world.active_nodegroup("prod", &ami_type, json!({"amiType": ami_type, "instanceTypes": [machine]}));
        let release = match &ami_type[..2] {
            "AL" => format!("1.32.9-202701{day:02}"),
            "BO" => format!("1.100.{day}-0a1b2c3d"),
            _ => format!("1.32-2027.01.{day:02}"),
        };
        world.publish_release(&ami_type, "1.32", &release);
        let args = group(json!({"name": ami_type, "release_version": "latest"}));
        assert_eq!(world.run(NODEGROUP, &args).assert_changed()["release_version"], release);
        assert_eq!(
            world.run(NODEGROUP, &args).assert_unchanged().requests(),
            ["DescribeNodegroup", "GetParameter"]
        );
    }
}

#[test]
fn it_keeps_the_groups_kubernetes_version_unless_one_is_given() {
    let world = prod_with_group(json!({"releaseVersion": "1.33.0-20260101"}));
    upgrade(&world);
    let newest = |version| world.newest_release(AL2023, version);
    let diff = world.module(NODEGROUP).args(latest()).check().diff().run()["diff"].clone();
    assert_eq!(diff["after"], json!({"release_version": newest("1.33")}));
    for (args, version) in
        [(latest(), "1.33"), (group(json!({"release_version": "Latest", "version": "1.34"})), "1.34")]
    {
        let roll = sent(&world.converges_as_planned(NODEGROUP, args), "UpdateNodegroupVersion");
        assert_eq!(roll, json!({"version": version, "releaseVersion": newest(version)}));
    }
}

#[test]
fn a_new_group_and_a_successor_get_the_newest_without_a_roll() {
    let world = prod();
    let created = world.converges_as_planned(NODEGROUP, whole_group(json!({"release_version": "latest"})));
    assert_eq!(created.writes(), ["CreateNodegroup"]);
    world.publish_release(AL2023, "1.33", "1.33.9-20270101");
    let args = whole_group(json!({"release_version": "latest", "disk_size": 40, "replace": true}));
    let replaced = world.converges_as_planned(NODEGROUP, args);
    assert_eq!(replaced.writes(), ["CreateNodegroup", "DeleteNodegroup"].repeat(2));
    assert_eq!(replaced["release_version"], "1.33.9-20270101");
}

#[test]
fn a_parameter_that_trails_the_group_rolls_nothing_back() {
    let world = prod_with_group(json!({}));
    world.publish_release(AL2023, "1.33", "1.33.0-20260101");
    world.unchanged(NODEGROUP, latest());
}

#[test]
fn a_release_that_comes_out_during_the_roll_is_left_to_the_next_run() {
    let world = prod_with_group(json!({"releaseVersion": "1.33.0-20260101"}));
    let hang = world.inject(Fault::HangAfter.on("UpdateNodegroupVersion"));
    let running = world.module(NODEGROUP).args(latest()).spawn();
    hang.wait_for_hit();
    world.publish_release(AL2023, "1.33", "1.33.9-20270101");
    hang.release();
    assert_eq!(running.wait().assert_changed().writes(), ["UpdateNodegroupVersion"]);
    assert_eq!(world.converges(NODEGROUP, latest())["release_version"], "1.33.9-20270101");
}

#[test]
fn what_cannot_be_looked_up_fails_before_any_write() {
    let args = whole_group(json!({"release_version": "latest", "tags": {"a": "1"}}));
    let world = prod_with_group(json!({}));
    for (fault, kind, says) in [
        (Fault::Deny, "access_denied", "GetParameter"),
        (Fault::error(400, "ParameterNotFound", ""), "not_found", "/1.33/amazon-linux-2023/x86_64/standard/"),
    ] {
        world.inject(fault.on("GetParameter").always());
        world.refuses(NODEGROUP, &args, kind).assert_msg(says);
        world.clear_faults();
    }
    let own = json!({"name": "custom-ami"});
    prod_with_group(json!({"launchTemplate": own}))
        .refuses(NODEGROUP, &args, "refused")
        .assert_msg("its own AMI");
    let create = whole_group(json!({"release_version": "latest", "launch_template": own}));
    prod().refuses(NODEGROUP, create, "refused").assert_msg("its own AMI");
}

#[test]
fn another_word_for_it_is_refused_before_any_write() {
    let world = prod_with_group(json!({}));
    for release in ["$Latest", "recommended", "ami-0123456789abcdef0", "1.33"] {
        let args = group(json!({"release_version": release, "labels": {"a": "1"}}));
        world.refuses(NODEGROUP, args, "refused").assert_msg("give `latest`");
    }
}
