//! Race 1: a cluster creates or deletes one profile at a time.

use std::path::PathBuf;
use std::time::Duration;

use converge_e2e::{Op, Outcome, Running, json};

use super::*;

const NAMES: [&str; 5] = ["a", "b", "c", "d", "e"];

/// Runs one task per name at once. With `apart`, each has its own lock folder, as on five machines.
fn crowd(world: &World, apart: bool, task: impl Fn(&str) -> Value) -> Vec<Outcome> {
    let start = |name: &str| {
        let folder = if apart { world.path(name) } else { world.lock_dir() };
        world.module(MODULE).args(task(name)).env("CONVERGE_LOCK_DIR", folder).spawn()
    };
    NAMES.map(start).into_iter().map(|running| running.wait().assert_changed()).collect()
}

fn collisions(world: &World) -> usize {
    world.calls().iter().filter(|call| call.status == Some(409)).count()
}

fn tickets(world: &World) -> Vec<PathBuf> {
    let lines = std::fs::read_dir(world.lock_dir()).into_iter().flatten().flatten();
    let files = lines.flat_map(|line| std::fs::read_dir(line.path()).unwrap().flatten());
    files.map(|file| file.path()).filter(|path| !path.ends_with("gate")).collect()
}

/// Starts a run and returns once it stands in line.
fn join(world: &World, args: Value) -> Running {
    let before = tickets(world).len();
    let running = world.module(MODULE).args(args).spawn();
    world.wait_until("a ticket", || tickets(world).len() > before);
    running
}

#[test]
fn race_1_five_creates_on_one_machine_never_collide() {
    let world = with_prod();
    world.set_duration(Op::FargateCreate, Duration::from_millis(300));
    crowd(&world, false, |name| task(name, json!({})));
    assert_eq!((world.writes().len(), collisions(&world)), (5, 0));
    assert_eq!(tickets(&world), [] as [PathBuf; 0]);
    NAMES.iter().for_each(|name| drop(world.unchanged(MODULE, task(name, json!({})))));
}

#[test]
fn race_1_five_creates_on_five_machines_take_turns() {
    let world = with_prod();
    world.set_duration(Op::FargateCreate, Duration::from_millis(500));
    assert!(crowd(&world, true, |name| task(name, json!({}))).iter().all(|run| run["status"] == "ACTIVE"));
    assert_eq!(world.writes().len(), 5);
}

#[test]
fn race_1_time_in_line_is_not_charged_to_a_delete() {
    std::thread::scope(|scope| {
        for apart in [false, true] {
            scope.spawn(move || {
                let world = with_prod();
                NAMES.iter().for_each(|name| drop(world.active_fargate_profile("prod", name, json!({}))));
                world.set_duration(Op::FargateDelete, Duration::from_millis(1500));
                crowd(&world, apart, |name| absent(name, json!({"wait_timeout": 5})));
                let deletes = world.finished().into_iter().filter(|done| done.op == Op::FargateDelete);
                assert!(deletes.map(|done| done.ended - done.started).sum::<f64>() > 5.0);
            });
        }
    });
}

#[test]
fn race_1_a_killed_holder_frees_the_line() {
    let world = with_prod();
    let hang = world.inject(converge_e2e::Fault::Hang.on("CreateFargateProfile"));
    let holder = join(&world, task("a", json!({})));
    hang.wait_for_hit();
    let next = join(&world, task("b", json!({})));
    holder.kill();
    next.wait().assert_changed();
    world.run(MODULE, task("a", json!({}))).assert_changed();
}

#[test]
fn runs_without_wait_still_take_turns() {
    let world = with_prod();
    world.set_duration(Op::FargateCreate, Duration::from_millis(300));
    crowd(&world, false, |name| task(name, json!({"wait": false})));
    assert_eq!(world.writes().len(), 5);
}

#[test]
fn turns_come_in_order_of_arrival() {
    let world = with_prod();
    world.hold(Op::FargateCreate);
    let runs = ["e", "a", "d", "b"].map(|name| join(&world, task(name, json!({}))));
    world.release(Op::FargateCreate);
    runs.into_iter().for_each(|running| drop(running.wait().assert_changed()));
    let created = world
        .calls_to("CreateFargateProfile")
        .into_iter()
        .map(|call| call.body["fargateProfileName"].clone());
    assert_eq!(created.collect::<Vec<_>>(), ["e", "a", "d", "b"]);
}

#[test]
fn a_line_that_stands_still_times_out_naming_who_is_ahead() {
    let world = with_prod();
    world.hold(Op::FargateCreate);
    let _holder = join(&world, task("slow", json!({})));
    world.wait_for_calls("CreateFargateProfile", 1);
    for folder in [world.lock_dir(), world.path("elsewhere")] {
        let run = world
            .module(MODULE)
            .args(task("b", json!({"wait_timeout": 1})))
            .env("CONVERGE_LOCK_DIR", folder)
            .run();
        assert!(!run.failure("timeout").assert_msg("Fargate profile slow").changed());
    }
}

#[test]
fn the_line_moves_when_its_holder_goes_on_to_another_write() {
    let world = with_prod();
    world.active_fargate_profile("prod", "web", json!({}));
    world.hold(Op::FargateCreate);
    let _holder = join(
        &world,
        task("web", json!({"role_arn": NODE_ROLE, "replace": true, "replace_strategy": "delete_first"})),
    );
    world.wait_for_calls("CreateFargateProfile", 1);
    let behind = world.run(MODULE, task("b", json!({"wait_timeout": 1})));
    behind.failure("timeout").assert_msg("the first to create Fargate profile web");
}

#[test]
fn other_clusters_no_ops_and_check_mode_stand_in_no_line() {
    let world = with_prod();
    world.active_cluster("other");
    world.active_fargate_profile("prod", "done", json!({}));
    world.hold_named(Op::FargateCreate, "slow");
    let _holder = join(&world, task("slow", json!({})));
    world.wait_for_calls("CreateFargateProfile", 1);
    world.run(MODULE, task("web", json!({"cluster_name": "other"}))).assert_changed();
    world.unchanged(MODULE, task("done", json!({})));
    world.check(MODULE, task("new", json!({}))).assert_changed();
}

#[test]
fn without_a_usable_lock_folder_the_run_warns_and_goes_on() {
    let world = with_prod();
    let file = world.write("a-file", "");
    let run = world.module(MODULE).args(task("web", json!({}))).env("CONVERGE_LOCK_DIR", file).run();
    run.assert_changed().assert_warning("lock folder");
}

#[test]
fn the_default_lock_folder_is_private() {
    use std::os::unix::fs::PermissionsExt;
    let world = with_prod();
    world.module(MODULE).args(task("web", json!({}))).env_remove("CONVERGE_LOCK_DIR").run().assert_changed();
    let folder = std::fs::read_dir(world.path("tmp")).unwrap().next().unwrap().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}
