//! Fifty runs on the profiles of one cluster, which takes one at a time.

use std::fs;
use std::time::Duration;

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Call, Op, Quota, Run, World, json};

use crate::crowds::{alone, claimed, finish, sorted, start};

const CROWD: usize = 50;

fn name(index: usize) -> String {
    format!("p{index:02}")
}

/// Odd runs delete their profile, and even ones create theirs.
fn deletes(index: usize) -> bool {
    index % 2 == 1
}

fn world() -> World {
    let world = World::new();
    world.active_cluster("prod");
    world.set_quota(Quota::FargateProfiles, CROWD);
    for index in (0..CROWD).filter(|index| deletes(*index)) {
        world.active_fargate_profile("prod", &name(index), json!({}));
    }
    world
}

fn task(world: &World, index: usize) -> Run {
    world.module("fargate_profile").args(json!({
        "name": name(index), "cluster_name": "prod", "role_arn": POD_ROLE, "wait": true,
        "selectors": [{"namespace": name(index)}], "state": if deletes(index) { "absent" } else { "present" },
    }))
}

fn assert_each_done_once(world: &World, claimed: Vec<String>) {
    assert_eq!((claimed.len(), claimed), (CROWD, sorted(world.writes())));
    for index in 0..CROWD {
        let status = world.fargate_profile("prod", &name(index)).map(|profile| profile["status"].clone());
        assert_eq!(status, (!deletes(index)).then(|| json!("ACTIVE")), "{}", name(index));
    }
}

fn tickets(world: &World) -> usize {
    let lines = fs::read_dir(world.lock_dir()).into_iter().flatten().flatten();
    let files = lines.flat_map(|line| fs::read_dir(line.path()).unwrap().flatten());
    files.filter(|file| file.file_name() != "gate").count()
}

fn profile_of(call: &Call) -> &str {
    call.body["fargateProfileName"].as_str().or(call.target.strip_prefix("prod/")).unwrap_or("")
}

#[test]
fn with_one_lock_folder_turns_come_in_order_and_each_costs_the_same() {
    let (_alone, world) = (alone(), world());
    // Only the first operation lasts, so that every other run makes exactly one poll.
    world.set_duration(Op::FargateCreate, Duration::ZERO);
    world.set_duration(Op::FargateDelete, Duration::ZERO);
    world.hold_named(Op::FargateCreate, &name(0));
    let join = |index| {
        let running = task(&world, index).spawn();
        world.wait_until("a ticket", || tickets(&world) > index);
        running
    };
    let crowd = (0..CROWD).map(join).collect();
    world.release(Op::FargateCreate);
    assert_each_done_once(&world, claimed(&finish(crowd)));

    let calls = world.calls();
    let turns: Vec<&str> = calls.iter().filter(|call| call.is_write).map(profile_of).collect();
    assert_eq!(turns, (0..CROWD).map(name).collect::<Vec<_>>(), "a write was turned away, or out of turn");
    // A look before the line and one after, the write, one poll and a last look, wherever a run stood.
    // A delete also confirms its target. Each look takes in the stand-in's name, but for the last of a create.
    let about = |profile: &str| calls.iter().filter(|call| profile_of(call) == profile).count();
    for index in 1..CROWD {
        let counts = (about(&name(index)), about(&format!("{}-stand-in", name(index))));
        assert_eq!(counts, if deletes(index) { (6, 3) } else { (5, 2) }, "{}", name(index));
    }
    let shared = ["DescribeCluster", "ListFargateProfiles"].map(|operation| world.calls_to(operation).len());
    // Before the line and after it, a create also looks for a dead entry of its role.
    let entries = world.calls_to("DescribeAccessEntry").len();
    assert_eq!((shared, entries, about("")), ([2 * CROWD, 0], CROWD, 3 * CROWD));
    assert_eq!(tickets(&world), 0);
}

#[test]
fn with_one_lock_folder_a_rush_never_collides() {
    let (_alone, world) = (alone(), world());
    world.set_duration(Op::FargateCreate, Duration::from_millis(5));
    world.set_duration(Op::FargateDelete, Duration::from_millis(5));
    let crowd = start((0..CROWD).map(|index| task(&world, index)));
    assert_each_done_once(&world, claimed(&finish(crowd)));
    assert_eq!(world.calls().iter().filter(|call| call.is_write).count(), CROWD);
    // Once the role has an entry, a create asks IAM whether that is dead, before the line and after it.
    let lookups = world.calls_to("GetRole").len();
    assert!(lookups <= CROWD, "{lookups} lookups");
    // 11 for a create or a delete, and room for one more poll each.
    assert!(world.calls().len() - lookups <= 12 * CROWD, "{} requests", world.calls().len());
}

#[test]
fn with_many_lock_folders_all_take_their_turn() {
    for machines in [5, CROWD] {
        let (_alone, world) = (alone(), world());
        world.hold(Op::FargateCreate);
        world.hold(Op::FargateDelete);
        let folder = |index: usize| world.path(format!("machine-{}", index % machines));
        let crowd =
            start((0..CROWD).map(|index| task(&world, index).env("CONVERGE_LOCK_DIR", folder(index))));
        world.wait_until("every machine but one to be turned away", || {
            world.calls().iter().filter(|call| call.status == Some(409)).count() >= machines - 1
        });
        world.release(Op::FargateCreate);
        world.release(Op::FargateDelete);
        assert_each_done_once(&world, claimed(&finish(crowd)));
    }
}
