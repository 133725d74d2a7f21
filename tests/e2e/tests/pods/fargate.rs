//! The workloads of a Fargate profile are rolled before it is deleted.

use converge_e2e::kube::objects;
use converge_e2e::{Fault, Op, json};

use super::*;

#[test]
fn a_replacement_keeps_every_budget_which_it_does_not_without_kubernetes() {
    let world = prod();
    world.active_fargate_profile("prod", "shop", json!({}));
    let Some(kube) = attach(&world) else { return };
    let shop = Shop::open(&kube, "shop");
    let mut pinned = objects::deployment("shop/pinned", 1);
    pinned["spec"]["template"]["metadata"]["labels"][PIN] = json!("shop");
    kube.run(pinned);
    let pinned = kube.watch_ready("shop/pinned");

    let real = converges(&world, PROFILE, &replace_profile("shop", "a", json!({})));
    let half = |roll| ["CreateFargateProfile", roll, roll, roll, "DeleteFargateProfile"];
    let (out, back) = (half("PinWorkload"), half("UnpinWorkload"));
    assert_eq!(real.operations(), [&out[..1], &["TagResource"], &out[1..], &back].concat());
    shop.assert_kept_its_budgets(&kube);
    assert_eq!(pinned.lowest(), 1);
    assert_no_marks(&world, &kube, &["shop"]);

    world.run(PROFILE, replace_profile("shop", "b", json!({"use_kubernetes": false}))).assert_changed();
    shop.assert_went_down();
}

#[test]
fn delete_first_leaves_no_pod_pending() {
    let world = prod();
    world.active_fargate_profile("prod", "shop", json!({}));
    let Some(kube) = attach(&world) else { return };
    kube.run(objects::deployment("shop/web", 2));
    let task = replace_profile("shop", "a", json!({"replace_strategy": "delete_first"}));
    let steps = ["DeleteFargateProfile", "CreateFargateProfile", "DeletePendingPods", "UntagResource"];
    assert_eq!(world.check(PROFILE, &task).operations(), steps);

    let until_pending = |task: &Value| {
        world.hold(Op::FargateCreate);
        let (before, running) =
            (world.calls_to("CreateFargateProfile").len(), world.module(PROFILE).args(task).spawn());
        world.wait_for_calls("CreateFargateProfile", before + 1);
        world.wait_until("both pods to be Pending", || {
            kube.pods_of("shop/web").iter().filter(|pod| pod["spec"]["nodeName"].is_null()).count() == 2
        });
        world.release(Op::FargateCreate);
        running
    };
    assert_eq!(until_pending(&task).wait().success().operations(), steps);
    kube.wait_ready("shop/web", 2);

    // The run after a kill finds the new profile ACTIVE. One that may not delete pods leaves them to the next.
    let task = replace_profile("shop", "b", json!({"replace_strategy": "delete_first"}));
    let hang = world.inject(Fault::Hang.on("DeletePod"));
    let running = until_pending(&task);
    hang.wait_for_hit();
    running.kill();
    world.clear_faults();
    world.inject(Fault::Deny.on("DeletePod"));
    assert!(!world.run(PROFILE, &task).success().assert_warning("deleted by hand").converged());
    assert_eq!(converges(&world, PROFILE, &task).operations(), steps[2..]);
    kube.wait_ready("shop/web", 2);
    assert_no_marks(&world, &kube, &[]);
}

#[test]
fn what_cannot_be_rolled_is_refused_unless_forced_and_a_failed_roll_is_taken_back() {
    let world = prod();
    world.active_fargate_profile(
        "prod",
        "shop",
        json!({"selectors": [{"namespace": "shop"}, {"namespace": "old"}]}),
    );
    let Some(kube) = attach(&world) else { return };
    run_with_budget(&kube, objects::stateful_set("shop/db", 2));
    let db = kube.watch_ready("shop/db");
    kube.run(objects::deployment("old/missed", 1));
    kube.run(objects::stateful_set("shop/single", 1));

    world
        .refuses(PROFILE, replace_profile("shop", "a", json!({})), "refused")
        .assert_msg("Deployment old/missed: the new selectors miss it")
        .assert_msg("StatefulSet shop/single: a restart would stop all its pods");

    kube.set_may_start(|pod| pod["metadata"]["labels"][PIN] != "shop-stand-in");
    let run = world.run(PROFILE, replace_profile("shop", "a", json!({"force": true, "wait_timeout": 3})));
    let run = run.failure("timeout").assert_msg("pod shop/db-1 is not Ready").assert_warning("old/missed");
    assert_eq!(
        run.operations(),
        ["CreateFargateProfile", "TagResource", "PinWorkload", "UnpinWorkload", "UntagResource"]
    );
    kube.wait_ready("shop/db", 2);
    assert_no_marks(&world, &kube, &[]);

    kube.set_may_start(|_| true);
    world.run(PROFILE, replace_profile("shop", "a", json!({"force": true}))).assert_changed();
    assert_eq!(db.lowest(), 1);
    kube.wait_ready("shop/single", 1);
}
