//! What the releases wrote into buckets, kubeconfigs, roles and stand-ins is still recognised, and left as it is.

use std::fs;

use converge_e2e::network::{NODE_ROLE, POD_ROLE, SUBNETS, USER_ARN};
use converge_e2e::{Value, World, json, merged};

use crate::compat::read_fixture;

const RELEASES: [&str; 2] = ["v0.1.0", "v0.2.0"];

fn stored(release: &str, name: &str) -> String {
    read_fixture(&format!("{release}/stored/{name}"))
}

#[test]
fn their_statement_and_rule_are_still_ours() {
    for release in RELEASES {
        let world = World::new();
        world.versioned_bucket("acme-state");
        world.s3("PUT", "/acme-state?policy", stored(release, "policy.json"));
        world.s3("PUT", "/acme-state?lifecycle", stored(release, "lifecycle.xml").trim());
        let args = json!({
            "name": "acme-state", "noncurrent_version_days": 90, "noncurrent_versions_kept": 5, "enforce_tls": true,
        });
        let run = world.unchanged("s3_state_bucket", args);
        assert_eq!((&run["enforce_tls"], &run["noncurrent_version_days"]), (&json!(true), &json!(90)));

        let without = json!({"name": "acme-state", "noncurrent_version_days": 0, "enforce_tls": false});
        world.converges("s3_state_bucket", without);
        let bucket = world.bucket("acme-state").unwrap();
        assert!(bucket["policy"].is_null() && bucket["lifecycle"].is_null(), "{bucket}");
    }
}

#[test]
fn its_roles_are_still_ours() {
    let world = World::new();
    let cluster = world.active_cluster("prod");
    let issuer = cluster["identity"]["oidc"]["issuer"].as_str().unwrap().trim_start_matches("https://");
    let roles: Value =
        serde_json::from_str(&stored("v0.2.0", "roles.json").replace("ISSUER", issuer)).unwrap();
    for (purpose, role) in roles.as_object().unwrap() {
        world.create_role(purpose, &role["trust"]);
        for policy in role["attached"].as_array().unwrap() {
            world.iam("AttachRolePolicy", &[("RoleName", purpose), ("PolicyArn", policy.as_str().unwrap())]);
        }
        world.settle();
        let task = json!({"name": purpose, "purpose": purpose, "cluster_name": "prod"});
        let accounts = (purpose == "irsa").then(|| json!([{"namespace": "web", "name": "api"}]));
        world.unchanged("eks_iam_role", merged(&task, json!({"service_accounts": accounts})));
        world.run("eks_iam_role", merged(task, json!({"state": "absent"}))).assert_changed();
        assert_eq!(world.role(purpose), None);
    }
}

/// Each name, and that of its stand-in.
fn stand_in_names() -> [(String, String); 2] {
    [("web".into(), "web-stand-in".into()), ("a".repeat(60), format!("{}-92b9e111-stand-in", "a".repeat(45)))]
}

/// The release was killed after it had deleted the old resource, so only the stand-in has the settings.
#[test]
fn its_stand_ins_are_still_ours() {
    for (name, stand_in) in stand_in_names() {
        let world = World::new();
        world.active_cluster("prod");
        let tags = json!({"tags": {"converge:stand-in-for": name, "team": "web"}});
        let task =
            json!({"name": name, "cluster_name": "prod", "replace": true, "replace_strategy": "stand_in"});

        world.active_nodegroup("prod", &stand_in, tags.clone());
        let group = json!({"node_role": NODE_ROLE, "subnets": SUBNETS});
        world.converges("eks_nodegroup", merged(&task, group));
        assert_eq!(world.nodegroup("prod", &name).unwrap()["tags"], json!({"team": "web"}));
        assert_eq!(world.nodegroup("prod", &stand_in), None);

        let selectors = json!({"selectors": [{"namespace": "web"}]});
        world.active_fargate_profile("prod", &stand_in, merged(tags, &selectors));
        world.converges("fargate_profile", merged(merged(task, selectors), json!({"role_arn": POD_ROLE})));
        assert_eq!(world.fargate_profile("prod", &name).unwrap()["tags"], json!({"team": "web"}));
        assert_eq!(world.fargate_profile("prod", &stand_in), None);
    }
}

/// A world with `prod`, the profile `ops`, and a release's kubeconfig, whose text is also returned.
fn with_kubeconfig(release: &str) -> (World, String) {
    let mut world = World::new();
    let cluster = world.active_cluster("prod");
    let text = stored(release, "kubeconfig.yml")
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
fn their_contexts_are_still_ours() {
    RELEASES.into_iter().for_each(contexts_are_still_ours);
}

fn contexts_are_still_ours(release: &str) {
    let (world, text) = with_kubeconfig(release);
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
fn their_token_commands_still_print_a_credential() {
    RELEASES.into_iter().for_each(token_commands_still_print_a_credential);
}

fn token_commands_still_print_a_credential(release: &str) {
    let (world, text) = with_kubeconfig(release);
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
