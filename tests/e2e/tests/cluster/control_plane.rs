//! The simulator plays EKS's side of a real control plane. The tests that no pod is lost rest on this.

use std::time::Duration;

use converge_e2e::kube::objects;
use converge_e2e::{Value, World, json, programs};

const PROFILE: &str = "eks.amazonaws.com/fargate-profile";

#[test]
fn a_roll_keeps_to_budgets_and_deletes_do_not() {
    let world = World::new();
    world.active_cluster("prod");
    world.active_nodegroup("prod", "web", json!({}));
    let Some(kube) = programs::real_cluster(&world, "prod") else { return };
    kube.run(objects::deployment("web", 3));
    kube.run(objects::budget("web", json!({"minAvailable": 2})));
    let (ready, old) = (kube.watch_ready("web"), kube.nodes_of("web"));
    let roll = || {
        world.eks("POST", "/clusters/prod/node-groups/web/update-version", json!({}));
        world.wait_until("the roll", || world.is_idle());
        world.updates("prod").pop().unwrap()
    };
    assert_eq!(roll()["status"], "Successful");
    kube.wait_ready("web", 3);
    assert_eq!(ready.lowest(), 2);
    let is_new = |node: &Value| old.iter().all(|it| it["metadata"]["name"] != node["metadata"]["name"]);
    assert_eq!(kube.nodes_of("web").iter().map(is_new).collect::<Vec<_>>(), [true, true]);

    kube.run(objects::stateful_set("db", 1));
    kube.run(objects::budget("db", json!({"minAvailable": 1})));
    kube.set_roll_patience(Duration::ZERO);
    assert_eq!(roll()["errors"][0]["errorCode"], "PodEvictionFailure");
    world.eks("DELETE", "/clusters/prod/node-groups/web", Value::Null);
    world.wait_until("the delete", || world.is_idle());
    assert_eq!((ready.lowest(), kube.list("/api/v1/nodes")), (0, vec![]));

    // The first profile by name takes a pod, unless the pod names another.
    for name in ["b", "a"] {
        world.active_fargate_profile("prod", name, json!({"selectors": [{"namespace": "jo*"}]}));
    }
    let mut pinned = objects::deployment("jobs/pinned", 1);
    pinned["spec"]["template"]["metadata"]["labels"][PROFILE] = "b".into();
    kube.run(pinned);
    kube.run(objects::deployment("jobs/free", 2));
    let profile = |workload| kube.pods_of(workload)[0]["metadata"]["labels"][PROFILE].clone();
    assert_eq!(["jobs/free", "jobs/pinned"].map(profile), ["a", "b"]);
    assert_eq!(kube.list("/api/v1/nodes").len(), 3);
    let ready = kube.watch_ready("jobs/free");
    world.eks("DELETE", "/clusters/prod/fargate-profiles/a", Value::Null);
    world.wait_until("the delete", || world.is_idle());
    kube.wait_ready("jobs/free", 2);
    assert_eq!(profile("jobs/free"), "b");
    assert!(ready.lowest() < 2);

    // The next case finds it empty.
    let plane = programs::control_plane().unwrap();
    drop(kube);
    world.active_cluster("next");
    let kube = plane.attach(&world, "next");
    assert_eq!([kube.list("/api/v1/pods").len(), kube.list("/api/v1/nodes").len()], [0, 0]);
}
