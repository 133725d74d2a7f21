//! Runs the EKS modules so that each argument is sent once to create, and once to update.

use std::sync::LazyLock;

use converge_e2e::network::*;
use converge_e2e::{Call, Config, Value, World, json, merged};

/// Every request that was made.
pub static EVERY_ARGUMENT: LazyLock<Vec<Call>> = LazyLock::new(|| {
    let world = World::with(Config { scale: 0.0, ..Config::default() });
    clusters(&world);
    nodegroups(&world);
    others(&world);
    companions(&world);
    world.calls()
});

/// The second run has nothing to do only if the module finds each value where the replies have it.
#[track_caller]
fn change(world: &World, module: &str, base: &Value, extra: Value) {
    let args = merged(merged(base, extra), json!({"wait": true}));
    world.run(module, &args).assert_changed();
    world.run(module, &args).assert_unchanged();
}

fn clusters(world: &World) {
    let changeable = json!({
        "version": "1.34", "force_update_version": true, "subnets": [SUBNET_A2, SUBNET_B2],
        "security_groups": [SG_ADMIN], "endpoint_public_access": true, "endpoint_private_access": true,
        "public_access_cidrs": ["203.0.113.0/24"], "logging": ["api"], "kms_key_arn": KMS_KEY,
        "authentication_mode": "API", "support_type": "STANDARD", "deletion_protection": true, "zonal_shift": true,
        "auto_mode": {"enabled": true, "node_pools": ["system"], "node_role_arn": NODE_ROLE},
        "control_plane_scaling_config": {"tier": "tier-xl"}, "tags": {"a": "1"},
        "remote_network_config": {
            "remote_node_networks": [{"cidrs": ["192.168.0.0/24"]}],
            "remote_pod_networks": [{"cidrs": ["192.168.8.0/24"]}],
        },
    });
    let fixed = json!({"name": "new", "role_arn": CLUSTER_ROLE, "ip_family": "ipv4", "service_ipv4_cidr": "172.16.0.0/20"});
    change(world, "eks_cluster", &changeable, fixed);
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.active_nodegroup("prod", "old", json!({}));
    change(world, "eks_cluster", &changeable, json!({"name": "prod"}));
}

fn nodegroups(world: &World) {
    let exception = json!({
        "node_monitoring_condition": "AcceleratedHardwareReady", "node_unhealthy_reason": "NvidiaXID13Error",
        "min_repair_wait_time_mins": 10, "repair_action": "NoAction",
    });
    let by_count = json!({
        "scaling_config": {"min_size": 1, "max_size": 5, "desired_size": 3},
        "labels": {"a": "1"}, "taints": [{"key": "a", "value": "1", "effect": "NO_SCHEDULE"}], "tags": {"a": "1"},
        "update_config": {"max_unavailable": 2, "update_strategy": "MINIMAL"},
        "node_repair_config": {
            "enabled": true, "max_unhealthy_node_threshold_count": 2, "max_parallel_nodes_repaired_count": 2,
            "node_repair_config_overrides": [exception],
        },
        "warm_pool_config": {
            "enabled": true, "min_size": 1, "max_group_prepared_capacity": 6, "pool_state": "STOPPED",
            "reuse_on_scale_in": true,
        },
        "version": "1.34", "force": true,
        "release_version": world.newest_release("AL2023_x86_64_STANDARD", "1.34"),
    });
    let by_percentage = json!({
        "labels": {}, "taints": [], "update_config": {"max_unavailable_percentage": 20},
        "node_repair_config": {
            "enabled": true, "max_unhealthy_node_threshold_percentage": 20,
            "max_parallel_nodes_repaired_percentage": 20,
        },
    });
    let machines = json!({
        "instance_types": ["m5.large"], "ami_type": "AL2023_x86_64_STANDARD", "capacity_type": "ON_DEMAND",
        "disk_size": 30, "remote_access": {"ec2_ssh_key": "ops", "source_sg": [SG_ADMIN]},
    });
    for (name, extra) in [
        ("plain", merged(&by_count, machines)),
        ("by-name", merged(&by_percentage, json!({"launch_template": {"name": "workers", "version": "1"}}))),
        ("by-id", json!({"launch_template": {"id": TEMPLATE_WORKERS}})),
        ("by-name", json!({"launch_template": {"version": "$Latest"}})),
        ("old", by_count),
        ("old", by_percentage),
    ] {
        let base = json!({"cluster_name": "prod", "name": name, "node_role": NODE_ROLE, "subnets": SUBNETS});
        change(world, "eks_nodegroup", &base, extra);
    }
}

fn companions(world: &World) {
    let base = json!({"cluster_name": "prod", "tags": {"a": "1"}});
    for (word, is_on) in [("one", true), ("two", false)] {
        let role = format!("arn:aws:iam::{ACCOUNT}:role/{word}");
        let ack = json!({"ack": {"enable_cross_namespace": is_on, "disabled_services": [word]}});
        let argo = json!({"argo_cd": {
            "namespace": "argo", "endpoint_prefix": "argo", "network_access": {"vpce_ids": [format!("vpce-{word}")]},
            "aws_idc": {"idc_instance_arn": "arn:aws:sso:::instance/ssoins-1", "idc_region": "eu-west-1"},
            "rbac_role_mappings": [{"role": "ADMIN", "identities": [{"type": "SSO_USER", "id": word}]}],
        }});
        for (kind, configuration) in [("ACK", ack), ("ARGOCD", argo)] {
            let capability =
                json!({"name": kind, "type": kind, "role_arn": role, "configuration": configuration});
            change(world, "eks_capability", &base, capability);
        }
    }
    let provider = json!({
        "name": "staff", "issuer_url": "https://login.example.com", "client_id": "kubernetes", "username_claim": "email",
        "username_prefix": "-", "groups_claim": "groups", "groups_prefix": "staff:", "required_claims": {"tenantId": "7"},
    });
    change(world, "eks_identity_provider", &base, provider);
}

fn others(world: &World) {
    let base = json!({"cluster_name": "prod", "tags": {"a": "1"}});
    let selectors = [json!({"namespace": "web", "labels": {"a": "1"}})];
    let profile = json!({"name": "web", "role_arn": POD_ROLE, "subnets": SUBNETS, "selectors": selectors});
    change(world, "fargate_profile", &base, profile);

    // The first round creates each, and the second updates it.
    for (version, word) in [("default", "one"), ("latest", "two")] {
        let role = format!("arn:aws:iam::{ACCOUNT}:role/{word}");
        let addon = json!({
            "name": "vpc-cni", "version": version, "configuration": {"env": {"A": word}},
            "service_account_role_arn": role, "resolve_conflicts": "OVERWRITE",
            "pod_identity_associations": [{"service_account": "aws-node", "role_arn": role}],
            "namespace_config": {"namespace": "kube-system"},
        });
        change(world, "eks_addon", &base, addon);
        let entry = json!({
            "principal_arn": POD_ROLE.replace("eks-pods", "developers"), "type": "STANDARD", "username": word,
            "kubernetes_groups": [word], "policies": [{"policy": "AmazonEKSEditPolicy", "namespaces": [word]}],
        });
        change(world, "eks_access_entry", &base, entry);
        let policy =
            json!({"Statement": [{"Sid": word, "Effect": "Allow", "Action": "s3:*", "Resource": "*"}]});
        let association = json!({
            "namespace": "web", "service_account": "web", "role_arn": role, "target_role_arn": role,
            "disable_session_tags": true, "policy": policy.to_string(),
        });
        change(world, "eks_pod_identity_association", &base, association);
    }
}
