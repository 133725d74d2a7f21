//! Flags, ways of passing arguments, and exit statuses.

use converge_e2e::{Fault, World, json, merged};

use crate::compat::MODULES;

#[test]
fn every_module_has_its_help_version_and_exit_statuses() {
    let world = World::new();
    let listed = world.module("converge").flag("--list").raw().run().success().stdout;
    for module in MODULES {
        assert!(listed.lines().any(|line| line == module), "{listed}");
        for run in [world.module(module), world.module("converge").flag(module)] {
            let version = run.flag("--version").raw().run().success();
            assert_eq!(version.stdout, format!("{module} {}\n", env!("CARGO_PKG_VERSION")));
        }
        assert!(world.module(module).flag("--help").raw().run().success().stdout.contains("region"));
        world.run(module, json!({"no_such_argument": 1})).failure("invalid_input");
        world.module(module).flag("--no-such-flag").run().failure("invalid_input");
    }
}

#[test]
fn the_one_program_links_itself_under_every_name() {
    let world = World::new();
    world.module("converge").flag("--link").flag(world.home()).raw().run().success();
    for module in MODULES {
        assert_eq!(world.program(world.home().join(module)).flag("--schema").run()["title"], module);
    }
}

#[test]
fn arguments_and_modes_arrive_in_every_way() {
    let world = World::new();
    world.active_cluster("prod");
    let args = json!({"name": "prod", "tags": {"a": "1"}});
    let as_ansible = merged(&args, json!({"_ansible_check_mode": true, "_ansible_diff": true}));
    let module = || world.module("eks_cluster");
    for run in [
        module().args(&args).check().diff(),
        module().args(&args).check().diff().flag("-"),
        module().check().diff().flag(world.write("args.json", args.to_string())),
        module().args(&as_ansible),
        module().args(json!({"ANSIBLE_MODULE_ARGS": as_ansible})),
    ] {
        let plan = run.run().assert_changed().assert_no_write();
        let sides = [&plan["diff"]["before"], &plan["diff"]["after"]];
        assert_eq!(sides, [&json!({"tags": {}}), &json!({"tags": {"a": "1"}})], "{plan}");
        assert_eq!((plan.operations(), plan.converged()), (vec!["TagResource"], false), "{plan}");
    }

    world.inject(Fault::error(403, "AccessDeniedException", "no").on("TagResource"));
    let denied = world.run("eks_cluster", &args).failure("access_denied");
    assert_eq!(denied["error"]["code"], "AccessDeniedException");
    assert_eq!(denied["error"]["operation"], "TagResource");
    world.run("eks_cluster", &args).assert_changed();
}
