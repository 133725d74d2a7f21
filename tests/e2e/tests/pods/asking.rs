//! The client, and what each task does if Kubernetes cannot be asked. The simulator's own endpoint answers.

use converge_e2e::kube::objects;
use converge_e2e::{Fault, json, side_by_side};

use super::*;

#[test]
fn a_cluster_that_cannot_be_asked_is_never_taken_for_an_empty_one() {
    side_by_side(&[Fault::Drop, Fault::Deny, Fault::error(401, "Unauthorized", "Unauthorized")], |fault| {
        let world = prod();
        add_group(&world, "blue", 1, json!({}));
        world.active_fargate_profile("prod", "shop", json!({}));
        world.inject(fault.clone().on_kube().always());
        for (module, task) in
            [(NODEGROUP, replace_blue(40, json!({}))), (PROFILE, replace_profile("shop", "a", json!({})))]
        {
            world.refuses(module, &task, "refused").assert_msg("`use_kubernetes: false`");
            world.check(module, merged(task, json!({"use_kubernetes": false}))).assert_changed();
        }
        for (module, task) in [
            (
                PROFILE,
                replace_profile("shop", "a", json!({"replace_strategy": "delete_first", "wait": true})),
            ),
            (UPGRADE, json!({"name": "prod", "version": "1.33", "skip_nodegroups": ["blue"]})),
            (NODEGROUP, json!({"name": "blue", "cluster_name": "prod", "version": "1.33", "wait": true})),
            (NODEGROUP, remove_blue(json!({}))),
        ] {
            world.run(module, task).assert_changed().assert_warning("Kubernetes cannot be asked");
        }
    });
}

#[test]
fn a_list_is_read_to_its_end_through_an_old_token_throttling_an_expired_page_and_large_pods() {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    let kube = world.kube("prod");
    let node = kube.nodes_of("blue")[0]["metadata"]["name"].clone();
    // A page of them is larger than a reply may be.
    for number in 0..260 {
        let mut pod = objects::pod(&format!("shop/a-{number}"), "elsewhere");
        pod["spec"]["containers"][0]["args"] = json!(["x".repeat(17_000)]);
        kube.create(pod);
    }
    kube.create(objects::pod("shop/last", node.as_str().unwrap()));
    let faults = [(401, "Unauthorized", 1), (429, "TooManyRequests", 2), (410, "Expired", 5)];
    let faults = faults.map(|(status, reason, nth)| {
        world.inject(Fault::error(status, reason, "no").on("ListPods").nth(nth))
    });
    world
        .run(NODEGROUP, replace_blue(40, json!({})))
        .failure("refused")
        .assert_msg("pod shop/last: it has no controller");
    assert!(faults.iter().all(|fault| fault.hits() == 1));
}

#[test]
fn an_upgrade_leaves_no_kubelet_or_kube_proxy_more_than_three_minors_behind() {
    let world = prod();
    let kube = world.kube("prod");
    let status = json!({"nodeInfo": {"kubeletVersion": "v1.30.4-eks-a737599"}});
    kube.create(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "own"}, "status": status}));
    let mut proxy = objects::daemon_set("kube-system/kube-proxy");
    proxy["spec"]["template"]["spec"]["containers"][0]["image"] =
        json!("eks/kube-proxy:v1.30.0-minimal-eksbuild.3");
    kube.create(proxy);
    kube.create(objects::deployment("kube-system/coredns", 2));

    world
        .refuses(UPGRADE, json!({"name": "prod", "version": "1.34"}), "refused")
        .assert_msg("own (v1.30.4-eks-a737599)")
        .assert_msg("kube-proxy is self-managed and at v1.30.0");
    let plan = world.check(UPGRADE, json!({"name": "prod", "version": "1.33"})).assert_changed();
    plan.assert_warning("kube-proxy (v1.30.0-minimal-eksbuild.3) and coredns");
}
