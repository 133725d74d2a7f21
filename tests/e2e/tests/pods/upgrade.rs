//! What `eks_upgrade` sees and does inside the cluster.

use converge_e2e::kube::objects;
use converge_e2e::{Fault, json};

use super::kills::kill_before;
use super::*;

fn to(version: &str, extra: Value) -> Value {
    merged(json!({"name": "prod", "version": version}), extra)
}

/// The minors of the kubelets that run a workload.
fn versions(kube: &RealCluster, workload: &str) -> Vec<String> {
    let version = |pod: &Value| {
        let node = kube.get(&format!("/api/v1/nodes/{}", pod["spec"]["nodeName"].as_str().unwrap()));
        node["status"]["nodeInfo"]["kubeletVersion"].as_str().unwrap()[1..5].to_owned()
    };
    kube.pods_of(workload).iter().map(version).collect()
}

#[test]
fn two_hops_keep_every_budget_and_bring_fargate_along() {
    let world = World::with(Config { scale: 0.0, ..Config::default() });
    world.active_cluster_with("prod", json!({"version": "1.31"}));
    add_group(&world, "blue", 2, json!({}));
    world.active_fargate_profile(
        "prod",
        "shop",
        json!({"selectors": [{"namespace": "shop"}, {"namespace": "kube-system"}]}),
    );
    let Some(kube) = attach(&world) else { return };
    let shops = ["shop", "office"].map(|namespace| Shop::open(&kube, namespace));
    kube.run(objects::deployment("kube-system/api", 1));
    kube.run(objects::deployment("kube-system/coredns", 1));
    kube.run(objects::stateful_set("shop/single", 1));

    let real = converges(&world, UPGRADE, &to("1.33", json!({})));
    let restarts: Vec<_> = summaries(&real).into_iter().filter(|it| it.starts_with("restart")).collect();
    assert_eq!((restarts.len(), restarts[0]), (8, "restart Deployment kube-system/coredns at 1.32"));
    real.assert_warning("StatefulSet shop/single: a restart would stop all its pods");
    shops.iter().for_each(|shop| shop.assert_kept_its_budgets(&kube));
    for workload in ["shop/web", "shop/db", "office/web", "office/db"] {
        assert_eq!(versions(&kube, workload), ["1.33"; 3], "{workload}");
    }
    assert_no_marks(&world, &kube, &[]);

    let blind = to("1.34", json!({"use_kubernetes": false, "skip_nodegroups": ["blue"]}));
    world.run(UPGRADE, blind).assert_changed().assert_warning("Fargate pods keep their Kubernetes version");
    assert_eq!(versions(&kube, "shop/web"), ["1.33"; 3]);
}

#[test]
fn a_rerun_makes_the_restarts_that_a_killed_run_owed() {
    let world = prod();
    world.active_fargate_profile("prod", "shop", json!({}));
    let Some(kube) = attach(&world) else { return };
    let names = ["shop/a", "shop/b"];
    for name in names {
        kube.run(objects::deployment(name, 1));
    }
    for (nth, version) in [(1, "1.33"), (2, "1.34")] {
        assert!(kill_before(&world, nth, UPGRADE, &to(version, json!({}))));
        world.inject(Fault::Deny.on("PatchDeployment"));
        let denied = world.run(UPGRADE, to(version, json!({}))).success();
        assert!(!denied.assert_warning("were not restarted").converged());
        world.run(UPGRADE, to(version, json!({}))).assert_changed();
        for name in names {
            world.wait_until("the old pod to go", || kube.pods_of(name).len() == 1);
            kube.wait_ready(name, 1);
            assert_eq!(versions(&kube, name), [version]);
        }
        assert_no_marks(&world, &kube, &[]);
    }
}

#[test]
fn a_budget_that_can_never_be_met_is_refused_and_without_kubernetes_stops_the_upgrade_halfway() {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    let Some(kube) = attach(&world) else { return };
    kube.run(objects::deployment("shop/web", 2));
    kube.run(objects::budget("shop/web", json!({"maxUnavailable": 0})));

    world.refuses(UPGRADE, to("1.34", json!({})), "refused").assert_msg("budget shop/web can never be met");
    world.check(UPGRADE, to("1.34", json!({"force": true}))).assert_changed();
    kube.set_roll_patience(Duration::ZERO);
    world.run(UPGRADE, to("1.34", json!({"use_kubernetes": false}))).failure("resource_failed");
    assert_eq!(world.cluster("prod").unwrap()["version"], "1.33");
}

#[test]
fn an_upgrade_waits_for_a_replacement_that_is_draining() {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    let Some(kube) = attach(&world) else { return };
    run_with_budget(&kube, objects::deployment("shop/web", 2));
    kube.set_may_start(|_| false);
    let count = |operation: &str| world.calls().iter().filter(|call| call.operation == operation).count();
    let replacement = world.module(NODEGROUP).args(replace_blue(40, json!({}))).spawn();
    world.wait_until("the drain to begin", || count("EvictPod") > 0);

    // Only the upgrade lists nodes from here on, once for each look at the drain.
    let before = count("ListNodes");
    let upgrade = world.module(UPGRADE).args(to("1.33", json!({"wait_timeout": 10}))).spawn();
    world.wait_until("the upgrade to wait or to go on", || {
        count("ListNodes") > before + 2 || count("UpdateClusterVersion") > 0
    });
    upgrade.kill();
    replacement.kill();
    assert_eq!(count("UpdateClusterVersion"), 0);
}
