//! `eks_cluster` against the simulator.

mod access;
mod create;
mod drift;
mod endpoint;
mod peers;
mod property;
mod teardown;
mod updates;

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

const MODULE: &str = "eks_cluster";
const PLATFORM: &str = "arn:aws:iam::123456789012:role/team/platform";
const ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const VIEW: &str = "AmazonEKSViewPolicy";

/// A task that creates `prod` and waits.
fn creating(extra: Value) -> Value {
    merged(json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "wait": true}), extra)
}

/// A task that changes `prod` and waits.
fn editing(extra: Value) -> Value {
    merged(json!({"name": "prod", "wait": true}), extra)
}

fn deleting(extra: Value) -> Value {
    editing(merged(json!({"state": "absent"}), extra))
}

/// A world with `prod`, made with this laid over the CreateCluster request.
fn with_prod(extra: Value) -> World {
    let world = World::new();
    world.active_cluster_with("prod", extra);
    world
}

fn prod(world: &World) -> Value {
    world.cluster("prod").expect("the cluster exists")
}
