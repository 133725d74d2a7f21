//! `eks_cluster_info`, as a binary.

mod audit;
mod describe;
mod export;
mod include;
mod property;
mod settle;

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Config, Outcome, Value, World, json, merged};

const INFO: &str = "eks_cluster_info";
const DEV: &str = "arn:aws:iam::123456789012:role/teams/web/developers";
const WEB_ROLE: &str = "arn:aws:iam::123456789012:role/web-pods";

/// An empty account in which every operation that is not held is over at once.
fn instant_world() -> World {
    World::with(Config { scale: 0.0, ..Config::default() })
}

/// An account with the cluster `prod`, which holds one of each thing.
fn full_world() -> World {
    let world = instant_world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.active_nodegroup("prod", "web", json!({}));
    world.active_fargate_profile("prod", "jobs", json!({"podExecutionRoleArn": POD_ROLE}));
    world.active_addon("prod", "coredns", json!({}));
    world.add_access_entry("prod", DEV, &["AmazonEKSViewPolicy"], json!({}));
    associate(&world, "web", json!({}));
    world
}

/// Gives a service account of the namespace `apps` a role, and returns the association.
fn associate(world: &World, account: &str, extra: Value) -> Value {
    let body = merged(json!({"namespace": "apps", "serviceAccount": account, "roleArn": WEB_ROLE}), extra);
    world.eks_now("POST", "/clusters/prod/pod-identity-associations", body)["association"].take()
}

fn export(world: &World) -> Outcome {
    world.run(INFO, json!({"name": "prod", "export": true})).assert_unchanged()
}

/// The module and the arguments of each exported task.
fn tasks(export: &Outcome) -> Vec<(&str, &Value)> {
    let members = export["tasks"].as_array().unwrap().iter().flat_map(|task| task.as_object().unwrap());
    members.filter_map(|(key, args)| Some((key.strip_prefix("converge.aws.")?, args))).collect()
}
