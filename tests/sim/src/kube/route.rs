//! What a path of the Kubernetes API names, and the kinds that the simulator knows.

use serde_json::{Value, json};

use super::text;
use crate::wire::{Request, decode};

pub(super) struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub namespaced: bool,
}

/// Each API version with its kinds that are in a namespace, and those that are in none.
const BUILT_IN: [(&str, &str, &str); 9] = [
    (
        "v1",
        "ConfigMap Event PersistentVolumeClaim Pod ReplicationController Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    ("apps/v1", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling/v2", "HorizontalPodAutoscaler", ""),
    ("batch/v1", "CronJob Job", ""),
    ("policy/v1", "PodDisruptionBudget", ""),
    ("networking.k8s.io/v1", "Ingress NetworkPolicy", "IngressClass"),
    ("storage.k8s.io/v1", "", "CSIDriver CSINode StorageClass VolumeAttachment"),
    ("rbac.authorization.k8s.io/v1", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("apiextensions.k8s.io/v1", "", "CustomResourceDefinition"),
];

/// Kinds that exist only once they are defined. They are here so that calls for them have names.
const CUSTOM: [&str; 5] = ["EC2NodeClass", "Gateway", "GatewayClass", "NodeClaim", "NodePool"];

pub(super) fn built_in() -> impl Iterator<Item = Kind> {
    BUILT_IN.into_iter().flat_map(|(api_version, inside, outside)| {
        let kinds = move |names: &'static str, namespaced: bool| {
            names.split_whitespace().map(move |name| Kind { api_version, name, namespaced })
        };
        kinds(inside, true).chain(kinds(outside, false))
    })
}

fn plural(kind: &str) -> String {
    match kind.strip_suffix("cy") {
        Some(stem) => format!("{stem}cies"),
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

/// A kind's name in paths.
pub(super) fn resource(kind: &str) -> String {
    plural(kind).to_lowercase()
}

fn prefix(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" })
}

/// The path that an object is posted to.
pub(super) fn collection_of(object: &Value) -> String {
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let (prefix, resource) = (prefix(text(&object["apiVersion"])), resource(text(&object["kind"])));
    format!("{prefix}{}/{resource}", namespace.unwrap_or_default())
}

pub(super) fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), text(&object["metadata"]["name"]))
}

/// A call on a resource. The parts that its path lacks are empty.
pub(super) struct Route {
    /// As authorizers name it, such as `list`.
    pub verb: &'static str,
    pub api_version: String,
    pub namespace: String,
    pub resource: String,
    pub name: String,
    pub subresource: String,
}

impl Route {
    pub fn of(request: &Request) -> Option<Route> {
        let segments: Vec<&str> = request.path.trim_matches('/').split('/').collect();
        let (api_version, rest) = match &segments[..] {
            ["api", version, rest @ ..] => (version.to_string(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            [] => return None,
            _ => ("", rest),
        };
        let [resource, name, subresource] = [0, 1, 2].map(|index| decode(rest.get(index).unwrap_or(&"")));
        let verb = match (request.method.as_str(), name.is_empty()) {
            ("GET", true) if matches!(request.param("watch"), Some("true" | "1")) => "watch",
            ("GET", true) => "list",
            ("GET", false) => "get",
            ("POST", _) => "create",
            ("PUT", _) => "update",
            ("PATCH", _) => "patch",
            ("DELETE", true) => "deletecollection",
            ("DELETE", false) => "delete",
            _ => return None,
        };
        Some(Route { verb, api_version, namespace: decode(namespace), resource, name, subresource })
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn is_read(&self) -> bool {
        matches!(self.verb, "get" | "list" | "watch")
    }

    /// The resource as an authorizer sees it, such as `pods/eviction`.
    pub fn full_resource(&self) -> String {
        format!("{}/{}", self.resource, self.subresource).trim_end_matches('/').into()
    }

    /// The call's name in the log, such as `ListPods`, `PatchNode` or `EvictPod`.
    pub fn operation(&self) -> String {
        let mut kinds = built_in().map(|kind| kind.name).chain(CUSTOM);
        let kind = kinds.find(|kind| resource(kind) == self.resource);
        let noun = match kind {
            Some(kind) if self.name.is_empty() && self.verb != "create" => plural(kind),
            Some(kind) => kind.into(),
            None => self.resource.clone(),
        };
        let verb = if self.subresource == "eviction" { "evict" } else { self.verb };
        format!("{}{}{noun}", verb[..1].to_uppercase(), &verb[1..])
    }
}

fn short_names(kind: &str) -> &'static [&'static str] {
    match kind {
        "ConfigMap" => &["cm"],
        "CustomResourceDefinition" => &["crd"],
        "DaemonSet" => &["ds"],
        "Deployment" => &["deploy"],
        "Ingress" => &["ing"],
        "Namespace" => &["ns"],
        "Node" => &["no"],
        "PersistentVolume" => &["pv"],
        "PersistentVolumeClaim" => &["pvc"],
        "Pod" => &["po"],
        "PodDisruptionBudget" => &["pdb"],
        "Service" => &["svc"],
        "ServiceAccount" => &["sa"],
        "StatefulSet" => &["sts"],
        _ => &[],
    }
}

/// The documents from which kubectl learns what a server has.
pub(super) fn discovery(path: &str) -> Option<Value> {
    if path == "/api" {
        return Some(json!({"kind": "APIVersions", "versions": ["v1"]}));
    }
    if path == "/apis" {
        let groups = BUILT_IN.iter().filter_map(|(api_version, ..)| {
            let (group, version) = api_version.split_once('/')?;
            let version = json!({"groupVersion": api_version, "version": version});
            Some(json!({"name": group, "versions": [version], "preferredVersion": version}))
        });
        return Some(
            json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups.collect::<Vec<_>>()}),
        );
    }
    let (api_version, ..) = BUILT_IN.iter().find(|(api_version, ..)| prefix(api_version) == path)?;
    let resources = built_in().filter(|kind| kind.api_version == *api_version).map(|kind| {
        json!({
            "name": resource(kind.name), "singularName": kind.name.to_lowercase(), "shortNames": short_names(kind.name), "kind": kind.name,
            "namespaced": kind.namespaced, "verbs": ["create", "delete", "get", "list", "patch", "update"],
        })
    });
    let resources: Vec<_> = resources.collect();
    Some(json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}))
}
