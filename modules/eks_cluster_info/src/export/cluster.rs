//! The task for the cluster itself.

use converge_eks::{Cluster, Described};
use eks_cluster::EksCluster;
use serde_json::json;

use super::task::{Draft, Export};

const COVERED: &[&str] = &[
    "arn",
    "id",
    "endpoint",
    "certificate_authority",
    "identity",
    "platform_version",
    "client_request_token",
    "encryption_config",
    "access_config.authentication_mode",
    "access_config.bootstrap_cluster_creator_admin_permissions",
    "compute_config.enabled",
    "compute_config.node_pools",
    "compute_config.node_role_arn",
    "kubernetes_network_config.elastic_load_balancing.enabled",
    "kubernetes_network_config.ip_family",
    "kubernetes_network_config.service_ipv4_cidr",
    "kubernetes_network_config.service_ipv6_cidr",
    "resources_vpc_config.cluster_security_group_id",
    "resources_vpc_config.endpoint_private_access",
    "resources_vpc_config.endpoint_public_access",
    "resources_vpc_config.public_access_cidrs",
    "resources_vpc_config.security_group_ids",
    "resources_vpc_config.subnet_ids",
    "resources_vpc_config.vpc_id",
    "storage_config.block_storage.enabled",
    "upgrade_policy.support_type",
    "zonal_shift_config.enabled",
];

pub fn add(cluster: &Described<Cluster>, log_retention_days: Option<u32>, export: &mut Export) {
    let (vpc, compute) = (&cluster.resources_vpc_config, &cluster.compute_config);
    let has_entries = cluster.authentication_mode() != "CONFIG_MAP";
    let auto_mode =
        json!({"enabled": true, "node_pools": compute.node_pools, "node_role_arn": compute.node_role_arn});
    let arguments = json!({
        "name": cluster.name,
        "version": format!(">={}", cluster.version),
        "role_arn": cluster.role_arn,
        "subnets": vpc.subnet_ids,
        "security_groups": vpc.security_group_ids,
        "endpoint_public_access": vpc.endpoint_public_access,
        "endpoint_private_access": vpc.endpoint_private_access,
        "public_access_cidrs": vpc.endpoint_public_access.then_some(&vpc.public_access_cidrs),
        "logging": cluster.enabled_logs(),
        "log_retention_days": log_retention_days,
        "kms_key_arn": cluster.kms_key(),
        "ip_family": cluster.kubernetes_network_config.ip_family,
        "service_ipv4_cidr": cluster.kubernetes_network_config.service_ipv4_cidr,
        "authentication_mode": cluster.authentication_mode(),
        // EKS does not say who the creator was, so that entry is exported like any other. Whoever
        // makes the cluster again must not get one more.
        "bootstrap_cluster_creator_admin_permissions": has_entries.then_some(false),
        "support_type": cluster.upgrade_policy.support_type,
        "zonal_shift": cluster.zonal_shift_config.enabled,
        "auto_mode": compute.enabled.then_some(auto_mode),
    });

    let mut covered = COVERED.to_vec();
    let egress = cluster.fields.get("resources_vpc_config").map(|vpc| &vpc["control_plane_egress_mode"]);
    if egress.is_some_and(|mode| mode == "AWS_MANAGED") {
        covered.push("resources_vpc_config.control_plane_egress_mode");
    }
    let subject = format!("cluster {}", cluster.name);
    if !cluster.lifecycle.is_serving() {
        export
            .warnings
            .push(format!("{subject} is {}, so the export may lack parts", cluster.lifecycle.status));
    }
    export.add::<EksCluster>(Draft {
        subject,
        section: "cluster",
        arguments,
        described: &cluster.fields,
        covered: &covered,
        wait: true,
    });
}
