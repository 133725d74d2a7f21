//! `eks_cluster` against the simulator.

mod access;
mod aws_auth;
mod connected;
mod control_plane;
mod create;
mod drift;
mod endpoint;
mod govcloud;
mod hybrid;
mod insights;
mod lockout;
mod logs;
mod peers;
mod plan;
mod property;
mod purge;
mod release;
mod requests;
mod rivals;
mod teardown;
mod updates;
mod upgrade;
mod wait_for_access;

use converge_e2e::network::*;
use converge_e2e::{Op, Outcome, Value, World, json, merged};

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

fn role(name: impl std::fmt::Display) -> String {
    format!("arn:aws:iam::123456789012:role/{name}")
}

/// An item of `access_entries`.
fn granting(principal: &str, policy: &str) -> Value {
    json!({"principal_arn": principal, "policies": [{"policy": policy}]})
}

/// Starts a task, lets it poll `operation` a few times, and then lets the held `op` end.
fn run_while_held(world: &World, args: Value, op: Op, operation: &str) -> Outcome {
    let polls = world.calls_to(operation).len();
    let mut running = world.module(MODULE).args(args).spawn();
    world.wait_until("some polls", || world.calls_to(operation).len() > polls + 3 || !running.is_running());
    assert!(running.is_running(), "it did not wait\n{}", running.wait());
    world.release(op);
    running.wait()
}

/// Gives `prod` this many finished updates.
fn lengthen_history(world: &World, updates: usize) {
    for number in 0..updates {
        world.eks_now(
            "POST",
            "/clusters/prod/update-config",
            json!({"zonalShiftConfig": {"enabled": number % 2 == 0}}),
        );
    }
}

fn prod(world: &World) -> Value {
    world.cluster("prod").expect("the cluster exists")
}
