//! SIGKILL before each write to Kubernetes, and then another run.

use converge_e2e::kube::objects;
use converge_e2e::{Fault, json};

use super::*;

/// Kills a run just before its `nth` write to Kubernetes. Says whether it got that far.
pub fn kill_before(world: &World, nth: usize, module: &str, task: &Value) -> bool {
    let hang = world.inject(Fault::Hang.on_kube_write().nth(nth));
    let mut running = world.module(module).args(task).spawn();
    world.wait_until("the write, or the run's end", || hang.hits() > 0 || !running.is_running());
    let was_hit = hang.hits() > 0;
    drop(if was_hit { running.kill() } else { running.wait().success() });
    world.clear_faults();
    was_hit
}

/// Kills the task before its first write, then another like it before its second, and so on, with a
/// rerun after each. Returns how many writes it has.
fn kill_before_each(world: &World, module: &str, task: impl Fn(usize) -> Value, check: impl Fn()) -> usize {
    let is_killed = |nth: &usize| {
        let was_hit = kill_before(world, *nth, module, &task(*nth));
        assert!(world.run(module, task(*nth)).success().converged());
        check();
        was_hit
    };
    (1..).take_while(is_killed).count()
}

#[test]
fn a_rerun_finishes_the_replacement_of_a_group() {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    let Some(kube) = attach(&world) else { return };
    run_with_budget(&kube, objects::deployment("shop/web", 2));
    let web = kube.watch_ready("shop/web");

    let writes = kill_before_each(
        &world,
        NODEGROUP,
        |nth| replace_blue(40 + nth, json!({})),
        || {
            assert!(world.nodegroup("prod", "blue-stand-in").is_none() && cordoned(&kube).is_empty());
            assert_no_marks(&world, &kube, &[]);
        },
    );
    assert!(writes >= 6, "only {writes} writes were tried");
    assert_eq!(web.lowest(), 1);
}

#[test]
fn a_removal_that_is_called_off_lifts_our_cordons_and_not_a_persons() {
    let world = prod();
    add_group(&world, "blue", 2, json!({}));
    let Some(kube) = attach(&world) else { return };
    run_with_budget(&kube, objects::deployment("shop/web", 2));
    add_group(&world, "green", 1, json!({}));
    kube.sync();
    let theirs = kube.nodes_of("blue")[0]["metadata"]["name"].clone();
    kube.patch(
        &format!("/api/v1/nodes/{}", theirs.as_str().unwrap()),
        json!({"spec": {"unschedulable": true}}),
    );

    for nth in 1..=4 {
        assert!(kill_before(&world, nth, NODEGROUP, &remove_blue(json!({}))));
        assert_eq!(world.nodegroup("prod", "blue").unwrap()["tags"], json!({"converge:moving-pods": "true"}));
        converges(&world, NODEGROUP, &json!({"name": "blue", "cluster_name": "prod"}));
        assert_eq!(cordoned(&kube), std::slice::from_ref(&theirs));
        assert_no_marks(&world, &kube, &[]);
    }

    // A rerun that is refused leaves no cordon either.
    assert!(kill_before(&world, 3, NODEGROUP, &remove_blue(json!({}))));
    kube.create(objects::pod("shop/bare", theirs.as_str().unwrap()));
    world.run(NODEGROUP, remove_blue(json!({}))).failure("refused");
    assert_eq!(cordoned(&kube), [theirs]);
    assert_no_marks(&world, &kube, &[]);
}

#[test]
fn a_rerun_finishes_the_replacement_of_a_profile_and_keeps_a_persons_pin() {
    // The stand-in of the long name sorts before it, so the pods leave that by a pin too.
    for (name, own_pins, expected) in [("shop".to_owned(), &["shop"][..], 2), ("x".repeat(60), &[][..], 3)] {
        let world = prod();
        world.active_fargate_profile("prod", &name, json!({"selectors": [{"namespace": "shop"}]}));
        let Some(kube) = attach(&world) else { return };
        let mut web = objects::deployment("shop/web", 1);
        if let [pin] = own_pins {
            web["spec"]["template"]["metadata"]["labels"][PIN] = json!(pin);
        }
        kube.run(web);
        let web = kube.watch_ready("shop/web");

        let task = |nth| replace_profile(&name, &format!("n{nth}"), json!({}));
        let writes = kill_before_each(&world, PROFILE, task, || {
            assert_no_marks(&world, &kube, own_pins);
            assert!(kube.pods_of("shop/web").iter().all(|pod| pod["metadata"]["labels"][PIN] == name));
        });
        assert!(writes >= expected, "only {writes} writes were tried");
        assert_eq!(web.lowest(), 1);
    }
}

#[test]
fn the_task_from_before_a_killed_replacement_takes_it_back() {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    world.active_fargate_profile("prod", "shop", json!({"selectors": [{"namespace": "shop"}]}));
    let Some(kube) = attach(&world) else { return };
    for name in ["office/web", "shop/a", "shop/b"] {
        kube.run(objects::deployment(name, 1));
    }
    for (module, task) in
        [(NODEGROUP, replace_blue(40, json!({}))), (PROFILE, replace_profile("shop", "a", json!({})))]
    {
        assert!(kill_before(&world, 2, module, &task));
        let earlier = json!({"name": task["name"], "cluster_name": "prod"});
        world.unchanged(module, merged(&earlier, json!({"use_kubernetes": false})));
        converges(&world, module, &earlier);
        assert!(
            cordoned(&kube).is_empty() && !world.snapshot().to_string().contains("converge:stand-in-for")
        );
        assert_no_marks(&world, &kube, &[]);
    }
}
