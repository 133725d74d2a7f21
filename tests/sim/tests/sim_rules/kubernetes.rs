//! What a cluster holds with no real control plane behind it.

use converge_sim::Fault;
use converge_sim::kube::objects;
use converge_sim::network::{ACCOUNT, NODE_ROLE};
use serde_json::json;

use crate::endpoint::{ask, bearer};
use crate::signer::Signer;
use crate::*;

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

#[test]
fn nodes_and_aws_auth_follow_the_groups() {
    let sim = sim();
    sim.active_cluster_with("c", json!({"version": "1.33"}));
    let kube = sim.kube("c");
    assert_eq!((kube.list("/api/v1/nodes"), kube.aws_auth()), (vec![], NONE));
    let taints = json!([{"key": "gpu", "effect": "NO_SCHEDULE"}]);
    sim.active_nodegroup("c", "web", json!({"labels": {"tier": "a"}, "taints": taints}));
    let nodes = kube.nodes_of("web");
    let zones: Vec<_> =
        nodes.iter().map(|it| &it["metadata"]["labels"]["topology.kubernetes.io/zone"]).collect();
    assert_eq!(zones, ["us-east-1a", "us-east-1b"]);
    assert_eq!(nodes[0]["spec"]["taints"], json!([{"key": "gpu", "effect": "NoSchedule"}]));
    assert!(kube.aws_auth()["mapRoles"].as_str().unwrap().contains(NODE_ROLE));

    // A change of labels keeps the node and its cordon.
    let path = format!("/api/v1/nodes/{}", name(&nodes[0]));
    kube.patch(&path, json!({"spec": {"unschedulable": true}}));
    let labels = json!({"labels": {"addOrUpdateLabels": {"new": "b"}, "removeLabels": ["tier"]}});
    sim.eks_now("POST", "/clusters/c/node-groups/web/update-config", labels);
    assert_eq!(
        kube.list("/api/v1/nodes?labelSelector=!tier,new+in+(a,b)&fieldSelector=spec.unschedulable=true")
            .len(),
        1
    );
    let stale = json!({"metadata": {"resourceVersion": nodes[0]["metadata"]["resourceVersion"]}});
    assert_eq!(kube.request("PATCH", &path, stale).0, 409);

    let pod = kube.create(objects::pod("app", name(&nodes[0])));
    sim.eks_now("POST", "/clusters/c/updates", json!({"version": "1.34"}));
    sim.eks_now("POST", "/clusters/c/node-groups/web/update-version", json!({}));
    assert_eq!((kube.reread(&nodes[0]), kube.reread(&pod)), (None, None));
    assert_eq!(kube.nodes_of("web")[1]["status"]["nodeInfo"]["kubeletVersion"], "v1.34.2-eks-0000000");

    sim.eks_now("DELETE", "/clusters/c/node-groups/web", NONE);
    assert!(kube.nodes_of("web").is_empty() && !kube.aws_auth().to_string().contains(NODE_ROLE));
}

#[test]
fn objects_are_paged_defined_and_finalized() {
    let sim = sim_with_cluster();
    let kube = sim.kube("c");
    let pods = ["a/1", "a/2", "b/1"].map(|pod| kube.create(objects::pod(pod, "node")));
    let first = kube.get("/api/v1/pods?limit=2");
    let rest = kube
        .get(&format!("/api/v1/pods?limit=2&continue={}", first["metadata"]["continue"].as_str().unwrap()));
    assert_eq!((&first["items"], &rest["items"]), (&json!(pods[..2]), &json!(pods[2..])));
    assert_eq!(rest["metadata"]["continue"], NONE);

    kube.create(objects::budget("a/1", json!({"minAvailable": 1})));
    let evict = |path: &str| kube.request("POST", &format!("/api/v1/namespaces/{path}"), json!({})).0;
    let paths =
        ["a/pods/1/eviction", "b/pods/1/eviction?dryRun=All", "b/pods/1/eviction", "b/pods/1/eviction"];
    assert_eq!(paths.map(evict), [429, 201, 201, 404]);

    let pools = "/apis/karpenter.sh/v1/nodepools";
    assert_eq!(kube.request("GET", pools, NONE), (404, json!("404 page not found\n")));
    kube.create(objects::definition("karpenter.sh/v1", "NodePool", false));
    kube.create(objects::node_pool("p", "karpenter.k8s.aws"));
    kube.patch(&format!("{pools}/p"), json!([{"op": "add", "path": "/metadata/finalizers", "value": ["x"]}]));
    kube.delete(&format!("{pools}/p"));
    assert!(kube.list(pools)[0]["metadata"]["deletionTimestamp"].is_string());
    kube.patch(&format!("{pools}/p"), json!({"metadata": {"finalizers": null}}));
    assert!(kube.list(pools).is_empty());
}

#[test]
fn calls_need_access_and_are_logged() {
    let sim = sim_with_cluster();
    let role = format!("arn:aws:iam::{ACCOUNT}:role/dev");
    sim.add_key("AKIADEV", &role);
    let dev = bearer(&Signer { key: "AKIADEV", ..Signer::new("sts") }, "c");
    let status = |call: &str| ask(&sim, "c", "c", call, &dev, "").map(|response| response.status);
    assert_eq!(status("GET /api/v1/nodes"), Some(401));
    let rows = format!("- rolearn: {}\n  username: dev\n  groups: [system:masters]", role.to_uppercase());
    sim.kube("c").set_aws_auth(json!({"mapRoles": rows}));
    sim.kube("c").create(objects::load_balancer("web/front"));
    sim.inject(Fault::Drop.on_any());
    sim.inject(Fault::Drop.on_kube_write());
    let delete = "DELETE /api/v1/namespaces/web/services/front";
    assert_eq!(["GET /api/v1/nodes", delete, delete].map(status), [Some(200), None, Some(200)]);
    assert_eq!(sim.writes(), ["DeleteService"]);
    assert_eq!(sim.calls_to("DeleteService")[0].target, "c/web/front");

    // An entry takes the place of its principal's row.
    sim.add_access_entry("c", &role, &["AmazonEKSViewPolicy"], json!({}));
    assert_eq!(["GET /api/v1/nodes", "GET /api/v1/pods"].map(status), [Some(403), Some(200)]);
}
