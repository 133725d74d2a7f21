//! A replacement that another writer overtakes: by creating the successor first, or by patching the old group.

use converge_e2e::{Fault, Outcome, Value, World, json, merged};

use crate::workloads::{NODEGROUP, prod_with_group, whole_group};

fn old() -> Value {
    json!({
        "scalingConfig": {"minSize": 3, "maxSize": 20, "desiredSize": 5}, "updateConfig": {"maxUnavailable": 2},
        "labels": {"a": "1"}, "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}], "tags": {"team": "ml"},
    })
}

fn replacing(extra: Value) -> Value {
    merged(
        whole_group(
            json!({"instance_types": ["m5.xlarge"], "replace": true, "replace_strategy": "delete_first", "wait": false}),
        ),
        extra,
    )
}

/// Runs the task, and lets a rival run it with `rivals` on top between the delete and the create.
fn overtaken(world: &World, rivals: Value) -> Outcome {
    let hang = world.inject(Fault::Hang.on("CreateNodegroup"));
    let running = world.module(NODEGROUP).args(replacing(json!({}))).spawn();
    hang.wait_for_hit();
    world.run(NODEGROUP, replacing(rivals)).assert_changed();
    hang.release();
    let run = running.wait().assert_changed().assert_warning("another writer made the new one first");
    assert_eq!((&run["carried_over"]["labels"], run.converged()), (&json!({"a": "1"}), false));
    run
}

#[test]
fn the_old_settings_are_returned_and_can_be_given_back() {
    // The second rival's successor has to be replaced in turn.
    for rivals in [json!({}), json!({"instance_types": ["m5.large"]})] {
        let world = prod_with_group(old());
        let run = overtaken(&world, rivals);
        world.converges(NODEGROUP, whole_group(run["carried_over"].clone()));
        let new = world.nodegroup("prod", "workers").unwrap();
        for (name, value) in old().as_object().unwrap() {
            assert_eq!(&new[name], value, "{name}");
        }
    }
}

#[test]
fn the_rivals_own_values_stand() {
    let run = overtaken(&prod_with_group(old()), json!({"labels": {"b": "2"}}));
    assert_eq!((&run["labels"], &run["scaling_config"]["max_size"]), (&json!({"b": "2"}), &json!(2)));
}

#[test]
fn a_stand_in_that_a_patch_has_overtaken_is_made_anew() {
    let (world, release) = (prod_with_group(old()), "1.33.99-20990101");
    let hang = world.inject(Fault::HangAfter.on("CreateNodegroup"));
    let task = replacing(json!({"replace_strategy": "stand_in"}));
    let running = world.module(NODEGROUP).args(task).spawn();
    hang.wait_for_hit();
    world.publish_release("AL2023_x86_64_STANDARD", "1.33", release);
    let roll = json!({"releaseVersion": release});
    world.eks_now("POST", "/clusters/prod/node-groups/workers/update-version", roll);
    hang.release();
    let run = running.wait().assert_changed();
    assert_eq!(run.writes(), ["CreateNodegroup", "DeleteNodegroup"].repeat(3), "{run}");
    assert_eq!(world.calls_to("CreateNodegroup")[1].body["releaseVersion"], release);
    assert_eq!(run["release_version"], release);
}
