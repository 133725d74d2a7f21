//! Each task of the first playbook again, after the platform has been patched and after it has been upgraded.

use converge_e2e::{Outcome, Value, World, json};

use super::playbook::{AMI_TYPE, VERSION, in_prod, live_platform, tasks};
use super::run_alone;

const NEXT: &str = "1.34";

/// Takes the nodes to a release that has just come out, and the add-ons to their latest versions.
fn patch(world: &World, version: &str) {
    world.publish_release(AMI_TYPE, version, &format!("{version}.99-20990101"));
    let groups = ["system", "batch"].map(|name| json!({"name": name, "release_version": "latest"}));
    let addons = ["kube-proxy", "coredns"].map(|name| json!({"name": name, "version": "latest"}));
    for (module, tasks) in [("eks_nodegroup", groups), ("eks_addon", addons)] {
        for args in tasks {
            assert!(world.run(module, in_prod(module, args).1).success().converged());
        }
    }
}

fn upgrade(world: &World) {
    let args = json!({"name": "prod", "version": NEXT, "addon_version": "latest"});
    assert!(world.run("eks_upgrade", args).assert_changed().converged());
}

/// No task may write. One that names no version that the platform has left behind finds all as it wants it.
/// One that does must say so.
#[track_caller]
fn rerun(world: &World, version: &str, is_outdated: impl Fn(&Value) -> bool) {
    for (module, args) in tasks(version) {
        let run = run_alone(world, module, &args, &[]).assert_no_write();
        let says_so = |run: &Outcome| match run.error_kind() {
            "" => !run.converged() && !run.warnings().is_empty(),
            kind => kind == "refused",
        };
        if is_outdated(&args) {
            assert!(says_so(&run), "it does not say that its version is outdated\n{run}");
        } else {
            assert!(run.converged() && !run.changed(), "it should have found nothing to do\n{run}");
        }
    }
}

fn pins_a_build(args: &Value) -> bool {
    !args["release_version"].is_null() || args["version"].as_str().is_some_and(|it| it.starts_with('v'))
}

#[test]
fn exact_versions_take_nothing_back() {
    let world = live_platform(VERSION);
    patch(&world, VERSION);
    rerun(&world, VERSION, pins_a_build);
    upgrade(&world);
    rerun(&world, VERSION, |args| pins_a_build(args) || args["version"] == VERSION);
}

#[test]
fn minimum_versions_stay_valid() {
    let minimum = format!(">={VERSION}");
    let world = live_platform(&minimum);
    upgrade(&world);
    patch(&world, NEXT);
    rerun(&world, &minimum, pins_a_build);
}
