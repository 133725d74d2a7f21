//! A test's own way into a cluster: as an admin, with no log and no faults.

use std::sync::Arc;

use serde_json::{Value, json};

use super::api::Api;
use super::gateway::{Backend, backend};
use super::route::{collection_of, path_of};
use super::{aws_auth, items, nodes, text};
use crate::Sim;
use crate::api::wait_until;
use crate::state::{Shared, State};
use crate::wire::{Reply, Request};

/// One cluster's Kubernetes API, whether the store or a real control plane is behind it.
#[derive(Clone)]
pub struct Kube {
    pub(super) shared: Arc<Shared>,
    pub(super) arn: String,
}

impl Sim {
    /// What is inside a cluster that exists.
    #[track_caller]
    pub fn kube(&self, cluster: &str) -> Kube {
        Kube { arn: self.cluster_arn(cluster), shared: self.shared() }
    }
}

impl Api for &Kube {
    fn send(&mut self, request: &Request) -> Reply {
        let mut state = self.shared.lock();
        let client = match backend(&mut state, &self.arn) {
            Backend::Store(store) => return store.send(request),
            Backend::Real(client) => client,
        };
        drop(state);
        (&*client).send(request)
    }
}

impl Kube {
    /// Any call. A PATCH is a merge patch, or a JSON patch if it is a list. Give `json!(null)` for no body.
    pub fn request(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        Api::call(&mut &*self, method, path, &body)
    }

    #[track_caller]
    fn must(&self, method: &str, path: &str, body: Value) -> Value {
        let (status, reply) = self.request(method, path, body);
        assert!(status / 100 == 2, "Kubernetes answered {method} {path} with {status}: {reply}");
        reply
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.must("GET", path, Value::Null)
    }

    /// The items of a list, such as `/api/v1/pods`.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path)["items"]).to_vec()
    }

    /// The present state of an object that has its `apiVersion` and `kind`, unless it is gone.
    pub fn reread(&self, object: &Value) -> Option<Value> {
        Api::find(&mut &*self, &path_of(object))
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.must("PATCH", path, patch)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.must("DELETE", path, Value::Null);
    }

    /// Creates an object, and its namespace if need be. The kind of a definition can be used at once.
    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        if let Some(name) = object["metadata"]["namespace"].as_str() {
            self.request("POST", "/api/v1/namespaces", json!({"metadata": {"name": name}}));
        }
        let created = self.must("POST", &collection_of(&object), object);
        if created["kind"] == "CustomResourceDefinition" {
            let spec = &created["spec"];
            let parts = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]].map(text);
            let path = format!("/apis/{}", parts.join("/"));
            wait_until(&path, || self.request("GET", &path, Value::Null).0 == 200);
        }
        created
    }

    #[track_caller]
    pub fn nodes_of(&self, group: &str) -> Vec<Value> {
        self.list(&format!("/api/v1/nodes?labelSelector={}%3D{group}", nodes::GROUP_LABEL))
    }

    /// Replaces all the data of `aws-auth`, EKS's own rows too: `json!({"mapRoles": "- rolearn: ..."})`.
    pub fn set_aws_auth(&self, data: Value) {
        aws_auth::write(&mut &*self, &data);
    }

    /// The data of `aws-auth`, or null if there is no such ConfigMap.
    pub fn aws_auth(&self) -> Value {
        Api::find(&mut &*self, aws_auth::PATH).map(|mut map| map["data"].take()).unwrap_or_default()
    }
}

/// Creates a JSON list of objects in the store of a cluster, for another process. Returns the cluster's nodes.
pub(crate) fn seed(state: &mut State, region: &str, cluster: &str, objects: &[u8]) -> Result<Value, String> {
    let objects: Vec<Value> = serde_json::from_slice(objects).map_err(|error| error.to_string())?;
    let is_it = |arn: &&String| arn.contains(&format!(":{region}:")) && arn.ends_with(&format!("/{cluster}"));
    let arn =
        state.eks.clusters.keys().find(is_it).cloned().ok_or(format!("there is no cluster {cluster}"))?;
    let Backend::Store(store) = backend(state, &arn) else {
        return Err(format!("cluster {cluster} has a real control plane"));
    };
    for object in &objects {
        let (status, reply) = store.call("POST", &collection_of(object), object);
        if status != 201 {
            return Err(format!("{} was not created: {reply}", path_of(object)));
        }
    }
    Ok(json!({"nodes": store.list("/api/v1/nodes")}))
}
