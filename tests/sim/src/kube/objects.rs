//! The smallest objects that tests need, as JSON to edit. A name is `NAMESPACE/NAME`, or a name in `default`.
//!
//! A workload's pods have the label `app`, with its name, and the budget of the same name selects them.

use serde_json::{Value, json};

use super::{now, route};

pub(super) fn split(name: &str) -> (&str, &str) {
    name.split_once('/').unwrap_or(("default", name))
}

/// Any object in a namespace.
pub fn namespaced(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let (namespace, name) = split(name);
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "main", "image": "none"}]})
}

fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({"app": split(name).1});
    let template = json!({"metadata": {"labels": labels}, "spec": pod_spec()});
    namespaced("apps/v1", kind, name, json!({"selector": {"matchLabels": labels}, "template": template}))
}

pub fn deployment(name: &str, replicas: usize) -> Value {
    let mut deployment = workload("Deployment", name);
    deployment["spec"]["replicas"] = replicas.into();
    deployment
}

pub fn stateful_set(name: &str, replicas: usize) -> Value {
    let mut set = workload("StatefulSet", name);
    set["spec"]["replicas"] = replicas.into();
    set["spec"]["serviceName"] = split(name).1.into();
    set
}

pub fn daemon_set(name: &str) -> Value {
    workload("DaemonSet", name)
}

/// `limit` is such as `json!({"minAvailable": 2})`.
pub fn budget(name: &str, mut limit: Value) -> Value {
    limit["selector"] = json!({"matchLabels": {"app": split(name).1}});
    namespaced("policy/v1", "PodDisruptionBudget", name, limit)
}

/// A Ready pod on this node, which nothing owns.
pub fn pod(name: &str, node: &str) -> Value {
    let mut pod = namespaced("v1", "Pod", name, pod_spec());
    pod["metadata"]["labels"] = json!({"app": split(name).1});
    pod["spec"]["nodeName"] = node.into();
    pod["status"] = running(true);
    pod
}

/// The status of a pod whose containers have started.
pub(super) fn running(is_ready: bool) -> Value {
    let condition = |kind: &str, holds: bool| json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now()});
    let conditions = [
        condition("PodScheduled", true),
        condition("ContainersReady", is_ready),
        condition("Ready", is_ready),
    ];
    json!({"phase": "Running", "conditions": conditions})
}

/// A Service of the type `LoadBalancer`.
pub fn load_balancer(name: &str) -> Value {
    namespaced("v1", "Service", name, json!({"type": "LoadBalancer", "ports": [{"port": 80}]}))
}

pub fn ingress(name: &str) -> Value {
    let backend = json!({"service": {"name": split(name).1, "port": {"number": 80}}});
    namespaced("networking.k8s.io/v1", "Ingress", name, json!({"defaultBackend": backend}))
}

/// A NodePool whose node class is in this API group: `karpenter.k8s.aws`, or `eks.amazonaws.com` for Auto Mode.
pub fn node_pool(name: &str, class_group: &str) -> Value {
    let kind = if class_group == "eks.amazonaws.com" { "NodeClass" } else { "EC2NodeClass" };
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {"template": {"spec": {"nodeClassRef": {"group": class_group, "kind": kind, "name": "default"}}}},
    })
}

/// The CustomResourceDefinition of a kind whose objects may hold anything.
pub fn definition(api_version: &str, kind: &str, namespaced: bool) -> Value {
    let ((group, version), plural) = (api_version.split_once('/').unwrap_or_default(), route::resource(kind));
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            // A group under k8s.io needs this.
            "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"},
        },
        "spec": {
            "group": group, "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
        },
    })
}
