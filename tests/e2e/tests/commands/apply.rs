//! `plan`, `apply` and `destroy` with no terminal, as in CI.

use converge_e2e::{Op, Signal, Value, World, json, merged};

use super::{ADOPTED, adopted_world, assert_shows, converge, exits};
use crate::platform::document;

#[test]
fn with_no_terminal_a_change_needs_yes_and_its_progress_is_plain_lines() {
    let world = adopted_world();
    let plan = exits(&world, "plan prod.yml --detailed-exitcode", 3).assert_no_write();
    assert_shows(
        &plan.stdout,
        &["~ nodegroups/web: update", "labels.pool: (none) -> \"web\"", "Plan: 1 to update."],
    );
    for command in ["apply", "destroy"] {
        let refused =
            converge(&world, &format!("{command} prod.yml")).stdin("yes\nprod\n").run().assert_no_write();
        assert!(refused.code == Some(2) && refused.stderr.contains("--yes"), "{refused}");
    }

    let done = exits(&world, "apply prod.yml --yes --output json", 0);
    assert_eq!([done.operations(), done.writes()], [["UpdateNodegroupConfig"]; 2]);
    assert_shows(
        &done.stderr,
        &["Plan: 1 to update.", "] nodegroups/web: UpdateNodegroupConfig", "] nodegroups/web: done"],
    );
    assert!(!done.stderr.contains(['\x1b', '\r']), "{done}");
    assert_shows(&exits(&world, "apply prod.yml --detailed-exitcode", 0).stdout, &["needed no change"]);

    world.active_nodegroup("prod", "extra", json!({}));
    assert_shows(&exits(&world, "plan prod.yml --detailed-exitcode", 3).stdout, &["nodegroups/extra"]);
    assert_shows(
        &exits(&world, "plan prod.yml --destroy", 0).assert_no_write().stdout,
        &["- cluster: delete"],
    );
}

#[test]
fn the_flags_choose_the_region_and_the_identity_over_the_document() {
    let world = adopted_world();
    world.write("prod.yml", format!("{ADOPTED}aws_region: us-west-2\n"));
    world
        .write("credentials", "[ops]\naws_access_key_id = AKIAOPS\naws_secret_access_key = not-a-real-one\n");
    world.add_key("AKIAOPS", "arn:aws:iam::210987654321:user/ops");
    let own = exits(&world, "plan prod.yml --region us-east-1", 0);
    assert!(own.calls.iter().all(|call| call.region == "us-east-1"), "{own}");
    assert_shows(&own.stdout, &["Plan: 1 to update."]);
    // The profile's account has no such cluster.
    let other =
        converge(&world, "export prod --profile ops").env("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    assert_shows(&other.run().stderr, &["prod does not exist in us-east-1"]);
    for (line, cause) in [
        ("plan", "FILE is missing"),
        ("plan a b", "one FILE"),
        ("plan prod.yml --regoin x", "--region"),
        ("plan prod.yml --region=", "empty"),
        ("plan prod.yml --output yaml", "text and json"),
        ("plan missing.yml", "missing.yml"),
    ] {
        assert_shows(&exits(&world, line, 2).stderr, &[cause]);
    }
}

#[test]
fn ctrl_c_says_what_is_still_running_and_the_next_run_finishes() {
    let world = adopted_world();
    world.write("prod.yml", format!("{ADOPTED}prune: true\n"));
    world.active_nodegroup("prod", "extra", json!({}));
    world.hold(Op::NodegroupUpdate);
    let mut running = converge(&world, "apply prod.yml --yes").spawn();
    world.wait_until("the wait shows", || running.stderr().contains("nodegroups/web: waiting for"));
    running.signal(Signal::INT);
    let stopped = running.wait();
    assert_eq!((stopped.code, stopped.writes()), (Some(1), vec!["UpdateNodegroupConfig"]), "{stopped}");
    let (_, last_words) = stopped.stderr.split_once("Error: the run was interrupted").expect(&stopped.stderr);
    let expected =
        ["Still running in AWS", "  nodegroups/web: waiting for", "Not started: nodegroups/extra", "again"];
    assert_shows(last_words, &expected);

    world.release(Op::NodegroupUpdate);
    assert_eq!(exits(&world, "apply prod.yml --yes", 0).writes(), ["DeleteNodegroup"]);
}

#[test]
fn a_failure_has_its_line_and_names_what_was_done() {
    let world = adopted_world();
    world.write("prod.yml", format!("{ADOPTED}addons:\n  - name: kube-proxy\n"));
    world.fail_next(Op::NodegroupUpdate);
    let failed = exits(&world, "apply prod.yml --yes", 1);
    assert_shows(
        &failed.stderr,
        &["Error: prod.yml:5: nodegroups/web", "Done: addons/kube-proxy", "Failed: nodegroups/web"],
    );
}

#[test]
fn apply_has_a_stale_insight_refreshed_and_still_minds_a_true_one() {
    let world = super::instant_world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.write("prod.yml", "name: prod\nversion: \"1.34\"\n");
    world.set_insight("prod", "Deprecated APIs", "ERROR", json!({}));
    assert_shows(&exits(&world, "apply prod.yml --yes", 1).stderr, &["Deprecated APIs"]);
    world.set_insight_on_refresh("prod", "Deprecated APIs", "PASSING", json!({}));
    exits(&world, "plan prod.yml", 1).assert_no_write();
    let done = exits(&world, "apply prod.yml --yes", 0);
    assert!(!done.stdout.contains("would change"), "{done}");
    assert_eq!(world.cluster("prod").unwrap()["version"], "1.34");
}

#[test]
fn the_plan_admits_all_of_an_ordinary_life_also_with_two_runs_at_once() {
    let world = super::instant_world();
    let account = json!({"namespace": "web", "name": "front", "identity": "irsa", "managed_policies": ["AmazonS3FullAccess"], "presets": ["cluster_autoscaler", "cert_manager"]});
    let first = document(json!({
        "nodegroups": [{"name": "web"}, {"name": "old"}], "service_accounts": [account], "karpenter": {},
        "fargate_profiles": [{"name": "jobs", "selectors": [{"namespace": "jobs"}]}],
        "kubeconfig": {"path": "kubeconfig"}, "use_kubernetes": false, "replace": true, "prune": true,
    }));
    let later = merged(
        &first,
        json!({
            "version": "1.34", "nodegroups": [{"name": "web", "instance_types": ["m7i.large"]}],
            "service_accounts": [{"namespace": "web", "name": "front", "identity": "irsa"}],
        }),
    );
    for step in [&first, &later] {
        world.write("prod.yml", step.to_string());
        for run in [(); 2].map(|()| converge(&world, "apply prod.yml --yes").spawn()) {
            let ended = run.wait();
            assert_eq!(ended.code, Some(0), "{ended}");
        }
    }
    let gone =
        json!({"name": "prod", "state": "absent", "cascade": true, "use_kubernetes": false, "wait": true});
    world.run("eks_cluster", gone).success();
    exits(&world, "apply prod.yml --yes", 0);
    exits(&world, "destroy prod.yml --yes", 0);
}

#[test]
fn a_destroy_names_the_adopted_cluster_and_what_other_tasks_made() {
    let world = adopted_world();
    for module in ["eks_oidc_provider", "eks_karpenter"] {
        world.run(module, json!({"cluster_name": "prod"})).success();
    }
    let expected = ["the platform did not make", "the OIDC provider https://", "what eks_karpenter set up"];
    assert_shows(&exits(&world, "destroy prod.yml --yes", 0).stdout, &expected);
}

/// Applies `document` under its own plan, and returns what was printed.
#[track_caller]
fn apply(world: &World, document: &Value) -> String {
    world.write("prod.yml", document.to_string());
    exits(world, "apply prod.yml --yes", 0).stdout.clone()
}

#[test]
fn the_plan_of_a_new_cluster_shows_what_its_kubeconfig_will_cost() {
    let world = super::instant_world();
    let in_context = |name: &str, context: &str| {
        document(
            json!({"name": name, "kubeconfig": {"path": "kubeconfig", "context": context, "set_current": true}}),
        )
    };
    apply(&world, &in_context("blue", "work"));
    assert_shows(&apply(&world, &in_context("green", "work")), &["! edits "]);
    assert_shows(&apply(&world, &in_context("red", "other")), &["points kubectl away from the context"]);
}

#[test]
fn an_add_on_with_nowhere_to_run_is_installed_after_the_upgrade() {
    let world = super::instant_world();
    apply(&world, &document(json!({})));
    let empty = json!({"name": "web", "scaling_config": {"min_size": 0, "desired_size": 0}});
    apply(&world, &document(json!({"version": "1.34", "nodegroups": [empty]})));
    assert_eq!(world.cluster("prod").unwrap()["version"], "1.34");
    assert!(world.addon("prod", "coredns").is_some());
}

#[test]
fn the_plan_foresees_the_dead_entry_of_a_role_that_it_makes_again() {
    let world = super::instant_world();
    apply(&world, &document(json!({"nodegroups": [{"name": "web"}]})));
    let role = world.nodegroup("prod", "web").unwrap()["nodeRole"].as_str().unwrap().to_owned();
    world.delete_role(role.rsplit('/').next().unwrap());
    let shown = apply(&world, &document(json!({"nodegroups": [{"name": "web"}, {"name": "batch"}]})));
    assert_shows(&shown, &[&format!("access_entries/{role}: replace")]);
}
