use converge_e2e::network::*;
use converge_e2e::{World, json};

use super::*;

#[test]
fn bad_input_is_refused_by_every_module_before_any_request() {
    let world = World::new();
    let deep = format!(r#"{{"aws_config": {{"a": {}{}}}}}"#, "[".repeat(63), "]".repeat(63));
    let large = format!(r#"{{"region": "{}"}}"#, "x".repeat(1 << 20));
    let cases: [(&[u8], &str); 11] = [
        (b"name: prod", "not JSON"),
        (b"", "empty"),
        (br#"{"name": "pro"#, "cut short"),
        (b"{} {}", "not JSON"),
        (b"[]", "one JSON object"),
        (b"{\"name\": \"\xff\"}", "UTF-8"),
        (br#"{"wait_timout": 5}"#, "`wait_timout` is not an argument; the nearest is `wait_timeout`"),
        (br#"{"tags": {"a": "1", "a": "2"}}"#, "`tags.a` is given twice"),
        (br#"{"_ansible_check_mode": "perhaps"}"#, "_ansible_check_mode"),
        (deep.as_bytes(), "64 levels"),
        (large.as_bytes(), "1 MiB"),
    ];
    for module in modules() {
        for (input, said) in cases {
            let run = world.module(&module).stdin(input).run().failure("invalid_input").assert_msg(said);
            assert!(!run.changed() && run.msg().starts_with(&module), "{run}");
        }
        let schema = world.module(&module).flag("--schema").run();
        let example = &schema["examples"][0];
        let name = if example.get("cluster_name").is_some() { "cluster_name" } else { "name" };
        for (extra, said) in
            [(json!({"wait": [1]}), "`wait` must be a boolean"), (json!({name: "../a b"}), name)]
        {
            world.run(&module, merged(example, extra)).failure("invalid_input").assert_msg(said);
        }
    }
    assert!(world.calls().is_empty());
}

#[test]
fn a_nested_fault_is_named_by_its_path() {
    let world = World::new();
    let entry = |extra| json!({"name": "prod", "access_entries": [merged(json!({"principal_arn": POD_ROLE}), extra)]});
    let cases = [
        (
            entry(json!({"polices": []})),
            "`access_entries[0].polices` is not an argument; the nearest is `policies`",
        ),
        (entry(json!({"policies": [{"policy": {}}]})), "`access_entries[0].policies[0].policy` must be text"),
        (json!({"name": "prod", "logging": ["api", "audits"]}), "`logging[1]` must be one of api, audit"),
        (json!({"name": "prod", "wait_timeout": 3.5}), "whole number"),
        (json!({"name": "prod", "wait_timeout": -1}), "at least 0"),
        (json!({"name": "prod", "tags": {"a": null}}), "`tags.a`"),
        (json!({"name": ""}), "`name` is required"),
    ];
    for (args, said) in cases {
        world.run("eks_cluster", args).failure("invalid_input").assert_msg(said);
    }
}

#[test]
fn values_are_read_as_ansible_reads_them() {
    let world = World::new();
    let args = json!({
        "name": "prod", "role_arn": CLUSTER_ROLE, "subnets": format!("{SUBNET_A1},{SUBNET_B1}"), "wait": "Yes",
        "wait_timeout": " 1_200 ", "zonal_shift": 1, "logging": "API", "state": "Present", "version": 1.33,
        "tags": "{'a': 1.5, 'b': True, 'c': 'it\\'s'}", "security_groups": "['nodes']", "_ansible_verbosity": 3,
    });
    let run = world.converges("eks_cluster", &args);
    assert_eq!(run["tags"], json!({"a": "1.5", "b": "true", "c": "it's"}));
    assert_eq!((&run["version"], &run["zonal_shift_config"]["enabled"]), (&json!("1.33"), &json!(true)));
    world.unchanged("eks_cluster", merged(&args, json!({"tags": "a=1.5, b=true c=\"it's\""})));
}

#[test]
fn white_space_around_a_name_is_dropped_and_kept_in_free_text() {
    let world = World::new();
    world.active_cluster("prod");
    let args =
        json!({"name": " prod\n", "role_arn": format!("{CLUSTER_ROLE}\n"), "tags": "a=' 1 '\r\nb=2\n"});
    let run = world.converges("eks_cluster", args);
    assert_eq!((&run["name"], &run["tags"]), (&json!("prod"), &json!({"a": " 1 ", "b": "2"})));
    world.run("eks_cluster_info", json!({"name": " "})).failure("invalid_input");
}

#[test]
fn input_comes_in_the_forms_that_people_save() {
    let world = World::new();
    world.active_cluster("prod");
    let text = "{\r\n  \"name\": \"prod\",\r\n  \"tags\": {\"ü\": \"𝄞\"}\r\n}\r\n";
    let utf16 = |mark: &str, bytes: fn(u16) -> [u8; 2]| {
        format!("{mark}{text}").encode_utf16().flat_map(bytes).collect()
    };
    let forms: [Vec<u8>; 5] = [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16("\u{feff}", u16::to_le_bytes),
        utf16("\u{feff}", u16::to_be_bytes),
        format!(r#"{{"ANSIBLE_MODULE_ARGS": {text}}}"#).into(),
    ];
    for form in forms {
        let file = world.write("args.json", &form);
        let piped = world.module("eks_cluster").stdin(form).flag("-");
        for run in [piped, world.module("eks_cluster").flag(file)] {
            assert_eq!(run.check().diff().run().success()["diff"]["after"]["tags"], json!({"ü": "𝄞"}));
        }
    }
    let unmarked: Vec<u8> = utf16("", u16::to_le_bytes);
    world.module("eks_cluster").stdin(unmarked).run().failure("invalid_input").assert_msg("byte order mark");
}

#[test]
fn either_way_of_asking_turns_check_mode_on() {
    let world = World::new();
    world.active_cluster("prod");
    let flagged =
        world.module("eks_cluster").args(harmless(json!({"_ansible_check_mode": false}))).check().run();
    assert!(flagged.assert_changed().assert_no_write().result.get("diff").is_none());
    let asked =
        world.run("eks_cluster", harmless(json!({"_ansible_check_mode": true, "_ansible_diff": true})));
    assert_eq!(asked.assert_changed().assert_no_write()["diff"]["after"], json!({"state": "absent"}));
}

#[test]
fn an_alias_wins_and_a_difference_is_warned_of() {
    let world = World::new();
    let run = world.run("eks_cluster", harmless(json!({"region": "us-east-1", "ec2_region": "eu-west-1"})));
    assert_eq!(run.success().assert_warning("`ec2_region` is used").calls[0].region, "eu-west-1");
    let agreed =
        world.run("eks_cluster", harmless(json!({"region": "eu-west-1", "aws_region": "eu-west-1"})));
    assert_eq!(agreed.warnings(), [""; 0]);
}

#[test]
fn options_without_effect_are_accepted_with_a_warning() {
    let idle = json!({"validate_certs": "no", "aws_config": {"retries": {"mode": "legacy"}}, "debug_botocore_endpoint_logs": true});
    assert_eq!(World::new().run("eks_cluster", harmless(idle)).success().warnings().len(), 3);
}
