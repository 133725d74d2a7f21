//! `eks_access_entry`, as a binary.

mod cluster_states;
mod dead;
mod entries;
mod faults;
mod guard;
mod ministack;
mod property;

use converge_e2e::{Value, World, json, merged};

const MODULE: &str = "eks_access_entry";
const DEV: &str = "arn:aws:iam::123456789012:role/teams/web/developers";
const ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const EDIT: &str = "AmazonEKSEditPolicy";
const VIEW: &str = "AmazonEKSViewPolicy";

/// An account with the cluster `prod`, whose admin is the caller.
fn world() -> World {
    let world = World::new();
    world.active_cluster("prod");
    world
}

/// The arguments for [`DEV`] in `prod`, with `extra` laid over them.
fn entry(extra: Value) -> Value {
    merged(json!({"cluster_name": "prod", "principal_arn": DEV}), extra)
}

fn sorted(list: &Value) -> Vec<&str> {
    let mut items: Vec<&str> = list.as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    items.sort_unstable();
    items
}

/// The simulator's policies of a principal: each name with its namespaces.
fn held(world: &World, principal: &str) -> Value {
    let each = |policy: Value| {
        let name = policy["policyArn"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
        (name, json!(sorted(&policy["accessScope"]["namespaces"])))
    };
    Value::Object(world.access_policies("prod", principal).into_iter().map(each).collect())
}
