//! Other writers of the same role.

use converge_e2e::{Fault, Outcome};

use super::*;

/// Runs a task whose first `write` is held back while `rival` acts, and then loses its connection.
fn stalled(world: &World, args: &Value, write: &str, rival: impl FnOnce()) -> Outcome {
    let held = world.inject(Fault::Hang.on(write));
    let running = world.module(ROLE).args(args).spawn();
    held.wait_for_hit();
    rival();
    world.clear_faults();
    running.wait()
}

#[test]
fn a_statement_that_is_added_during_a_stalled_write_survives() {
    let world = with_prod();
    world.converges(ROLE, irsa("prod", &["api"]));
    let theirs = trusting("lambda.amazonaws.com");
    let add = || set_statements(&world, &[statements(&world), vec![theirs.clone()]].concat());
    stalled(&world, &irsa("prod", &["job"]), "UpdateAssumeRolePolicy", add).assert_changed();
    assert!(statements(&world).contains(&theirs));
    world.unchanged(ROLE, irsa("prod", &["job"]));
}

#[test]
fn a_successor_is_spared() {
    let (world, args) = (World::new(), role("pod_identity", json!({})));
    world.converges(ROLE, &args);
    let remake = || {
        let trust = world.role("app").unwrap()["trust"].clone();
        world.iam("DeleteRole", &[("RoleName", "app")]);
        world.create_role("app", &trust);
    };
    let outcome = stalled(&world, &absent(args), "DeleteRole", remake).success().assert_warning("a new one");
    assert!(world.role("app").is_some() && !outcome.converged(), "{outcome}");
}

#[test]
fn a_successor_is_not_credited_with_its_predecessors_policies() {
    let world = World::new();
    let trust = document(&[trusting("eks.amazonaws.com")]);
    world.create_role("app", &trust);
    // The third observation is the one that reads the attachment back.
    let held = world.inject(Fault::Hang.on("GetRole").nth(3));
    let running = world.module(ROLE).args(role("cluster", json!({}))).spawn();
    held.wait_for_hit();
    let answered = |list| world.calls_to(list).iter().filter(|call| call.ended.is_some()).count() == 3;
    world.wait_until("both lists", || answered("ListAttachedRolePolicies") && answered("ListRolePolicies"));
    let policy = "arn:aws:iam::aws:policy/AmazonEKSClusterPolicy";
    world.iam("DetachRolePolicy", &[("RoleName", "app"), ("PolicyArn", policy)]);
    world.iam("DeleteRole", &[("RoleName", "app")]);
    world.create_role("app", &trust);
    held.release();
    running.wait().assert_changed();
    assert_eq!(world.role("app").unwrap()["attached"], json!([policy]));
}

#[test]
fn clusters_that_join_one_role_at_once_are_all_trusted() {
    let world = World::new();
    let task = |number| role("fargate", json!({"cluster_name": format!("c{number}")}));
    let runs: Vec<_> = (0..6).map(|number| world.module(ROLE).args(task(number)).spawn()).collect();
    runs.into_iter().for_each(|run| drop(run.wait().assert_changed()));
    assert_eq!(statements(&world).len(), 6);
}
