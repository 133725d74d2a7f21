//! The arguments, checked against each other before any request.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::time::Duration;

use converge_common::text::quote;
use converge_common::{Common, Error, Result, State, tags};
use converge_eks::access;
use converge_eks::names::{Unordered, minor};
use ipnet::{IpNet, Ipv4Net};

use crate::params::{AccessEntry, Params, RemoteNetwork};
use crate::replacement::Lull;
use crate::{contents, log_group};

/// How an upgrade is held against the cluster's insights.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InsightCheck {
    /// They are refreshed first, where they are in doubt.
    #[default]
    Refreshed,
    /// For a run that only plans, and so starts no refresh.
    AsListed,
    /// The task overrides them, or its caller has judged them.
    Skipped,
}

/// What is wanted. `None` leaves a setting unmanaged.
#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub state: State,
    pub name: String,
    pub role: Option<String>,
    pub subnets: Option<Unordered<String>>,
    /// Ids and names.
    pub groups: Option<Unordered<String>>,
    pub version: Option<String>,
    /// Any newer version will do as well.
    pub version_is_minimum: bool,
    pub allow_downgrade: bool,
    pub force_update_version: bool,
    pub insights: InsightCheck,
    /// See [`Lull`].
    pub lull: Duration,
    pub public_access: Option<bool>,
    pub private_access: Option<bool>,
    pub cidrs: Option<BTreeSet<String>>,
    pub logging: Option<BTreeSet<String>>,
    /// 0 is for ever.
    pub log_retention_days: Option<u32>,
    pub kms_key: Option<String>,
    pub ip_family: Option<String>,
    pub service_cidr: Option<String>,
    pub bootstrap_addons: Option<bool>,
    pub authentication_mode: Option<String>,
    pub migrate_aws_auth: bool,
    pub creator_is_admin: bool,
    pub support_type: Option<String>,
    pub deletion_protection: Option<bool>,
    pub zonal_shift: Option<bool>,
    pub auto_mode: Option<bool>,
    pub node_pools: Option<BTreeSet<String>>,
    pub node_role: Option<String>,
    /// The CIDRs of hybrid nodes, and of their pods.
    pub remote_nodes: Option<BTreeSet<String>>,
    pub remote_pods: Option<BTreeSet<String>>,
    pub scaling_tier: Option<String>,
    pub access_entries: Vec<access::EntrySpec>,
    pub purge_access_entries: bool,
    pub wait_for_endpoint: bool,
    pub wait_for_access: bool,
    pub cascade: bool,
    pub use_kubernetes: bool,
    /// See [`contents::patience`].
    pub patience: Duration,
    pub tags: tags::Wanted,
}

impl Spec {
    pub fn new(params: Params, common: &Common, is_check: bool) -> Result<Self> {
        let name = params.name.into();
        let deletion_protection = params.deletion_protection;
        let wait_for_endpoint = params.wait_for_endpoint || params.wait_for_access;
        if common.state == State::Absent {
            // One task often serves both states, and its other arguments have no bearing on a delete.
            let (state, cascade) = (common.state, params.cascade);
            return Ok(Self {
                state,
                name,
                deletion_protection,
                wait_for_endpoint,
                cascade,
                use_kubernetes: params.use_kubernetes,
                patience: contents::patience(common),
                ..Self::default()
            });
        }
        let auto_mode = params.auto_mode.unwrap_or_default();
        let remote = params.remote_network_config.unwrap_or_default();
        let spec = Self {
            state: common.state,
            name,
            role: params.role_arn.map(Into::into),
            subnets: params.subnets.map(Unordered::new),
            groups: params.security_groups.map(Unordered::new),
            version: params.version.as_ref().map(|version| version.floor().to_owned()),
            version_is_minimum: params.version.is_some_and(|version| version.is_minimum()),
            insights: match (params.force_update_version, is_check) {
                (true, _) => InsightCheck::Skipped,
                (false, true) => InsightCheck::AsListed,
                (false, false) => InsightCheck::Refreshed,
            },
            lull: Lull::length(common),
            allow_downgrade: params.allow_downgrade,
            force_update_version: params.force_update_version,
            public_access: params.endpoint_public_access,
            private_access: params.endpoint_private_access,
            cidrs: params.public_access_cidrs.as_deref().map(public_cidrs).transpose()?,
            logging: params.logging.map(|types| types.into_iter().map(|log| log.0).collect()),
            log_retention_days: params.log_retention_days.map(log_group::checked_days).transpose()?,
            kms_key: params.kms_key_arn,
            ip_family: params.ip_family,
            service_cidr: params.service_ipv4_cidr.as_deref().map(service_cidr).transpose()?,
            bootstrap_addons: params.bootstrap_self_managed_addons,
            authentication_mode: params.authentication_mode,
            migrate_aws_auth: params.migrate_aws_auth,
            creator_is_admin: params.bootstrap_cluster_creator_admin_permissions.unwrap_or(true),
            support_type: params.support_type,
            deletion_protection,
            zonal_shift: params.zonal_shift,
            auto_mode: auto_mode.enabled,
            node_pools: auto_mode.node_pools.map(|pools| pools.into_iter().map(|pool| pool.0).collect()),
            node_role: auto_mode.node_role_arn.map(Into::into),
            remote_nodes: remote_cidrs("remote_node_networks", remote.remote_node_networks)?,
            remote_pods: remote_cidrs("remote_pod_networks", remote.remote_pod_networks)?,
            scaling_tier: params.control_plane_scaling_config.and_then(|config| config.tier),
            access_entries: access_entries(params.access_entries.unwrap_or_default(), common.tags.purge)?,
            purge_access_entries: params.purge_access_entries,
            wait_for_endpoint,
            wait_for_access: params.wait_for_access,
            cascade: params.cascade,
            use_kubernetes: params.use_kubernetes,
            patience: Duration::ZERO,
            tags: common.tags.clone(),
        };
        spec.contradiction().map_or(Ok(()), |cause| Err(Error::invalid(cause)))?;
        Ok(spec)
    }

    fn contradiction(&self) -> Option<&'static str> {
        let config_map = self.authentication_mode.as_deref() == Some("CONFIG_MAP");
        let auto_mode = self.auto_mode == Some(true);
        let no_pools = self.node_pools.as_ref().is_some_and(BTreeSet::is_empty);
        let rules = [
            (self.subnets.as_ref().is_some_and(|subnets| subnets.is_empty()), "`subnets` must not be empty"),
            (
                self.public_access == Some(false) && self.private_access == Some(false),
                "`endpoint_public_access` and `endpoint_private_access` cannot both be false",
            ),
            (
                self.cidrs.as_ref().is_some_and(BTreeSet::is_empty) && self.public_access != Some(false),
                "`public_access_cidrs` is empty, which EKS would take as the whole internet; \
                 list the networks, or set `endpoint_public_access: false`",
            ),
            (
                self.service_cidr.is_some() && self.ip_family.as_deref() == Some("ipv6"),
                "`service_ipv4_cidr` cannot be given with `ip_family: ipv6`",
            ),
            (
                config_map && !self.creator_is_admin,
                "`bootstrap_cluster_creator_admin_permissions` must be true with `authentication_mode: CONFIG_MAP`",
            ),
            (
                config_map && auto_mode,
                "`auto_mode` needs an `authentication_mode` of API_AND_CONFIG_MAP or API",
            ),
            (
                config_map && self.wants_remote_networks(),
                "`remote_network_config` needs an `authentication_mode` of API_AND_CONFIG_MAP or API",
            ),
            (
                config_map && self.migrate_aws_auth,
                "`migrate_aws_auth` needs an `authentication_mode` of API_AND_CONFIG_MAP or API",
            ),
            (
                self.migrate_aws_auth && !self.use_kubernetes,
                "`migrate_aws_auth` reads a ConfigMap, so it cannot be given with `use_kubernetes: false`",
            ),
            (
                self.migrate_aws_auth && self.purge_access_entries,
                "`migrate_aws_auth` cannot be given with `purge_access_entries`, which would remove the entries that \
                 it makes",
            ),
            (
                self.purge_access_entries && self.access_entries.is_empty(),
                "`purge_access_entries` needs `access_entries`, with the entries that are to stay",
            ),
            (
                auto_mode && no_pools && self.node_role.is_some(),
                "`auto_mode.node_role_arn` cannot be given with empty `auto_mode.node_pools`",
            ),
        ];
        rules.into_iter().find(|(broken, _)| *broken).map(|(_, cause)| cause)
    }

    /// The kinds of update that may change something that the task manages or relies on.
    fn managed_updates(&self) -> impl Iterator<Item = &'static str> {
        let needs_entries =
            !self.access_entries.is_empty() || self.auto_mode == Some(true) || self.wants_remote_networks();
        let kinds = [
            ("VersionUpdate", self.version.is_some()),
            ("VersionRollback", self.version.is_some()),
            ("VpcConfigUpdate", self.subnets.is_some() || self.groups.is_some()),
            (
                "EndpointAccessUpdate",
                self.public_access.or(self.private_access).is_some() || self.cidrs.is_some(),
            ),
            ("LoggingUpdate", self.logging.is_some()),
            (
                "AccessConfigUpdate",
                self.authentication_mode.is_some() || self.migrate_aws_auth || needs_entries,
            ),
            ("UpgradePolicyUpdate", self.support_type.is_some()),
            ("DeletionProtectionUpdate", self.deletion_protection.is_some()),
            ("ZonalShiftConfigUpdate", self.zonal_shift.is_some()),
            (
                "AutoModeUpdate",
                self.auto_mode.is_some() || self.node_pools.is_some() || self.node_role.is_some(),
            ),
            ("AssociateEncryptionConfig", self.kms_key.is_some()),
            ("RemoteNetworkConfigUpdate", self.remote_nodes.is_some() || self.remote_pods.is_some()),
            ("ControlPlaneScalingConfigUpdate", self.scaling_tier.is_some()),
        ];
        kinds.into_iter().filter_map(|(kind, is_managed)| is_managed.then_some(kind))
    }

    /// The version that a cluster at `running` is to have.
    pub fn version_after<'a>(&'a self, running: &'a String) -> &'a String {
        let is_met = |wanted: &String| self.version_is_minimum && minor(running) >= minor(wanted);
        self.version.as_ref().filter(|wanted| !is_met(wanted)).unwrap_or(running)
    }

    /// The authentication mode that a cluster in `running` is to have.
    pub fn mode_after<'a>(&'a self, running: &'a str) -> &'a str {
        let unstated =
            if self.migrate_aws_auth && running == "CONFIG_MAP" { "API_AND_CONFIG_MAP" } else { running };
        self.authentication_mode.as_deref().unwrap_or(unstated)
    }

    pub fn manages(&self, update_kind: &str) -> bool {
        self.managed_updates().any(|kind| kind == update_kind)
    }

    pub fn manages_settings(&self) -> bool {
        self.managed_updates().next().is_some()
    }

    pub fn wants_remote_networks(&self) -> bool {
        self.remote_nodes.iter().chain(&self.remote_pods).any(|cidrs| !cidrs.is_empty())
    }

    /// Whether `access_entries` has this principal.
    pub fn lists(&self, principal: &str) -> bool {
        self.access_entries.iter().any(|entry| entry.principal.eq_ignore_ascii_case(principal))
    }

    /// The security groups that are given by name. EC2 lets no name start with `sg-`.
    pub fn group_names(&self) -> Vec<&str> {
        let groups = self.groups.iter().flat_map(|groups| groups.iter());
        groups.map(String::as_str).filter(|group| !group.starts_with("sg-")).collect()
    }
}

/// A network in the one spelling that it compares by.
pub fn canonical_cidr(cidr: &str) -> Option<String> {
    cidr.trim().parse::<IpNet>().ok().map(|network| network.trunc().to_string())
}

fn public_cidrs(cidrs: &[String]) -> Result<BTreeSet<String>> {
    let each = |(index, cidr): (usize, &String)| {
        let wrong = |must: String| {
            Error::invalid(format!("`public_access_cidrs[{index}]` must be {must}, not {}", quote(cidr)))
        };
        match cidr.trim().parse::<IpNet>() {
            Ok(network) if network == network.trunc() => Ok(network.to_string()),
            // Rounding 203.0.113.7/24 down would let in far more than the one address that may be meant.
            Ok(network) => Err(wrong(format!("{} or {}", network.trunc(), IpNet::from(network.addr())))),
            Err(_) => Err(wrong("a network such as 203.0.113.0/24".to_owned())),
        }
    };
    cidrs.iter().enumerate().map(each).collect()
}

fn service_cidr(cidr: &str) -> Result<String> {
    let fits = |network: &Ipv4Net| {
        *network == network.trunc()
            && network.network().is_private()
            && (12..=24).contains(&network.prefix_len())
    };
    cidr.trim().parse().ok().filter(fits).map(|network| network.to_string()).ok_or_else(|| {
        Error::invalid(format!(
            "`service_ipv4_cidr` must be a private network from /12 to /24, not {}",
            quote(cidr)
        ))
    })
}

fn remote_cidrs(name: &str, networks: Option<Vec<RemoteNetwork>>) -> Result<Option<BTreeSet<String>>> {
    // 100.64.0.0/10 is the shared range of RFC 6598, which is not public either. EKS judges those.
    let is_inside =
        |address: Ipv4Addr| address.is_private() || matches!(address.octets(), [100, 64..128, ..]);
    let fits = |network: &Ipv4Net| {
        *network == network.trunc() && is_inside(network.network()) && is_inside(network.broadcast())
    };
    let each = |(index, cidr): (usize, &String)| {
        cidr.trim().parse().ok().filter(fits).map(|network| network.to_string()).ok_or_else(|| {
            Error::invalid(format!(
                "`remote_network_config.{name}[0].cidrs[{index}]` must be a private network such as \
                 10.80.0.0/16, not {}",
                quote(cidr)
            ))
        })
    };
    networks.map(|all| all.iter().flat_map(|one| &one.cidrs).enumerate().map(each).collect()).transpose()
}

fn access_entries(entries: Vec<AccessEntry>, purge_tags: bool) -> Result<Vec<access::EntrySpec>> {
    let mut principals = BTreeSet::new();
    let each = |(index, entry): (usize, AccessEntry)| {
        let prefix = format!("access_entries[{index}].");
        let tags = tags::Wanted::new(&format!("{prefix}tags"), entry.tags.as_ref(), purge_tags)?;
        let wanted = access::EntrySpec::new(&prefix, entry.entry, State::Present, tags)?;
        if !principals.insert(wanted.principal.clone()) {
            return Err(Error::invalid(format!("`access_entries` lists {} twice", wanted.principal)));
        }
        Ok(wanted)
    };
    entries.into_iter().enumerate().map(each).collect()
}
