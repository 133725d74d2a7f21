//! What a cascade does inside the cluster.

use converge_e2e::kube::{Kube, objects};
use converge_e2e::{Fault, Service, programs};

use super::*;

const FINALIZER: &str = "example.com/resources";
const GATEWAYS: &str = "gateway.networking.k8s.io/v1";

fn cascading(extra: Value) -> Value {
    deleting(merged(json!({"cascade": true}), extra))
}

fn with_nodes() -> World {
    let world = with_prod(json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    world
}

/// Creates an object that goes only once its controller lets it.
fn held(kube: &Kube, mut object: Value) -> Value {
    object["metadata"]["finalizers"] = json!([FINALIZER]);
    kube.create(object)
}

fn is_deleting(kube: &Kube, object: &Value) -> bool {
    kube.reread(object).is_some_and(|now| now["metadata"]["deletionTimestamp"].is_string())
}

#[test]
fn load_balancers_and_then_karpenters_nodes_go_while_their_controllers_run() {
    let world = with_nodes();
    let Some(kube) = programs::real_cluster(&world, "prod") else { return };
    kube.create(objects::definition(GATEWAYS, "Gateway", true));
    for kind in ["NodePool", "NodeClaim"] {
        kube.create(objects::definition("karpenter.sh/v1", kind, false));
    }
    let front = held(&kube, objects::load_balancer("shop/front"));
    kube.create(objects::ingress("shop/front"));
    kube.create(objects::namespaced(GATEWAYS, "Gateway", "shop/edge", json!({})));
    let pool = kube.create(objects::node_pool("spot", "karpenter.k8s.aws"));
    let metadata = json!({"name": "spot-1", "labels": {"karpenter.sh/nodepool": "spot"}});
    kube.create(json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": metadata}));
    let disk = json!({
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-0123"},
    });
    let staying = [
        objects::node_pool("system", "eks.amazonaws.com"),
        objects::namespaced("v1", "Service", "shop/inner", json!({"ports": [{"port": 80}]})),
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}, "spec": disk}),
        objects::deployment("shop/front", 1),
        objects::budget("shop/front", json!({"minAvailable": 1})),
    ];
    let staying = staying.map(|object| kube.run(object));

    let plan = world.check(MODULE, cascading(json!({})));
    let expected = [
        "DeleteIngress",
        "DeleteGateway",
        "DeleteService",
        "DeleteNodePool",
        "DeleteNodegroup",
        "DeleteCluster",
    ];
    assert_eq!((plan.operations(), &plan["volumes_left"]), (expected.into(), &json!(["vol-0123"])));
    world.hold(Op::ClusterDelete);
    let running = world.module(MODULE).args(cascading(json!({"wait": false}))).spawn();
    let polls_again = |operation| world.wait_for_calls(operation, world.calls_to(operation).len() + 2);

    world.wait_until("the Service's delete", || is_deleting(&kube, &front));
    polls_again("ListServices");
    assert!(kube.reread(&pool).is_some() && !kube.nodes_of("web").is_empty());
    kube.patch("/api/v1/namespaces/shop/services/front", json!({"metadata": {"finalizers": null}}));
    world.wait_until("the pool's delete", || kube.reread(&pool).is_none());
    polls_again("ListNodeClaims");
    assert!(!kube.nodes_of("web").is_empty());
    kube.delete("/apis/karpenter.sh/v1/nodeclaims/spot-1");

    let run = running.wait().assert_changed();
    assert_eq!((run.writes(), run.operations()), (expected.into(), expected.into()));
    assert_eq!((run.warnings(), &run["volumes_left"]), (vec![], &json!(["vol-0123"])));
    assert!(staying.iter().all(|object| kube.reread(object).is_some() && !is_deleting(&kube, object)));
}

#[test]
fn what_will_not_go_is_named_and_the_teardown_goes_on() {
    let world = with_nodes();
    let kube = world.kube("prod");
    let stuck = held(&kube, objects::load_balancer("stuck"));
    kube.create(objects::ingress("revived"));
    kube.create(objects::ingress("guarded"));
    world.inject(Fault::Deny.on("DeleteIngress").target("prod/default/guarded").always());
    world.inject(Fault::Deny.on("ListPersistentVolumes").always());
    world.hold(Op::ClusterDelete);
    let hang = world.inject(Fault::Hang.on("DeleteService"));
    let running = world.module(MODULE).args(cascading(json!({"wait": false, "wait_timeout": 6}))).spawn();
    hang.wait_for_hit();
    kube.create(objects::ingress("revived"));
    hang.release();
    let run = running.wait().assert_changed().assert_warning("does not look at persistentvolumes");
    assert_eq!(run.writes(), ["DeleteIngress", "DeleteService", "DeleteNodegroup", "DeleteCluster"]);
    assert_eq!(
        (kube.reread(&stuck).unwrap()["metadata"]["finalizers"].take(), &run["volumes_left"]),
        (json!([FINALIZER]), &Value::Null)
    );
    run.assert_warning("Service default/stuck (its controller has not let it go in 3 s)")
        .assert_warning("Ingress default/revived (something has made it again)")
        .assert_warning("Ingress default/guarded (Kubernetes answered");
}

#[test]
fn nothing_inside_is_touched_unless_the_cluster_is_to_go_and_can_be_asked() {
    let world = with_nodes();
    world.kube("prod").create(objects::load_balancer("front"));
    let asks = |run: &Outcome| run.calls.iter().any(|call| call.service == Service::Kube);
    assert!(!asks(&world.refuses(MODULE, deleting(json!({})), "refused")));
    assert!(!asks(&world.check(MODULE, cascading(json!({"use_kubernetes": false})))));

    // Somebody protects the cluster after the plan was made.
    let hang = world.inject(Fault::HangAfter.on("ListPersistentVolumes"));
    let running = world.module(MODULE).args(cascading(json!({}))).spawn();
    hang.wait_for_hit();
    world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
    hang.release();
    running.wait().failure("refused").assert_no_write();

    world.inject(Fault::Drop.on_kube().always());
    let run = world.converges_as_planned(MODULE, cascading(json!({"deletion_protection": false})));
    run.assert_warning("Kubernetes cannot be asked");
}

#[test]
fn load_balancers_and_nodes_share_one_limit() {
    let world = with_nodes();
    let kube = world.kube("prod");
    kube.create(objects::definition("karpenter.sh/v1", "NodePool", false));
    held(&kube, objects::load_balancer("stuck"));
    held(&kube, objects::node_pool("spot", "karpenter.k8s.aws"));
    let run = world.run(MODULE, cascading(json!({"wait": false, "wait_timeout": 4}))).assert_changed();
    assert_eq!(run.writes(), ["DeleteService", "DeleteNodePool", "DeleteNodegroup", "DeleteCluster"]);
    run.assert_warning("Service default/stuck (its controller has not let it go in 1 s)")
        .assert_warning("NodePool spot (its controller has not let it go in 2 s)");
}
