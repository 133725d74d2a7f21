//! Real kubectl as the judge of our files, and a real kube-apiserver of our tokens.

use std::process::Output;

use converge_e2e::network::{ACCESS_KEY, REGION, SECRET_KEY};
use converge_e2e::programs::{self, KubeApiserver, Server};

use crate::kubeconfig::*;

/// Runs kubectl with the world's environment and these variables.
fn kubectl(world: &World, words: &[&str], variables: &[(&str, &str)]) -> Output {
    world.command(programs::kubectl().unwrap()).args(words).envs(variables.iter().copied()).output().unwrap()
}

#[track_caller]
fn printed(output: Output) -> Value {
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// An API server that asks `webhook.py` who a token is and what it may do, and that webhook.
fn apiserver_with_webhooks(world: &World) -> Option<(KubeApiserver, Server)> {
    let mut webhook = Server::spawn(&programs::python_with_boto()?, |command, port, _| {
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kubeconfig/webhook.py"));
        command.args([&port.to_string(), "prod", REGION, ACCESS_KEY, SECRET_KEY]);
    });
    webhook.wait_until(|server| server.log().contains("listening"));
    let config = |path: &str| {
        let hook = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "hook",
            "clusters": [{"name": "hook", "cluster": {"server": format!("{}/{path}", webhook.url())}}],
            "contexts": [{"name": "hook", "context": {"cluster": "hook"}}],
        });
        world.write(path, hook.to_string()).display().to_string()
    };
    // Rejected tokens stay cached for the default two minutes, so only a fresh one gets in.
    let apiserver = KubeApiserver::start(&[
        &format!("--authentication-token-webhook-config-file={}", config("authenticate")),
        &format!("--authorization-webhook-config-file={}", config("authorize")),
        "--authorization-mode=Webhook",
        "--authorization-webhook-version=v1",
        "--authorization-webhook-cache-authorized-ttl=1ms",
        "--authorization-webhook-cache-unauthorized-ttl=1s",
    ])?;
    Some((apiserver, webhook))
}

#[test]
fn wait_for_access_outlasts_webhooks_that_let_the_caller_in_late() {
    let world = world();
    let Some((apiserver, mut webhook)) = apiserver_with_webhooks(&world) else { return };
    world.point_endpoint("prod", &apiserver.url(), apiserver.ca_pem());
    world.run(MODULE, json!({"name": "prod", "context": "next-task"})).assert_changed();
    let phase = webhook.home().join("phase");
    for (module, args) in waiting_tasks() {
        fs::write(&phase, "unknown").unwrap();
        let mut running = world.module(module).args(args).spawn();
        for (answer, next) in [("unknown\n", "denied"), ("denied\n", "allowed")] {
            let seen = webhook.log().len();
            webhook.wait_until(|server| {
                server.log()[seen..].matches(answer).count() >= 2 || !running.is_running()
            });
            assert!(running.is_running(), "it returned too early\n{}", running.wait());
            fs::write(&phase, next).unwrap();
        }
        assert_eq!(running.wait().success()["access_ready"], true);
        // The next task, with no sleep and no retry.
        printed(kubectl(&world, &["--context=next-task", "get", "namespace", "kube-system", "-ojson"], &[]));
    }
}

#[test]
fn kubectl_logs_in_to_a_real_apiserver() {
    let world = world();
    let Some((apiserver, webhook)) = apiserver_with_webhooks(&world) else { return };
    world.active_cluster("other");
    for name in ["prod", "other"] {
        world.point_endpoint(name, &apiserver.url(), apiserver.ca_pem());
        world.run(MODULE, json!({"name": name, "context": name})).assert_changed();
    }

    let whoami =
        |context, variables| kubectl(&world, &["--context", context, "auth", "whoami", "-ojson"], variables);
    let logs_in = |variables| {
        assert_eq!(printed(whoami("prod", variables))["status"]["userInfo"]["username"], ACCESS_KEY)
    };
    logs_in(&[]);
    logs_in(&[("AWS_SESSION_TOKEN", "IQoJb3+Jp/Z2lu==")]);

    // A token for another cluster, and one signed with another key, are turned away.
    for (context, variables) in [("other", &[][..]), ("prod", &[("AWS_SECRET_ACCESS_KEY", "another-key")])] {
        let seen = webhook.log().len();
        let output = whoami(context, variables);
        assert!(String::from_utf8_lossy(&output.stderr).contains("Unauthorized"), "{output:?}");
        assert!(webhook.log()[seen..].contains("wrong signature"), "{}", webhook.log());
    }

    // A user may move the entry to the stable version of the exec protocol.
    let stable = ["--exec-api-version=client.authentication.k8s.io/v1", "--exec-interactive-mode=Never"];
    let user = format!("prod@{ARN}");
    assert!(
        kubectl(&world, &["config", "set-credentials", &user, stable[0], stable[1]], &[]).status.success()
    );
    world.unchanged(MODULE, json!({"name": "prod", "context": "prod"}));
    logs_in(&[]);
}

const TRAPS: &str = r#"
apiVersion: v1
kind: Config
clusters:
  - name: "no"
    cluster: &base
      server: https://127.0.0.1:1
      insecure-skip-tls-verify: yes
      extensions:
        - name: typed
          extension: {y: n, octal: 0123, power: 1e3, text: "1e3", none: ~, tagged: !!str 12, time: 12:30, hex: 0x1F}
  - name: '0123'
    cluster: {<<: *base, server: "https://127.0.0.1:2"}
contexts:
  - {name: "y", context: {cluster: "no", user: "1e3", namespace: "null"}}
users:
  - name: "1e3"
    user:
      token: |
        line
        # not a comment
current-context: "y"
"#;

#[test]
fn kubectl_reads_the_rest_of_a_file_as_it_did_before() {
    let Some(_) = programs::kubectl() else { return };
    let world = world();
    let view = || printed(kubectl(&world, &["config", "view", "--raw", "-ojson"], &[]));
    world.write("home/.kube/config", TRAPS);
    let before = view();
    let indented: String = TRAPS.lines().map(|line| format!("  {line}\n")).collect();
    let windows = format!("\u{feff}{}", TRAPS.replace('\n', "\r\n"));
    for content in [TRAPS.to_owned(), indented, windows, before.to_string()] {
        world.write("home/.kube/config", &content);
        for context in ["on", "1e3", "0777", "~", "a: b #c", "é\u{2028}😀"] {
            world.run(MODULE, prod(json!({"context": context}))).assert_changed();
            assert!(names(&view(), "contexts").contains(&context.to_owned()), "{content}");
            world.run(MODULE, absent(json!({"context": context}))).assert_changed();
        }
        assert_eq!(view(), before, "{content}");
    }
}

#[test]
fn what_kubectl_adds_to_our_entries_is_no_drift_and_survives() {
    let Some(_) = programs::kubectl() else { return };
    let world = world();
    converges(&world, &prod(json!({})));
    for words in [["set-context", ARN, "--namespace=web"], ["set-cluster", ARN, "--tls-server-name=api"]] {
        assert!(kubectl(&world, &[&["config"], &words[..]].concat(), &[]).status.success());
    }
    untouched(&world, || world.unchanged(MODULE, prod(json!({}))));
    world.edit(ARN, |cluster| cluster["endpoint"] = json!("https://127.0.0.1:2"));
    converges(&world, &prod(json!({})));
    let config = printed(kubectl(&world, &["config", "view", "-ojson"], &[]));
    assert_eq!(config["contexts"][0]["context"]["namespace"], "web");
    assert_eq!(config["clusters"][0]["cluster"]["tls-server-name"], "api");

    // kubectl removes a context and leaves its cluster and user.
    assert!(kubectl(&world, &["config", "delete-context", ARN], &[]).status.success());
    converges(&world, &absent(json!({})));
    assert!(!text(default_path(&world)).contains(ARN));
}

#[test]
fn a_new_context_goes_to_the_file_that_kubectl_would_choose() {
    let Some(_) = programs::kubectl() else { return };
    for existing in [&[][..], &["b"], &["b", "c"], &["a", "c"]] {
        let mut world = world();
        world.set_env("KUBECONFIG", "a:b:c");
        existing.iter().for_each(|name| drop(world.write(name, "")));
        let plan = world.check(MODULE, prod(json!({})));
        assert!(kubectl(&world, &["config", "set-context", "theirs"], &[]).status.success());
        assert_eq!(names(&load(plan["path"].as_str().unwrap()), "contexts"), ["theirs"], "{existing:?}");
    }
}
