//! The commands for people: `converge plan`, `apply`, `destroy`, `export`, `audit` and `completions`.

mod apply;
mod documents;
mod examples;
mod inspect;
mod terminal;

use converge_e2e::{Config, Outcome, Run, World};

/// A cluster that is there already, with one group that `replace` may make anew.
const ADOPTED: &str = "\
name: prod
replace: true
use_kubernetes: false
nodegroups:
  - name: web
    node_role: arn:aws:iam::123456789012:role/eks-nodes
    subnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]
    disk_size: 20
    labels: {pool: web}
";

/// An empty account in which every operation that is not held is over at once.
fn instant_world() -> World {
    World::with(Config { scale: 0.0, ..Config::default() })
}

/// An account in which `prod.yml` has a label to add.
fn adopted_world() -> World {
    let world = instant_world();
    world.active_cluster("prod");
    world.active_nodegroup("prod", "web", converge_e2e::json!({}));
    world.write("prod.yml", ADOPTED);
    world
}

fn converge(world: &World, line: &str) -> Run {
    line.split(' ').fold(world.module("converge"), Run::flag).raw()
}

/// Runs a command line that must end with this exit status.
#[track_caller]
fn exits(world: &World, line: &str, status: i32) -> Outcome {
    let outcome = converge(world, line).run();
    assert_eq!(outcome.code, Some(status), "{outcome}");
    outcome
}

#[track_caller]
fn assert_shows(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}
