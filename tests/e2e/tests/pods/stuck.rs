//! Pods that cannot move stop the run with the old group whole.

use converge_e2e::json;
use converge_e2e::kube::objects;
use converge_e2e::network::{SUBNET_A1, SUBNET_B1};

use super::*;

fn with_pod_spec(mut workload: Value, extra: Value) -> Value {
    let spec = &mut workload["spec"]["template"]["spec"];
    *spec = merged(&*spec, extra);
    workload
}

/// Two pods that each need most of a node.
fn large() -> Value {
    let container = json!({"name": "main", "image": "none", "resources": {"requests": {"cpu": "1500m"}}});
    with_pod_spec(objects::deployment("shop/large", 2), json!({"containers": [container]}))
}

#[test]
fn what_can_be_known_first_is_refused_before_any_write() {
    let world = prod();
    add_group(&world, "blue", 2, json!({"subnets": [SUBNET_A1]}));
    let Some(kube) = attach(&world) else { return };
    let selector = json!({"nodeSelector": {"eks.amazonaws.com/nodegroup": "blue"}});
    kube.run(with_pod_spec(objects::deployment("shop/tied", 1), selector));
    kube.create(objects::pod("shop/bare", kube.nodes_of("blue")[0]["metadata"]["name"].as_str().unwrap()));
    kube.run(objects::deployment("shop/strict", 1));
    kube.run(objects::budget("shop/strict", json!({"minAvailable": 1})));

    let disk = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": ""});
    let zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["us-east-1a"]});
    let volume = json!({
        "capacity": {"storage": "1Gi"}, "nfs": {"server": "none", "path": "/"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}},
    });
    let spec = merged(&disk, volume);
    kube.create(
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}, "spec": spec}),
    );
    let claim = merged(disk, json!({"resources": {"requests": {"storage": "1Gi"}}}));
    kube.create(objects::namespaced("v1", "PersistentVolumeClaim", "shop/data", claim));
    let mount = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    kube.run(with_pod_spec(objects::stateful_set("shop/db", 1), mount));
    kube.run(objects::deployment("shop/free", 2));
    let free = kube.watch_ready("shop/free");

    let names_each = |run: Outcome| {
        run.assert_msg("it selects eks.amazonaws.com/nodegroup=blue")
            .assert_msg("pod shop/bare: it has no controller")
            .assert_msg("budget shop/strict can never be met")
            .assert_msg("pod shop/db-0: no other node fits it, since the volume of its claim data needs")
    };
    names_each(world.refuses(NODEGROUP, replace_blue(40, json!({"subnets": [SUBNET_B1]})), "refused"));
    add_group(&world, "green", 1, json!({"subnets": [SUBNET_B1]}));
    kube.sync();
    names_each(world.refuses(NODEGROUP, remove_blue(json!({})), "refused")).assert_msg("`cascade`");

    world.eks_now("POST", "/clusters/prod/updates", json!({"version": "1.33"}));
    let roll = json!({"name": "blue", "cluster_name": "prod", "version": "1.33"});
    world.refuses(NODEGROUP, &roll, "refused").assert_msg("budget shop/strict can never be met");
    world.check(NODEGROUP, merged(roll, json!({"force": true}))).assert_changed();

    world
        .run(NODEGROUP, remove_blue(json!({"force": true})))
        .assert_changed()
        .assert_warning("pod shop/bare");
    assert_eq!(free.lowest(), 1);
}

#[test]
fn too_little_room_is_found_before_a_cordon_or_by_one_pod_where_a_group_can_grow() {
    let world = prod();
    add_group(&world, "blue", 2, json!({}));
    let Some(kube) = attach(&world) else { return };
    kube.run(large());
    let ready = kube.watch_ready("shop/large");

    let small = json!({"instance_types": ["t3.micro"], "scaling_config": {"min_size": 1, "desired_size": 1, "max_size": 1}});
    add_group(&world, "green", 1, json!({}));
    kube.sync();
    world.refuses(NODEGROUP, remove_blue(json!({})), "refused").assert_msg("too little cpu");
    world.eks_now("DELETE", "/clusters/prod/node-groups/green", Value::Null);
    let run = world.run(NODEGROUP, replace_blue(40, small)).failure("refused").assert_msg("too little cpu");
    assert!(!run.requests().contains(&"PatchNode") && !run.requests().contains(&"DeleteNodegroup"), "{run}");
    assert_eq!(ready.lowest(), 2);

    // Nothing scales this group, which only an eviction shows.
    world.eks_now("DELETE", "/clusters/prod/node-groups/blue-stand-in", Value::Null);
    add_group(&world, "idle", 1, json!({"scalingConfig": {"minSize": 0, "desiredSize": 0, "maxSize": 5}}));
    kube.sync();
    let run = world.run(NODEGROUP, remove_blue(json!({"wait_timeout": 6}))).failure("refused");
    let run = run.assert_msg("no node has taken pod shop/large-");
    assert_eq!(run.writes().iter().filter(|write| **write == "EvictPod").count(), 1);
    kube.wait_ready("shop/large", 2);
    assert_eq!((ready.lowest(), cordoned(&kube).len()), (1, 0));
    assert_no_marks(&world, &kube, &[]);
}

/// Removes `blue`, whose two large pods find no node until `launch` has run. Only one may wait for that.
fn drain_onto_nodes_to_come(world: &World, kube: &RealCluster, launch: impl FnOnce()) {
    let ready = kube.watch_ready("shop/large");
    world.clear_calls();
    let running = world.module(NODEGROUP).args(remove_blue(json!({}))).spawn();
    let is_unplaced = |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
    world.wait_until("a pod finds no node", || kube.pods_of("shop/large").iter().any(is_unplaced));
    assert_eq!(world.writes().iter().filter(|write| **write == "EvictPod").count(), 1);
    launch();
    kube.sync();
    running.wait().assert_changed();
    assert!(world.nodegroup("prod", "blue").is_none());
    kube.wait_ready("shop/large", 2);
    assert_eq!(ready.lowest(), 1);
}

#[test]
fn a_drain_goes_on_once_a_group_has_grown_for_its_first_pod() {
    let world = prod();
    add_group(&world, "blue", 2, json!({}));
    let Some(kube) = attach(&world) else { return };
    kube.run(large());
    add_group(&world, "idle", 1, json!({"scalingConfig": {"minSize": 0, "desiredSize": 0, "maxSize": 5}}));
    drain_onto_nodes_to_come(&world, &kube, || {
        let grown = json!({"scalingConfig": {"desiredSize": 2}});
        world.eks_now("POST", "/clusters/prod/node-groups/idle/update-config", grown);
    });
}

#[test]
fn the_last_group_is_drained_onto_a_node_pool_that_suits_its_pods() {
    let world = prod();
    add_group(&world, "blue", 2, json!({}));
    let Some(kube) = attach(&world) else { return };
    kube.run(large());
    kube.create(objects::definition("karpenter.sh/v1", "NodePool", false));
    let mut tainted = objects::node_pool("gpu", "karpenter.k8s.aws");
    tainted["spec"]["template"]["spec"]["taints"] = json!([{"key": "gpu", "effect": "NoSchedule"}]);
    kube.create(tainted);
    world.refuses(NODEGROUP, remove_blue(json!({})), "refused").assert_msg("gpu");

    kube.create(objects::node_pool("default", "karpenter.k8s.aws"));
    // The simulator runs pods only on a group's nodes, so a group plays the nodes that Karpenter launches.
    drain_onto_nodes_to_come(&world, &kube, || add_group(&world, "launched", 2, json!({})));
}
