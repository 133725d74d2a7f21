//! Node groups are drained before they are deleted.

use converge_e2e::json;
use converge_e2e::kube::objects;

use super::*;

#[test]
fn a_replacement_keeps_every_budget_which_it_does_not_without_kubernetes() {
    let world = prod();
    add_group(&world, "blue", 2, json!({}));
    let Some(kube) = attach(&world) else { return };
    let shop = Shop::open(&kube, "shop");
    kube.run(objects::daemon_set("kube-system/agent"));
    kube.run(objects::deployment("shop/unbudgeted", 3));
    let unbudgeted = kube.watch_ready("shop/unbudgeted");

    let real = converges(&world, NODEGROUP, &replace_blue(40, json!({})));
    let half = ["CreateNodegroup", "DrainNode", "DrainNode", "DeleteNodegroup"];
    assert_eq!(real.operations(), [&half[..1], &["TagResource"], &half[1..], &half].concat());
    assert_eq!(
        real.writes().iter().filter(|write| **write == "EvictPod").count(),
        18,
        "each pod moves twice"
    );
    shop.assert_kept_its_budgets(&kube);
    assert_eq!(unbudgeted.lowest(), 2);
    assert_no_marks(&world, &kube, &[]);

    world.run(NODEGROUP, replace_blue(50, json!({"use_kubernetes": false}))).assert_changed();
    shop.assert_went_down();
}

#[test]
fn a_blue_green_removal_keeps_every_budget_and_the_last_group_is_a_teardown() {
    let world = prod();
    add_group(&world, "blue", 2, json!({}));
    let Some(kube) = attach(&world) else { return };
    let shop = Shop::open(&kube, "shop");
    add_group(&world, "green", 2, json!({}));
    kube.sync();

    let real = converges(&world, NODEGROUP, &remove_blue(json!({})));
    assert_eq!(real.operations(), ["TagResource", "DrainNode", "DrainNode", "DeleteNodegroup"]);
    shop.assert_kept_its_budgets(&kube);

    add_group(&world, "blue", 2, json!({}));
    kube.sync();
    world.run(NODEGROUP, remove_blue(json!({"name": "green", "use_kubernetes": false}))).assert_changed();
    shop.assert_went_down();

    kube.wait_ready("shop/web", 3);
    assert_eq!(world.run(NODEGROUP, remove_blue(json!({}))).success().writes(), ["DeleteNodegroup"]);
}

#[test]
fn a_drain_that_times_out_names_the_pod_and_the_budget_and_is_undone() {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    let Some(kube) = attach(&world) else { return };
    run_with_budget(&kube, objects::deployment("shop/web", 3));
    let web = kube.watch_ready("shop/web");
    add_group(&world, "green", 1, json!({}));
    kube.sync();
    kube.set_may_start(|_| false);

    let run = world.run(NODEGROUP, remove_blue(json!({"wait_timeout": 2}))).failure("timeout");
    run.assert_msg("it was not deleted").assert_msg("pod shop/web-").assert_msg("waits for budget shop/web");
    assert_eq!((web.lowest(), kube.nodes_of("blue").len(), cordoned(&kube).len()), (2, 1, 0));
    assert_no_marks(&world, &kube, &[]);
}
