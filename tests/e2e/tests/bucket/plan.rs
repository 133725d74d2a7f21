//! The plan as a person reads it.

use converge_e2e::{Value, World, json, merged};

use crate::bucket::fixtures::*;

#[track_caller]
fn assert_plan_has(world: &World, task: Value, lines: &[&str]) {
    let text = world.module(MODULE).args(task).check().flag("--output").flag("text").raw().run().stdout;
    println!("{text}");
    lines.iter().for_each(|line| assert!(text.contains(line), "no {line:?} in\n{text}"));
}

#[test]
fn an_adoption_shows_old_and_new_values_and_what_they_cost() {
    let world = World::new();
    world.old_bucket(NAME);
    let lines = [
        "~ state_bucket: update",
        "versioning: false -> true",
        "! ends any public access",
        "! deletes for good the versions that were replaced over 30 days ago",
    ];
    assert_plan_has(&world, args(json!({"noncurrent_version_days": 30})), &lines);
}

#[test]
fn a_delete_counts_the_versions() {
    let world = with_bucket();
    world.seed_versions(NAME, 1_204, 2, false);
    let lines = ["- state_bucket: delete", "! deletes 1,204 object versions"];
    assert_plan_has(&world, force(), &lines);
    assert_plan_has(&world, merged(force(), json!({"discard_state": true})), &[lines[1], "unmanaged"]);
}
