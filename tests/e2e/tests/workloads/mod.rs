//! Node groups, add-ons and pod identity associations: the real binaries against the simulator and emulators.

mod addon;
mod addon_health;
mod addon_identity;
mod addon_property;
mod addon_secrets;
mod emulators;
mod faults;
mod launch_settings;
mod launch_user_data;
mod nodegroup;
mod nodegroup_latest;
mod nodegroup_overtaken;
mod nodegroup_policies;
mod nodegroup_refusals;
mod nodegroup_replace;
mod nodegroup_rolls;
mod plans;
mod pod_identity;
mod properties;
mod stand_in;

use converge_e2e::network::{NODE_ROLE, POD_ROLE, SUBNETS};
use converge_e2e::{Outcome, Value, World, json, merged};

const NODEGROUP: &str = "eks_nodegroup";
const ADDON: &str = "eks_addon";
const ASSOCIATION: &str = "eks_pod_identity_association";
const OTHER_ROLE: &str = "arn:aws:iam::123456789012:role/team/other";

/// A world with the cluster `prod`, at 1.33.
fn prod() -> World {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world
}

/// [`prod`] with the node group `workers`. `extra` is in AWS's spelling.
fn prod_with_group(extra: Value) -> World {
    let world = prod();
    world.active_nodegroup("prod", "workers", extra);
    world
}

/// Takes `prod` to 1.34, at once.
fn upgrade(world: &World) {
    world.eks_now("POST", "/clusters/prod/updates", json!({"version": "1.34"}));
}

/// The arguments of a task that edits `workers`.
fn group(extra: Value) -> Value {
    merged(json!({"name": "workers", "cluster_name": "prod", "wait": true}), extra)
}

/// The arguments of a task that can also create it.
fn whole_group(extra: Value) -> Value {
    merged(group(json!({"node_role": NODE_ROLE, "subnets": SUBNETS})), extra)
}

fn addon(name: &str, extra: Value) -> Value {
    merged(json!({"name": name, "cluster_name": "prod", "wait": true}), extra)
}

fn association(extra: Value) -> Value {
    let args =
        json!({"cluster_name": "prod", "namespace": "web", "service_account": "app", "role_arn": POD_ROLE});
    merged(args, extra)
}

/// Changes `workers` behind the module's back, as AWS or an autoscaler does.
fn edit_group(world: &World, change: impl FnOnce(&mut Value)) {
    world.edit(world.nodegroup("prod", "workers").unwrap()["nodegroupArn"].as_str().unwrap(), change);
}

/// The body of the run's one request of this operation, without its token.
#[track_caller]
fn sent(outcome: &Outcome, operation: &str) -> Value {
    let calls: Vec<_> = outcome.calls.iter().filter(|call| call.operation == operation).collect();
    assert_eq!(calls.len(), 1, "expected one {operation}\n{outcome}");
    let mut body = calls[0].body.clone();
    body.as_object_mut().unwrap().remove("clientRequestToken");
    body
}
