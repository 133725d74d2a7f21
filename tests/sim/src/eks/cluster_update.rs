//! Changing a cluster: one update at a time, one type in a call, and never one that changes nothing.

use serde_json::{Value, json};

use super::settings::{self, COMPONENTS, MODES};
use super::update::{self, Change};
use super::{Cx, Json, Kind, access, check_choice, in_use, insights, invalid, invalid_request, versions};
use crate::timing::Op;
use crate::wire::{Result, require};

/// An update's parameters, and the members that it replaces.
type Plan = (Vec<(&'static str, Value)>, Value);
type Planner = fn(&mut Cx, &Value) -> Result<Plan>;

/// Each type of update, the members that ask for it (as JSON pointers), and its rules.
const TYPES: [(&str, &[&str], Planner); 12] = [
    (
        "EndpointAccessUpdate",
        &[
            "/resourcesVpcConfig/endpointPublicAccess",
            "/resourcesVpcConfig/endpointPrivateAccess",
            "/resourcesVpcConfig/publicAccessCidrs",
        ],
        endpoint_access,
    ),
    ("VpcConfigUpdate", &["/resourcesVpcConfig/subnetIds", "/resourcesVpcConfig/securityGroupIds"], vpc),
    ("ControlPlaneEgressUpdate", &["/resourcesVpcConfig/controlPlaneEgressMode"], egress),
    ("LoggingUpdate", &["/logging"], logging),
    ("AccessConfigUpdate", &["/accessConfig"], authentication),
    ("UpgradePolicyUpdate", &["/upgradePolicy"], upgrade_policy),
    ("ZonalShiftConfigUpdate", &["/zonalShiftConfig"], zonal_shift),
    ("DeletionProtectionUpdate", &["/deletionProtection"], deletion_protection),
    ("AutoModeUpdate", &["/computeConfig", "/storageConfig", "/kubernetesNetworkConfig"], auto_mode),
    ("RemoteNetworkConfigUpdate", &["/remoteNetworkConfig"], remote_networks),
    ("ControlPlaneScalingConfigUpdate", &["/controlPlaneScalingConfig"], scaling),
    (
        "ControlPlaneComponentConfigUpdate",
        &["/kubeApiServerConfig", "/kubeSchedulerConfig", "/kubeControllerManagerConfig"],
        components,
    ),
];

const NO_TYPE: &str = "The type for cluster update was not provided.";

/// The cluster's description, if it can take an update now.
pub(super) fn idle(cx: &Cx, kind: &str) -> Result<Value> {
    let cluster = cx.cluster()?;
    if let Some(update) = cluster.running_update(None) {
        let (name, id) = (&cx.path[0], update["id"].text());
        return Err(in_use(format!(
            "Cannot {kind} because cluster {name} currently has update {id} in progress"
        )));
    }
    require!(
        cluster.doc["status"] == "ACTIVE",
        invalid_request,
        "Cluster is currently not in Active State, so it cannot be updated"
    );
    Ok(cluster.doc.clone())
}

fn require_change(differs: bool, what: &str) -> Result<()> {
    require!(differs, invalid, "No changes needed for the {what} provided");
    Ok(())
}

pub(super) fn config(cx: &mut Cx) -> Result<Value> {
    cx.cluster()?;
    let given = |member: &&str| cx.body.pointer(member).is_some_and(|value| !value.is_null());
    let asked: Vec<_> = TYPES.iter().filter(|(_, members, _)| members.iter().any(given)).collect();
    require!(asked.len() <= 1, invalid, "Only one type of update can be allowed.");
    let (kind, _, plan) = asked.first().ok_or_else(|| invalid(NO_TYPE))?;
    let doc = idle(cx, kind)?;
    let (params, members) = plan(cx, &doc)?;
    update::start(cx, None, Change::new(Op::ClusterUpdate, kind, params, members))
}

fn endpoint_access(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let old = &doc["resourcesVpcConfig"];
    let mut new = old.clone();
    let ipv6 = doc["kubernetesNetworkConfig"]["ipFamily"] == "ipv6";
    settings::apply_endpoint_access(&mut new, &cx.body["resourcesVpcConfig"], ipv6)?;
    let (public, private, cidrs) =
        (&new["endpointPublicAccess"], &new["endpointPrivateAccess"], &new["publicAccessCidrs"]);
    require!(
        *public != old["endpointPublicAccess"]
            || *private != old["endpointPrivateAccess"]
            || cidrs.set() != old["publicAccessCidrs"].set(),
        invalid,
        "Cluster is already at the desired configuration with endpointPrivateAccess: {private} , \
         endpointPublicAccess: {public}, and Public Endpoint Restrictions: [{}]",
        cidrs.texts().join(", ")
    );
    let params = vec![
        ("EndpointPublicAccess", public.clone()),
        ("EndpointPrivateAccess", private.clone()),
        ("PublicAccessCidrs", cidrs.clone()),
    ];
    Ok((params, json!({"resourcesVpcConfig": new})))
}

fn vpc(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let (old, asked) = (&doc["resourcesVpcConfig"], &cx.body["resourcesVpcConfig"]);
    let mut new = old.clone();
    let lists = ["subnetIds", "securityGroupIds"];
    for list in lists.iter().filter(|list| !asked[list].is_null()) {
        new[list] = asked[list].reordered();
    }
    let zones = |network: &Value| {
        let subnets = settings::subnets_in(&network["subnetIds"], old["vpcId"].as_str())?;
        Result::<_>::Ok(settings::zones(&cx.request.region, &subnets).join(","))
    };
    let (had, has) = (zones(old)?, zones(&new)?);
    require!(
        had == has,
        invalid,
        "Provided subnets belong to the AZs '{has}'. But they should belong to the exact set of AZs '{had}' in \
         which subnets were provided during cluster creation."
    );
    settings::check_groups(&new["securityGroupIds"], old["vpcId"].text())?;
    require_change(
        lists.iter().any(|list| new[list].set() != old[list].set()),
        "subnets and security groups",
    )?;
    let params =
        vec![("Subnets", asked["subnetIds"].clone()), ("SecurityGroups", asked["securityGroupIds"].clone())];
    Ok((params, json!({"resourcesVpcConfig": new})))
}

fn egress(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let mode = &cx.body["resourcesVpcConfig"]["controlPlaneEgressMode"];
    check_choice("controlPlaneEgressMode", mode, &["AWS_MANAGED", "CUSTOMER_ROUTED"])?;
    let mut network = doc["resourcesVpcConfig"].clone();
    require_change(network["controlPlaneEgressMode"] != *mode, "egress mode")?;
    require!(
        mode == "CUSTOMER_ROUTED",
        invalid,
        "The egress mode cannot be changed back from CUSTOMER_ROUTED"
    );
    network["controlPlaneEgressMode"] = mode.clone();
    Ok((vec![("ControlPlaneEgressMode", mode.clone())], json!({"resourcesVpcConfig": network})))
}

fn logging(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let new = settings::logging(&doc["logging"], &cx.body["logging"])?;
    require_change(new != doc["logging"], "logging config")?;
    crate::json::logs::start_logging(cx.state, &cx.arn, &new);
    Ok((vec![("ClusterLogging", cx.body["logging"].clone())], json!({"logging": new})))
}

fn authentication(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let (old, new) = (
        doc["accessConfig"]["authenticationMode"].text(),
        cx.body["accessConfig"]["authenticationMode"].text(),
    );
    require!(
        MODES.windows(2).any(|step| step == [old, new]),
        invalid,
        "Unsupported authentication mode update from {old} to {new}"
    );
    if old == "CONFIG_MAP" {
        super::access::add_for_managed_nodes(cx)?;
    }
    // EKS writes this value as JSON, quotes and all (recorded in AWS's EKS security workshop).
    Ok((
        vec![("AuthenticationMode", json!(new).to_string().into())],
        json!({"accessConfig": {"authenticationMode": new}}),
    ))
}

fn upgrade_policy(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let policy = &cx.body["upgradePolicy"];
    check_choice("supportType", &policy["supportType"].or(""), &["STANDARD", "EXTENDED"])?;
    require_change(*policy != doc["upgradePolicy"], "upgrade policy")?;
    require!(
        versions::in_standard_support(doc["version"].text()),
        invalid,
        "The upgrade policy cannot be changed while the cluster's version is in extended support."
    );
    Ok((vec![("UpgradePolicy", policy.clone())], json!({"upgradePolicy": policy})))
}

fn zonal_shift(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let config = json!({"enabled": cx.body["zonalShiftConfig"]["enabled"] == true});
    require_change(config["enabled"] != doc["zonalShiftConfig"]["enabled"].or(false), "zonal shift config")?;
    Ok((vec![("ZonalShiftConfig", config.clone())], json!({"zonalShiftConfig": config})))
}

fn deletion_protection(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let on = cx.body["deletionProtection"] == true;
    require_change(doc["deletionProtection"].or(false) != on, "deletion protection")?;
    Ok((vec![("DeletionProtection", on.into())], json!({"deletionProtection": on})))
}

fn auto_mode(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let (old, asked) = (&doc["computeConfig"], &cx.body["computeConfig"]);
    require!(!asked.is_null(), invalid, "{NO_TYPE}");
    let enabled = settings::auto_mode(cx.body, doc["accessConfig"]["authenticationMode"].text(), None)?;
    for fixed in ["ipFamily", "serviceIpv4Cidr"] {
        let value = &cx.body["kubernetesNetworkConfig"][fixed];
        require!(
            value.is_null() || *value == doc["kubernetesNetworkConfig"][fixed],
            invalid,
            "{fixed} cannot be updated"
        );
    }
    let was_enabled = old["enabled"] == true;
    require!(
        enabled || was_enabled,
        invalid_request,
        "Cannot modify EKS Auto Mode configuration. Auto Mode is not enabled on this cluster."
    );
    let (old_role, role) = (old["nodeRoleArn"].text(), asked["nodeRoleArn"].text());
    require!(
        old_role.is_empty() || role.is_empty() || old_role == role,
        invalid,
        "The nodeRoleArn cannot be changed after EKS Auto Mode compute is enabled."
    );
    require_change(
        enabled != was_enabled || old["nodePools"].set() != asked["nodePools"].set(),
        "Auto Mode config",
    )?;
    if !role.is_empty() {
        require!(cx.role_is_visible("nodeRoleArn", role)?, invalid, "nodeRoleArn, {role}, does not exist");
        access::add_automatic(cx, role, "EC2")?;
    }
    let members = settings::auto_mode_members(enabled, asked, &doc["kubernetesNetworkConfig"]);
    let params = vec![
        ("ComputeConfig", asked.clone()),
        ("StorageConfig", cx.body["storageConfig"].clone()),
        ("KubernetesNetworkConfig", cx.body["kubernetesNetworkConfig"].clone()),
    ];
    Ok((params, members))
}

fn remote_networks(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let new = settings::remote_networks(cx, doc, &cx.body["remoteNetworkConfig"])?;
    require_change(new != doc["remoteNetworkConfig"], "remote network config")?;
    Ok((vec![("RemoteNetworkConfig", new.clone())], json!({"remoteNetworkConfig": new})))
}

fn scaling(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let config = settings::control_plane_scaling(&cx.body["controlPlaneScalingConfig"])?;
    require_change(config != doc["controlPlaneScalingConfig"], "control plane scaling config")?;
    let params = vec![
        ("UpdatedTier", config["tier"].clone()),
        ("PreviousTier", doc["controlPlaneScalingConfig"]["tier"].clone()),
    ];
    Ok((params, json!({"controlPlaneScalingConfig": config})))
}

fn components(cx: &mut Cx, doc: &Value) -> Result<Plan> {
    let mut changed = COMPONENTS.to_vec();
    changed.retain(|member| !cx.body[member].is_null() && cx.body[member] != doc[member]);
    require_change(!changed.is_empty(), "control plane component config")?;
    let names = ["KubeApiServerConfig", "KubeSchedulerConfig", "KubeControllerManagerConfig"];
    let params = names.into_iter().zip(COMPONENTS).map(|(name, member)| (name, cx.body[member].clone()));
    Ok((params.collect(), changed.into_iter().map(|member| (member, cx.body[member].clone())).collect()))
}

/// Refuses to move the control plane from the minor `from` to `to` if a node group would be out of step.
fn check_skew(cx: &Cx, from: u32, to: u32) -> Result<()> {
    let cluster = cx.cluster()?;
    // EKS does not know which kubelet a custom AMI has.
    let groups = |is_out: &dyn Fn(u32) -> bool| {
        let out = cluster.all(Kind::Nodegroup).filter(|(_, group)| {
            group["amiType"] != "CUSTOM" && versions::minor(group["version"].text()).is_some_and(is_out)
        });
        out.map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ")
    };
    if to < from {
        // Node groups go back first (user guide, "Roll back a cluster"). The text is not documented.
        let ahead = groups(&|minor| minor > to);
        require!(
            ahead.is_empty(),
            invalid,
            "Nodegroups {ahead} must be rolled back to version 1.{to} before rolling back cluster version"
        );
        return Ok(());
    }
    let oldest = if cx.state.config.rules.nodes_may_trail { to - 3 } else { from };
    let behind = groups(&|minor| minor < oldest);
    require!(
        behind.is_empty(),
        invalid,
        "Nodegroups {behind} must be updated to match cluster version 1.{from} before updating cluster version"
    );
    Ok(())
}

pub(super) fn version(cx: &mut Cx) -> Result<Value> {
    let doc = idle(cx, "VersionUpdate")?;
    let (old, new) = (doc["version"].text(), cx.body["version"].text());
    let (from, to) = (versions::minor(old), versions::supported_minor(new)?);
    // Asking for the version before an upgrade is a rollback; no flag says so.
    let rollback = doc["_upgradedFrom"] == new;
    require!(
        rollback || from == Some(to - 1),
        invalid,
        "Unsupported Kubernetes minor version update from {old} to {new}"
    );
    let timeout = cx.body["rollbackConfig"]["timeoutMinutes"].as_i64().unwrap_or(720);
    require!((120..=10_080).contains(&timeout), invalid, "timeoutMinutes must be between 120 and 10080");
    check_skew(cx, from.unwrap_or(to), to)?;
    insights::check_version_change(cx, rollback)?;
    let kind = if rollback { "VersionRollback" } else { "VersionUpdate" };
    let params = vec![("Version", json!(new)), ("PlatformVersion", json!("eks.1"))];
    let members =
        json!({"version": new, "platformVersion": "eks.1", "_upgradedFrom": (!rollback).then_some(old)});
    update::start(cx, None, Change::new(Op::ClusterUpgrade, kind, params, members))
}

pub(super) fn encryption(cx: &mut Cx) -> Result<Value> {
    let kind = "AssociateEncryptionConfig";
    let doc = idle(cx, kind)?;
    let config = settings::encryption(cx, &cx.body["encryptionConfig"])?;
    require!(
        doc["encryptionConfig"].is_null(),
        invalid,
        "Encryption is already enabled on the cluster and cannot be changed."
    );
    let params = vec![("EncryptionConfig", config.clone())];
    update::start(cx, None, Change::new(Op::ClusterUpdate, kind, params, json!({"encryptionConfig": config})))
}
