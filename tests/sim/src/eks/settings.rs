//! The checks on a cluster's settings that creating and updating share.

use std::collections::BTreeSet;

use ipnet::{IpNet, Ipv4Net};
use serde_json::{Value, json};

use super::{Cx, Json, Quota, check_choice, invalid};
use crate::network::{ALL_GROUPS, ALL_SUBNETS, Subnet, vpc_cidr};
use crate::sts::arn_part;
use crate::wire::{Result, require};

pub(super) const MODES: [&str; 3] = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"];
pub(super) const COMPONENTS: [&str; 3] =
    ["kubeApiServerConfig", "kubeSchedulerConfig", "kubeControllerManagerConfig"];
const LOG_TYPES: [&str; 5] = ["api", "audit", "authenticator", "controllerManager", "scheduler"];

/// At least one subnet, all in one VPC: in `vpc`, if that is given.
pub(super) fn subnets_in(ids: &Value, vpc: Option<&str>) -> Result<Vec<&'static Subnet>> {
    let find = |id| {
        ALL_SUBNETS
            .iter()
            .find(|s| s.id == id)
            .ok_or_else(|| invalid(format!("The subnet ID '{id}' does not exist")))
    };
    let subnets = ids.texts().into_iter().map(find).collect::<Result<Vec<_>>>()?;
    require!(!subnets.is_empty(), invalid, "Subnet Id is required");
    let vpc = vpc.unwrap_or(subnets[0].vpc);
    require!(
        subnets.iter().all(|subnet| subnet.vpc == vpc),
        invalid,
        "Subnets specified must belong to the VPC {vpc}"
    );
    Ok(subnets)
}

pub(super) fn zones(region: &str, subnets: &[&Subnet]) -> Vec<String> {
    let zones: BTreeSet<_> = subnets.iter().map(|subnet| format!("{region}{}", subnet.zone)).collect();
    zones.into_iter().collect()
}

pub(super) fn check_groups(ids: &Value, vpc: &str) -> Result<()> {
    require!(ids.items().len() <= 5, invalid, "A maximum of 5 security groups can be specified");
    for id in ids.texts() {
        let group = ALL_GROUPS.iter().find(|group| group.id == id);
        let group = group.ok_or_else(|| invalid(format!("The security group '{id}' does not exist")))?;
        require!(
            group.vpc == vpc,
            invalid,
            "Security group(s) [{id}] are not in the same VPC as the subnets"
        );
    }
    Ok(())
}

fn is_private(net: &Ipv4Net) -> bool {
    net.network().is_private() && net.broadcast().is_private()
}

fn overlap(a: &Ipv4Net, b: &str) -> bool {
    b.parse::<Ipv4Net>().is_ok_and(|b| a.contains(&b) || b.contains(a))
}

/// Lays the endpoint members of a request over those in `network`.
pub(super) fn apply_endpoint_access(network: &mut Value, asked: &Value, ipv6: bool) -> Result<()> {
    for flag in ["endpointPublicAccess", "endpointPrivateAccess"] {
        network[flag] = asked[flag].or(network[flag].clone());
    }
    let public = network["endpointPublicAccess"] == true;
    require!(
        public || network["endpointPrivateAccess"] == true,
        invalid,
        "Private and public endpoint access cannot be false"
    );
    let cidrs = &asked["publicAccessCidrs"];
    let mut bad = cidrs.texts();
    bad.retain(|cidr| match cidr.parse::<IpNet>() {
        Ok(IpNet::V4(net)) => is_private(&net),
        Ok(IpNet::V6(_)) => !ipv6,
        Err(_) => true,
    });
    require!(
        bad.is_empty(),
        invalid,
        "The following CIDRs are invalid in publicAccessCidrs: [{}]",
        bad.join(", ")
    );
    require!(
        cidrs.items().len() <= 40,
        invalid,
        "A maximum of 40 CIDRs can be specified in publicAccessCidrs"
    );
    // A private cluster keeps the list that it had. An empty list on a public one opens it to all.
    if public && !cidrs.items().is_empty() {
        network["publicAccessCidrs"] = cidrs.reordered();
    } else if public && (cidrs.is_array() || network["publicAccessCidrs"].items().is_empty()) {
        network["publicAccessCidrs"] = if ipv6 { json!(["0.0.0.0/0", "::/0"]) } else { json!(["0.0.0.0/0"]) };
    }
    Ok(())
}

/// The logging that a request leads to, grouped as Describe gives it. Unlisted types keep their state.
pub(super) fn logging(current: &Value, asked: &Value) -> Result<Value> {
    let mut listed = BTreeSet::new();
    for kind in asked["clusterLogging"].items().iter().flat_map(|group| group["types"].items()) {
        check_choice("logging types", kind, &LOG_TYPES)?;
        require!(listed.insert(kind.text()), invalid, "The log type {kind} is listed more than once");
    }
    let groups = || asked["clusterLogging"].items().iter().chain(current["clusterLogging"].items());
    let is_on = |kind: &&str| {
        groups().find(|g| g["types"].texts().contains(kind)).is_some_and(|g| g["enabled"] == true)
    };
    let (on, off): (Vec<_>, Vec<_>) = LOG_TYPES.into_iter().partition(is_on);
    let groups = [(on, true), (off, false)].into_iter().filter(|(types, _)| !types.is_empty());
    Ok(
        json!({"clusterLogging": groups.map(|(types, on)| json!({"types": types, "enabled": on})).collect::<Vec<_>>()}),
    )
}

pub(super) fn encryption(cx: &Cx, asked: &Value) -> Result<Value> {
    let [config] = asked.items() else { return Err(invalid("encryptionConfig must have exactly one entry")) };
    require!(
        config["resources"].texts().iter().all(|resource| *resource == "secrets"),
        invalid,
        "Invalid k8s resource for encryption. The only supported value is secrets"
    );
    let key = config["provider"]["keyArn"].text();
    let is_arn = arn_part(key, 2) == "kms"
        && arn_part(key, 3) == cx.request.region
        && ["key/", "alias/"].iter().any(|kind| arn_part(key, 5).starts_with(kind));
    // A bare alias got this answer in a recording (cloud-custodian).
    require!(is_arn, invalid, "The keyArn for encryptionConfig is invalid");
    Ok(json!([{"resources": ["secrets"], "provider": {"keyArn": key}}]))
}

pub(super) fn check_service_cidr(cidr: &str, cluster: &str, vpc: &str) -> Result<()> {
    let refuse = |why: String| {
        invalid(format!("Invalid Cluster Service Ipv4 CIDR {cidr} for the cluster {cluster}, {why}"))
    };
    let net: Ipv4Net = cidr.parse().map_err(|_| refuse("must be a CIDR block".into()))?;
    require!(is_private(&net), refuse, "must be within RFC1918 range");
    require!(
        (12..=24).contains(&net.prefix_len()),
        refuse,
        "must have netmask size between /12 and /24 inclusive"
    );
    require!(!overlap(&net, vpc_cidr(vpc)), refuse, "overlaps with VPC range {}", vpc_cidr(vpc));
    Ok(())
}

/// Whether a request turns Auto Mode on, once its three blocks agree. Creating may leave out a false one.
pub(super) fn auto_mode(body: &Value, mode: &str, absent: Option<bool>) -> Result<bool> {
    let compute = &body["computeConfig"];
    let blocks = [
        compute,
        &body["storageConfig"]["blockStorage"],
        &body["kubernetesNetworkConfig"]["elasticLoadBalancing"],
    ];
    let flags = blocks.map(|block| block["enabled"].as_bool().or(absent));
    require!(
        flags.iter().all(|flag| flag.is_some() && *flag == flags[0]),
        invalid,
        "For EKS Auto Mode, please ensure that all required configs, including computeConfig, \
         kubernetesNetworkConfig, and blockStorage are all either fully enabled or fully disabled."
    );
    let enabled = flags[0] == Some(true);
    let (pools, has_role) = (compute["nodePools"].items(), !compute["nodeRoleArn"].text().is_empty());
    for pool in pools {
        check_choice("nodePools", pool, &["general-purpose", "system"])?;
    }
    require!(
        !has_role || !pools.is_empty(),
        invalid,
        "When Compute Config nodeRoleArn is not null or empty, nodePool value(s) must be provided"
    );
    require!(
        has_role || pools.is_empty(),
        invalid,
        "When Compute Config nodePools are provided, nodeRoleArn must be provided"
    );
    require!(
        enabled || pools.is_empty(),
        invalid,
        "nodePools cannot be provided when Compute Config is disabled"
    );
    require!(
        !enabled || mode != "CONFIG_MAP",
        invalid,
        "EKS Auto Mode is only supported for the authentication modes API and API_AND_CONFIG_MAP."
    );
    Ok(enabled)
}

/// The three Auto Mode blocks of a description.
pub(super) fn auto_mode_members(enabled: bool, compute: &Value, kubernetes_network: &Value) -> Value {
    let mut members = json!({
        "computeConfig": {"enabled": enabled, "nodePools": compute["nodePools"].reordered()},
        "storageConfig": {"blockStorage": {"enabled": enabled}},
        "kubernetesNetworkConfig": kubernetes_network,
    });
    if !compute["nodeRoleArn"].text().is_empty() {
        members["computeConfig"]["nodeRoleArn"] = compute["nodeRoleArn"].clone();
    }
    members["kubernetesNetworkConfig"]["elasticLoadBalancing"] = json!({"enabled": enabled});
    members
}

/// The tiers are those of the API reference, ControlPlaneScalingConfig.
pub(super) fn control_plane_scaling(asked: &Value) -> Result<Value> {
    check_choice("tier", &asked["tier"], &["standard", "tier-xl", "tier-2xl", "tier-4xl", "tier-8xl"])?;
    Ok(json!({"tier": asked["tier"].or("standard")}))
}

/// The remote networks that a request leads to on the cluster `doc`; null for none.
pub(super) fn remote_networks(cx: &Cx, doc: &Value, asked: &Value) -> Result<Value> {
    let mut config = json!({});
    let taken = [
        vpc_cidr(doc["resourcesVpcConfig"]["vpcId"].text()),
        doc["kubernetesNetworkConfig"]["serviceIpv4Cidr"].text(),
    ];
    for member in ["remoteNodeNetworks", "remotePodNetworks"] {
        let networks = asked[member].or(doc["remoteNetworkConfig"][member].clone());
        require!(networks.items().len() <= 1, invalid, "Only one entry is allowed in {member}");
        cx.within(Quota::RemoteNetworks, networks[0]["cidrs"].items().len())?;
        for cidr in networks.items().iter().flat_map(|network| network["cidrs"].texts()) {
            let fits = |net: Ipv4Net| is_private(&net) && !taken.iter().any(|other| overlap(&net, other));
            require!(cidr.parse().is_ok_and(fits), invalid, "Invalid remote network CIDR {cidr}");
        }
        if !networks.items().is_empty() {
            config[member] = networks;
        }
    }
    if config == json!({}) {
        return Ok(Value::Null);
    }
    require!(
        doc["accessConfig"]["authenticationMode"] != "CONFIG_MAP",
        invalid,
        "Remote networks need the authentication mode API or API_AND_CONFIG_MAP."
    );
    Ok(config)
}
