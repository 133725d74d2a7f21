//! A cluster as EKS describes it, and what its state means for the things that live in it.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::{Error, Kind, Plan, Result, Retry, reads};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::parse;
use crate::{Described, Eks, Lifecycle, Pending, Resource};

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Cluster {
    pub name: String,
    pub arn: String,
    #[serde(flatten)]
    pub lifecycle: Lifecycle,
    pub version: String,
    pub role_arn: String,
    pub resources_vpc_config: VpcConfig,
    pub endpoint: Option<String>,
    // EKS leaves out each of the rest while it is off, empty or not made yet.
    #[serde(default)]
    pub certificate_authority: CertificateAuthority,
    #[serde(default)]
    pub kubernetes_network_config: NetworkConfig,
    #[serde(default)]
    pub logging: Logging,
    #[serde(default)]
    pub encryption_config: Vec<Encryption>,
    #[serde(default)]
    pub access_config: AccessConfig,
    #[serde(default)]
    pub upgrade_policy: UpgradePolicy,
    #[serde(default)]
    pub zonal_shift_config: Switch,
    #[serde(default)]
    pub compute_config: ComputeConfig,
    #[serde(default)]
    pub remote_network_config: RemoteNetworks,
    #[serde(default)]
    pub control_plane_scaling_config: ControlPlaneScaling,
    #[serde(default)]
    pub deletion_protection: bool,
    #[serde(default)]
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct CertificateAuthority {
    /// PEM, in base64.
    pub data: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct VpcConfig {
    pub vpc_id: Option<String>,
    pub subnet_ids: BTreeSet<String>,
    pub security_group_ids: BTreeSet<String>,
    pub cluster_security_group_id: Option<String>,
    pub endpoint_public_access: bool,
    pub endpoint_private_access: bool,
    pub public_access_cidrs: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NetworkConfig {
    pub ip_family: Option<String>,
    pub service_ipv4_cidr: Option<String>,
    pub service_ipv6_cidr: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Logging {
    pub cluster_logging: Vec<LogGroup>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct LogGroup {
    pub types: Vec<String>,
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Encryption {
    pub provider: KeyProvider,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct KeyProvider {
    pub key_arn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct AccessConfig {
    pub authentication_mode: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct UpgradePolicy {
    pub support_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Switch {
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ComputeConfig {
    pub enabled: bool,
    pub node_pools: BTreeSet<String>,
    pub node_role_arn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct RemoteNetworks {
    pub remote_node_networks: Vec<RemoteNetwork>,
    pub remote_pod_networks: Vec<RemoteNetwork>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct RemoteNetwork {
    pub cidrs: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct ControlPlaneScaling {
    pub tier: Option<String>,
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
        self.find_cluster_as(name).await
    }

    /// The cluster without its other fields, for something that lives in it.
    pub async fn find_parent(&self, name: &str) -> Result<Option<Cluster>> {
        self.find_cluster_as(name).await
    }

    /// Describes a cluster as `T`, and refuses one that EKS does not run.
    pub async fn find_cluster_as<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let Some(whole) = self.describe::<Value>(name, &Resource::Cluster).await? else { return Ok(None) };
        if whole["connector_config"].as_object().is_some_and(|config| !config.is_empty()) {
            return Err(Error::refused(format!(
                "{name} is a connected cluster, which runs outside EKS and is only registered with EKS Connector"
            )));
        }
        parse("DescribeCluster", "`cluster`", whole).map(Some)
    }
}

/// The key under which a cluster and all that is in it are foreseen to be gone.
pub fn key_of_all_in(name: &str) -> String {
    format!("{name}/")
}

/// Whether what EKS now shows in cluster `name` will have gone with it by the turn of the part being planned.
pub fn will_be_emptied(name: &str) -> bool {
    reads::will_be_gone(&key_of_all_in(name))
}

/// For a read in a cluster that was just described. These failures mean that it has only just gone, or
/// has only just shown a mode that takes access entries, so the run observes again.
pub fn as_lag(error: Error) -> Error {
    let lags = error.kind == Kind::NotFound
        || (error.is("InvalidRequestException") && error.says("authentication mode"));
    if lags { error.with_retry(Retry::Lag) } else { error }
}

/// Opens the plan of something that is to be created or changed in cluster `name`: it waits while
/// the cluster is being created or updated, and cannot be done in one that is missing or failed.
pub fn require<W, P: From<Pending>>(
    name: &str,
    cluster: Option<&Cluster>,
    plan: &mut Plan<W, P>,
) -> Result<()> {
    let not_found = |state| Error::new(Kind::NotFound, format!("cluster {name} {state}")).lacking("cluster");
    match cluster.map(|cluster| &cluster.lifecycle) {
        None => {
            let mut error = not_found("does not exist").with_operation("DescribeCluster");
            error.code = Some("ResourceNotFoundException".to_owned());
            plan.missing.get_or_insert(error);
        }
        Some(lifecycle) if lifecycle.is_deleting() => plan.missing = Some(not_found("is being deleted")),
        Some(lifecycle) if lifecycle.has_failed() => {
            return Err(lifecycle.failure(format!("cluster {name}"), ""));
        }
        Some(_) => wait_if_busy(cluster, plan),
    }
    Ok(())
}

/// Opens the plan of something that is to be deleted from a cluster.
pub fn wait_if_busy<W, P: From<Pending>>(cluster: Option<&Cluster>, plan: &mut Plan<W, P>) {
    if let Some(Cluster { lifecycle, .. }) = cluster
        && lifecycle.is_busy()
        && !lifecycle.is_deleting()
    {
        plan.wait(Resource::Cluster.until_settled(lifecycle));
    }
}

/// For [`Plan::missing`]: the cluster would first have to be upgraded, which an earlier task may do.
pub fn needs_upgrade(cluster: &Cluster, what: &str) -> Error {
    let (name, version) = (&cluster.name, &cluster.version);
    Error::new(Kind::NotFound, format!("{what} needs a newer control plane than cluster {name}'s {version}"))
}
