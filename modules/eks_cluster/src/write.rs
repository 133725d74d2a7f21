//! The writes that a cluster's plan can hold.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{Action, Effect, Recurrence, Write};
use converge_eks::access::{self, AccessWrite};
use converge_eks::cluster::{ControlPlaneScaling, RemoteNetworks};
use converge_eks::deletion::Deletion;
use converge_eks::names::Unordered;
use converge_eks::tags::{TagKey, TagWrite};
use converge_eks::{Incarnation, Resource};
use converge_kube::Object;
use serde::Serialize;

use crate::aws_auth::UNFINISHED_TAG;
use crate::contents::Release;
use crate::log_group::LogWrite;

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterWrite {
    Create(Box<Creation>),
    Update(Update),
    Tags(TagWrite),
    Access(AccessWrite),
    /// Takes [`UNFINISHED_TAG`] off this principal's entry.
    Migrated(String),
    Logs(LogWrite),
    Release(Release),
    /// The cluster's own delete, or that of something which blocks it.
    Delete(Deletion),
}

impl ClusterWrite {
    pub fn as_update(&self) -> Option<&Update> {
        match self {
            Self::Update(update) => Some(update),
            _ => None,
        }
    }
}

/// Everything that a cluster is created with, under the arguments' names. `None` leaves it to EKS.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Creation {
    pub name: String,
    pub version: Option<String>,
    pub role_arn: String,
    pub subnets: Unordered<String>,
    pub security_groups: Option<Unordered<String>>,
    pub endpoint_public_access: Option<bool>,
    pub endpoint_private_access: Option<bool>,
    pub public_access_cidrs: Option<BTreeSet<String>>,
    pub logging: Option<BTreeSet<String>>,
    pub kms_key_arn: Option<String>,
    pub ip_family: Option<String>,
    pub service_ipv4_cidr: Option<String>,
    pub bootstrap_self_managed_addons: Option<bool>,
    pub authentication_mode: String,
    pub bootstrap_cluster_creator_admin_permissions: bool,
    pub support_type: Option<String>,
    pub deletion_protection: Option<bool>,
    pub zonal_shift: Option<bool>,
    pub auto_mode: Option<AutoMode>,
    pub remote_network_config: Option<RemoteNetworks>,
    pub control_plane_scaling_config: Option<ControlPlaneScaling>,
    pub tags: Option<Tags>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AutoMode {
    pub enabled: bool,
    pub node_pools: BTreeSet<String>,
    pub node_role_arn: Option<String>,
}

/// One update. EKS takes one type per call, and counts a member even when its value is unchanged.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    Subnets(Unordered<String>),
    SecurityGroups(Unordered<String>),
    EndpointAccess {
        public: bool,
        private: bool,
        cidrs: Option<BTreeSet<String>>,
    },
    Logging(BTreeSet<String>),
    AuthenticationMode(&'static str),
    SupportType(String),
    DeletionProtection(bool),
    ZonalShift(bool),
    AutoMode(AutoMode),
    /// Both lists, as they are to be.
    RemoteNetworks(RemoteNetworks),
    ScalingTier(String),
    Encryption(String),
    Upgrade(String),
    Rollback(String),
}

impl Update {
    /// The update's type, as DescribeUpdate names it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Subnets(_) | Self::SecurityGroups(_) => "VpcConfigUpdate",
            Self::EndpointAccess { .. } => "EndpointAccessUpdate",
            Self::Logging(_) => "LoggingUpdate",
            Self::AuthenticationMode(_) => "AccessConfigUpdate",
            Self::SupportType(_) => "UpgradePolicyUpdate",
            Self::DeletionProtection(_) => "DeletionProtectionUpdate",
            Self::ZonalShift(_) => "ZonalShiftConfigUpdate",
            Self::AutoMode(_) => "AutoModeUpdate",
            Self::RemoteNetworks(_) => "RemoteNetworkConfigUpdate",
            Self::ScalingTier(_) => "ControlPlaneScalingConfigUpdate",
            Self::Encryption(_) => "AssociateEncryptionConfig",
            Self::Upgrade(_) => "VersionUpdate",
            Self::Rollback(_) => "VersionRollback",
        }
    }

    /// Whether no later update can bring back what was there.
    pub fn is_irreversible(&self) -> bool {
        matches!(
            self,
            Self::Upgrade(_)
                | Self::Rollback(_)
                | Self::AuthenticationMode(_)
                | Self::Encryption(_)
                | Self::AutoMode(AutoMode { enabled: false, .. })
        )
    }

    pub fn action(&self) -> Action {
        let on = |enabled: &bool| if *enabled { "on" } else { "off" };
        let summary = match self {
            Self::Subnets(subnets) => format!("set the subnets to {}", list(subnets.iter())),
            Self::SecurityGroups(groups) => format!("set the security groups to {}", list(groups.iter())),
            Self::EndpointAccess { public, private, cidrs } => {
                let from = cidrs.as_ref().map(|cidrs| format!(" for {}", list(cidrs))).unwrap_or_default();
                format!(
                    "set the endpoint's private access {} and its public access {}{from}",
                    on(private),
                    on(public)
                )
            }
            Self::Logging(types) => format!("set the enabled logs to {}", list(types)),
            Self::AuthenticationMode(mode) => format!("move the authentication mode to {mode}"),
            Self::SupportType(support) => format!("set the support type to {support}"),
            Self::DeletionProtection(enabled) => format!("turn deletion protection {}", on(enabled)),
            Self::ZonalShift(enabled) => format!("turn zonal shift {}", on(enabled)),
            Self::AutoMode(mode) if mode.enabled => {
                format!("run Auto Mode with the node pools {}", list(&mode.node_pools))
            }
            Self::AutoMode(_) => "turn Auto Mode off".to_owned(),
            Self::RemoteNetworks(networks) => {
                let [nodes, pods] = [&networks.remote_node_networks, &networks.remote_pod_networks]
                    .map(|side| list(side.iter().flat_map(|network| &network.cidrs)));
                format!("set the remote networks of nodes to {nodes}, and of pods to {pods}")
            }
            Self::ScalingTier(tier) => format!("move the control plane to the tier {tier}"),
            Self::Encryption(key) => {
                return Action::new(
                    Effect::Update,
                    "AssociateEncryptionConfig",
                    format!("encrypt with {key}"),
                );
            }
            Self::Upgrade(version) => {
                return Action::new(Effect::Update, "UpdateClusterVersion", format!("upgrade to {version}"));
            }
            Self::Rollback(version) => {
                return Action::new(
                    Effect::Update,
                    "UpdateClusterVersion",
                    format!("roll back to {version}"),
                );
            }
        };
        Action::new(Effect::Update, "UpdateClusterConfig", summary)
    }
}

#[derive(PartialEq)]
pub enum Key {
    Create,
    /// An update by its type. Where several of one type follow each other, also by its step.
    Update(&'static str, String),
    Tags(TagKey),
    Access(<AccessWrite as Write>::Key),
    Migrated(String),
    Logs(LogWrite),
    Release(Object),
    Delete((Resource, Incarnation)),
}

impl Write for ClusterWrite {
    type Key = Key;

    fn key(&self) -> Key {
        match self {
            Self::Create(_) => Key::Create,
            Self::Update(update) => {
                let step = match update {
                    Update::Upgrade(version) | Update::Rollback(version) => version,
                    Update::AuthenticationMode(mode) => *mode,
                    Update::SecurityGroups(_) => "security groups",
                    _ => "",
                };
                Key::Update(update.kind(), step.to_owned())
            }
            Self::Tags(write) => Key::Tags(write.key()),
            Self::Access(write) => Key::Access(write.key()),
            Self::Migrated(principal) => Key::Migrated(principal.clone()),
            Self::Logs(write) => Key::Logs(*write),
            Self::Release(release) => Key::Release(release.holder.object.clone()),
            Self::Delete(deletion) => Key::Delete(deletion.key()),
        }
    }

    fn action(&self) -> Action {
        match self {
            Self::Create(creation) => {
                Action::new(Effect::Create, "CreateCluster", format!("create cluster {}", creation.name))
            }
            Self::Update(update) => update.action(),
            Self::Tags(write) => write.action(),
            Self::Access(write) => write.action(),
            Self::Migrated(principal) => {
                let summary =
                    format!("remove the tag {} from the access entry of {principal}", UNFINISHED_TAG.0);
                Action::new(Effect::Update, "UntagResource", summary).on(access::path(principal))
            }
            Self::Logs(write) => write.action(),
            Self::Release(release) => release.action(),
            Self::Delete(deletion) => deletion.action(),
        }
    }

    fn has_token(&self) -> bool {
        match self {
            Self::Create(_) | Self::Update(_) => true,
            Self::Access(write) => write.has_token(),
            Self::Tags(_) | Self::Migrated(_) | Self::Logs(_) | Self::Release(_) | Self::Delete(_) => false,
        }
    }

    fn recurrence(&self) -> Recurrence {
        match self {
            Self::Delete(_) | Self::Update(Update::Upgrade(_) | Update::Rollback(_)) => Recurrence::Lag,
            Self::Access(write) => write.recurrence(),
            _ => Recurrence::LagOrRival,
        }
    }

    fn queue(&self) -> Option<String> {
        match self {
            Self::Delete(deletion) => deletion.queue.clone(),
            Self::Access(write) => write.queue(),
            _ => None,
        }
    }
}
