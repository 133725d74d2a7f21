//! A cluster as EKS describes it, and what its state means for the things that live in it.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::{Error, Kind, Plan, Result};
use serde::Deserialize;

use crate::{Described, Eks, Pending, Resource, Standing};

/// An absent member reads as off or empty, which is what EKS means by it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Cluster {
    pub name: String,
    pub arn: String,
    #[serde(flatten)]
    pub standing: Standing,
    pub version: String,
    pub role_arn: String,
    pub endpoint: Option<String>,
    pub certificate_authority: CertificateAuthority,
    pub resources_vpc_config: VpcConfig,
    pub kubernetes_network_config: NetworkConfig,
    pub logging: Logging,
    pub encryption_config: Vec<Encryption>,
    pub access_config: AccessConfig,
    pub upgrade_policy: UpgradePolicy,
    pub zonal_shift_config: Switch,
    pub compute_config: ComputeConfig,
    pub deletion_protection: bool,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CertificateAuthority {
    /// PEM, in base64.
    pub data: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct VpcConfig {
    pub vpc_id: Option<String>,
    pub subnet_ids: BTreeSet<String>,
    pub security_group_ids: BTreeSet<String>,
    pub endpoint_public_access: bool,
    pub endpoint_private_access: bool,
    pub public_access_cidrs: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct NetworkConfig {
    pub ip_family: Option<String>,
    pub service_ipv4_cidr: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Logging {
    pub cluster_logging: Vec<LogGroup>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LogGroup {
    pub types: Vec<String>,
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Encryption {
    pub provider: KeyProvider,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct KeyProvider {
    pub key_arn: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct AccessConfig {
    pub authentication_mode: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct UpgradePolicy {
    pub support_type: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Switch {
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ComputeConfig {
    pub enabled: bool,
    pub node_pools: BTreeSet<String>,
    pub node_role_arn: Option<String>,
}

impl Cluster {
    /// Clusters from before access entries report no mode.
    pub fn authentication_mode(&self) -> &str {
        self.access_config.authentication_mode.as_deref().unwrap_or("CONFIG_MAP")
    }

    pub fn enabled_logs(&self) -> BTreeSet<String> {
        let enabled = self.logging.cluster_logging.iter().filter(|group| group.enabled);
        enabled.flat_map(|group| group.types.iter().cloned()).collect()
    }

    pub fn kms_key(&self) -> Option<&str> {
        self.encryption_config.iter().find_map(|config| config.provider.key_arn.as_deref())
    }
}

impl Eks {
    pub async fn find_cluster(&self, name: &str) -> Result<Option<Described<Cluster>>> {
        self.describe(name, &Resource::Cluster).await
    }
}

/// Opens the plan of something that is to be created or changed in cluster `name`: it waits while
/// the cluster is being created or updated, and cannot be done in one that is missing or failed.
pub fn require<W, P: From<Pending>>(
    name: &str,
    cluster: Option<&Cluster>,
    plan: &mut Plan<W, P>,
) -> Result<()> {
    let missing = |state| Some(Error::new(Kind::NotFound, format!("cluster {name} {state}")));
    match cluster.map(|cluster| &cluster.standing) {
        None => plan.missing = missing("does not exist"),
        Some(standing) if standing.is_deleting() => plan.missing = missing("is being deleted"),
        Some(standing) if standing.has_failed() => {
            return Err(standing.failure(format!("cluster {name}"), ""));
        }
        Some(_) => wait_if_busy(cluster, plan),
    }
    Ok(())
}

/// Opens the plan of something that is to be deleted from a cluster.
pub fn wait_if_busy<W, P: From<Pending>>(cluster: Option<&Cluster>, plan: &mut Plan<W, P>) {
    if let Some(cluster) =
        cluster.filter(|cluster| cluster.standing.is_busy() && !cluster.standing.is_deleting())
    {
        plan.wait(Resource::Cluster.until_settled(&cluster.standing).map(P::from));
    }
}
