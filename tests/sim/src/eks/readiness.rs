//! The upgrade-readiness checks that EKS works out from a cluster's state.
//!
//! Their names and statuses are from the user guide, "View cluster insights": `ERROR` is about the next minor,
//! `WARNING` about a later one. How AWS names the resources of a skew insight is not documented; here they
//! are the ARNs of node groups and add-ons, or Kubernetes URIs under the rule `skew_by_uri`.

use serde_json::{Value, json};

use super::catalog::{self, Catalog};
use super::{Cluster, Json, Kind, versions};
use crate::ami;

/// One insight, from the resources that do not pass, each with its status.
fn insight(name: &str, next: u32, problem: &str, found: Vec<(Value, &str)>) -> Value {
    let status = ["ERROR", "WARNING"].into_iter().find(|status| found.iter().any(|(_, has)| has == status));
    let resources = found.iter().map(|(id, status)| {
        let member = if id.text().starts_with("arn:") { "arn" } else { "kubernetesResourceUri" };
        json!({member: id, "insightStatus": {"status": status, "reason": problem}})
    });
    json!({
        "name": name,
        "category": "UPGRADE_READINESS",
        "kubernetesVersion": format!("1.{next}"),
        "description": format!("Checks whether this stands in the way of the next Kubernetes version: {name}."),
        "insightStatus": {"status": status.unwrap_or("PASSING"), "reason": status.map_or("No issue detected.", |_| problem)},
        "resources": resources.collect::<Vec<_>>(),
    })
}

pub(super) fn evaluate(cluster: &Cluster, catalog: &Catalog, skew_by_uri: bool) -> Vec<Value> {
    let Some(current) = versions::minor(cluster.doc["version"].text()) else { return vec![] };
    let next = current + 1;
    if !versions::SUPPORTED.contains(&next) {
        return vec![];
    }
    // A kubelet or kube-proxy may trail the API server by three minors.
    let skew = |minor: u32| (minor < current).then_some(if next > minor + 3 { "ERROR" } else { "WARNING" });
    let groups = || cluster.all(Kind::Nodegroup).map(|(_, doc)| doc).filter(|doc| doc["amiType"] != "CUSTOM");
    let named = |arn: &Value, uri: String| if skew_by_uri { uri.into() } else { arn.clone() };
    let kubelets = groups().filter_map(|doc| {
        let node =
            named(&doc["nodegroupArn"], format!("/api/v1/nodes/node-of-{}", doc["nodegroupName"].text()));
        Some((node, skew(versions::minor(doc["version"].text())?)?))
    });
    let daemon_set = "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-proxy";
    let proxy = match cluster.find(Kind::Addon, "kube-proxy") {
        Some(doc) => catalog::minor_of(doc["addonVersion"].text())
            .map(|at| (named(&doc["addonArn"], daemon_set.into()), at)),
        // A cluster comes with a copy of its own, which no upgrade moves (API reference, bootstrapSelfManagedAddons).
        None => versions::minor(cluster.doc["_ownKubeProxy"].text()).map(|at| (daemon_set.into(), at)),
    };
    let proxy = proxy.and_then(|(id, at)| Some((id, skew(at)?)));
    let (mut unfit, mut details) = (vec![], vec![]);
    for (name, doc) in cluster.all(Kind::Addon) {
        let offered = catalog::offer(name).map(|offer| catalog.versions(offer, next)).unwrap_or_default();
        if !offered.iter().any(|version| doc["addonVersion"] == *version) {
            unfit.push((doc["addonArn"].clone(), "ERROR"));
            details.push(json!({"name": name, "compatibleVersions": offered}));
        }
    }
    let unhealthy = (!cluster.doc["health"]["issues"].items().is_empty())
        .then_some((cluster.doc["arn"].clone(), "ERROR"));
    let mut addons = insight(
        "EKS add-on version compatibility",
        next,
        "An add-on's version is not compatible with the next Kubernetes version.",
        unfit,
    );
    addons["categorySpecificSummary"] = json!({"addonCompatibilityDetails": details});
    let mut all = vec![
        insight(
            "Kubelet version skew",
            next,
            "A node's kubelet is behind the control plane.",
            kubelets.collect(),
        ),
        insight(
            "kube-proxy version skew",
            next,
            "kube-proxy is behind the control plane.",
            proxy.into_iter().collect(),
        ),
        addons,
        insight(
            "Cluster health issues",
            next,
            "The cluster has health issues.",
            unhealthy.into_iter().collect(),
        ),
    ];
    // Recordings of ListInsights on 1.32 have this one too.
    if current == 32 {
        let ending = groups().filter(|doc| !ami::exists_for(doc["amiType"].text(), next));
        let ending = ending.map(|doc| (doc["nodegroupArn"].clone(), "ERROR")).collect();
        all.push(insight(
            "Amazon Linux 2 compatibility",
            next,
            "The cluster contains legacy Amazon Linux 2 (AL2) nodes.",
            ending,
        ));
    }
    all
}
