//! Add-ons.

use serde_json::{Value, json};

use super::catalog::{self, Offer};
use super::update::{self, Change};
use super::{
    Cluster, Cx, Json, Kind, check_choice, check_kubernetes_name, children, in_use, invalid, pod_identity,
};
use crate::timing::Op;
use crate::wire::{Result, require};

fn has_nodes(cluster: &Cluster) -> bool {
    let runs = |doc: &Value| matches!(doc["status"].text(), "ACTIVE" | "UPDATING" | "DEGRADED");
    let takes_system_pods =
        |selector: &Value| matches!(selector["namespace"].text(), "kube-system" | "kube-*" | "*");
    cluster.doc["computeConfig"]["enabled"] == true
        || cluster.all(Kind::Nodegroup).any(|(_, doc)| runs(doc) && doc["scalingConfig"]["desiredSize"] != 0)
        || cluster
            .all(Kind::Profile)
            .any(|(_, doc)| runs(doc) && doc["selectors"].items().iter().any(takes_system_pods))
}

/// Whether an add-on's pods have nowhere to run. Its update then stays in progress (public checks against real EKS).
pub(crate) fn lacks_nodes(cluster: &Cluster, addon: &str) -> bool {
    catalog::offer(addon).is_ok_and(|offer| offer.needs_nodes) && !has_nodes(cluster)
}

/// Health follows the cluster's nodes, so it is worked out at each read.
pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    let mut doc = children::named(cx, Kind::Addon)?;
    if matches!(doc["status"].text(), "ACTIVE" | "UPDATING") && lacks_nodes(cx.cluster()?, &cx.path[1]) {
        let message = "The add-on is unhealthy because all deployments have all pods unscheduled: no nodes available to schedule pods";
        if doc["status"] == "ACTIVE" {
            doc["status"] = "DEGRADED".into();
        }
        doc["health"] = json!({"issues": [{"code": "InsufficientNumberOfReplicas", "message": message, "resourceIds": null}]});
    }
    Ok(json!({"addon": doc}))
}

/// The checks that creating and updating share.
fn check(cx: &mut Cx, offer: &Offer) -> Result<()> {
    check_choice("resolveConflicts", &cx.body["resolveConflicts"], &["NONE", "OVERWRITE", "PRESERVE"])?;
    offer.check_configuration(cx.body["configurationValues"].text())?;
    if let Some(role) = cx.body["serviceAccountRoleArn"].as_str() {
        require!(
            cx.role_is_visible("serviceAccountRoleArn", role)?,
            invalid,
            "The role {role} does not exist"
        );
    }
    Ok(())
}

/// Makes the pod identity associations that the request gives the add-on, and returns their ARNs.
fn associate(cx: &mut Cx, addon: &Value) -> Result<Value> {
    let mut arns = vec![];
    for asked in cx.body["podIdentityAssociations"].items() {
        let namespace = &addon["namespaceConfig"]["namespace"];
        let asked = json!({"namespace": namespace, "serviceAccount": asked["serviceAccount"], "roleArn": asked["roleArn"]});
        arns.push(pod_identity::add(cx, &asked, addon["addonArn"].as_str())?["associationArn"].take());
    }
    Ok(arns.into())
}

pub(super) fn create(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let cluster = cx.active_cluster()?;
    let offer = catalog::offer(body["addonName"].text())?;
    let version =
        cx.state.eks.catalog.version(offer, cluster.doc["version"].text(), &body["addonVersion"])?;
    require!(cluster.find(Kind::Addon, offer.name).is_none(), in_use, "Addon already exists.");
    check(cx, offer)?;
    // API reference, AddonNamespaceConfigRequest.
    let namespace = body["namespaceConfig"]["namespace"].or("kube-system");
    check_kubernetes_name("namespace", namespace.text(), 63, "-")?;
    let mut doc = json!({
        "addonName": offer.name,
        "addonVersion": version,
        "addonArn": cx.child_arn("addon", offer.name),
        "serviceAccountRoleArn": body["serviceAccountRoleArn"],
        "configurationValues": body["configurationValues"],
        "namespaceConfig": {"namespace": namespace},
    });
    doc["podIdentityAssociations"] = associate(cx, &doc)?;
    children::create(cx, Kind::Addon, Op::AddonCreate, offer.name, doc)
}

pub(super) fn update(cx: &mut Cx) -> Result<Value> {
    let (doc, body) = (children::named(cx, Kind::Addon)?, cx.body);
    let offer = catalog::offer(&cx.path[1])?;
    let cluster = cx.cluster()?;
    require!(
        !matches!(doc["status"].text(), "CREATING" | "DELETING" | "DELETE_FAILED")
            && cluster.running_update(Some((Kind::Addon, offer.name))).is_none(),
        in_use,
        "Addon {} cannot be updated as it is currently in {} state",
        offer.name,
        doc["status"].text()
    );
    // EKS documents an omitted role as "use the nodes' role", so an update that leaves it out drops it.
    let mut members = json!({"serviceAccountRoleArn": body["serviceAccountRoleArn"]});
    if !body["addonVersion"].is_null() {
        let version =
            cx.state.eks.catalog.version(offer, cluster.doc["version"].text(), &body["addonVersion"])?;
        let [from, to] =
            [doc["addonVersion"].text(), &version].map(|version| catalog::minor_of(version).unwrap_or(0));
        require!(
            offer.name != "vpc-cni" || from.abs_diff(to) <= 1 || !cx.state.config.rules.vpc_cni_steps,
            invalid,
            "Updating VPC-CNI can only go up or down 1 minor version at a time"
        );
        members["addonVersion"] = version.into();
    }
    if !body["configurationValues"].is_null() {
        members["configurationValues"] = body["configurationValues"].clone();
    }
    check(cx, offer)?;
    if !body["podIdentityAssociations"].is_null() {
        cx.cluster_mut()?.remove_associations_of(offer.name);
        members["podIdentityAssociations"] = associate(cx, &doc)?;
    }
    let params = vec![
        ("AddonVersion", body["addonVersion"].clone()),
        ("ServiceAccountRoleArn", body["serviceAccountRoleArn"].clone()),
        ("ResolveConflicts", body["resolveConflicts"].clone()),
        ("ConfigurationValues", body["configurationValues"].clone()),
        ("PodIdentityAssociations", body["podIdentityAssociations"].clone()),
    ];
    update::start(cx, Some(Kind::Addon), Change::new(Op::AddonUpdate, "AddonUpdate", params, members))
}

pub(super) fn delete(cx: &mut Cx) -> Result<Value> {
    children::delete(cx, Kind::Addon, Op::AddonCreate, Op::AddonDelete)
}
