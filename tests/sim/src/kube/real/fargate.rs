//! Plays Fargate: a webhook that gives each new pod its profile, and a scheduler that gives it a node.
//!
//! The rules are from the EKS user guide, "Define which Pods use AWS Fargate when launched" and "Delete a Fargate
//! profile". The profile is chosen once, so a pod that was made before its profile stays Pending.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::eks::{Cluster, Kind};
use crate::iam_policy::wildcard;
use crate::kube::api::{Api, pod_path};
use crate::kube::{items, members, nodes, text};

const PROFILE_LABEL: &str = "eks.amazonaws.com/fargate-profile";
const SCHEDULER: &str = "fargate-scheduler";

/// Whether a profile is `ACTIVE` and selects a pod.
fn takes(profile: &Value, namespace: &str, labels: &Value) -> bool {
    let has = |key: &str, value: &Value| {
        members(labels).any(|(name, found)| wildcard(key, name) && wildcard(text(value), text(found)))
    };
    profile["status"] == "ACTIVE"
        && items(&profile["selectors"]).iter().any(|selector| {
            wildcard(text(&selector["namespace"]), namespace)
                && members(&selector["labels"]).all(|(key, value)| has(key, value))
        })
}

/// The webhook's registration.
pub(super) fn webhook(url: &str, ca_pem: &str) -> Value {
    json!({
        "metadata": {"name": "fargate"},
        "webhooks": [{
            "name": "fargate.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30, "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(ca_pem)},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
        }],
    })
}

/// The profile that a new pod is for: the one that its label pins, or else the first by name that selects it.
fn choose<'a>(cluster: &'a Cluster, namespace: &str, pod: &'a Value) -> Option<&'a str> {
    let metadata = &pod["metadata"];
    if metadata["annotations"]["eks.amazonaws.com/compute-type"] == "ec2"
        || metadata["ownerReferences"][0]["kind"] == "DaemonSet"
        || !pod["spec"]["nodeName"].is_null()
    {
        return None;
    }
    let first =
        cluster.all(Kind::Profile).find(|(_, profile)| takes(profile, namespace, &metadata["labels"]));
    metadata["labels"][PROFILE_LABEL].as_str().or(first.map(|(name, _)| name.as_str()))
}

/// Answers an AdmissionReview.
pub(super) fn admit(cluster: Option<&Cluster>, review: &Value) -> Value {
    let (asked, pod) = (&review["request"], &review["request"]["object"]);
    let mut response = json!({"uid": asked["uid"], "allowed": true});
    if let Some(profile) = cluster.and_then(|cluster| choose(cluster, text(&asked["namespace"]), pod)) {
        let mut labels = pod["metadata"]["labels"].clone();
        labels[PROFILE_LABEL] = profile.into();
        let patch = json!([
            {"op": "add", "path": "/metadata/labels", "value": labels},
            {"op": "add", "path": "/spec/schedulerName", "value": SCHEDULER},
        ]);
        response["patchType"] = "JSONPatch".into();
        response["patch"] = BASE64_STANDARD.encode(patch.to_string()).into();
    }
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}

struct Placed {
    node: String,
    profile_arn: Value,
}

#[derive(Default)]
pub(super) struct Fargate {
    /// By the pod's uid.
    placed: HashMap<String, Placed>,
    /// Pods whose profile did not take them. None is tried again (aws/containers-roadmap #2654).
    stranded: HashSet<String>,
    launched: usize,
}

impl Fargate {
    pub fn step(&mut self, cluster: &Cluster, pods: &[Arc<Value>], api: &mut dyn Api) {
        let pods: HashMap<&str, &Value> =
            pods.iter().map(|pod| (text(&pod["metadata"]["uid"]), &**pod)).collect();
        // A profile's pods go with it at once, whatever the budgets say (aws/containers-roadmap #996).
        self.placed.retain(|uid, Placed { node, profile_arn }| {
            let is_its = |profile: &Value| {
                profile["fargateProfileArn"] == *profile_arn && profile["status"] == "ACTIVE"
            };
            match pods.get(uid.as_str()) {
                Some(_) if cluster.all(Kind::Profile).any(|(_, profile)| is_its(profile)) => return true,
                Some(pod) => api.kill(pod),
                None => {}
            }
            api.call("DELETE", &format!("/api/v1/nodes/{node}"), &Value::Null);
            false
        });
        for (uid, pod) in pods {
            let is_new = !self.placed.contains_key(uid) && !self.stranded.contains(uid);
            if is_new && pod["spec"]["schedulerName"] == SCHEDULER && pod["spec"]["nodeName"].is_null() {
                self.place(cluster, uid, pod, api);
            }
        }
    }

    fn place(&mut self, cluster: &Cluster, uid: &str, pod: &Value, api: &mut dyn Api) {
        let metadata = &pod["metadata"];
        let profile = cluster.find(Kind::Profile, text(&metadata["labels"][PROFILE_LABEL]));
        let Some(profile) = profile.filter(|it| takes(it, text(&metadata["namespace"]), &metadata["labels"]))
        else {
            self.stranded.insert(uid.into());
            return;
        };
        self.launched += 1;
        let node = nodes::of_fargate(self.launched, profile, text(&cluster.doc["version"]));
        api.call("POST", "/api/v1/nodes", &node);
        let node = text(&node["metadata"]["name"]);
        let binding = json!({"metadata": {"name": metadata["name"], "uid": uid}, "target": {"name": node}});
        api.call("POST", &format!("{}/binding", pod_path(pod)), &binding);
        let profile_arn = profile["fargateProfileArn"].clone();
        self.placed.insert(uid.into(), Placed { node: node.into(), profile_arn });
    }
}
