//! What must not reach a result, a log or a terminal.

use converge_e2e::{Fault, World};

use super::*;

#[test]
fn secrets_reach_neither_results_nor_logs() {
    let world = World::new();
    let (secret, token) = ("s3cr3t/AAAAAAAAAAAAAAAA", "t0k3n+BBBBBBBBBBBBBBBB");
    let keys = json!({"access_key": "AKIAOTHER", "secret_key": secret, "session_token": token});
    let echo = format!("The canonical string should have been x-amz-security-token:{token} with {secret}");
    world.inject(Fault::error(403, "InvalidSignatureException", &echo).on_any().always());
    let inputs = [
        harmless(keys.clone()),
        harmless(merged(&keys, json!({"aws_secret_key": format!("{secret}2"), "wait": "maybe"}))),
        harmless(json!({"secret_key": [secret]})),
        harmless(json!({"endpoint_url": format!("http://me:{token}@127.0.0.1:1")})),
    ];
    for args in inputs {
        let run =
            world.module("eks_cluster").args(args).env("CONVERGE_LOG", "trace").allow_stderr().diff().run();
        let shown = format!("{}{}", run.stdout, run.stderr);
        assert!(run.failed() && !shown.contains("s3cr3t") && !shown.contains("t0k3n"), "{run}");
    }
}

#[test]
fn a_token_that_an_endpoint_echoes_percent_encoded_is_masked() {
    let world = World::new();
    world.inject(Fault::error(400, "BadRequest", "X-Amz-Security-Token=t0k3n%2BBBBB%2FBBBB%3D").on_any());
    let keys =
        json!({"access_key": "AKIAOTHER", "secret_key": "secret", "session_token": "t0k3n+BBBB/BBBB="});
    let run = world.run("eks_cluster", harmless(keys)).assert_msg("X-Amz-Security-Token=********");
    assert!(!run.stdout.contains("t0k3n"), "{run}");
}

#[test]
fn a_log_shows_an_endpoints_words_as_text_on_one_line() {
    let world = World::new();
    world.inject(
        Fault::error(500, "ServerException", "a\x1b[2J\n2026 ERROR forged\u{9b}").on("DescribeCluster"),
    );
    let run = world.module("eks_cluster").args(harmless(json!({}))).env("CONVERGE_LOG", "warn");
    let run = run.allow_stderr().run().success();
    assert_eq!(run.stderr.lines().count(), 1, "{run}");
    assert!(run.stderr.contains(r"a\u{1b}[2J\n2026 ERROR forged\u{9b}"), "{run}");
}

#[test]
fn a_urls_password_is_masked_and_the_mask_can_be_given_back() {
    let world = World::new();
    world.active_cluster("prod");
    let task = |url: &str| json!({"name": "prod", "tags": {"proxy": url}});
    let (real, masked) = ("http://u:hunter2@proxy", "http://u:********@proxy");
    world.refuses("eks_cluster", task(masked), "refused").assert_msg("tags.proxy");

    let text = world.module("eks_cluster").args(task(real)).check().flag("--output=text").raw().run();
    let result = world.module("eks_cluster").args(task(real)).diff().run().assert_changed();
    for run in [text, result, world.run("eks_cluster_info", json!({}))] {
        assert!(run.stdout.contains(masked) && !run.stdout.contains("hunter2"), "{run}");
    }
    world.unchanged("eks_cluster", task(masked));
    world.unchanged("eks_cluster", task(real));
    world.refuses("eks_cluster", task("http://u:********@elsewhere"), "refused");
}

#[test]
fn text_in_the_place_of_an_object_is_not_quoted() {
    let args = json!({"cluster_name": "prod", "name": "web", "launch_settings": "user_data: hunter2"});
    let run = World::new().run("eks_nodegroup", args).failure("invalid_input");
    assert!(!run.assert_msg("must be an object").stdout.contains("hunter2"));
}
