//! `eks_upgrade`, and the add-on's steps and identities.

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Value, World, json, merged};

use super::{OPS, Scenario, prod};

fn upgrade(name: &'static str, seed: fn(&World), extra: Value) -> Scenario {
    Scenario::new("eks_upgrade", name, seed, merged(json!({"name": "prod", "version": "1.34"}), extra))
}

fn addon(name: &'static str, seed: fn(&World), extra: Value) -> Scenario {
    let base = json!({"name": "vpc-cni", "cluster_name": "prod", "wait": true});
    Scenario::new("eks_addon", name, seed, merged(base, extra))
}

const MOVED: &[&str] = &["prod/cluster", "prod/node-groups/web-2", "prod/addons/kube-proxy", "prod/updates"];
const HOP: &[&str] = &["UpdateClusterVersion", "UpdateNodegroupVersion", "UpdateAddon"];

pub fn scenarios() -> Vec<Scenario> {
    let deprecated = |world: &World| {
        prod(world);
        world.set_insight("prod", "Deprecated APIs", "ERROR", json!({}));
    };
    let without_nodes = |world: &World| {
        world.active_cluster_with("prod", json!({"version": "1.33"}));
        world.active_addon("prod", "coredns", json!({}));
    };
    let old_cni = |world: &World| {
        prod(world);
        let identity = json!([{"serviceAccount": "aws-node", "roleArn": POD_ROLE}]);
        world.active_addon(
            "prod",
            "vpc-cni",
            json!({"addonVersion": "v1.19.6-eksbuild.7", "podIdentityAssociations": identity}),
        );
    };
    let cni = &["prod/addons/vpc-cni", "prod/updates", "prod/pod-identity-associations/aws-node"];
    let identity = json!({"pod_identity_associations": [{"service_account": "aws-node", "role_arn": OPS}]});
    vec![
        upgrade("one minor", prod, json!({})).writes(MOVED, HOP),
        upgrade("no-op", prod, json!({"version": "1.33"})),
        upgrade("guard of insights", deprecated, json!({})).refused("refused"),
        upgrade("guard of nodes for add-ons", without_nodes, json!({"addon_version": "latest"}))
            .refused("refused"),
        addon("step through minors", old_cni, json!({"version": "latest"})).writes(cni, &["UpdateAddon"; 2]),
        addon("change an association", old_cni, identity).writes(cni, &["UpdateAddon"]),
    ]
}

/// An error that the run excuses has it describe that insight, and refresh them all.
pub fn for_permissions() -> Vec<Scenario> {
    let skewed = |world: &World| {
        prod(world);
        let group = world.nodegroup("prod", "web-2").expect("it is seeded")["nodegroupArn"].clone();
        world.set_insight("prod", "Kubelet version skew", "ERROR", json!({"resources": [{"arn": group}]}));
    };
    vec![upgrade("past an excused insight", skewed, json!({})).writes(MOVED, HOP)]
}
