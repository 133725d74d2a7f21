//! How many requests a run makes.

use super::*;

/// Runs the task that `prepare` gives for 5 entries and for 20, and asserts that growth is linear.
fn assert_linear(prepare: impl Fn(&World, Vec<String>) -> Value) {
    let runs = [5, 20].map(|count| {
        let world = with_prod(json!({}));
        let args = prepare(&world, (0..count).map(role).collect());
        (world.module(MODULE).args(editing(args)).spawn(), world)
    });
    let [few, many] = runs.map(|(running, _world)| running.wait().assert_changed().calls.len());
    assert!(many <= 4 * few, "{few} requests for 5 entries, and {many} for 20");
}

#[test]
fn they_grow_linearly_with_entries_that_each_meet_iams_lag() {
    assert_linear(|world, roles| {
        roles.iter().for_each(|role| world.hide_role(role, 1));
        json!({"access_entries": roles.iter().map(|role| granting(role, VIEW)).collect::<Vec<_>>()})
    });
}

#[test]
fn they_grow_linearly_with_admins_that_are_demoted_or_purged() {
    for purge in [false, true] {
        assert_linear(|world, mut roles| {
            roles.iter().for_each(|role| drop(world.add_access_entry("prod", role, &[ADMIN], json!({}))));
            roles.truncate(if purge { 1 } else { roles.len() });
            let entries: Vec<_> = roles.iter().map(|role| granting(role, VIEW)).collect();
            json!({"access_entries": entries, "purge_access_entries": purge})
        });
    }
}

#[test]
fn a_finished_update_is_described_once_at_most_and_not_by_a_no_op() {
    let world = with_prod(json!({"version": "1.33"}));
    for enabled in [true, false, true] {
        world.eks_now(
            "POST",
            "/clusters/prod/update-config",
            json!({"zonalShiftConfig": {"enabled": enabled}}),
        );
    }
    let old = world.updates("prod");
    let args = editing(json!({"version": "1.35", "logging": ["api"], "zonal_shift": false}));
    let run = world.run(MODULE, &args).assert_changed();
    let described = run.requests().iter().filter(|request| **request == "DescribeUpdate").count();
    assert!(described >= old.len() + 4, "{run}");
    for update in world.updates("prod") {
        let is_its = |call: &&converge_e2e::Call| {
            call.operation == "DescribeUpdate" && call.target.ends_with(update["id"].as_str().unwrap())
        };
        let times = run.calls.iter().filter(is_its).count();
        assert!(times == 1 || (times > 1 && !old.contains(&update)), "{times} times: {update}\n{run}");
    }
    assert_eq!(world.unchanged(MODULE, &args).requests(), ["DescribeCluster"]);
}

#[test]
fn an_update_costs_no_more_after_a_long_history() {
    let [short, long] = [20, 80].map(|updates| {
        let world = with_prod(json!({}));
        lengthen_history(&world, updates);
        let plan = world.check(MODULE, editing(json!({"logging": ["api"]}))).assert_changed();
        world.converges_as_planned(MODULE, editing(json!({"logging": ["api"]})));
        plan.calls.len()
    });
    assert_eq!((short, long), (2, 2));
}
