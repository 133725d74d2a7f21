//! `eks_leftovers`.

mod guards;
mod moto;
mod naming;
mod property;
mod scale;
mod teardown;

use converge_e2e::network::VPC;
use converge_e2e::{Outcome, Value, World, json, merged};

const MODULE: &str = "eks_leftovers";
const EVERY_KIND: [&str; 4] = ["instances", "load_balancers", "network_interfaces", "security_groups"];

fn task() -> Value {
    json!({"state": "absent", "cluster_name": "prod", "vpc_id": VPC})
}

fn task_with(extra: Value) -> Value {
    merged(task(), extra)
}

fn owned() -> Value {
    json!({"kubernetes.io/cluster/prod": "owned"})
}

fn add_group(world: &World, tags: Value) -> String {
    world.add_to_vpc(json!({"kind": "security_group", "name": "k8s-elb-group", "tags": tags}))
}

fn delete_cluster(world: &World, name: &str) {
    world.eks_now("DELETE", &format!("/clusters/{name}"), Value::Null);
}

/// The cluster `prod` has been deleted with its load balancers in place.
fn abandoned() -> World {
    let world = World::new();
    world.active_cluster("prod");
    world.add_leftovers("prod");
    delete_cluster(&world, "prod");
    world
}

/// One member of each item of the result's `deleted`.
fn deleted<'a>(run: &'a Outcome, member: &str) -> Vec<&'a str> {
    run["deleted"].as_array().unwrap().iter().map(|item| item[member].as_str().unwrap()).collect()
}
