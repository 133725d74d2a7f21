//! `eks_platform`: a whole cluster from one document.

mod drift;
mod guards;
mod life;
mod marks;
mod order;
mod property;
mod size;
mod upgrades;

use converge_e2e::network::SUBNETS;
use converge_e2e::{Config, Outcome, Value, World, json, merged};

pub const MODULE: &str = "eks_platform";
const OPS: &str = "arn:aws:iam::123456789012:role/ops";
const CI: &str = "arn:aws:iam::123456789012:role/teams/ci-deploy";
const ADMIN: &str = "AmazonEKSClusterAdminPolicy";

/// An empty account in which every operation is over at once, unless it is held.
pub fn world() -> World {
    World::with(Config { scale: 0.0, ..Config::default() })
}

pub fn document(extra: Value) -> Value {
    merged(json!({"name": "prod", "version": "1.33", "subnets": SUBNETS}), extra)
}

pub fn absent(document: &Value) -> Value {
    merged(document, json!({"state": "absent"}))
}

/// A run's actions as `RESOURCE OPERATION`. Parts run side by side, so they are sorted.
pub fn actions(run: &Outcome) -> Vec<String> {
    let line =
        |it: &Value| format!("{} {}", it["resource"].as_str().unwrap(), it["operation"].as_str().unwrap());
    let mut all: Vec<String> = run["actions"].as_array().unwrap().iter().map(line).collect();
    // The plan of a new bucket also lists the settings that S3 may turn out to have given it.
    all.retain(|line| !line.starts_with("state_bucket Put"));
    all.sort();
    all
}

/// The plan's actions are the real run's, and a second run writes nothing. Returns the real run.
#[track_caller]
fn applies(world: &World, document: &Value) -> Outcome {
    let plan = world.check(MODULE, document).success();
    let real = world.run(MODULE, document).success();
    assert_eq!(actions(&plan), actions(&real), "the plan had other actions\n{plan}\n{real}");
    world.run(MODULE, document).assert_unchanged().assert_no_write();
    real
}

/// The place in the log of the first write of this operation whose target or body has `text`.
#[track_caller]
fn place(run: &Outcome, operation: &str, text: &str) -> usize {
    let is_about =
        |call: &converge_e2e::Call| call.target.contains(text) || call.body.to_string().contains(text);
    let found =
        run.calls.iter().position(|call| call.took_effect && call.operation == operation && is_about(call));
    found.unwrap_or_else(|| panic!("there is no {operation} of {text}\n{run}"))
}

/// The paths and names of the roles under `/converge/`.
fn own_roles(world: &World) -> Vec<String> {
    let snapshot = world.snapshot();
    let arns = snapshot["roles"].as_object().into_iter().flat_map(|roles| roles.keys());
    let mut all: Vec<String> =
        arns.filter_map(|arn| Some(arn.split_once(":role/converge/")?.1.to_owned())).collect();
    all.sort();
    all
}
