//! The secrets in an add-on's configuration are shown only in an export.

use converge_e2e::{Fault, Op, Outcome, Value, World, json};

use crate::workloads::{ADDON, addon, prod};

const YAML: &str = "env:\n  HTTPS_PROXY: 'http://u:hunter2-a@proxy'\n  API_TOKEN: hunter2-b\n  A: '1'\n";

fn with_secrets() -> World {
    let world = prod();
    world.active_addon("prod", "vpc-cni", json!({"configurationValues": YAML}));
    world
}

fn cni(configuration: impl Into<Value>) -> Value {
    addon("vpc-cni", json!({"configuration": configuration.into()}))
}

#[track_caller]
fn assert_hidden(run: Outcome) -> Outcome {
    assert!(!run.stdout.contains("hunter2") && !run.stderr.contains("hunter2"), "{run}");
    run
}

#[test]
fn no_result_diff_plan_or_log_holds_one() {
    let edited = cni(YAML.replace("hunter2-b", "hunter2-c"));
    for (world, args) in [
        (prod(), cni(YAML)),
        (with_secrets(), addon("vpc-cni", json!({"tags": {"a": "1"}}))),
        (with_secrets(), cni("env: {} # API_TOKEN: hunter2-d")),
        (with_secrets(), edited.clone()),
    ] {
        let task = || world.module(ADDON).args(&args).diff().env("CONVERGE_LOG", "debug").allow_stderr();
        assert_hidden(task().check().flag("--output").flag("text").raw().run());
        assert_hidden(task().check().run().assert_changed());
        assert_hidden(task().run().assert_changed());
    }
    let plan = with_secrets().module(ADDON).args(edited).check().diff().run();
    assert_eq!(plan["diff"]["after"]["configuration"]["env"]["API_TOKEN"], "******** (changed)");
}

#[test]
fn a_plan_names_a_secret_that_changes_beside_another_value() {
    let edited = cni(YAML.replace("hunter2-b", "hunter2-c").replace("'1'", "'2'"));
    let plan = with_secrets().module(ADDON).args(edited).check().flag("--output").flag("text").raw().run();
    let block = r#"~ addons/vpc-cni: update
    configuration.env.API_TOKEN: "********" -> "******** (changed)"
    configuration.env.A: "1" -> "2"
    ! changes a secret in its configuration
"#;
    assert!(plan.stdout.starts_with(block), "{plan}");
}

#[test]
fn a_proxys_password_is_masked_without_a_scheme_too() {
    let (world, args) = (prod(), cni(json!({"env": {"HTTPS_PROXY": "u:hunter2@proxy:3128"}})));
    let created = assert_hidden(world.run(ADDON, &args).assert_changed());
    world.unchanged(ADDON, cni(created["configuration_values"].clone()));
}

#[test]
fn awkward_secrets_are_masked_and_can_be_given_back() {
    let world = prod();
    for line in [
        r#"P: 'http://u:a"hunter2@proxy:3128'"#,
        "P: http://u:a hunter2@proxy:3128",
        "P: http://u:2024/hunter2@10-proxy.corp",
        "P: https://hunter2@github.com/x",
        "password: !hunter2",
        "AWS_SECRET_ACCESS_KEY: hunter2",
    ] {
        let task = world.module(ADDON).args(cni(format!("env:\n  {line}\n"))).diff();
        assert_hidden(task.run().assert_changed());
        let shown = assert_hidden(world.unchanged(ADDON, addon("vpc-cni", json!({}))));
        world.unchanged(ADDON, cni(shown["configuration_values"].clone()));
    }
}

#[test]
fn nor_does_a_refusal_that_quotes_one_or_what_carries_over() {
    let world = prod();
    world.fail_next_with(Op::AddonCreate, "ConfigurationConflict", "cannot apply hunter2-b");
    assert_hidden(world.run(ADDON, cni(YAML)).failure("resource_failed"));

    world.inject(Fault::error(400, "InvalidParameterException", "bad hunter2").on("CreateAddon"));
    let failed = assert_hidden(world.run(ADDON, cni(json!({"env": {"PASSWORD": "hunter2"}}))).failure("aws"));
    assert_eq!(failed["carried_over"]["configuration"], json!({"env": {"PASSWORD": "********"}}));
}

#[test]
fn a_mask_that_is_given_back_leaves_its_secret() {
    let world = with_secrets();
    let shown = world.unchanged(ADDON, addon("vpc-cni", json!({})))["configuration_values"].clone();
    world.unchanged(ADDON, cni(shown.clone()));

    let mut edited: Value = serde_json::from_str(shown.as_str().unwrap()).unwrap();
    edited["env"]["A"] = "2".into();
    world.converges_as_planned(ADDON, cni(edited));
    world.unchanged(ADDON, cni(YAML.replace("'1'", "'2'")));

    for env in [json!({"OTHER_TOKEN": "********"}), json!({"HTTPS_PROXY": "http://u:********@elsewhere"})] {
        world.refuses(ADDON, cni(json!({"env": env})), "refused").assert_msg("no such value");
    }
    prod().refuses(ADDON, cni(shown), "refused").assert_msg("no such value");
}

#[test]
fn only_the_tasks_and_the_document_of_an_export_hold_them_and_it_says_so() {
    let world = with_secrets();
    let args = json!({"name": "prod", "include": ["addons"]});
    assert_hidden(world.run("eks_cluster_info", &args).success());
    let export = world.run("eks_cluster_info", converge_e2e::merged(args, json!({"export": true})));
    for key in ["tasks", "platform"] {
        assert_eq!(export[key].to_string().matches("hunter2").count(), 2, "{export}");
    }
    assert_eq!(export.assert_warning("secrets of add-on vpc-cni").stdout.matches("hunter2").count(), 4);
}
