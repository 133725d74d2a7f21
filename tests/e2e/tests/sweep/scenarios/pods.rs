//! Tasks that need a permission only when there are pods to move. Their writes to Kubernetes are swept
//! in `pods::kills`, on a real control plane.

use converge_e2e::kube::objects;
use converge_e2e::{World, json};

use super::Scenario;

fn last_group_with_a_pod(world: &World) {
    world.active_cluster("prod");
    world.active_nodegroup("prod", "web", json!({}));
    let kube = world.kube("prod");
    kube.create(objects::pod("shop/web", kube.nodes_of("web")[0]["metadata"]["name"].as_str().unwrap()));
}

/// No controller runs here, so the Deployment's status says from the start that any rollout is complete.
fn deployment_on_fargate(world: &World) {
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    let kube = world.kube("prod");
    let metadata = json!({"name": "fargate-1", "labels": {"eks.amazonaws.com/compute-type": "fargate"}});
    let status = json!({"nodeInfo": {"kubeletVersion": "v1.33.2-eks-0000000"}});
    kube.create(json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status}));
    let mut deployment = objects::deployment("shop/web", 2);
    deployment["status"] =
        json!({"observedGeneration": 9, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2});
    kube.create(deployment);
    let mut pod = objects::pod("shop/web-1a-x", "fargate-1");
    pod["metadata"]["labels"] =
        json!({"pod-template-hash": "1a", "eks.amazonaws.com/fargate-profile": "shop"});
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": "web-1a", "uid": "1", "controller": true}]);
    kube.create(pod);
}

pub fn for_permissions() -> Vec<Scenario> {
    let absent = json!({"name": "web", "cluster_name": "prod", "state": "absent", "wait": true});
    let upgrade = json!({"name": "prod", "version": "1.34"});
    vec![
        Scenario::new("eks_nodegroup", "remove the last group", last_group_with_a_pod, absent)
            .writes(&["prod/"], &["DeleteNodegroup"]),
        Scenario::new("eks_upgrade", "restart on Fargate", deployment_on_fargate, upgrade)
            .writes(&["prod/"], &["TagResource", "UpdateClusterVersion", "RestartWorkload", "UntagResource"]),
    ]
}
