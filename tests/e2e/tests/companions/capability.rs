//! Capabilities, and their roles.

use converge_e2e::network::*;
use converge_e2e::{Op, Value, json, merged};

use super::prod;

const MODULE: &str = "eks_capability";
const CENTER: &str = "arn:aws:sso:::instance/ssoins-0123456789abcdef";

fn task(extra: Value) -> Value {
    merged(json!({"cluster_name": "prod", "name": "main", "wait": true}), extra)
}

fn argo(config: Value) -> Value {
    task(json!({"configuration": {"argo_cd": config}}))
}

fn mapping(role: &str, ids: &[&str]) -> Value {
    let identities: Vec<Value> = ids.iter().map(|id| json!({"type": "SSO_GROUP", "id": id})).collect();
    json!({"role": role, "identities": identities})
}

#[test]
fn argo_cd_is_created_changed_and_deleted_and_its_role_goes_last() {
    let world = prod();
    let role = json!({"name": "argo", "purpose": "capability"});
    let arn = world.converges("eks_iam_role", &role)["arn"].clone();
    let trust = json!([{
        "Sid": "ConvergeCapability", "Effect": "Allow", "Principal": {"Service": "capabilities.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
    }]);
    let mut stored = world.role("argo").unwrap()["trust"]["Statement"].take();
    stored[0]["Action"].as_array_mut().unwrap().sort_by_key(Value::to_string);
    assert_eq!(stored, trust);

    let config = json!({
        "aws_idc": {"idc_instance_arn": CENTER}, "network_access": {"vpce_ids": ["vpce-a", "vpce-b"]},
        "rbac_role_mappings": [mapping("ADMIN", &["ann", "bob"]), mapping("VIEWER", &["all"])],
    });
    let creation =
        merged(argo(config), json!({"type": "ARGOCD", "role_arn": arn, "tags": {"costCenter": "7"}}));
    let created = world.converges_as_planned(MODULE, &creation);
    assert_eq!((&created["status"], &created["tags"]), (&json!("ACTIVE"), &json!({"costCenter": "7"})));
    assert_eq!(world.unchanged(MODULE, &creation).requests(), ["DescribeCapability"]);
    world.unchanged(MODULE, task(json!({"configuration": created["configuration"]})));

    let change = argo(json!({
        "rbac_role_mappings": [mapping("ADMIN", &["bob"]), mapping("ADMIN", &["cy"])], "network_access": {"vpce_ids": []},
    }));
    let plan = world.module(MODULE).args(&change).check().flag("--output").flag("text").raw().run().stdout;
    for cost in ["opens Argo CD to the internet", "takes away 2 role mappings"] {
        assert!(plan.contains(cost), "{plan}");
    }
    assert_eq!(world.converges_as_planned(MODULE, &change).writes(), ["UpdateCapability"; 2]);
    let mut stored = world.capability("prod", "main").unwrap()["configuration"]["argoCd"].take();
    stored["rbacRoleMappings"][0]["identities"]
        .as_array_mut()
        .unwrap()
        .sort_by_key(|it| it["id"].to_string());
    assert_eq!(stored["rbacRoleMappings"], json!([mapping("ADMIN", &["bob", "cy"])]));
    assert_eq!(stored["networkAccess"]["vpceIds"], json!([]));
    world.refuses(MODULE, argo(json!({"namespace": "other"})), "immutable").assert_msg("argo_cd.namespace");

    let removal = merged(role, json!({"state": "absent"}));
    world.refuses("eks_iam_role", &removal, "refused").assert_msg("capability main of cluster prod");
    world.converges_as_planned(MODULE, task(json!({"state": "absent"})));
    assert!(world.capability("prod", "main").is_none());
    world.converges("eks_iam_role", removal);
}

#[test]
fn a_new_role_is_retried_and_an_update_leaves_the_rest() {
    let world = prod();
    let ack = |config: Value| json!({"configuration": {"ack": config}});
    let creation = merged(
        ack(json!({"disabled_services": ["s3", "iam"]})),
        json!({"type": "ACK", "role_arn": POD_ROLE}),
    );
    world.hide_role(POD_ROLE, 1);
    world.run(MODULE, task(creation)).assert_changed();
    assert_eq!(world.calls_to("CreateCapability").len(), 2);

    let change = task(merged(ack(json!({"enable_cross_namespace": true})), json!({"role_arn": NODE_ROLE})));
    world.fail_next(Op::CapabilityUpdate);
    world.run(MODULE, &change).failure("resource_failed");
    let changed = world.converges_as_planned(MODULE, &change).assert_warning("an earlier try");
    assert_eq!(changed["role_arn"], NODE_ROLE);
    let expected = json!({"enable_cross_namespace": true, "disabled_services": ["iam", "s3"]});
    assert_eq!(changed["configuration"]["ack"], expected);
}

#[test]
fn what_cannot_work_fails_before_any_write() {
    let world = prod();
    world.active_capability("prod", "theirs");
    world.active_cluster_with("old", json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    let of = |kind: &str, extra: Value| task(merged(json!({"type": kind, "role_arn": POD_ROLE}), extra));
    for (args, kind, words) in [
        (of("ACK", json!({})), "refused", "capability theirs"),
        (of("ARGOCD", json!({})), "not_found", "`configuration.argo_cd.aws_idc`"),
        (of("FLUX", json!({})), "invalid_input", "ACK, ARGOCD, KRO"),
        (of("KRO", json!({"configuration": {"ack": {}}})), "invalid_input", "for the type ACK"),
        (
            of("ACK", json!({"configuration": {"ack": {"disabled_services": ["S3"]}}})),
            "invalid_input",
            "disabled_services[0]",
        ),
        (
            argo(json!({"rbac_role_mappings": [mapping("ADMIN", &["ann@example.com"])]})),
            "invalid_input",
            "group's id",
        ),
    ] {
        world.refuses(MODULE, args, kind).assert_msg(words);
    }
    let in_old = of("KRO", json!({"cluster_name": "old"}));
    world.check(MODULE, &in_old).success().assert_warning("API_AND_CONFIG_MAP");
    world.run(MODULE, in_old).failure("not_found").assert_no_write();

    let world = world.moved_to("us-gov-west-1");
    world.active_cluster("prod");
    world.unchanged(MODULE, task(json!({"state": "absent"})));
    world.refuses(MODULE, of("KRO", json!({})), "refused").assert_msg("no capabilities in us-gov-west-1");
}

#[test]
fn a_run_without_wait_leaves_the_creation_to_the_next_which_reports_its_failure() {
    let world = prod();
    let args = task(json!({"type": "KRO", "role_arn": POD_ROLE, "wait": false}));
    world.hold(Op::CapabilityCreate);
    let started = world.run(MODULE, &args).assert_changed();
    assert!(!started.converged() && started["status"] == "CREATING", "{started}");
    assert!(!world.run(MODULE, &args).assert_unchanged().converged());
    world.fail_next_with(Op::CapabilityCreate, "AccessDenied", "Unauthorized");
    world.release(Op::CapabilityCreate);
    world.refuses(MODULE, &args, "resource_failed").assert_msg("AccessDenied");
    world.converges(MODULE, task(json!({"state": "absent"})));
}
