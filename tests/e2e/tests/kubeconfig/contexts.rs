//! Adding and removing a context.

use std::os::unix::fs::PermissionsExt;

use converge_e2e::Op;

use crate::kubeconfig::*;

/// Users' files hold this format, so it must not change.
#[test]
fn a_new_file_has_the_stored_format() {
    let world = world();
    let run = converges(&world, &prod(json!({})));
    let (path, cluster) = (default_path(&world), world.cluster("prod").unwrap());
    assert_eq!(
        load(&path),
        json!({
            "apiVersion": "v1", "kind": "Config", "current-context": ARN,
            "clusters": [{"name": ARN, "cluster": {
                "server": cluster["endpoint"], "certificate-authority-data": cluster["certificateAuthority"]["data"],
            }}],
            "contexts": [{"name": ARN, "context": {"cluster": ARN, "user": ARN}}],
            "users": [{"name": ARN, "user": {"exec": {
                "apiVersion": "client.authentication.k8s.io/v1beta1", "command": "eks_kubeconfig",
                "args": ["token", "--cluster-name", "prod", "--region", "us-east-1"],
            }}}],
        })
    );
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o600, 0o700));
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1, "no lock or draft is left");
    assert_eq!(
        [&run["path"], &run["context"], &run["current_context"]],
        [&json!(path), &json!(ARN), &json!(ARN)]
    );
    assert_eq!(run.requests(), ["DescribeCluster"]);
}

#[test]
fn adding_and_removing_gives_the_same_bytes_back() {
    let world = world();
    let path = world.write("home/.kube/config", THEIRS);
    assert_eq!(converges(&world, &prod(json!({})))["current_context"], "lab");
    assert_eq!(names(&load(&path), "contexts"), ["lab", ARN]);
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    converges(&world, &absent(json!({})));
    assert_eq!(text(&path), THEIRS);
}

#[test]
fn the_current_context_moves_only_when_asked() {
    let world = world();
    assert_eq!(converges(&world, &prod(json!({"set_current": false})))["current_context"], Value::Null);
    assert_eq!(converges(&world, &prod(json!({"context": "a"})))["current_context"], "a");
    assert_eq!(converges(&world, &prod(json!({"context": "b"})))["current_context"], "a");
    assert_eq!(
        converges(&world, &prod(json!({"context": "b", "set_current": true})))["current_context"],
        "b"
    );
    assert_eq!(converges(&world, &absent(json!({"context": "a"})))["current_context"], "b");
    assert_eq!(converges(&world, &absent(json!({"context": "b"})))["current_context"], Value::Null);
}

#[test]
fn two_contexts_share_a_cluster_and_keep_their_own_profiles() {
    let mut world = world();
    let keys = "[ops]\naws_access_key_id = AKIAOPS0000000000000\naws_secret_access_key = secret-of-ops\n";
    world.set_env("AWS_SHARED_CREDENTIALS_FILE", world.write("credentials", keys));
    let plain = prod(json!({}));
    let as_ops = prod(json!({"context": "ops", "profile": "ops", "access_key": "", "secret_key": ""}));
    converges(&world, &plain);
    assert_eq!(converges(&world, &as_ops)["user"], format!("ops@{ARN}"));
    world.unchanged(MODULE, &plain);
    let path = default_path(&world);
    let words = json!(["token", "--cluster-name", "prod", "--region", "us-east-1", "--profile", "ops"]);
    assert_eq!(load(&path)["users"][1]["user"]["exec"]["args"], words);

    converges(&world, &absent(json!({})));
    world.unchanged(MODULE, merged(&as_ops, json!({"set_current": false})));
    let run = converges(&world, &absent(json!({"context": "ops"})));
    assert!(run.calls.is_empty(), "a named context is removed without AWS\n{run}");
    assert!(!text(&path).contains("prod"), "{}", text(&path));
}

#[test]
fn absent_leaves_namesakes_in_other_regions_and_accounts() {
    let world = world();
    converges(&world, &prod(json!({})));
    let ours = text(default_path(&world));
    for (from, to) in [("123456789012", "210987654321"), ("us-east-1", "eu-west-1"), ("/prod", "/prod2")] {
        world.write("home/.kube/config", ours.replace(from, to));
        untouched(&world, || world.unchanged(MODULE, absent(json!({}))));
    }
}

#[test]
fn absent_leaves_another_clusters_context_and_makes_no_file() {
    let world = world();
    assert!(untouched(&world, || world.unchanged(MODULE, absent(json!({})))).calls.is_empty());
    world.write("home/.kube/config", THEIRS);
    untouched(&world, || world.unchanged(MODULE, absent(json!({"context": "lab"})))).assert_warning("stays");
}

#[test]
fn no_key_is_stored_and_the_diff_has_only_our_entries() {
    let world = world();
    let path = world.write("home/.kube/config", THEIRS);
    let keys = json!({"access_key": "AKIAOPS0000000000000", "secret_key": "our-secret-key"});
    let added = world.module(MODULE).args(prod(keys)).diff().run().assert_changed();
    assert_eq!(added["diff"]["before"], json!({"state": "absent"}));
    assert_eq!(added["diff"]["after"]["cluster"], ARN);
    assert!(!text(&path).contains("our-secret-key") && !text(&path).contains("AKIA"));
    assert!(!added["diff"].to_string().contains("\"lab\"") && !added.stdout.contains("secret"), "{added}");

    let old = world.cluster("prod").unwrap()["endpoint"].clone();
    world.edit(ARN, |cluster| cluster["endpoint"] = json!("https://127.0.0.1:2"));
    let moved = world.module(MODULE).args(prod(json!({}))).diff().run().assert_changed();
    assert_eq!(moved["diff"], json!({"before": {"server": old}, "after": {"server": "https://127.0.0.1:2"}}));
}

#[test]
fn taking_over_a_context_is_said_and_spares_its_cluster_and_user() {
    let world = world();
    let path = world.write("home/.kube/config", THEIRS);
    converges(&world, &prod(json!({"context": "lab"}))).assert_warning("referred to the cluster \"lab\"");
    assert_eq!(names(&load(&path), "clusters"), ["lab", ARN]);
    assert!(text(&path).contains("their-secret-token"));
}

#[test]
fn a_missing_cluster_passes_check_mode_only() {
    let world = World::new();
    let plan = untouched(&world, || world.check(MODULE, prod(json!({})))).assert_changed();
    let plan = plan.assert_warning("cluster prod does not exist");
    assert_eq!((&plan["path"], &plan["context"]), (&json!(default_path(&world)), &Value::Null));
    untouched(&world, || world.run(MODULE, prod(json!({})))).failure("not_found");
    world.active_cluster("prod");
    assert_eq!(converges(&world, &prod(json!({})))["actions"], plan["actions"]);
}

#[test]
fn a_creation_is_waited_for_and_an_update_is_not() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
    let running = world.module(MODULE).args(prod(json!({}))).spawn();
    world.wait_for_calls("DescribeCluster", 3);
    assert!(!default_path(&world).exists());
    world.release(Op::ClusterCreate);
    assert_eq!(running.wait().assert_changed()["endpoint"], world.cluster("prod").unwrap()["endpoint"]);

    world.edit(ARN, |cluster| cluster["status"] = json!("UPDATING"));
    converges(&world, &prod(json!({"context": "other"})));
    world.edit(ARN, |cluster| cluster["status"] = json!("FAILED"));
    refuses(&world, &prod(json!({})), "resource_failed");
}

#[test]
fn the_aws_clis_role_and_profile_stay_until_another_role_is_given() {
    let world = world();
    let (admin, viewer) = ("arn:aws:iam::123456789012:role/admin", "arn:aws:iam::123456789012:role/viewer");
    let env = json!([{"name": "AWS_PROFILE", "value": "ops"}]);
    let args = ["--region", "us-east-1", "eks", "get-token", "--cluster-name", "prod", "--role", admin];
    let before = json!({
        "contexts": [{"name": ARN, "context": {"cluster": ARN, "user": ARN}}],
        "users": [{"name": ARN, "user": {"exec": {"command": "aws", "args": args, "env": env}}}],
    });
    let path = world.write("home/.kube/config", before.to_string());
    for (given, role) in [(None, admin), (Some(viewer), viewer)] {
        converges(&world, &prod(json!({"role_arn": given})));
        let exec = &load(&path)["users"][0]["user"]["exec"];
        let words = json!(["token", "--cluster-name", "prod", "--region", "us-east-1", "--role-arn", role]);
        assert_eq!((&exec["args"], &exec["env"]), (&words, &env));
        world.unchanged(MODULE, prod(json!({})));
    }
    refuses(&world, &prod(json!({"role_arn": "admin"})), "invalid_input").assert_msg("`role_arn`");
}

#[test]
fn a_warning_says_when_the_contexts_profile_and_the_runs_differ() {
    let mut world = world();
    let keys = "[ops]\naws_access_key_id = AKIAOPS0000000000000\naws_secret_access_key = secret-of-ops\n";
    world.set_env("AWS_SHARED_CREDENTIALS_FILE", world.write("credentials", keys));
    for (exec, says) in [
        (
            json!({"args": ["get-token"], "env": [{"name": "AWS_PROFILE", "value": "dev"}]}),
            "keeps the profile \"dev\"",
        ),
        (json!({"args": ["get-token", "--profile", "dev"]}), "\"ops\", and no longer \"dev\""),
    ] {
        let before = json!({
            "contexts": [{"name": ARN, "context": {"cluster": ARN, "user": ARN}}],
            "users": [{"name": ARN, "user": {"exec": exec}}],
        });
        world.write("home/.kube/config", before.to_string());
        converges(&world, &prod(json!({"profile": "ops", "access_key": "", "secret_key": ""})))
            .assert_warning(says);
    }
}

#[test]
fn a_login_that_cannot_be_carried_over_is_named_in_a_warning() {
    let exec =
        |command: &str, args: &str| json!({"command": command, "args": args.split(' ').collect::<Vec<_>>()});
    let cli = exec("/usr/bin/aws", "eks get-token --cluster-name prod");
    let env =
        json!([{"name": "AWS_PROFILE", "value": "ops"}, {"name": "AWS_DEFAULT_PROFILE", "value": "dev"}]);
    for (user, said) in [
        (json!({"exec": exec("aws-vault", "exec admin -- aws eks get-token")}), Some("aws-vault")),
        (json!({"token": "their-secret-token"}), Some("token")),
        (json!({"exec": merged(&cli, json!({"env": env}))}), Some("no longer")),
        (json!({"exec": cli}), None),
    ] {
        let world = world();
        let context = json!({"name": ARN, "context": {"cluster": ARN, "user": ARN}});
        let before = json!({"contexts": [context], "users": [{"name": ARN, "user": user}]});
        world.write("home/.kube/config", before.to_string());
        let run = converges(&world, &prod(json!({})));
        assert!(!run.stdout.contains("their-secret"), "{run}");
        match said {
            Some(said) => drop(run.assert_warning(said)),
            None => assert!(run.warnings().is_empty(), "{run}"),
        }
    }
}

#[test]
fn another_kind_of_login_stays_beside_ours_and_is_never_shown() {
    let helper = |command: &str, args: &str| json!({"exec": {"command": command, "args": args.split(' ').collect::<Vec<_>>()}});
    for login in [
        json!({"token": "their-secret"}),
        json!({"client-key-data": "their-secret", "client-certificate-data": "Q0E="}),
        helper("kubelogin", "get-token --oidc-client-secret their-secret"),
        helper("helper", "token --cluster-name prod --key their-secret"),
    ] {
        let world = world();
        let users = json!([{"name": ARN, "user": login}, {"name": format!("{ARN}@{ARN}"), "user": login}]);
        let cluster =
            json!({"server": "https://u:their-secret@old", "proxy-url": "http://u:their-secret@proxy"});
        let before = json!({
            "clusters": [{"name": ARN, "cluster": cluster}], "users": users,
            "contexts": [{"name": ARN, "context": {"cluster": ARN, "user": ARN}}],
        });
        let path = world.write("home/.kube/config", before.to_string());
        let plan = || world.module(MODULE).args(prod(json!({}))).check().diff();
        for shown in [plan().run(), plan().flag("--output").flag("text").raw().run()] {
            assert!(!shown.stdout.contains("their-secret"), "{shown}");
        }
        assert_eq!(converges(&world, &prod(json!({})))["user"], format!("{ARN}@{ARN}#2"));
        assert_eq!(load(&path)["users"].as_array().unwrap()[..2], users.as_array().unwrap()[..]);
        converges(&world, &absent(json!({})));
        assert_eq!(load(&path)["users"], users);
    }
}

#[test]
fn the_plan_says_whether_the_context_comes_changes_or_goes() {
    let world = world();
    world.write("home/.kube/config", THEIRS);
    for (task, lines) in [
        (
            prod(json!({"set_current": true})),
            ["+ kubeconfig: create", "! points kubectl away from the context \"lab\""],
        ),
        (
            prod(json!({"command": "other"})),
            ["~ kubeconfig: update", "command: \"eks_kubeconfig\" -> \"other\""],
        ),
        (absent(json!({})), ["- kubeconfig: delete", "! leaves kubectl with no current context"]),
    ] {
        let text = world.module(MODULE).args(task).flag("--output").flag("text").raw().run().stdout;
        println!("{text}");
        assert!(lines.iter().all(|line| text.contains(line)), "{text}");
    }
}

#[test]
fn a_context_that_gets_a_user_of_its_own_goes_on_impersonating() {
    let aws_cli = json!({"exec": {"command": "aws", "args": ["eks", "get-token", "--cluster-name", "prod"]}});
    for login in [aws_cli, json!({"token": "their-secret"})] {
        let world = world();
        let user = converge_e2e::merged(login, json!({"as": "viewer", "as-groups": ["readers"]}));
        let before = json!({
            "clusters": [{"name": ARN, "cluster": {"server": "https://old"}}],
            "users": [{"name": "read-only", "user": user}],
            "contexts": [{"name": "view", "context": {"cluster": ARN, "user": "read-only"}}],
        });
        let path = world.write("home/.kube/config", before.to_string());
        let name = converges(&world, &prod(json!({"context": "view"})))["user"].clone();
        let ours = load(&path)["users"][1].clone();
        assert_eq!(ours["name"], name);
        assert_eq!([&ours["user"]["as"], &ours["user"]["as-groups"]], [&user["as"], &user["as-groups"]]);
    }
}

#[test]
fn the_plan_names_the_file_and_the_aws_clis_command_that_it_replaces() {
    let world = world();
    let before = json!({
        "clusters": [{"name": ARN, "cluster": {"server": "https://old"}}],
        "users": [{"name": ARN, "user": {"exec": {"command": "aws", "args": ["eks", "get-token"]}}}],
        "contexts": [{"name": ARN, "context": {"cluster": ARN, "user": ARN}}],
    });
    world.write("home/.kube/config", before.to_string());
    let text =
        world.module(MODULE).args(prod(json!({}))).check().flag("--output").flag("text").raw().run().stdout;
    assert!(text.contains(r#"command: "aws" -> "eks_kubeconfig""#), "{text}");
    assert!(text.lines().any(|it| it.starts_with("    ! edits ") && it.ends_with(".kube/config")), "{text}");
}
