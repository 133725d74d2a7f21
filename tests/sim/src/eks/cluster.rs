//! Creating, reading and deleting clusters.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::settings::{self, COMPONENTS, MODES};
use super::{
    Cluster, Cx, Json, Kind, Quota, access, check_choice, check_name, in_use, invalid, invalid_request, tags,
    unhealthy, versions,
};
use crate::kube;
use crate::network::{DEFAULT_VERSION, SUBNET_UNSUPPORTED};
use crate::state::{Failure, State};
use crate::timing::Op;
use crate::wire::{Refusal, Result, require};

fn vpc_config(cx: &mut Cx, name: &str, ipv6: bool) -> Result<Value> {
    let asked = &cx.body["resourcesVpcConfig"];
    let region = &cx.request.region;
    let subnets = settings::subnets_in(&asked["subnetIds"], None)?;
    require!(
        cx.state.networks.of(region).has_vpc(subnets[0].vpc),
        invalid,
        "The subnet ID '{}' does not exist",
        subnets[0].id
    );
    require!(
        settings::zones(region, &subnets).len() >= 2,
        invalid,
        "Subnets specified must be in at least two different AZs"
    );
    if subnets.iter().any(|subnet| subnet.id == SUBNET_UNSUPPORTED) {
        let valid = ['a', 'b', 'c'].map(|zone| format!("{region}{zone}"));
        let message = format!(
            "Cannot create cluster '{name}' because {region}e, the targeted availability zone, does not currently \
             have sufficient capacity to support the cluster. Retry and choose from these availability zones: {}",
            valid.join(", ")
        );
        return Err(Refusal::new(400, "UnsupportedAvailabilityZoneException", message)
            .detail("validZones", &valid[..]));
    }
    settings::check_groups(&asked["securityGroupIds"], subnets[0].vpc)?;
    check_choice(
        "controlPlaneEgressMode",
        &asked["controlPlaneEgressMode"],
        &["AWS_MANAGED", "CUSTOMER_ROUTED"],
    )?;
    let mut network = json!({
        "subnetIds": asked["subnetIds"].reordered(),
        "securityGroupIds": asked["securityGroupIds"].reordered(),
        "vpcId": subnets[0].vpc,
        "endpointPublicAccess": true,
        "endpointPrivateAccess": false,
        "publicAccessCidrs": [],
        "controlPlaneEgressMode": asked["controlPlaneEgressMode"].or("AWS_MANAGED"),
    });
    settings::apply_endpoint_access(&mut network, asked, ipv6)?;
    Ok(network)
}

fn kubernetes_network(asked: &Value, name: &str, vpc: &str) -> Result<Value> {
    check_choice("ipFamily", &asked["ipFamily"], &["ipv4", "ipv6"])?;
    let cidr = &asked["serviceIpv4Cidr"];
    let mut config = if asked["ipFamily"] == "ipv6" {
        require!(cidr.is_null(), invalid, "serviceIpv4Cidr cannot be specified when ipFamily is ipv6");
        json!({"serviceIpv6Cidr": "fd12:3456:789a::/108", "ipFamily": "ipv6"})
    } else {
        let cidr = cidr.or("172.20.0.0/16");
        settings::check_service_cidr(cidr.text(), name, vpc)?;
        json!({"serviceIpv4Cidr": cidr, "ipFamily": "ipv4"})
    };
    config["elasticLoadBalancing"] = json!({"enabled": false});
    Ok(config)
}

/// The description that a create call asks for.
fn description(cx: &mut Cx, name: &str) -> Result<Value> {
    let body = cx.body;
    let version = body["version"].or(DEFAULT_VERSION);
    versions::supported_minor(version.text())?;
    let support = body["upgradePolicy"]["supportType"].or("EXTENDED");
    check_choice("supportType", &support, &["STANDARD", "EXTENDED"])?;
    require!(
        support == "EXTENDED" || versions::in_standard_support(version.text()),
        invalid,
        "The requested Kubernetes version {version} is only supported under extended support. \
         Choose another version or the support type EXTENDED."
    );
    let mode = body["accessConfig"]["authenticationMode"].or("CONFIG_MAP");
    check_choice("authenticationMode", &mode, &MODES)?;
    let creator_is_admin = body["accessConfig"]["bootstrapClusterCreatorAdminPermissions"] != false;
    require!(
        creator_is_admin || mode != "CONFIG_MAP",
        invalid,
        "bootstrapClusterCreatorAdminPermissions must be true if cluster authentication mode is set to CONFIG_MAP"
    );
    let network = vpc_config(cx, name, body["kubernetesNetworkConfig"]["ipFamily"] == "ipv6")?;
    let mut doc = json!({
        "name": name,
        "arn": cx.arn,
        "createdAt": cx.state.creation_time(),
        "version": version,
        "roleArn": body["roleArn"],
        "kubernetesNetworkConfig": kubernetes_network(&body["kubernetesNetworkConfig"], name, network["vpcId"].text())?,
        "resourcesVpcConfig": network,
        "logging": settings::logging(&Value::Null, &body["logging"])?,
        "status": "CREATING",
        "endpoint": null,
        "certificateAuthority": {"data": null},
        "platformVersion": "eks.1",
        "tags": tags::initial(body)?,
        "health": {"issues": []},
        "accessConfig": {"authenticationMode": mode},
        "upgradePolicy": {"supportType": support},
        "deletionProtection": body["deletionProtection"] == true,
        "controlPlaneScalingConfig": settings::control_plane_scaling(&body["controlPlaneScalingConfig"])?,
        "_bootstrapClusterCreatorAdminPermissions": creator_is_admin,
        "_bootstrapSelfManagedAddons": body["bootstrapSelfManagedAddons"] != false,
        "_ownKubeProxy": (body["bootstrapSelfManagedAddons"] != false).then_some(&version),
    });
    // These stay absent unless they were asked for, and absent means off.
    for member in ["zonalShiftConfig"].into_iter().chain(COMPONENTS) {
        if !body[member].is_null() {
            doc[member] = body[member].clone();
        }
    }
    if !body["encryptionConfig"].items().is_empty() {
        doc["encryptionConfig"] = settings::encryption(cx, &body["encryptionConfig"])?;
    }
    if !body["remoteNetworkConfig"].is_null() {
        doc["remoteNetworkConfig"] = settings::remote_networks(cx, &doc, &body["remoteNetworkConfig"])?;
    }
    if settings::auto_mode(body, mode.text(), Some(false))? {
        require!(
            body["bootstrapSelfManagedAddons"] == false,
            invalid,
            "When EKS Auto Mode is enabled, bootstrapSelfManagedAddons must be set to false."
        );
        let members =
            settings::auto_mode_members(true, &body["computeConfig"], &doc["kubernetesNetworkConfig"]);
        for (member, value) in members.as_object().into_iter().flatten() {
            doc[member] = value.clone();
        }
    }
    Ok(doc)
}

/// What the ARNs of the caller's clusters in this region start with.
fn prefix(cx: &Cx) -> String {
    cx.arn_of("cluster", "")
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let (name, role) = (cx.body["name"].text(), cx.body["roleArn"].text());
    check_name("name", name, 100)?;
    let doc = description(cx, name)?;
    let arn = cx.arn.clone();
    let taken = cx.cluster().is_ok() || cx.lags(Op::ClusterNameTaken, &arn);
    require!(!taken, in_use, "Cluster already exists with name: {name}");
    let prefix = prefix(cx);
    cx.within(
        Quota::Clusters,
        cx.state.eks.clusters.keys().filter(|arn| arn.starts_with(&prefix)).count() + 1,
    )?;
    require!(cx.role_is_visible("roleArn", role)?, invalid, "roleArn, {role}, does not exist");
    require!(
        cx.role_trusts(role, "eks.amazonaws.com"),
        invalid,
        "Role could not be assumed because the trusted entity is not correct"
    );

    cx.state.eks.clusters.insert(arn.clone(), Arc::new(Cluster::new(doc.clone())));
    access::add_initial(cx, doc["_bootstrapClusterCreatorAdminPermissions"] == true)?;
    if let Some(role) = doc["computeConfig"]["nodeRoleArn"].as_str() {
        access::add_automatic(cx, role, "EC2")?;
    }
    crate::json::logs::start_logging(cx.state, &arn, &doc["logging"]);
    cx.open_spell(Op::ClusterUnseen, &arn);
    let (key, region) = (name.to_owned(), cx.request.region.clone());
    cx.state.start(Op::ClusterCreate, &cx.arn, name, move |state, failure| {
        activate(state, &arn, &key, &region, failure)
    });
    Ok(json!({"cluster": doc}))
}

fn activate(state: &mut State, arn: &str, name: &str, region: &str, failure: Option<Failure>) {
    let endpoint = match failure {
        Some(failure) => Err(failure),
        None => kube::open(state, arn, name)
            .map_err(|error| Failure { code: "InternalFailure".into(), message: error.to_string() }),
    };
    let (issuer, group) = (state.hex(32).to_uppercase(), state.hex(16));
    let Some(Cluster { doc, .. }) = state.eks.cluster_mut(arn) else { return };
    match endpoint {
        Ok((url, ca)) => {
            doc["status"] = "ACTIVE".into();
            set_endpoint(doc, &url, &ca);
            doc["identity"] =
                json!({"oidc": {"issuer": format!("https://oidc.eks.{region}.amazonaws.com/id/{issuer}")}});
            doc["resourcesVpcConfig"]["clusterSecurityGroupId"] = format!("sg-0{group}").into();
            kube::start(state, arn, name);
            state.open_spell(Op::InsightsUnready, arn);
        }
        Err(failure) => {
            doc["status"] = "FAILED".into();
            doc["health"] = unhealthy(&failure, name);
        }
    }
}

fn set_endpoint(doc: &mut Value, url: &str, ca_pem: &str) {
    doc["endpoint"] = url.into();
    doc["certificateAuthority"] = json!({"data": BASE64_STANDARD.encode(ca_pem)});
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    let prefix = prefix(cx);
    // Connected clusters are listed only on request (API reference, ListClusters).
    let lists_all = cx.request.param("include") == Some("all");
    let listed =
        cx.state.eks.clusters.iter().filter(|(_, it)| lists_all || it.doc["connectorConfig"].is_null());
    cx.page_of_names("clusters", listed.filter_map(|(arn, _)| arn.strip_prefix(&prefix)))
}

fn existing<'a>(cx: &'a Cx) -> Result<&'a Cluster> {
    cx.cluster().map_err(|missing| match cx.state.eks.missing_as_client_exception {
        true => Refusal::new(400, "ClientException", missing.message.trim_end_matches('.')),
        false => missing,
    })
}

pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    if cx.lags(Op::ClusterUnseen, &cx.arn.clone()) {
        return Err(cx.no_cluster());
    }
    let mut doc = existing(cx)?.doc.clone();
    if let Some((url, ca)) =
        cx.state.endpoints.elsewhere.get(&cx.path[0]).filter(|_| !doc["endpoint"].is_null())
    {
        set_endpoint(&mut doc, url, ca);
    }
    Ok(json!({"cluster": doc}))
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    let (name, cluster) = (&cx.path[0], existing(cx)?);
    let status = cluster.doc["status"].text();
    require!(status != "DELETING", in_use, "Cluster {name} is already being deleted");
    require!(
        cluster.doc["deletionProtection"] != true || matches!(status, "CREATING" | "FAILED"),
        invalid_request,
        "Cluster {name} cannot be deleted because deletion protection is enabled."
    );
    require!(
        cluster.running_update(None).is_none(),
        in_use,
        "Cannot delete because cluster {name} currently has an update in progress"
    );
    for (kind, message) in [
        (Kind::Nodegroup, "Cluster has nodegroups attached"),
        (Kind::Profile, "Cluster has Fargate Profiles in ACTIVE/CREATING state"),
        (Kind::Capability, "Cluster has capabilities attached"),
    ] {
        require!(cluster.all(kind).next().is_none(), in_use, "{message}");
    }
    let doc = &mut cx.cluster_mut()?.doc;
    doc["status"] = "DELETING".into();
    let answer = json!({"cluster": doc});
    let (arn, key) = (cx.arn.clone(), name.clone());
    cx.state.jobs.retain(|job| !(job.cluster == arn && job.op == Op::ClusterCreate));
    cx.state.start(Op::ClusterDelete, &cx.arn, name, move |state, failure| {
        match (failure, state.eks.cluster_mut(&arn)) {
            (Some(failure), Some(cluster)) => {
                cluster.doc["status"] = "FAILED".into();
                cluster.doc["health"] = unhealthy(&failure, &key);
            }
            _ => {
                if let Some(cluster) = state.eks.clusters.remove(&arn) {
                    crate::iam::cluster_deleted(state, &cluster.doc);
                    crate::vpc::cluster_deleted(state, &cluster.doc);
                }
                state.eks.insights.remove(&arn);
                state.jobs.retain(|job| job.cluster != arn);
                state.open_spell(Op::ClusterNameTaken, &arn);
                kube::close(state, &arn);
            }
        }
    });
    Ok(answer)
}
