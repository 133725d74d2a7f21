//! An add-on's role, pod identity associations and namespace.

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Fault, Op, Value, World, json};

use crate::workloads::{ADDON, OTHER_ROLE, addon, prod, sent};

/// An item of `pod_identity_associations`.
pub fn owned(account: &str, role: &str) -> Value {
    json!({"service_account": account, "role_arn": role})
}

fn owning(associations: &[Value]) -> Value {
    addon("vpc-cni", json!({"pod_identity_associations": associations}))
}

/// The cluster's associations, as `owned` spells them.
fn in_cluster(world: &World) -> Vec<Value> {
    let mut all = world.pod_identity_associations("prod");
    all.sort_by_key(|doc| doc["serviceAccount"].to_string());
    all.iter()
        .map(|doc| json!({"service_account": doc["serviceAccount"], "role_arn": doc["roleArn"]}))
        .collect()
}

#[test]
fn associations_are_an_exact_set_when_given_and_stay_when_not() {
    let world = prod();
    let (a, b, other_b) = (owned("a", POD_ROLE), owned("b", POD_ROLE), owned("b", OTHER_ROLE));
    for wanted in [vec![a.clone(), b.clone()], vec![a.clone(), other_b], vec![], vec![a.clone(), b.clone()]] {
        world.converges_as_planned(ADDON, owning(&wanted));
        assert_eq!(in_cluster(&world), wanted);
    }
    let (before, same) = (world.pod_identity_associations("prod"), [b.clone(), a, b]);
    assert_eq!(world.unchanged(ADDON, owning(&same)).requests().len(), 3);
    for associations in [json!(null), json!(same)] {
        let configuration = json!({"env": {"A": associations.is_null()}});
        let args = json!({"configuration": configuration, "pod_identity_associations": associations});
        world.converges_as_planned(ADDON, addon("vpc-cni", args));
        assert_eq!(world.pod_identity_associations("prod"), before);
    }
}

#[test]
fn associations_that_may_not_be_read_are_not_overwritten() {
    let world = prod();
    world.converges(ADDON, owning(&[owned("a", POD_ROLE)]));
    world.inject(Fault::Deny.on("DescribePodIdentityAssociation").always());
    world.refuses(ADDON, owning(&[]), "access_denied");
    world.converges_as_planned(ADDON, addon("vpc-cni", json!({"version": "latest"})));
}

#[test]
fn an_association_of_somebody_elses_is_refused_before_any_write() {
    let world = prod();
    let associate = |namespace, account| {
        let body = json!({"namespace": namespace, "serviceAccount": account, "roleArn": POD_ROLE});
        world.eks_now("POST", "/clusters/prod/pod-identity-associations", body);
    };
    associate("kube-system", "aws-node");
    associate("web", "free");
    for _created in [false, true] {
        let args = owning(&[owned("aws-node", POD_ROLE)]);
        world.run(ADDON, &args).failure("refused").assert_msg("kube-system/aws-node has").assert_no_write();
        world.check(ADDON, &args).assert_changed().assert_warning("earlier task");
        world.run(ADDON, owning(&[owned("free", POD_ROLE)])).success();
    }
}

#[test]
fn the_role_gives_way_to_pod_identity_in_one_update() {
    let world = prod();
    world.active_addon("prod", "vpc-cni", json!({"serviceAccountRoleArn": POD_ROLE}));
    let associations = [owned("aws-node", OTHER_ROLE)];
    let args = addon(
        "vpc-cni",
        json!({"purge_service_account_role": true, "pod_identity_associations": associations}),
    );
    let diff = world.module(ADDON).args(&args).check().diff().run()["diff"].clone();
    assert_eq!(
        diff["before"],
        json!({"pod_identity_associations": [], "service_account_role_arn": POD_ROLE})
    );
    assert_eq!(diff["after"], json!({"pod_identity_associations": associations}));
    let moved = world.converges_as_planned(ADDON, &args);
    assert!(moved["service_account_role_arn"].is_null() && moved.writes() == ["UpdateAddon"], "{moved}");
    assert_eq!(in_cluster(&world), associations);
}

#[test]
fn the_namespace_is_set_on_creation_and_changes_only_if_that_failed() {
    let world = prod();
    let within = |namespace| addon("vpc-cni", json!({"namespace_config": {"namespace": namespace}}));
    world.fail_next(Op::AddonCreate);
    world.run(ADDON, within("first")).failure("resource_failed");
    let created = world.converges_as_planned(ADDON, within("net"));
    assert_eq!(sent(&created, "CreateAddon")["namespaceConfig"], json!({"namespace": "net"}));
    for same in [&created["namespace_config"], &json!({})] {
        world.unchanged(ADDON, addon("vpc-cni", json!({"namespace_config": same})));
    }
    world.refuses(ADDON, within("other"), "immutable").assert_msg("from net to other");
}
