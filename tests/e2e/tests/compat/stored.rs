//! What the release wrote into buckets and kubeconfigs is still recognised, and left as it is.

use std::fs;

use converge_e2e::network::USER_ARN;
use converge_e2e::{Value, World, json, merged};

use crate::compat::read_fixture;

#[test]
fn its_statement_and_rule_are_still_ours() {
    let world = World::new();
    world.versioned_bucket("acme-state");
    world.s3("PUT", "/acme-state?policy", read_fixture("stored/policy.json"));
    world.s3("PUT", "/acme-state?lifecycle", read_fixture("stored/lifecycle.xml").trim());
    let args = json!({"name": "acme-state", "noncurrent_version_days": 90, "noncurrent_versions_kept": 5});
    let run = world.unchanged("s3_state_bucket", args);
    assert_eq!((&run["enforce_tls"], &run["noncurrent_version_days"]), (&json!(true), &json!(90)));

    let without = json!({"name": "acme-state", "noncurrent_version_days": 0, "enforce_tls": false});
    world.converges("s3_state_bucket", without);
    let bucket = world.bucket("acme-state").unwrap();
    assert!(bucket["policy"].is_null() && bucket["lifecycle"].is_null(), "{bucket}");
}

/// A world with `prod`, the profile `ops`, and the release's kubeconfig, whose text is also returned.
fn with_kubeconfig() -> (World, String) {
    let mut world = World::new();
    let cluster = world.active_cluster("prod");
    let text = read_fixture("stored/kubeconfig.yml")
        .replace("ENDPOINT", cluster["endpoint"].as_str().unwrap())
        .replace("CA_DATA", cluster["certificateAuthority"]["data"].as_str().unwrap());
    let path = world.write("kubeconfig", &text);
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
    world.add_key("AKIAOPS", USER_ARN);
    let secret = converge_e2e::network::SECRET_KEY;
    let profile = format!("[profile ops]\naws_access_key_id = AKIAOPS\naws_secret_access_key = {secret}\n");
    world.set_env("AWS_CONFIG_FILE", world.write("aws-config", profile));
    (world, text)
}

#[test]
fn its_contexts_are_still_ours() {
    let (world, text) = with_kubeconfig();
    let task = json!({"name": "prod", "path": "kubeconfig", "command": "eks_kubeconfig"});
    let tasks = [task.clone(), merged(task, json!({"profile": "ops", "context": "ops"}))];
    let run = |args: &Value| {
        let mut run = world.module("eks_kubeconfig").args(args);
        if !args["profile"].is_null() {
            run = run.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        }
        run.run()
    };
    let stored = || fs::read_to_string(world.path("kubeconfig")).unwrap();
    for task in &tasks {
        run(task).assert_unchanged();
        assert_eq!(stored(), text);
    }
    for task in &tasks {
        run(&merged(task, json!({"state": "absent"}))).assert_changed();
    }
    assert!(!stored().contains("cluster/prod"), "{}", stored());
}

#[test]
fn its_token_commands_still_print_a_credential() {
    let (world, text) = with_kubeconfig();
    let config: Value = serde_saphyr::from_str(&text).unwrap();
    let users = config["users"].as_array().unwrap();
    assert_eq!(users.len(), 2);
    for exec in users.iter().map(|user| &user["user"]["exec"]) {
        let words = exec["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let command = world.module(exec["command"].as_str().unwrap());
        let run = words.fold(command, |run, word| run.flag(word)).run().success();
        assert_eq!((&run["kind"], &run["apiVersion"]), (&json!("ExecCredential"), &exec["apiVersion"]));
        assert!(run["status"]["token"].as_str().unwrap().starts_with("k8s-aws-v1."), "{run}");
    }
}
