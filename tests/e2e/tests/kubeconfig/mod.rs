//! `eks_kubeconfig` as a binary. The merge itself is tested in the module's own crate.

mod command;
mod contexts;
mod files;
mod kubectl;
mod limits;
mod locking;
mod token;
mod token_secrecy;
mod wait_for_access;

use std::fs;
use std::path::{Path, PathBuf};

use converge_e2e::{Outcome, Value, World, json, merged};

const MODULE: &str = "eks_kubeconfig";
const ARN: &str = "arn:aws:eks:us-east-1:123456789012:cluster/prod";
/// Somebody's own kubeconfig.
const THEIRS: &str = "\
# My clusters.
apiVersion: v1
kind: Config
clusters:
- name: lab  # under the desk
  cluster:
    server: https://127.0.0.1:1
contexts:
- name: lab
  context: {cluster: lab, user: me}
current-context: lab
users:
- name: me
  user:
    token: their-secret-token
";

/// An account with the cluster `prod`.
fn world() -> World {
    let world = World::new();
    world.active_cluster("prod");
    world
}

/// The arguments for `prod`. Naming a command keeps a test the same wherever the binary is.
fn prod(extra: Value) -> Value {
    merged(json!({"name": "prod", "command": "eks_kubeconfig"}), extra)
}

fn absent(extra: Value) -> Value {
    merged(prod(extra), json!({"state": "absent"}))
}

/// The two tasks that take `wait_for_access`.
fn waiting_tasks() -> [(&'static str, Value); 2] {
    let waits = json!({"name": "prod", "wait_for_access": true});
    [(MODULE, prod(waits.clone())), ("eks_cluster", waits)]
}

fn default_path(world: &World) -> PathBuf {
    world.home().join(".kube/config")
}

fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

fn load(path: impl AsRef<Path>) -> Value {
    serde_saphyr::from_str(&text(path)).unwrap()
}

fn names(config: &Value, list: &str) -> Vec<String> {
    config[list]
        .as_array()
        .into_iter()
        .flatten()
        .map(|item| item["name"].as_str().unwrap().to_owned())
        .collect()
}

/// Every file and folder of the world, with each file's content.
fn disk(world: &World) -> Vec<(PathBuf, Option<Vec<u8>>)> {
    let (mut found, mut folders) = (Vec::new(), vec![world.path("")]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let kind = entry.file_type().unwrap();
            folders.extend(kind.is_dir().then(|| entry.path()));
            found.push((entry.path(), kind.is_file().then(|| fs::read(entry.path()).unwrap())));
        }
    }
    found.sort();
    found
}

#[track_caller]
fn untouched(world: &World, run: impl FnOnce() -> Outcome) -> Outcome {
    let before = disk(world);
    let outcome = run();
    assert!(disk(world) == before, "something changed on disk\n{outcome}");
    outcome
}

/// Check mode plans what the real run then does, and neither it nor a second run touches the disk.
#[track_caller]
fn converges(world: &World, args: &Value) -> Outcome {
    let plan = untouched(world, || world.check(MODULE, args)).assert_changed();
    let real = world.run(MODULE, args).assert_changed().assert_no_write();
    for field in
        ["actions", "warnings", "arn", "endpoint", "path", "context", "user", "command", "current_context"]
    {
        assert_eq!(plan[field], real[field], "{field}\n{plan}\n{real}");
    }
    assert!(real.converged(), "{real}");
    untouched(world, || world.unchanged(MODULE, args));
    real
}

#[track_caller]
fn refuses(world: &World, args: &Value, kind: &str) -> Outcome {
    untouched(world, || world.refuses(MODULE, args, kind))
}
