//! The plan and the result as text for people.

use std::io::Read;

use converge_e2e::network::*;
use converge_e2e::{Outcome, Run, World, binary};

use super::*;

fn as_text(run: Run) -> Outcome {
    run.flag("--output").flag("text").raw().run()
}

fn tagging(value: &str) -> Value {
    json!({"name": "prod", "tags": {"team": value}})
}

#[test]
fn a_plan_shows_each_value_as_old_and_new_and_keeps_the_exit_status() {
    let world = World::new();
    world.active_cluster("prod");
    world.run("eks_cluster", tagging("red")).assert_changed();
    let task = || world.module("eks_cluster").args(tagging("blue")).flag("--detailed-exitcode");

    let plan = as_text(task().check());
    let block = "~ cluster: update\n    tags.team: \"red\" -> \"blue\"\n\n";
    assert_eq!(plan.stdout, format!("{block}Plan: 1 to update.\nEKS cluster prod would change.\n"));
    let real = as_text(task());
    assert!(real.stdout.starts_with(block) && real.stdout.contains("status: \"ACTIVE\"\n"), "{real}");
    assert!(real.stdout.ends_with("Changes: 1 updated.\nEKS cluster prod has changed and is as wanted.\n"));
    let again = as_text(task());
    assert!(again.stdout.ends_with("EKS cluster prod needed no change.\n"), "{again}");
    assert_eq!([plan.code, real.code, again.code], [Some(3), Some(3), Some(0)]);

    let failed = as_text(world.module("eks_cluster").args(json!({"name": "prod", "nmae": 1})));
    assert!(failed.code == Some(2) && failed.stdout.starts_with("Error: eks_cluster: `nmae`"), "{failed}");
    world
        .module("eks_cluster")
        .flag("--output=yaml")
        .run()
        .failure("invalid_input")
        .assert_msg("json or text");
}

#[test]
fn a_planned_creation_tells_unknown_values_from_null() {
    let world = World::new();
    let args = json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS});
    let plan = world.check("eks_cluster", &args).assert_msg("would be created");
    let is_unknown = |name| plan["unknown"].as_array().unwrap().contains(&json!(name));
    assert!(plan["endpoint"].is_null() && is_unknown("endpoint") && is_unknown("version"), "{plan}");
    assert!(plan["encryption_config"].is_null() && !is_unknown("encryption_config"), "{plan}");
    assert_eq!(
        (&plan["actions"][0]["resource"], &plan["actions"][0]["effect"]),
        (&json!("cluster"), &json!("create"))
    );
    assert!(as_text(world.module("eks_cluster").args(&args).check()).stdout.contains("known after apply: "));
}

#[test]
fn ansible_gets_the_same_text_and_a_line_for_each_disruption() {
    let world = World::new();
    world.active_cluster("prod");
    let text = as_text(world.module("eks_cluster").args(harmless(json!({}))).check()).stdout;
    let plan = world.check("eks_cluster", harmless(json!({"_ansible_diff": true})));
    assert_eq!(plan["diff"]["prepared"], text);
    assert!(plan["disruptions"][0].as_str().unwrap().starts_with("cluster would be deleted"), "{plan}");
    plan.assert_msg("would be deleted");
    assert!(world.check("eks_cluster", tagging("red")).result.get("disruptions").is_none());
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set_and_obeys_none_of_the_users_text() {
    let world = World::new();
    world.active_cluster("prod");
    let file = world.write("args.json", tagging("\u{9b}2J\u{202e}").to_string());
    for (no_color, has_colour) in [("", true), ("1", false)] {
        let (device, mut screen) = terminal();
        let mut command = world.command(binary("eks_cluster"));
        command.args(["--check", "--output=text"]).arg(&file).env("NO_COLOR", no_color).stdout(device);
        assert!(command.status().unwrap().success());
        drop(command);
        let mut shown = Vec::new();
        let _ = screen.read_to_end(&mut shown);
        let shown = String::from_utf8(shown).unwrap();
        assert_eq!(shown.contains('\x1b'), has_colour, "{shown}");
        assert!(shown.contains(r"\u{9b}2J\u{202e}"), "{shown}");
    }
}
