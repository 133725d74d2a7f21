//! Changes that IAM's limits would stop partway.

use converge_e2e::{Fault, binary};

use super::*;

fn sized(effect: &str, characters: usize) -> Value {
    document(&[json!({"Effect": effect, "Action": "s3:GetObject", "Resource": "x".repeat(characters)})])
}

fn with_inline(policies: Value) -> Value {
    role("pod_identity", json!({"inline_policies": policies, "purge_policies": true}))
}

#[test]
fn a_deny_is_not_removed_to_make_room() {
    let world = World::new();
    world.converges(ROLE, with_inline(json!({"guard": sized("Deny", 6000)})));
    world.refuses(ROLE, with_inline(json!({"new": sized("Allow", 10_240)})), "invalid_input");
    world
        .refuses(ROLE, with_inline(json!({"new": sized("Allow", 6000)})), "refused")
        .assert_msg("the Deny in guard");
    let beside = role(
        "pod_identity",
        json!({"inline_policies": {"a": sized("Allow", 10), "b": sized("Allow", 6000)}}),
    );
    world.refuses(ROLE, beside, "refused").assert_msg("IAM allows 10240");
}

#[test]
fn two_inline_policies_trade_sizes() {
    let world = World::new();
    for [a, b] in [[1000, 8000], [8000, 1000], [1000, 8000]] {
        world
            .converges_as_planned(ROLE, with_inline(json!({"a": sized("Allow", a), "b": sized("Allow", b)})));
    }
}

#[test]
fn managed_policies_make_room_only_by_one_that_denies_nothing() {
    let world = World::new();
    let arn = |number: usize| format!("arn:aws:iam::{ACCOUNT}:policy/p{number:02}");
    (1..=11).for_each(|number| world.add_managed_policy(&arn(number)));
    world.add_managed_policy_with(&arn(0), &sized("Deny", 1));
    let with = |numbers: std::ops::Range<usize>| {
        role(
            "pod_identity",
            json!({"managed_policies": numbers.map(arn).collect::<Vec<_>>(), "purge_policies": true}),
        )
    };
    world.refuses(ROLE, with(0..11), "refused").assert_msg("quota is 10");
    world.converges(ROLE, with(0..10));
    world.refuses(ROLE, with(1..11), "refused").assert_msg("the Deny in");
    let swapped = world.converges_as_planned(ROLE, with(2..11));
    assert_eq!(swapped.operations(), ["DetachRolePolicy", "AttachRolePolicy", "DetachRolePolicy"]);
    assert!(swapped["actions"][2]["summary"].as_str().unwrap().contains("p00"), "{swapped}");
}

#[test]
fn a_trust_policy_or_a_tag_that_iam_would_refuse_stops_the_run_first() {
    let world = with_prod();
    world.converges(ROLE, irsa("prod", &["api"]));
    let names: Vec<String> = (0..80).map(|number| format!("api-{number}")).collect();
    let many = irsa("prod", &names.iter().map(String::as_str).collect::<Vec<_>>());
    let boundary = json!({"permissions_boundary": S3_READER});
    world.refuses(ROLE, merged(many, &boundary), "refused").assert_msg("quota is 2048");
    let tagged = merged(irsa("prod", &["job"]), json!({"tags": {"owners": "a,b"}}));
    world.refuses(ROLE, merged(tagged, boundary), "invalid_input").assert_msg("owners");
}

#[test]
fn an_old_boundary_holds_until_the_policies_are_done() {
    let world = World::new();
    let wide = "arn:aws:iam::aws:policy/AdministratorAccess";
    world.converges(
        ROLE,
        role("pod_identity", json!({"permissions_boundary": S3_READER, "managed_policies": [wide]})),
    );
    let with = |boundary: &str| {
        role("pod_identity", json!({"permissions_boundary": boundary, "purge_policies": true}))
    };
    world.refuses(ROLE, with("arn:aws:iam::aws:policy/Mistyped"), "not_found");
    world.inject(Fault::Deny.on("DetachRolePolicy").always());
    world.run(ROLE, with(wide)).failure("access_denied");
    assert_eq!(world.role("app").unwrap()["boundary"], S3_READER);
}

#[test]
fn the_largest_arguments_get_an_answer_under_a_memory_cap() {
    let world = with_prod();
    let capped = |module: &str, args: Value| {
        let shell = world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0" "$@""#);
        shell.flag(binary(module)).diff().args(args).run()
    };
    let policies = |count: usize, values: usize| -> Value {
        (0..count).map(|number| (format!("p{number}"), allowing(vec!["a"; values]).to_string())).collect()
    };
    for (count, values) in [(50, 9900), (4, 9900), (2000, 1)] {
        let run = capped(ROLE, with_inline(policies(count, values))).failure("invalid_input");
        assert_eq!(run.requests(), [""; 0]);
    }
    capped(ROLE, with_inline(policies(1, 2500))).assert_changed();
    let names: Vec<String> = (0..300).map(|number| format!("{number}{}*", "a".repeat(240))).collect();
    capped(ROLE, irsa("prod", &names.iter().map(String::as_str).collect::<Vec<_>>())).failure("refused");

    let account = json!({"cluster_name": "prod", "namespace": "web", "service_account": "api"});
    let policy = json!({"policy": allowing(vec!["a"; 40_000]).to_string()});
    capped("eks_pod_identity_association", merged(account, policy)).failure("invalid_input");
    let groups: Vec<String> = (0..15_000).map(|number| format!("g{number}")).collect();
    let principal = format!("arn:aws:iam::{ACCOUNT}:role/ops");
    let entry = json!({"cluster_name": "prod", "principal_arn": principal, "kubernetes_groups": groups});
    capped("eks_access_entry", entry).assert_changed();
}
