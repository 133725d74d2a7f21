//! `export`, `audit` and `completions`.

use converge_e2e::{Value, binary, json};

use super::{adopted_world, assert_shows, exits};

#[test]
fn an_export_plans_no_change_until_something_is_added() {
    let world = adopted_world();
    let notes = json!({"a": "no", "b": "1.30", "c": "{{ x }}", "d": "two\nlines: #", "e": "007", "<<": ""});
    let configuration = json!({"replicaCount": 3, "podAnnotations": notes}).to_string();
    world.active_addon("prod", "coredns", json!({"configurationValues": configuration}));
    world.active_addon("prod", "vpc-cni", json!({}));
    let export = exits(&world, "export prod", 0).stdout;
    assert!(export.starts_with("name: prod\nregion: us-east-1\nversion: \">=1.34\"\n"), "{export}");
    world.write("exported.yml", &export);
    world.write("exported.json", exits(&world, "export prod --output json", 0).stdout);
    exits(&world, "plan exported.json --detailed-exitcode", 0);
    world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
    exits(&world, "apply exported.yml --yes", 0);
    exits(&world, "plan exported.yml --detailed-exitcode", 0);

    let taint = json!({"key": "gpu", "effect": "NO_SCHEDULE"});
    let additions =
        json!({"labels": {"addOrUpdateLabels": {"a": "1"}}, "taints": {"addOrUpdateTaints": [taint]}});
    world.eks_now("POST", "/clusters/prod/node-groups/web/update-config", additions);
    world.eks_now(
        "POST",
        "/clusters/prod/addons/vpc-cni/update",
        json!({"configurationValues": "env: {A: b}"}),
    );
    world.active_fargate_profile("prod", "jobs", json!({}));
    let drift = exits(&world, "plan exported.yml --detailed-exitcode", 3);
    assert_shows(&drift.stdout, &["labels.a", "taints", "configuration.env", "fargate_profiles/jobs"]);
}

#[test]
fn an_audit_is_a_table_of_findings() {
    let world = adopted_world();
    world
        .in_region("eu-west-1")
        .active_cluster_with("staging", json!({"accessConfig": {"authenticationMode": "API"}}));
    let table = exits(&world, "audit --region all --detailed-exitcode", 3).stdout;
    let expected = [
        "REGION     CLUSTER  FINDING          RESOURCE  MESSAGE\neu-west-1  staging  open_endpoint    cluster   the ",
        "\nus-east-1  prod     config_map_auth  cluster   in mode API_AND_CONFIG_MAP",
        "\n3 findings in 2 of 2 clusters.\n",
    ];
    assert_shows(&table, &expected);
    assert_eq!(
        exits(&world, "audit --region us-west-2 --detailed-exitcode", 0).stdout,
        "No findings in 0 clusters.\n"
    );
    let one = exits(&world, "audit staging --region us-east-1,eu-west-1 --output json", 0);
    assert_eq!((&one["clusters"][0]["region"], &one["clusters"][1]), (&json!("eu-west-1"), &Value::Null));
    assert_shows(&exits(&world, "audit staging", 1).stderr, &["does not exist"]);
}

#[test]
fn bash_completes_commands_flags_and_their_choices() {
    let world = adopted_world();
    for (words, expected) in [
        ("ap", "apply"),
        ("eks_plat", "eks_platform"),
        ("plan prod.yml --de", "--detailed-exitcode --destroy"),
        ("export --output y", "yaml"),
        ("completions f", "fish"),
        ("plan pro", ""),
    ] {
        let script = r#"eval "$("$0" completions bash)"; COMP_WORDS=(converge "$@"); COMP_CWORD=$#; _converge; echo "${COMPREPLY[*]}""#;
        let output = world
            .command("bash")
            .args(["-c", script])
            .arg(binary("converge"))
            .args(words.split(' '))
            .output();
        assert_eq!(String::from_utf8(output.unwrap().stdout).unwrap().trim(), expected, "{words}");
    }
    assert_shows(&exits(&world, "completions fish", 0).stdout, &["-l output -x -a 'text json'"]);
    exits(&world, "completions tcsh", 2);
    assert_shows(&exits(&world, "--help", 0).stdout, &["destroy FILE"]);
    assert_shows(&exits(&world, "apply --help", 0).stdout, &["--yes"]);
}
