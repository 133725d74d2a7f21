//! An add-on's life, versions and configuration.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Value, World, json};

use crate::{ADDON, OTHER_ROLE, addon, prod, prod_with_group, sent, upgrade};

#[test]
fn is_created_with_every_option_and_deleted() {
    let world = prod();
    let args = addon(
        "vpc-cni",
        json!({
            "version": "v1.19.6-eksbuild.7", "configuration": {"env": {"WARM_IP_TARGET": "5"}},
            "service_account_role_arn": POD_ROLE, "resolve_conflicts": "overwrite", "tags": {"costCenter": "7"},
        }),
    );
    let created = world.converges_as_planned(ADDON, &args);
    let expected = json!({
        "addonName": "vpc-cni", "addonVersion": "v1.19.6-eksbuild.7", "serviceAccountRoleArn": POD_ROLE,
        "configurationValues": r#"{"env":{"WARM_IP_TARGET":"5"}}"#, "resolveConflicts": "OVERWRITE",
        "tags": {"costCenter": "7"},
    });
    assert_eq!(sent(&created, "CreateAddon"), expected);
    assert!(created.converged() && created["status"] == "ACTIVE", "{created}");
    for same in
        [args, addon("vpc-cni", json!({})), addon("vpc-cni", json!({"resolve_conflicts": "PRESERVE"}))]
    {
        assert_eq!(world.unchanged(ADDON, same).requests(), ["DescribeAddon"]);
    }

    for (preserve, expected) in [(true, "true"), (false, "false")] {
        world.run(ADDON, addon("vpc-cni", json!({}))).success();
        world.converges_as_planned(ADDON, addon("vpc-cni", json!({"state": "absent", "preserve": preserve})));
        assert_eq!(
            world.calls_to("DeleteAddon").last().unwrap().params.get("preserve").unwrap_or(&json!("false")),
            expected
        );
        assert_eq!(world.addon("prod", "vpc-cni"), None);
    }
}

#[test]
fn configuration_is_compared_by_meaning_and_sent_as_written() {
    let world = prod_with_group(json!({}));
    let with = |configuration: Value| addon("coredns", json!({"configuration": configuration}));
    let yaml = "# three of them\nreplicaCount: 3\npodLabels: {a: '1', b: x}\nautoScaling:\n  enabled: true\n";
    assert_eq!(world.converges(ADDON, with(yaml.into()))["configuration_values"], yaml);
    let object =
        json!({"autoScaling": {"enabled": true}, "podLabels": {"b": "x", "a": "1"}, "replicaCount": 3.0});
    let templated =
        "{'autoScaling': {'enabled': True}, 'podLabels': {'b': 'x', 'a': '1'}, 'replicaCount': 3}";
    for same in [object.clone(), format!("{object:#}").into(), templated.into(), "".into()] {
        world.unchanged(ADDON, with(same));
    }
    // The text "1" is not the number 1.
    world.converges_as_planned(ADDON, with(yaml.replace("'1'", "1").into()));
    assert_eq!(world.converges_as_planned(ADDON, with(json!({})))["configuration_values"], "{}");
    world.unchanged(ADDON, with("# nothing\n".into()));

    world.active_addon("prod", "vpc-cni", json!({}));
    world.unchanged(ADDON, addon("vpc-cni", json!({"configuration": {}})));
}

#[test]
fn an_update_keeps_what_it_was_not_given() {
    let world = prod();
    let old = json!({"addonVersion": "v1.19.6-eksbuild.7", "serviceAccountRoleArn": POD_ROLE, "configurationValues": "env: {}"});
    world.active_addon("prod", "vpc-cni", old);
    let state = |extra| {
        let updated = world.converges_as_planned(ADDON, addon("vpc-cni", extra));
        ["addon_version", "service_account_role_arn", "configuration_values"]
            .map(|name| updated[name].clone())
    };
    assert_eq!(state(json!({"configuration": "init: {}"})), ["v1.19.6-eksbuild.7", POD_ROLE, "init: {}"]);
    assert_eq!(
        state(json!({"service_account_role_arn": OTHER_ROLE})),
        ["v1.19.6-eksbuild.7", OTHER_ROLE, "init: {}"]
    );
    assert_eq!(state(json!({"version": "default"})), ["v1.20.4-eksbuild.2", OTHER_ROLE, "init: {}"]);
    let tagged = world.converges_as_planned(ADDON, addon("vpc-cni", json!({"tags": {"a": "1"}})));
    assert_eq!(tagged.writes(), ["TagResource"]);
}

#[test]
fn latest_is_by_number_and_going_back_is_warned_of() {
    let world = prod_with_group(json!({}));
    world.set_empty_pages(true);
    let at = |version| world.converges_as_planned(ADDON, addon("coredns", json!({"version": version})));
    assert_eq!(at("Latest")["addon_version"], "v1.12.4-eksbuild.10");
    assert_eq!(at("default").assert_warning("goes back")["addon_version"], "v1.12.4-eksbuild.2");
}

#[test]
fn default_follows_the_cluster_even_while_its_upgrade_is_under_way() {
    let world = prod();
    world.active_addon("prod", "kube-proxy", json!({}));
    let args = addon("kube-proxy", json!({"version": "default", "wait": false}));
    assert_eq!(world.unchanged(ADDON, &args).requests().len(), 4);
    world.clear_calls();

    world.hold(Op::ClusterUpgrade);
    world.hold(Op::StatusLag);
    world.eks("POST", "/clusters/prod/updates", json!({"version": "1.34"}));
    let running = world.module(ADDON).args(&args).spawn();
    world.wait_for_calls("DescribeUpdate", 2);
    world.release(Op::ClusterUpgrade);
    assert_eq!(sent(&running.wait().assert_changed(), "UpdateAddon")["addonVersion"], "v1.34.0-eksbuild.4");
}

#[test]
fn a_name_or_a_version_that_eks_does_not_offer_is_refused_before_any_write() {
    let world = prod();
    world.refuses(ADDON, addon("core-dns", json!({})), "not_found").assert_msg("no add-on named");
    world.active_addon("prod", "kube-proxy", json!({}));
    let at = |version| addon("kube-proxy", json!({"version": version, "tags": {"a": "1"}}));
    for version in ["1.33.0", "v1.32.0-eksbuild.4"] {
        world.refuses(ADDON, at(version), "not_found").assert_msg("newest: v1.33.1-eksbuild.2");
    }
    let ahead = at("v1.34.0-eksbuild.4");
    world.run(ADDON, &ahead).failure("not_found").assert_msg("newer control plane").assert_no_write();
    world.check(ADDON, &ahead).assert_changed().assert_warning("earlier task");
    upgrade(&world);
    world.converges_as_planned(ADDON, &ahead);
}

#[test]
fn only_default_and_latest_need_the_catalogue() {
    let world = prod();
    world.inject(Fault::error(403, "AccessDeniedException", "no").on("DescribeAddonVersions").always());
    world.converges(ADDON, addon("vpc-cni", json!({"version": "v1.19.6-eksbuild.7"})));
    world.refuses(ADDON, addon("vpc-cni", json!({"version": "latest"})), "access_denied");
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = prod();
    let cases = [
        (json!({"name": "../coredns"}), "`name`"),
        (json!({"version": "v1 2"}), "`version`"),
        (json!({"resolve_conflicts": "MERGE"}), "OVERWRITE"),
        (json!({"service_account_role_arn": "dns"}), "IAM role"),
        (json!({"configuration": [1]}), "`configuration`"),
        (json!({"configuration": "replicaCount=3"}), "must hold an object"),
        (json!({"configuration": "token: hunter2hunter2\n  b: [1"}), "not JSON or YAML"),
        (json!({"configuration": "a: 1\na: 2"}), "not JSON or YAML"),
        (json!({"configuration": "[".repeat(9_000)}), "not JSON or YAML"),
        (json!({"configuration": "[".repeat(50_000)}), "more than 10,000 values"),
    ];
    for (extra, says) in cases {
        let refused = world.run(ADDON, addon("coredns", extra)).failure("invalid_input").assert_msg(says);
        assert!(refused.calls.is_empty() && !refused.stdout.contains("hunter2"), "{refused}");
    }
}

#[test]
fn a_configuration_that_eks_refuses_ends_with_its_reason() {
    let refused =
        prod().run(ADDON, addon("vpc-cni", json!({"configuration": {"replicas": 2}}))).failure("aws");
    assert!(!refused.assert_msg("$.replicas: is not defined").changed());
}

#[test]
fn check_mode_passes_in_an_empty_account() {
    let world = World::new();
    let args = addon("coredns", json!({"version": "latest"}));
    let planned = world.check(ADDON, &args).assert_changed().assert_warning("cluster prod does not exist");
    assert_eq!(
        (&planned["addon_name"], planned.result.get("addon_version")),
        (&json!("coredns"), Some(&Value::Null))
    );
    world.run(ADDON, &args).failure("not_found").assert_no_write();
    world.unchanged(ADDON, addon("coredns", json!({"state": "absent"})));
}
