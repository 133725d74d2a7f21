//! Two replacements at once: this run deletes the group, and a rival creates the successor.

use converge_e2e::{Fault, Op, Outcome, Value, World, json, merged};

use crate::workloads::{NODEGROUP, group, prod_with_group, whole_group};

fn old() -> Value {
    json!({
        "scalingConfig": {"minSize": 3, "maxSize": 20, "desiredSize": 5}, "updateConfig": {"maxUnavailable": 2},
        "labels": {"a": "1"}, "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}], "tags": {"team": "ml"},
    })
}

fn replacing(extra: Value) -> Value {
    merged(whole_group(json!({"instance_types": ["m5.xlarge"], "replace": true, "wait": false})), extra)
}

/// Runs `args`, and lets `rival` act before its `nth` request of `operation`. Returns the group too.
fn beside(
    world: &World,
    args: Value,
    (operation, nth): (&str, usize),
    rival: impl FnOnce(),
) -> (Outcome, Value) {
    let hang = world.inject(Fault::Hang.on(operation).nth(nth));
    let running = world.module(NODEGROUP).args(args).spawn();
    hang.wait_for_hit();
    rival();
    hang.release();
    (running.wait().assert_changed(), world.nodegroup("prod", "workers").unwrap())
}

/// The rival runs the same task, with `rivals` on top.
fn overtaken(world: &World, ours: Value, rivals: Value) -> (Outcome, Value) {
    let theirs = merged(replacing(ours.clone()), rivals);
    beside(world, replacing(ours), ("CreateNodegroup", 1), || drop(world.run(NODEGROUP, theirs)))
}

#[track_caller]
fn assert_whole((run, new): (Outcome, Value)) {
    assert!(run.converged() && run["carried_over"].is_null(), "{run}");
    for (name, value) in old().as_object().unwrap() {
        assert_eq!(&new[name], value, "{name}\n{run}");
    }
}

#[track_caller]
fn assert_reported(run: Outcome) {
    let run = run.assert_warning("another writer made the new one first");
    assert_eq!((&run["carried_over"]["labels"], run.converged()), (&json!({"a": "1"}), false));
}

#[test]
fn a_plain_successor_gets_the_old_settings() {
    assert_whole(overtaken(&prod_with_group(old()), json!({}), json!({})));
}

#[test]
fn they_outlast_a_successor_that_has_to_be_replaced_too() {
    let world = prod_with_group(old());
    assert_whole(overtaken(&world, json!({}), json!({"instance_types": ["m5.large"]})));

    let world = prod_with_group(old());
    world.fail_next(Op::NodegroupCreate);
    assert_whole(overtaken(&world, json!({}), json!({"wait": true})));
}

#[test]
fn a_stand_in_goes_only_once_the_successor_has_them() {
    let world = prod_with_group(old());
    let (run, new) =
        beside(&world, replacing(json!({"replace_strategy": "stand_in"})), ("CreateNodegroup", 2), || {
            world.run(NODEGROUP, replacing(json!({}))).assert_changed();
        });
    assert!(run.operations().ends_with(&["UpdateNodegroupConfig", "DeleteNodegroup"]), "{run}");
    assert_whole((run, new));
}

#[test]
fn the_rivals_own_values_stand() {
    let (run, new) = overtaken(&prod_with_group(old()), json!({}), json!({"labels": {"b": "2"}}));
    assert_eq!((&new["labels"], &new["scalingConfig"]["maxSize"]), (&json!({"b": "2"}), &json!(2)));
    assert_reported(run);
}

#[test]
fn so_do_values_that_are_set_while_the_old_ones_are_being_put_back() {
    let world = prod_with_group(old());
    let create = world.inject(Fault::Hang.on("CreateNodegroup"));
    let tag = world.inject(Fault::Hang.on("TagResource"));
    let running = world.module(NODEGROUP).args(replacing(json!({}))).spawn();
    for (hang, rivals) in [(create, replacing(json!({}))), (tag, group(json!({"labels": {"b": "2"}})))] {
        hang.wait_for_hit();
        world.run(NODEGROUP, rivals).assert_changed();
        hang.release();
    }
    assert_reported(running.wait().assert_changed());
    assert_eq!(world.nodegroup("prod", "workers").unwrap()["labels"], json!({"b": "2"}));
}

#[test]
fn a_successor_that_has_grown_is_not_shrunk() {
    let sizes =
        |desired: Value| json!({"scaling_config": {"min_size": 1, "max_size": 20, "desired_size": desired}});
    let (run, new) = overtaken(&prod_with_group(old()), sizes(Value::Null), sizes(15.into()));
    assert_eq!((&new["scalingConfig"]["desiredSize"], &new["labels"]), (&json!(15), &json!({"a": "1"})));
    assert!(run.converged(), "{run}");
}
