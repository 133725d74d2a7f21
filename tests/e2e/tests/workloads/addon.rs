//! An add-on's life, versions and configuration.

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Value, World, json, merged};

use crate::workloads::addon_identity::owned;
use crate::workloads::{ADDON, OTHER_ROLE, addon, prod, prod_with_group, sent, upgrade};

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
fn vpc_cni_moves_one_minor_at_a_time_and_a_killed_walk_is_finished() {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.31"}));
    world.active_addon("prod", "vpc-cni", json!({"serviceAccountRoleArn": POD_ROLE}));
    let sent_since = |mark| -> Vec<String> {
        let writes = world.calls_since(mark).into_iter().filter(|call| call.is_write);
        writes
            .map(|call| {
                format!("{:.6} {}", call.body["addonVersion"].to_string(), call.body["configurationValues"])
            })
            .collect()
    };

    let (mark, up) =
        (world.mark(), addon("vpc-cni", json!({"version": "latest", "configuration": "env: {}"})));
    let hang = world.inject(Fault::HangAfter.on("UpdateAddon"));
    let running = world.module(ADDON).args(&up).spawn();
    hang.wait_for_hit();
    running.kill();
    assert_eq!(world.run(ADDON, &up).assert_changed()["service_account_role_arn"], POD_ROLE);
    assert_eq!(sent_since(mark), ["\"v1.19 null", "\"v1.20 null", "\"v1.21 \"env: {}\""]);

    let mark = world.mark();
    world.converges_as_planned(
        ADDON,
        addon(
            "vpc-cni",
            json!({"version": "v1.19.6-eksbuild.7", "configuration": {}, "allow_downgrade": true}),
        ),
    );
    assert_eq!(sent_since(mark), ["\"v1.20 \"{}\"", "\"v1.19 \"{}\""]);
}

#[test]
fn two_runs_at_once_create_it_once_and_update_it_once() {
    let world = prod();
    for (version, op, write) in
        [("default", Op::AddonCreate, "CreateAddon"), ("latest", Op::AddonUpdate, "UpdateAddon")]
    {
        let associations = [owned("aws-node", POD_ROLE)];
        let args = addon("vpc-cni", json!({"version": version, "pod_identity_associations": associations}));
        world.clear_calls();
        world.hold(op);
        let hang = world.inject(Fault::Hang.on(write).times(2));
        let runs = [(); 2].map(|()| world.module(ADDON).args(&args).spawn());
        world.wait_until("both are about to write", || hang.hits() == 2);
        hang.release();
        world.wait_until("one is turned away", || {
            world.calls_to(write).iter().any(|call| call.error_code.is_some())
        });
        world.release(op);
        let changed = runs.map(|running| running.wait().success().changed());
        assert!(changed[0] != changed[1] && world.writes() == [write], "{changed:?} {:?}", world.writes());
    }
}

#[test]
fn an_update_in_flight_is_waited_out_though_the_old_value_is_the_wanted_one() {
    let world = prod();
    world.active_addon("prod", "vpc-cni", json!({}));
    world.hold(Op::AddonUpdate);
    world.eks("POST", "/clusters/prod/addons/vpc-cni/update", json!({"serviceAccountRoleArn": POD_ROLE}));
    world.finish(Op::StatusLag);
    let running =
        world.module(ADDON).args(addon("vpc-cni", json!({"purge_service_account_role": true}))).spawn();
    world.wait_for_calls("DescribeUpdate", 2);
    world.release(Op::AddonUpdate);
    assert!(running.wait().assert_changed()["service_account_role_arn"].is_null());
}

#[test]
fn latest_is_by_number_and_going_back_needs_consent() {
    let world = prod_with_group(json!({}));
    world.set_empty_pages(true);
    let at = |version| addon("coredns", json!({"version": version}));
    assert_eq!(world.converges_as_planned(ADDON, at("Latest"))["addon_version"], "v1.12.4-eksbuild.10");
    assert!(world.unchanged(ADDON, at("default")).converged());
    world.refuses(ADDON, at("v1.12.4-eksbuild.2"), "refused").assert_msg("`allow_downgrade: true`");
    let back = world.converges_as_planned(ADDON, merged(at("default"), json!({"allow_downgrade": true})));
    assert_eq!(back.assert_warning("goes back")["addon_version"], "v1.12.4-eksbuild.2");
}

#[test]
fn a_minimum_gets_the_lowest_version_that_meets_it_and_a_newer_one_is_no_drift() {
    let world = prod();
    let at = |version| addon("vpc-cni", json!({"version": version}));
    assert_eq!(world.converges(ADDON, at(">=v1.19"))["addon_version"], "v1.19.6-eksbuild.7");
    assert_eq!(world.converges(ADDON, at(">=1.20.1"))["addon_version"], "v1.20.4-eksbuild.2");
    assert_eq!(world.unchanged(ADDON, at(">=v1.19")).requests(), ["DescribeAddon"]);
    world.refuses(ADDON, at(">=v9"), "not_found");
    world.run(ADDON, at(">=")).failure("invalid_input");
}

#[test]
fn a_role_that_iam_does_not_show_yet_is_tried_again() {
    let world = prod();
    for (call, role) in [("CreateAddon", POD_ROLE), ("UpdateAddon", OTHER_ROLE)] {
        let lag =
            Fault::error(400, "InvalidParameterException", "Trust policy of the role provided is invalid.");
        world.inject(lag.on(call));
        let args = addon("vpc-cni", json!({"pod_identity_associations": [owned("aws-node", role)]}));
        assert_eq!(world.converges(ADDON, args).writes(), [call]);
    }
}

#[test]
fn default_follows_the_cluster_even_while_its_upgrade_is_under_way() {
    let world = prod();
    world.active_addon("prod", "kube-proxy", json!({}));
    let args = addon("kube-proxy", json!({"version": "default", "wait": false}));
    assert_eq!(world.unchanged(ADDON, &args).requests().len(), 3);
    world.clear_calls();

    world.hold(Op::ClusterUpgrade);
    world.eks("POST", "/clusters/prod/updates", json!({"version": "1.34"}));
    world.finish(Op::StatusLag);
    let running = world.module(ADDON).args(&args).spawn();
    world.wait_for_calls("DescribeCluster", 3);
    world.release(Op::ClusterUpgrade);
    assert_eq!(sent(&running.wait().assert_changed(), "UpdateAddon")["addonVersion"], "v1.34.0-eksbuild.4");
}

#[test]
fn a_name_or_a_version_that_eks_does_not_offer_is_refused_before_any_write() {
    let world = prod();
    world.refuses(ADDON, addon("core-dns", json!({})), "not_found").assert_msg("no add-on named");
    world.active_addon("prod", "kube-proxy", json!({}));
    let at = |version| addon("kube-proxy", json!({"version": version, "tags": {"a": "1"}}));
    for version in ["1.33.1", "v1.33.9-eksbuild.4"] {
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
    world.inject(Fault::Deny.on("DescribeAddonVersions").always());
    let created = world.converges(ADDON, addon("vpc-cni", json!({"version": "v1.19.6-eksbuild.7"})));
    created.assert_warning("eks:DescribeAddonVersions is denied");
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
        (
            json!({"service_account_role_arn": POD_ROLE, "purge_service_account_role": true}),
            "exclude each other",
        ),
        (json!({"namespace_config": {"namespace": "Kube System"}}), "`namespace_config.namespace`"),
        (json!({"pod_identity_associations": [{"service_account": "a"}]}), "role_arn"),
        (
            json!({"pod_identity_associations": [owned("a", POD_ROLE), owned("a", OTHER_ROLE)]}),
            "gives a two roles",
        ),
        (json!({"configuration": {"a": vec![1; 5_000]}}), "at most 256 KiB and 5000 values"),
        (json!({"configuration": [1]}), "`configuration`"),
        (json!({"configuration": "replicaCount=3"}), "must hold an object"),
        (json!({"configuration": "token: hunter2hunter2\n  b: [1"}), "not JSON or YAML"),
        (json!({"configuration": "a: 1\na: 2"}), "not JSON or YAML"),
        (json!({"configuration": "[".repeat(9_000)}), "not JSON or YAML"),
        (json!({"configuration": "[".repeat(60_000)}), "values"),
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

#[test]
fn a_failed_ones_settings_are_returned_if_another_run_creates_the_successor() {
    let world = prod();
    let old =
        json!({"configuration": {"env": {"WARM_IP_TARGET": "5"}}, "service_account_role_arn": POD_ROLE});
    world.fail_next(Op::AddonCreate);
    assert!(world.run(ADDON, addon("vpc-cni", old.clone())).failed());

    let args = addon("vpc-cni", json!({"service_account_role_arn": OTHER_ROLE}));
    let hang = world.inject(Fault::Hang.on("CreateAddon"));
    let running = world.module(ADDON).args(&args).spawn();
    hang.wait_for_hit();
    assert_eq!(world.run(ADDON, &args).writes(), ["CreateAddon"]);
    hang.release();
    let run = running.wait().assert_changed();
    assert_eq!((&run["carried_over"]["configuration"], run.converged()), (&old["configuration"], false));
}

#[test]
fn overwrite_on_create_leaves_edits_in_the_cluster_to_later_updates() {
    let world = prod();
    for (version, call, told) in
        [("default", "CreateAddon", "OVERWRITE"), ("latest", "UpdateAddon", "PRESERVE")]
    {
        let args = addon("vpc-cni", json!({"version": version, "resolve_conflicts": "OVERWRITE_ON_CREATE"}));
        assert_eq!(sent(&world.converges_as_planned(ADDON, args), call)["resolveConflicts"], told);
    }
}
