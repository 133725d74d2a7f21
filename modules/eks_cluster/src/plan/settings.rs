//! Each setting of an existing cluster beside its argument: the update it needs, or why it cannot have one.

use std::collections::BTreeSet;

use converge_common::text::list;
use converge_common::{Diff, Error, Kind, Result};
use converge_eks::Cluster;
use converge_eks::cluster::VpcConfig;
use converge_eks::ec2::Subnet;

use super::Plan;
use crate::params::AUTHENTICATION_MODES;
use crate::want::{Want, canonical_cidr};
use crate::write::{AutoMode, Update};

const NEVER_REPLACED: &str = "a cluster is never replaced, so restore the value or create a new cluster";

pub(super) fn check_fixed(want: &Want, cluster: &Cluster) -> Result<()> {
    let network = &cluster.kubernetes_network_config;
    let family = network.ip_family.as_deref().unwrap_or("ipv4");
    // EKS may not report the network until the cluster is made.
    let known =
        cluster.standing.is_active() || network.ip_family.is_some() && network.service_ipv4_cidr.is_some();
    let fixed = [
        ("role_arn", Some(cluster.role_arn.as_str()), want.role.as_deref()),
        ("ip_family", Some(family), want.ip_family.as_deref().filter(|_| known)),
        (
            "service_ipv4_cidr",
            network.service_ipv4_cidr.as_deref(),
            want.service_cidr.as_deref().filter(|_| known),
        ),
    ];
    match fixed.into_iter().find(|(_, have, wanted)| wanted.is_some() && have != wanted) {
        Some((name, have, wanted)) => Err(Error::immutable(name, have, wanted, NEVER_REPLACED)),
        None => Ok(()),
    }
}

pub(super) fn subnets(
    want: &Want,
    vpc: &VpcConfig,
    known: Option<&[Subnet]>,
    plan: &mut Plan,
) -> Result<Option<Update>> {
    let Some(subnets) = &want.subnets else { return Ok(None) };
    let wanted = subnets.to_set();
    if plan.diff.manage("subnets", &vpc.subnet_ids, Some(&wanted)).is_none() {
        return Ok(None);
    }
    if let Some(known) = known {
        let find = |id: &String| known.iter().find(|subnet| subnet.id == *id);
        let places = |ids: &BTreeSet<String>| -> Option<BTreeSet<String>> {
            ids.iter().map(|id| find(id).map(|subnet| format!("{} of {}", subnet.zone, subnet.vpc))).collect()
        };
        match (places(&vpc.subnet_ids), places(&wanted)) {
            (_, None) => {
                let unknown = list(wanted.iter().filter(|id| find(id).is_none()));
                plan.missing = Some(Error::new(
                    Kind::NotFound,
                    format!("`subnets` lists {unknown}, which EC2 does not have"),
                ));
            }
            (Some(have), Some(places)) if have != places => {
                let remedy = format!("they must be in exactly {}, and are in {}", list(have), list(places));
                return Err(Error::immutable("subnets", &vpc.subnet_ids, &wanted, &remedy));
            }
            _ => {}
        }
    }
    Ok(Some(Update::Subnets(subnets.clone())))
}

pub(super) fn check_reachable(public: bool, private: bool) -> Result<()> {
    if public || private {
        return Ok(());
    }
    Err(Error::refused(
        "its endpoint would be neither public nor private; set `endpoint_private_access` or `endpoint_public_access` to true",
    ))
}

pub(super) fn endpoint_access(want: &Want, vpc: &VpcConfig, diff: &mut Diff) -> Result<Option<Update>> {
    let public = want.public_access.unwrap_or(vpc.endpoint_public_access);
    let private = want.private_access.unwrap_or(vpc.endpoint_private_access);
    let canonical = |cidr: &String| canonical_cidr(cidr).unwrap_or_else(|| cidr.clone());
    let have: BTreeSet<String> = vpc.public_access_cidrs.iter().map(canonical).collect();
    // A list that is not sent would be reset to the whole internet.
    let kept = || if have.is_empty() { ["0.0.0.0/0".to_owned()].into() } else { have.clone() };
    let cidrs = public.then(|| want.cidrs.clone().unwrap_or_else(kept));

    let flags_differ = (public, private) != (vpc.endpoint_public_access, vpc.endpoint_private_access);
    if !flags_differ && (want.cidrs.is_none() || cidrs.as_ref().is_none_or(|cidrs| *cidrs == have)) {
        return Ok(None);
    }
    check_reachable(public, private)?;
    diff.add("endpoint_public_access", vpc.endpoint_public_access, public);
    diff.add("endpoint_private_access", vpc.endpoint_private_access, private);
    diff.manage("public_access_cidrs", &have, cidrs.as_ref());
    Ok(Some(Update::EndpointAccess { public, private, cidrs }))
}

/// The modes to move through, in order.
pub(super) fn authentication_steps(
    want: &Want,
    cluster: &Cluster,
    diff: &mut Diff,
) -> Result<&'static [&'static str]> {
    let have = cluster.authentication_mode();
    let Some(wanted) = diff.manage("authentication_mode", have, want.authentication_mode.as_deref()) else {
        return Ok(&[]);
    };
    let rank = |mode| AUTHENTICATION_MODES.iter().position(|known| *known == mode);
    match rank(have).zip(rank(wanted)) {
        Some((from, to)) if from < to => Ok(&AUTHENTICATION_MODES[from + 1..=to]),
        _ => Err(Error::immutable(
            "authentication_mode",
            have,
            wanted,
            "it only moves forward, so restore the value",
        )),
    }
}

pub(super) fn encryption(want: &Want, cluster: &Cluster, plan: &mut Plan) -> Result<Option<Update>> {
    let Some(wanted) = &want.kms_key else { return Ok(None) };
    let is_alias = |key: &str| key.starts_with("alias/") || key.contains(":alias/");
    match cluster.kms_key() {
        None => {
            plan.diff.add("kms_key_arn", (), wanted);
            Ok(Some(Update::Encryption(wanted.clone())))
        }
        Some(have)
            if have == wanted
                || have.ends_with(&format!(":{wanted}"))
                || wanted.ends_with(&format!(":{have}")) =>
        {
            Ok(None)
        }
        Some(have) if is_alias(have) != is_alias(wanted) => {
            plan.warn(format!(
                "`kms_key_arn` is {wanted} and EKS reports {have}; they are taken to be the same key"
            ));
            Ok(None)
        }
        Some(have) => Err(Error::immutable("kms_key_arn", have, wanted, NEVER_REPLACED)),
    }
}

pub fn support_type(cluster: &Cluster) -> &str {
    cluster.upgrade_policy.support_type.as_deref().unwrap_or("EXTENDED")
}

pub(super) fn auto_mode_update(want: &Want, cluster: &Cluster, diff: &mut Diff) -> Result<Option<Update>> {
    let compute = &cluster.compute_config;
    let have = match compute.enabled {
        false => AutoMode::default(),
        true => AutoMode {
            enabled: true,
            node_pools: compute.node_pools.clone(),
            node_role_arn: compute
                .node_role_arn
                .clone()
                .filter(|role| !role.is_empty() && !compute.node_pools.is_empty()),
        },
    };
    let wanted = auto_mode(want, &have)?;
    Ok(diff.manage("auto_mode", &have, Some(&wanted)).cloned().map(Update::AutoMode))
}

/// Auto Mode as it will be: the arguments laid over what the cluster has.
pub(super) fn auto_mode(want: &Want, have: &AutoMode) -> Result<AutoMode> {
    let asks_for_pools =
        want.node_role.is_some() || want.node_pools.as_ref().is_some_and(|pools| !pools.is_empty());
    match want.auto_mode.unwrap_or(have.enabled) {
        false if want.auto_mode.is_none() && asks_for_pools => {
            return Err(Error::refused("Auto Mode is off, so its node pools need `auto_mode.enabled: true`"));
        }
        false => return Ok(AutoMode::default()),
        true => {}
    }
    let node_pools = want.node_pools.as_ref().unwrap_or(&have.node_pools).clone();
    let node_role_arn =
        want.node_role.clone().or_else(|| have.node_role_arn.clone().filter(|_| !node_pools.is_empty()));
    match (&have.node_role_arn, &node_role_arn) {
        (_, role) if role.is_some() == node_pools.is_empty() => {
            Err(Error::refused("`auto_mode.node_pools` and `auto_mode.node_role_arn` must come together"))
        }
        (Some(old), Some(new)) if old != new => {
            let remedy = "first drop the role and its pools with `auto_mode.node_pools: []`";
            Err(Error::immutable("auto_mode.node_role_arn", old, new, remedy))
        }
        _ => Ok(AutoMode { enabled: true, node_pools, node_role_arn }),
    }
}
