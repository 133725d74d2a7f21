//! Differences in spelling that are no difference.

use converge_e2e::network::*;
use converge_e2e::{World, json};

use super::*;

#[test]
fn order_and_repeats_never_count() {
    let world = World::new();
    let task = |subnets: Value, groups: Value, cidrs: Value, logging: Value, pools: Value| {
        creating(json!({
            "subnets": subnets, "security_groups": groups, "public_access_cidrs": cidrs, "logging": logging,
            "auto_mode": {"enabled": true, "node_pools": pools, "node_role_arn": NODE_ROLE},
        }))
    };
    let first = task(
        json!(SUBNETS),
        json!([SG_NODES, SG_ADMIN]),
        json!(["198.51.100.0/24", "203.0.113.0/24"]),
        json!(["api", "scheduler"]),
        json!(["system", "general-purpose"]),
    );
    world.run(MODULE, first).assert_changed();
    let second = task(
        json!([SUBNET_B1, SUBNET_A1, SUBNET_B1]),
        json!(["admin", "nodes", SG_NODES]),
        json!("203.0.113.0/24, 198.51.100.0/24"),
        json!("SCHEDULER,api"),
        json!(["general-purpose", "system"]),
    );
    world.unchanged(MODULE, second);
}

#[test]
fn absent_is_off_and_empty() {
    let args = editing(json!({
        "auto_mode": {"enabled": false}, "zonal_shift": false, "deletion_protection": false, "logging": [],
        "tags": {}, "purge_tags": true, "security_groups": [], "access_entries": [], "support_type": "EXTENDED",
        "ip_family": "ipv4", "public_access_cidrs": ["0.0.0.0/0"], "endpoint_private_access": false,
    }));
    with_prod(json!({})).unchanged(MODULE, args);
}

#[test]
fn omitted_null_and_blank_are_unmanaged() {
    let world = World::new();
    world
        .run(MODULE, creating(json!({"logging": ["api"], "tags": {"a": "b"}, "security_groups": [SG_NODES]})))
        .success();
    world.unchanged(
        MODULE,
        editing(
            json!({"logging": null, "tags": "", "purge_tags": true, "security_groups": "", "version": ""}),
        ),
    );
}

#[test]
fn creation_only_flags_are_ignored_later() {
    let flags =
        json!({"bootstrap_self_managed_addons": false, "bootstrap_cluster_creator_admin_permissions": false});
    with_prod(json!({})).unchanged(MODULE, editing(flags));
}

#[test]
fn networks_are_ignored_while_public_access_is_off() {
    let private = json!({"endpoint_public_access": false, "endpoint_private_access": true});
    let born_private = World::new();
    born_private
        .converges(MODULE, creating(merged(&private, json!({"public_access_cidrs": ["198.51.100.0/24"]}))));
    let turned_private = with_prod(json!({}));
    turned_private.converges(MODULE, editing(private.clone()));
    for world in [born_private, turned_private] {
        world.unchanged(MODULE, editing(json!({"public_access_cidrs": ["203.0.113.0/24"]})));
        world.unchanged(MODULE, editing(merged(&private, json!({"public_access_cidrs": []}))));
    }
}

#[test]
fn an_alias_may_read_back_as_its_key() {
    let world = with_prod(json!({"encryptionConfig": [{"provider": {"keyArn": KMS_KEY}}]}));
    let alias = "arn:aws:kms:us-east-1:123456789012:alias/eks";
    world.unchanged(MODULE, editing(json!({"kms_key_arn": alias}))).assert_warning("same key");
}

#[test]
fn what_eks_fills_in_on_an_entry_is_no_drift() {
    let world = with_prod(json!({}));
    world.add_access_entry("prod", NODE_ROLE, &[], json!({"type": "EC2_LINUX"}));
    world.add_access_entry("prod", PLATFORM, &[], json!({"kubernetesGroups": ["b", "a"]}));
    let entries = json!([
        {"principal_arn": NODE_ROLE, "type": "ec2_linux", "kubernetes_groups": [], "policies": []},
        {"principal_arn": PLATFORM, "kubernetes_groups": ["a", "b"], "tags": {}},
    ]);
    world.unchanged(MODULE, editing(json!({"access_entries": entries})));
}
