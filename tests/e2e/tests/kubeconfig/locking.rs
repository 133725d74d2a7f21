//! Runs that meet at one file.

use std::time::{Duration, SystemTime};

use crate::kubeconfig::*;

#[test]
fn parallel_runs_lose_no_entry() {
    let world = world();
    let path = world.write("config", THEIRS);
    std::os::unix::fs::symlink("config", world.path("link")).unwrap();
    let start = |number: usize, state: &str| {
        let (context, path) = (format!("c{number:02}"), ["config", "link"][number % 2]);
        let args = prod(json!({"context": context, "path": path, "state": state, "set_current": true}));
        world.module(MODULE).args(args).env("CONVERGE_LOCK_DIR", world.path(format!("locks{number}"))).spawn()
    };
    let finish =
        |runs: Vec<converge_e2e::Running>| runs.into_iter().for_each(|run| drop(run.wait().assert_changed()));
    finish((0..12).map(|number| start(number, "present")).collect());
    finish((0..6).flat_map(|number| [start(number, "absent"), start(number + 12, "present")]).collect());

    let mut contexts = names(&load(&path), "contexts");
    contexts.sort();
    let expected: Vec<_> = (6..18).map(|number| format!("c{number:02}")).chain(["lab".to_owned()]).collect();
    assert_eq!(contexts, expected);
    assert_eq!(names(&load(&path), "users").len(), 13);
}

#[test]
fn of_equal_parallel_runs_one_reports_the_change() {
    let world = world();
    let runs: Vec<_> = (0..6).map(|_| world.module(MODULE).args(prod(json!({}))).spawn()).collect();
    assert_eq!(runs.into_iter().map(|run| run.wait().success()).filter(Outcome::changed).count(), 1);
}

#[test]
fn kubectls_lock_is_waited_for_and_its_write_is_kept() {
    let world = world();
    let (path, lock) = (world.write("config", ""), world.write("config.lock", ""));
    let keep_fresh = SystemTime::now() + Duration::from_secs(3600);
    fs::File::open(&lock).unwrap().set_modified(keep_fresh).unwrap();
    let args = prod(json!({"path": "config"}));
    world.check(MODULE, &args).assert_changed();
    untouched(&world, || world.run(MODULE, merged(&args, json!({"wait_timeout": 1})))).failure("timeout");

    let running = world.module(MODULE).args(&args).env("CONVERGE_LOG", "warn").allow_stderr().spawn();
    world.wait_until("the run to meet the lock", || running.stderr().contains("locks the file"));
    world.write("config", "users: [{name: half-writ");
    world.wait_until("the run to meet the half-written file", || running.stderr().contains("not valid YAML"));
    world.write("config", THEIRS);
    fs::remove_file(lock).unwrap();
    running.wait().assert_changed();
    assert_eq!(names(&load(path), "contexts"), ["lab", ARN]);
}

#[test]
fn our_abandoned_lock_is_cleared_and_kubectls_is_named() {
    let world = world();
    let lock = world.write("config.lock", "");
    fs::File::open(&lock).unwrap().set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    let args = prod(json!({"path": "config"}));
    untouched(&world, || world.run(MODULE, &args)).failure("refused").assert_msg("config.lock");

    world.write("config.lock", "held by eks_kubeconfig\n");
    converges(&world, &args);
    assert!(!lock.exists());
}

#[test]
fn a_file_that_the_aws_cli_has_just_emptied_is_not_replaced() {
    let world = world();
    let path = world.path("config");
    let mut theirs = fs::File::create(&path).unwrap();
    let run = world.module(MODULE).args(prod(json!({"path": "config"})));
    let mut running = run.env("CONVERGE_LOG", "warn").allow_stderr().spawn();
    world.wait_until("the run to meet the empty file", || {
        theirs.set_modified(SystemTime::now()).unwrap();
        !running.is_running() || running.stderr().contains("just emptied")
    });
    std::io::Write::write_all(&mut theirs, THEIRS.as_bytes()).unwrap();
    running.wait().assert_changed();
    assert_eq!(names(&load(path), "contexts"), ["lab", ARN]);
}
