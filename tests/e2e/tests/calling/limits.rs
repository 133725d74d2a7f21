//! Input past the limits, and the costliest input within them, under a memory cap.

use converge_e2e::network::*;
use converge_e2e::{Fault, Outcome, Run, World, binary};

use super::*;

const TOO_MANY: &str = "more than 50,000 values";

/// Caps RLIMIT_DATA, which on Linux counts all private writable memory: heap, mappings and thread
/// stacks. RLIMIT_AS would also count the program's code and address space that is never used.
fn capped(world: &World, module: &str) -> Run {
    world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0" "$@""#).flag(binary(module)).check()
}

/// `unit` as often as fits in nearly 1 MiB.
fn full(unit: &str) -> String {
    unit.repeat(((1 << 20) - 2000) / (json!(unit).to_string().len() - 2))
}

fn numbered(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(",")
}

/// Runs the module's first example, with `member` set to this JSON text.
fn run_with(world: &World, module: &str, member: &str, value: &str) -> Outcome {
    let mut example = world.module(module).flag("--schema").run()["examples"][0].clone();
    example[member] = json!("HERE");
    let outcome = capped(world, module).stdin(example.to_string().replace("\"HERE\"", value)).run();
    assert_ne!(outcome.error_kind(), "internal", "{outcome}");
    outcome
}

#[test]
fn endless_input_is_refused_by_every_module() {
    let world = World::new();
    for module in modules() {
        capped(&world, &module).flag("/dev/zero").run().failure("invalid_input").assert_msg("1 MiB");
        capped(&world, &module)
            .stdin("[".repeat(40_000))
            .run()
            .failure("invalid_input")
            .assert_msg("64 levels");
        let zeros = format!("[{}0]", full("0,"));
        run_with(&world, &module, "tags", &zeros).failure("invalid_input").assert_msg(TOO_MANY);
    }
}

#[test]
fn tiny_values_are_counted_however_they_are_written() {
    let world = World::new();
    let nested = format!("{}0{},", "{\"\":".repeat(60), "}".repeat(60));
    let text = |text: String| json!(text).to_string();
    let entry = format!("{{'principal_arn': '{POD_ROLE}', 'kubernetes_groups': '{}a'}}", "a,".repeat(500));
    let cases = [
        ("eks_cluster", "subnets", format!("[{}0]", full("[0],"))),
        ("eks_cluster", "aws_config", format!("[{}0]", full(&nested))),
        ("eks_cluster", "subnets", text(full(","))),
        ("eks_cluster", "subnets", text(format!("[{}0]", full("0,")))),
        ("eks_cluster", "subnets", text(format!("[{}0]", full("{'':''},")))),
        ("eks_cluster", "tags", text(full("= "))),
        // No one of these texts is over the limit.
        ("eks_cluster", "access_entries", format!("[{}]", numbered(900, |_| text(entry.clone())))),
        ("eks_addon", "configuration", text(format!("{{\"a\": [{}0]}}", full("[0],")))),
        ("eks_addon", "configuration", text(format!("a:\n{}", full("- - - 0\n")))),
    ];
    for (module, member, value) in cases {
        run_with(&world, module, member, &value).failure("invalid_input").assert_msg(TOO_MANY);
    }
    let hidden = format!("\"{}\"", r"a\u002c".repeat(60_000));
    run_with(&world, "eks_cluster", "subnets", &hidden).failure("invalid_input").assert_msg(TOO_MANY);
    let document = text("- 0\n".repeat(11_000));
    run_with(&world, "eks_addon", "configuration", &document).assert_msg("more than 10,000 values");
}

#[test]
fn yaml_aliases_cannot_multiply_a_configuration() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", numbered(9, |_| format!("*a{}", n - 1)));
    let bomb = format!("a0: &a0 [x]\n{}", (1..=30).map(level).collect::<String>());
    run_with(&World::new(), "eks_addon", "configuration", &json!(bomb).to_string()).failure("invalid_input");
}

#[test]
fn long_text_is_refused_in_a_short_message() {
    let world = World::new();
    let cases = [
        ("name", full("a")),
        ("state", full("é")),
        ("wait_timeout", full("1_")),
        ("region", full("a")),
        ("endpoint_url", full("a")),
        ("tags", full(",")),
        ("tags", full("{'a':")),
        ("aws_ca_bundle", full("${")),
        ("aws_ca_bundle", "$PATH".repeat(800)),
        (&full("a"), String::new()),
    ];
    for (member, value) in cases {
        let outcome = run_with(&world, "s3_state_bucket", member, &json!(value).to_string());
        assert!(outcome.failure("invalid_input").stdout.len() < 2000);
    }
}

#[test]
fn the_most_values_allowed_fit_under_the_cap() {
    let world = World::new();
    world.active_cluster("prod");
    let nested = format!("{}0{}", "{\"\":".repeat(59), "}".repeat(59));
    let objects = format!("{{\"a\": [{}]}}", numbered(830, |_| nested.clone()));
    run_with(&world, "eks_cluster_info", "aws_config", &objects).success();
    run_with(&world, "eks_addon", "configuration", &objects).failure("invalid_input");
    let objects = format!("{{\"a\": [{}]}}", numbered(82, |_| nested.clone()));
    run_with(&world, "eks_addon", "configuration", &objects).success();
    run_with(&world, "eks_addon", "configuration", &json!(objects).to_string()).success();

    let tags = format!("{{{}}}", numbered(49_000, |n| format!("\"{n}\":0")));
    run_with(&world, "eks_cluster", "tags", &tags).failure("invalid_input");
}

/// A module, an argument, and the most items that it takes.
const LISTS: &[(&str, &str, usize)] = &[
    ("eks_addon", "pod_identity_associations", 100),
    ("eks_capability", "configuration.ack.disabled_services", 200),
    ("eks_capability", "configuration.argo_cd.network_access.vpce_ids", 100),
    ("eks_capability", "configuration.argo_cd.rbac_role_mappings", 100),
    ("eks_cluster", "access_entries", 3000),
    ("eks_cluster", "public_access_cidrs", 40),
    ("eks_cluster", "remote_network_config.remote_node_networks", 1),
    ("eks_cluster", "remote_network_config.remote_pod_networks", 1),
    ("eks_cluster_info", "regions", 100),
    ("eks_iam_role", "hosted_zones", 100),
    ("eks_iam_role", "managed_policies", 100),
    ("eks_iam_role", "presets", 100),
    ("eks_iam_role", "service_accounts", 300),
    ("eks_karpenter", "security_groups", 100),
    ("eks_karpenter", "subnets", 100),
    ("eks_nodegroup", "instance_types", 100),
    ("eks_nodegroup", "launch_settings.security_groups", 15),
    ("eks_nodegroup", "node_repair_config.node_repair_config_overrides", 200),
    ("eks_nodegroup", "remote_access.source_sg", 100),
    ("eks_nodegroup", "subnets", 100),
    ("eks_platform", "access_entries", 2000),
    ("eks_platform", "addons", 500),
    ("eks_platform", "capabilities", 100),
    ("eks_platform", "fargate_profiles", 500),
    ("eks_platform", "identity_providers", 100),
    ("eks_platform", "nodegroups", 500),
    ("eks_platform", "pod_identity_associations", 2000),
    ("eks_platform", "service_accounts", 500),
    ("eks_platform", "subnets", 100),
    ("eks_platform", "unmanaged", 1000),
    ("fargate_profile", "subnets", 100),
];

#[test]
fn a_list_or_a_map_that_is_too_long_is_refused_before_any_request() {
    let world = World::new();
    let refuses = |module: &str, path: &str, value: Value, says: &str| {
        let mut args = world.module(module).flag("--schema").run()["examples"][0].clone();
        *path.split('.').fold(&mut args, |outer, name| &mut outer[name]) = value;
        let run = capped(&world, module).diff().args(args).run().failure("invalid_input").assert_msg(says);
        assert_eq!(run.requests(), [""; 0]);
    };
    for (module, path, most) in LISTS {
        let says = format!("`{path}` must have at most {most} item");
        refuses(module, path, json!(vec!["a"; most + 1]), &says);
    }
    let mappings = json!([{"role": "ADMIN", "identities": vec!["a"; 1001]}]);
    refuses("eks_capability", "configuration.argo_cd.rbac_role_mappings", mappings, "at most 1000");

    let map = |count: usize| (0..count).map(|n| (format!("k{n}"), "v")).collect::<Value>();
    refuses(
        "fargate_profile",
        "selectors",
        json!([{"namespace": "a", "labels": map(21)}]),
        "at most 20 labels",
    );
    refuses("fargate_profile", "selectors", json!(vec![json!({"namespace": "a"}); 24_000]), "at most 100");
    refuses("eks_cluster", "tags", map(51), "AWS allows 50");
    refuses("eks_karpenter", "tags", map(48), "room for 47");
    let kubelet = json!({"clusterDNS": vec!["10.0.0.10"; 3000]});
    refuses("eks_nodegroup", "launch_settings.kubelet", kubelet, "is over 32768 bytes");
    // Not JSON, so the messages show that it was measured before it was parsed.
    let policy = format!("[{}", "0".repeat(62_000));
    refuses("eks_iam_role", "inline_policies", json!({"p": policy}), "more than the 10240 characters");
    refuses("eks_pod_identity_association", "policy", json!(policy), "is over 20480 bytes");
}

#[test]
fn as_many_access_entries_as_a_cluster_may_have_are_accepted() {
    let policies = json!([{"policy": "AmazonEKSEditPolicy", "namespaces": ["web", "jobs"]}]);
    let entry = |n| json!({"principal_arn": format!("{POD_ROLE}{n}"), "kubernetes_groups": ["a"], "policies": policies});
    let entries: Vec<Value> = (0..3000).map(entry).collect();
    let args =
        json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "access_entries": entries});
    let plan = capped(&World::new(), "eks_cluster").args(args).run().assert_changed();
    assert!(plan.operations().len() > 3000);
}

#[test]
fn a_large_reply_gives_a_result_or_a_refusal() {
    let world = World::new();
    world.active_cluster("prod");
    let reply = |count, item: &str| format!(r#"{{"cluster": {{"new": [{}0]}}}}"#, item.repeat(count));
    let long = format!("\"{}\",", "a".repeat(1000));
    // A reply that is past a limit is asked for again, and the second is sound.
    for (body, logged) in [
        (reply(8000, &long), "larger than 4 MiB"),
        (reply(1 << 20, "0,"), "more than 50,000 values"),
        (reply(4000, &long), ""),
        (reply(24_000, r#"{"a":0},"#), ""),
    ] {
        world.inject(Fault::Body(body).on("DescribeCluster"));
        let run =
            capped(&world, "eks_cluster_info").args(json!({"name": "prod"})).env("CONVERGE_LOG", "warn");
        let run = run.allow_stderr().run().success();
        assert!(run.stderr.contains(logged) && run.stderr.is_empty() == logged.is_empty(), "{}", run.stderr);
    }
}

#[test]
fn a_setting_that_names_a_dead_pipe_or_an_endless_file_is_an_error() {
    let world = World::with(converge_sim::Config { tls: true, ..converge_sim::Config::fast() });
    assert!(world.command("mkfifo").arg("pipe").status().unwrap().success());
    for file in ["pipe", "/dev/zero"] {
        for (variable, said) in [("SSL_CERT_FILE", "SSL_CERT_FILE"), ("AWS_CA_BUNDLE", "CA bundle")] {
            let run = capped(&world, "eks_cluster").args(harmless(json!({}))).env(variable, file).run();
            assert!(run.assert_msg(said).failed());
        }
    }
}
