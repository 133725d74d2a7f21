//! The fields that a run returns.

use converge_common::tags::Tags;
use converge_common::{Fields, State, fields};
use schemars::JsonSchema;
use serde_json::{Map, Value, json};

use crate::observed::Observed;
use crate::plan::{Memory, Plan};
use crate::spec::Spec;
use crate::write::{ClusterWrite, Creation};

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The cluster's name.
    name: Option<String>,
    /// The cluster's ARN.
    arn: Option<String>,
    /// `CREATING`, `ACTIVE`, `UPDATING` or `DELETING`.
    status: Option<String>,
    /// The Kubernetes version.
    version: Option<String>,
    /// EKS's own version of the control plane.
    platform_version: Option<String>,
    /// The IAM role of the control plane.
    role_arn: Option<String>,
    /// When the cluster was created, in ISO 8601.
    created_at: Option<String>,
    /// The URL of the Kubernetes API server. With `access_entries`, only once all are in place.
    endpoint: Option<String>,
    /// The API server's CA. With `access_entries`, only once all are in place.
    certificate_authority: Option<CertificateAuthority>,
    /// With `wait_for_endpoint`, true: the API server has answered that it is ready. Null in check mode.
    endpoint_ready: Option<bool>,
    /// With `wait_for_access`, true: Kubernetes has let the caller in. Null in check mode.
    access_ready: Option<bool>,
    /// The control plane's network.
    resources_vpc_config: Option<VpcConfig>,
    /// `ip_family` and `service_ipv4_cidr`, among others.
    kubernetes_network_config: Option<Map<String, Value>>,
    /// `cluster_logging`: groups of log `types`, each `enabled` or not.
    logging: Option<Map<String, Value>>,
    /// `oidc.issuer`, for IAM roles for service accounts.
    identity: Option<Map<String, Value>>,
    /// The KMS key, as `provider.key_arn` of the one item.
    encryption_config: Option<Vec<Map<String, Value>>>,
    /// `authentication_mode`.
    access_config: Option<Map<String, Value>>,
    /// `support_type`.
    upgrade_policy: Option<Map<String, Value>>,
    /// `enabled`.
    zonal_shift_config: Option<Map<String, Value>>,
    /// Auto Mode's `enabled`, `node_pools` and `node_role_arn`.
    compute_config: Option<Map<String, Value>>,
    /// `remote_node_networks` and `remote_pod_networks`, as the argument takes them.
    remote_network_config: Option<Map<String, Value>>,
    /// `tier`.
    control_plane_scaling_config: Option<Map<String, Value>>,
    /// Whether the cluster is protected from deletion.
    deletion_protection: Option<bool>,
    /// The cluster's tags.
    tags: Option<Tags>,
    /// With `log_retention_days`: how long the log group keeps events, with 0 for ever.
    #[schemars(extend("x-omit-null" = true))]
    log_retention_days: Option<u32>,
    /// After a `cascade` that could list the PersistentVolumes: the ids of their storage, such as
    /// `vol-0123456789abcdef0`, which is not deleted. A run that finds the cluster's delete begun cannot tell.
    #[schemars(extend("x-omit-null" = true))]
    volumes_left: Option<Vec<String>>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
struct CertificateAuthority {
    /// The certificate: PEM, in base64.
    data: Option<String>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
struct VpcConfig {
    /// The VPC.
    vpc_id: Option<String>,
    /// The control plane's subnets.
    subnet_ids: Option<Vec<String>>,
    /// The groups from `security_groups`.
    security_group_ids: Option<Vec<String>>,
    /// The group that EKS made for the cluster.
    cluster_security_group_id: Option<String>,
    /// Whether the endpoint answers from the internet.
    endpoint_public_access: Option<bool>,
    /// Whether the endpoint answers from inside the VPC.
    endpoint_private_access: Option<bool>,
    /// The networks that may reach the public endpoint.
    public_access_cidrs: Option<Vec<String>>,
}

/// The fields of the cluster as it is. `remaining` is the work that the run has left undone.
pub fn observed(spec: &Spec, have: &Observed, remaining: &Plan, is_check: bool) -> Fields {
    let Some(cluster) = &have.cluster else { return Fields::new() };
    let mut fields = cluster.report();
    let lacks_entry =
        spec.access_entries.iter().any(|entry| !have.access.found.contains_key(&entry.principal));
    let is_for_wanted_entry =
        |write: &ClusterWrite| matches!(write, ClusterWrite::Access(write) if spec.lists(&write.principal));
    if lacks_entry || remaining.writes().any(is_for_wanted_entry) {
        // Handing these out would let the next task call a cluster that does not know it yet.
        fields.extend(["endpoint", "certificate_authority"].map(|name| (name.to_owned(), Value::Null)));
    }
    for (name, is_asked) in
        [("endpoint_ready", spec.wait_for_endpoint), ("access_ready", spec.wait_for_access)]
    {
        if is_asked && spec.state == State::Present {
            // A real run has passed its final checks by now.
            fields.insert(name.to_owned(), json!((!is_check).then_some(true)));
        }
    }
    if let Some(group) = &have.log_group {
        fields.insert("log_retention_days".to_owned(), group.retention_in_days.into());
    }
    fields
}

/// The volumes that a cascade saw last, if it saw any list of them.
pub fn volumes_left(have: &Observed, memory: &Memory) -> Option<(String, Value)> {
    let mut latest_first = memory.observations().chain([have]).rev();
    let volumes = latest_first.find_map(|then| then.contents.known()?.volumes.as_ref())?;
    Some(("volumes_left".to_owned(), json!(volumes)))
}

/// The fields of a new cluster that AWS chooses unless the task does.
pub const LEFT_TO_AWS: &[&str] = &[
    "version",
    "resources_vpc_config.vpc_id",
    "resources_vpc_config.security_group_ids",
    "resources_vpc_config.public_access_cidrs",
    "logging",
    "upgrade_policy",
    "control_plane_scaling_config",
];

/// The fields of a cluster that is yet to be created, by this task or by an earlier one.
pub fn planned(spec: &Spec, have: &Observed, remaining: &Plan) -> Option<Fields> {
    let first = remaining.writes().find(|write| !matches!(write, ClusterWrite::Logs(_)));
    (spec.state == State::Present && have.live().is_none()).then(|| match first {
        Some(ClusterWrite::Create(creation)) => {
            let mut fields = determined(creation, have);
            fields.extend(spec.log_retention_days.map(|days| ("log_retention_days".to_owned(), days.into())));
            fields
        }
        _ => fields::of(
            json!({"name": spec.name, "version": spec.version.as_ref().filter(|_| !spec.version_is_minimum)}),
        ),
    })
}

fn determined(creation: &Creation, have: &Observed) -> Fields {
    let groups = creation.security_groups.clone().unwrap_or_default();
    let logs = |types| json!({"cluster_logging": [{"types": types, "enabled": true}]});
    let encryption = |key| json!([{"resources": ["secrets"], "provider": {"key_arn": key}}]);
    fields::of(json!({
        "name": creation.name,
        "version": creation.version,
        "role_arn": creation.role_arn,
        "resources_vpc_config": {
            "vpc_id": have.vpc(),
            "subnet_ids": creation.subnets,
            "security_group_ids": groups.iter().all(|group| group.starts_with("sg-")).then_some(&groups),
            "endpoint_public_access": creation.endpoint_public_access.unwrap_or(true),
            "endpoint_private_access": creation.endpoint_private_access.unwrap_or(false),
            "public_access_cidrs": creation.public_access_cidrs,
        },
        "kubernetes_network_config": {
            "ip_family": creation.ip_family.as_deref().unwrap_or("ipv4"),
            "service_ipv4_cidr": creation.service_ipv4_cidr,
        },
        "logging": creation.logging.as_ref().map(logs),
        "encryption_config": creation.kms_key_arn.as_ref().map(encryption),
        "access_config": {"authentication_mode": creation.authentication_mode},
        "upgrade_policy": creation.support_type.as_ref().map(|support| json!({"support_type": support})),
        "zonal_shift_config": creation.zonal_shift.map(|enabled| json!({"enabled": enabled})),
        "compute_config": creation.auto_mode,
        "remote_network_config": creation.remote_network_config,
        "control_plane_scaling_config": creation.control_plane_scaling_config,
        "deletion_protection": creation.deletion_protection.unwrap_or(false),
        "tags": creation.tags.clone().unwrap_or_default(),
    }))
}
