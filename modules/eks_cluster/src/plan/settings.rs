//! Each setting of an existing cluster beside its argument: the update it needs, or why it cannot have one.

use std::collections::BTreeSet;

use converge_common::{Diff, Error, Result};
use converge_eks::Cluster;
use converge_eks::cluster::VpcConfig;

use super::lockout;
use super::types::Plan;
use crate::params::AUTHENTICATION_MODES;
use crate::spec::{Spec, canonical_cidr};
use crate::write::{AutoMode, Update};

const NEVER_REPLACED: &str = "a cluster is never replaced, so restore the value or create a new cluster";

pub(super) fn check_fixed(spec: &Spec, cluster: &Cluster) -> Result<()> {
    let network = &cluster.kubernetes_network_config;
    let family = network.ip_family.as_deref().unwrap_or("ipv4");
    // EKS may not report the network until the cluster is made.
    let known =
        cluster.lifecycle.is_active() || network.ip_family.is_some() && network.service_ipv4_cidr.is_some();
    let fixed = [
        ("role_arn", Some(cluster.role_arn.as_str()), spec.role.as_deref()),
        ("ip_family", Some(family), spec.ip_family.as_deref().filter(|_| known)),
        (
            "service_ipv4_cidr",
            network.service_ipv4_cidr.as_deref(),
            spec.service_cidr.as_deref().filter(|_| known),
        ),
    ];
    match fixed.into_iter().find(|(_, have, wanted)| wanted.is_some() && have != wanted) {
        Some((name, have, wanted)) => Err(Error::immutable(name, have, wanted, NEVER_REPLACED)),
        None => Ok(()),
    }
}

pub(super) fn check_reachable(public: bool, private: bool) -> Result<()> {
    if public || private {
        return Ok(());
    }
    Err(Error::refused(
        "its endpoint would be neither public nor private; set `endpoint_private_access` or `endpoint_public_access` to true",
    ))
}

pub(super) fn endpoint_access(spec: &Spec, vpc: &VpcConfig, diff: &mut Diff) -> Result<Option<Update>> {
    let public = spec.public_access.unwrap_or(vpc.endpoint_public_access);
    let private = spec.private_access.unwrap_or(vpc.endpoint_private_access);
    let canonical = |cidr: &String| canonical_cidr(cidr).unwrap_or_else(|| cidr.clone());
    let have: BTreeSet<String> = vpc.public_access_cidrs.iter().map(canonical).collect();
    // A list that is not sent is reset to the whole internet, so the old one is sent again. If there is
    // none, EKS chooses, since a dual-stack cluster gets `::/0` too.
    let kept = || Some(have.clone()).filter(|have| !have.is_empty());
    let cidrs = spec.cidrs.clone().or_else(kept).filter(|_| public);

    let flags_differ = (public, private) != (vpc.endpoint_public_access, vpc.endpoint_private_access);
    if !flags_differ && (spec.cidrs.is_none() || cidrs.as_ref().is_none_or(|cidrs| *cidrs == have)) {
        return Ok(None);
    }
    check_reachable(public, private)?;
    lockout::check_narrowing(spec, vpc)?;
    diff.add("endpoint_public_access", vpc.endpoint_public_access, public);
    diff.add("endpoint_private_access", vpc.endpoint_private_access, private);
    diff.manage("public_access_cidrs", &have, cidrs.as_ref());
    Ok(Some(Update::EndpointAccess { public, private, cidrs }))
}

/// The modes to move through, in order.
pub(super) fn authentication_steps(
    spec: &Spec,
    cluster: &Cluster,
    diff: &mut Diff,
) -> Result<&'static [&'static str]> {
    let have = cluster.authentication_mode();
    let Some(wanted) = diff.manage("authentication_mode", have, Some(spec.mode_after(have))) else {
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

/// A bare alias can be compared with the key that a cluster has, but EKS does not take one.
pub(super) fn check_key_is_an_arn(key: &str) -> Result<()> {
    match key.starts_with("arn:") {
        true => Ok(()),
        false => Err(Error::refused(format!(
            "`kms_key_arn` is {key}, and EKS takes only the ARN of a key or an alias"
        ))),
    }
}

pub(super) fn encryption(spec: &Spec, cluster: &Cluster, plan: &mut Plan) -> Result<Option<Update>> {
    let Some(wanted) = &spec.kms_key else { return Ok(None) };
    let is_alias = |key: &str| key.starts_with("alias/") || key.contains(":alias/");
    match cluster.kms_key() {
        None => {
            check_key_is_an_arn(wanted)?;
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

pub(super) fn support_type(cluster: &Cluster) -> &str {
    cluster.upgrade_policy.support_type.as_deref().unwrap_or("EXTENDED")
}

pub(super) fn auto_mode_update(spec: &Spec, cluster: &Cluster, diff: &mut Diff) -> Result<Option<Update>> {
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
    let wanted = auto_mode(spec, &have)?;
    Ok(diff.manage("auto_mode", &have, Some(&wanted)).cloned().map(Update::AutoMode))
}

/// Auto Mode as it will be: the arguments laid over what the cluster has.
pub(super) fn auto_mode(spec: &Spec, have: &AutoMode) -> Result<AutoMode> {
    let asks_for_pools =
        spec.node_role.is_some() || spec.node_pools.as_ref().is_some_and(|pools| !pools.is_empty());
    match spec.auto_mode.unwrap_or(have.enabled) {
        false if spec.auto_mode.is_none() && asks_for_pools => {
            return Err(Error::refused("Auto Mode is off, so its node pools need `auto_mode.enabled: true`"));
        }
        false => return Ok(AutoMode::default()),
        true => {}
    }
    let node_pools = spec.node_pools.as_ref().unwrap_or(&have.node_pools).clone();
    let node_role_arn =
        spec.node_role.clone().or_else(|| have.node_role_arn.clone().filter(|_| !node_pools.is_empty()));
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
