//! Capabilities: ACK, Argo CD and kro.

use serde_json::{Value, json};

use super::update::{self, Change};
use super::{
    Cx, Json, Kind, access, check_choice, check_kubernetes_name, check_name, children, in_use, invalid,
    invalid_request,
};
use crate::timing::Op;
use crate::wire::{Result, require};

const ROLES: [&str; 3] = ["ADMIN", "EDITOR", "VIEWER"];

/// User guide, "Amazon EKS capability IAM role". A role that IAM has not shown yet gets the same words.
fn check_role(cx: &mut Cx, role: &str) -> Result<()> {
    require!(
        cx.role_is_visible("roleArn", role)? && cx.role_trusts(role, "capabilities.eks.amazonaws.com"),
        invalid,
        "The trust policy for the provided role is invalid."
    );
    // EKS makes the role's access entry (user guide, "Security considerations for EKS Capabilities").
    access::add_automatic(cx, role, "STANDARD")
}

/// Each role with each of its identities (API reference, ArgoCdRoleMapping and SsoIdentity).
fn grants(mappings: &Value) -> Result<Vec<(&str, &Value)>> {
    let mut all = Vec::new();
    for mapping in mappings.items() {
        check_choice("role", &mapping["role"].or(""), &ROLES)?;
        for identity in mapping["identities"].items() {
            check_choice("type", &identity["type"].or(""), &["SSO_USER", "SSO_GROUP"])?;
            all.push((mapping["role"].text(), identity));
        }
    }
    Ok(all)
}

/// One mapping for each role, in another order than was sent.
fn mappings(grants: &[(&str, &Value)]) -> Value {
    let mapping = |role: &str| {
        let identities: Vec<_> = grants.iter().rev().filter(|it| it.0 == role).map(|it| it.1).collect();
        (!identities.is_empty()).then(|| json!({"role": role, "identities": identities}))
    };
    ROLES.into_iter().rev().filter_map(mapping).collect()
}

/// A new capability's configuration (API reference, ArgoCdConfigRequest and AckConfigRequest). That of
/// another type is not used.
fn configuration(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let (argo, ack) = (&body["configuration"]["argoCd"], &body["configuration"]["ack"]);
    Ok(match body["type"].text() {
        "ARGOCD" => {
            let (center, namespace) = (&argo["awsIdc"], argo["namespace"].or("argocd"));
            require!(center["idcInstanceArn"].is_string(), invalid, "The parameter awsIdc is required");
            check_kubernetes_name("namespace", namespace.text(), 63, "-")?;
            let host = argo["endpointPrefix"].or("argocd");
            check_kubernetes_name("endpointPrefix", host.text(), 50, "-")?;
            let region = &cx.request.region;
            json!({"argoCd": {
                "namespace": namespace,
                "awsIdc": {"idcInstanceArn": center["idcInstanceArn"], "idcRegion": center["idcRegion"].or(region.as_str())},
                "rbacRoleMappings": mappings(&grants(&argo["rbacRoleMappings"])?),
                "networkAccess": {"vpceIds": argo["networkAccess"]["vpceIds"].reordered()},
                "endpointPrefix": argo["endpointPrefix"],
                "serverUrl": format!("https://{}.eks-capabilities.{region}.amazonaws.com", host.text()),
            }})
        }
        "ACK" => json!({"ack": {
            "enableCrossNamespace": ack["enableCrossNamespace"].or(false),
            "disabledServices": ack["disabledServices"].or(json!([])),
        }}),
        _ => json!({}),
    })
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let (name, role) = (body["capabilityName"].text(), body["roleArn"].text());
    check_name("capabilityName", name, 100)?;
    check_choice("type", &body["type"].or(""), &["ACK", "ARGOCD", "KRO"])?;
    check_choice("deletePropagationPolicy", &body["deletePropagationPolicy"].or(""), &["RETAIN"])?;
    let cluster = cx.active_cluster()?;
    require!(cluster.find(Kind::Capability, name).is_none(), in_use, "Capability {name} already exists.");
    // API reference, CreateCapability.
    require!(
        cluster.all(Kind::Capability).all(|(_, other)| other["type"] != body["type"]),
        in_use,
        "A capability of type {} already exists.",
        body["type"].text()
    );
    // awslabs/cdk-eks-blueprints, "EKS Capabilities".
    require!(
        cluster.doc["accessConfig"]["authenticationMode"] != "CONFIG_MAP",
        invalid_request,
        "The cluster's authentication mode must be API or API_AND_CONFIG_MAP."
    );
    let configuration = configuration(cx)?;
    check_role(cx, role)?;
    let doc = json!({
        "capabilityName": name,
        "arn": cx.child_arn("capability", name),
        "type": body["type"],
        "roleArn": role,
        "version": "1.0.0",
        "configuration": configuration,
        "deletePropagationPolicy": "RETAIN",
    });
    children::create(cx, Kind::Capability, Op::CapabilityCreate, name, doc)
}

/// What is omitted stays (API reference, UpdateCapability, UpdateRoleMappings and UpdateAckConfig).
pub(super) fn update(cx: &mut Cx) -> Result<Value> {
    let (doc, body, name) = (children::named(cx, Kind::Capability)?, cx.body, &cx.path[1]);
    require!(
        matches!(doc["status"].text(), "ACTIVE" | "DEGRADED")
            && cx.cluster()?.running_update(Some((Kind::Capability, name))).is_none(),
        in_use,
        "Capability {name} cannot be updated in its current state"
    );
    check_choice("deletePropagationPolicy", &body["deletePropagationPolicy"], &["RETAIN"])?;
    let (argo, ack) = (&body["configuration"]["argoCd"], &body["configuration"]["ack"]);
    let (added, removed) = (
        &argo["rbacRoleMappings"]["addOrUpdateRoleMappings"],
        &argo["rbacRoleMappings"]["removeRoleMappings"],
    );
    let mut configuration = doc["configuration"].clone();
    if doc["type"] == "ARGOCD" {
        // A role that is named gets the new identities in place of its old ones.
        let (added, removed) = (grants(added)?, grants(removed)?);
        let mut all = grants(&doc["configuration"]["argoCd"]["rbacRoleMappings"])?;
        all.retain(|old| added.iter().all(|new| new.0 != old.0));
        all.extend(added);
        all.retain(|grant| !removed.contains(grant));
        configuration["argoCd"]["rbacRoleMappings"] = mappings(&all);
        if !argo["networkAccess"].is_null() {
            configuration["argoCd"]["networkAccess"]["vpceIds"] =
                argo["networkAccess"]["vpceIds"].reordered();
        }
    }
    for (member, value) in ack.as_object().into_iter().flatten().filter(|_| doc["type"] == "ACK") {
        configuration["ack"][member] = value.clone();
    }
    if let Some(role) = body["roleArn"].as_str() {
        check_role(cx, role)?;
    }
    let params = vec![
        ("RoleArn", body["roleArn"].clone()),
        ("RoleMappingsToAddOrUpdate", added.clone()),
        ("RoleMappingsToRemove", removed.clone()),
        ("NetworkAccess", argo["networkAccess"].clone()),
        ("EnableCrossNamespace", ack["enableCrossNamespace"].clone()),
        ("DisabledServices", ack["disabledServices"].clone()),
    ];
    let members =
        json!({"roleArn": body["roleArn"].or(doc["roleArn"].clone()), "configuration": configuration});
    let change = Change::new(Op::CapabilityUpdate, "CapabilityUpdate", params, members);
    update::start(cx, Some(Kind::Capability), change)
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    let members = ["capabilityName", "arn", "type", "status", "version", "createdAt", "modifiedAt"];
    let summary = |doc: &Value| members.iter().map(|member| (*member, doc[member].clone())).collect();
    cx.page(
        "capabilities",
        cx.cluster()?.all(Kind::Capability).map(|(name, doc)| (name.clone(), summary(doc))).collect(),
    )
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    children::delete(cx, Kind::Capability, Op::CapabilityCreate, Op::CapabilityDelete)
}
