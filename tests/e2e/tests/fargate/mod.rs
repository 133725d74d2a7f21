//! `fargate_profile` against the simulator.

mod lifecycle;
mod line;
mod property;
mod replace;

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

const MODULE: &str = "fargate_profile";

/// A task for the profile that `active_fargate_profile` makes under this name.
fn task(name: &str, extra: Value) -> Value {
    let selectors = json!([{"namespace": name}]);
    merged(
        json!({"name": name, "cluster_name": "prod", "role_arn": POD_ROLE, "selectors": selectors, "wait": true}),
        extra,
    )
}

fn absent(name: &str, extra: Value) -> Value {
    merged(json!({"name": name, "cluster_name": "prod", "state": "absent", "wait": true}), extra)
}

fn with_prod() -> World {
    let world = World::new();
    world.active_cluster("prod");
    world
}
