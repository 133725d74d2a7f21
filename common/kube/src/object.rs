//! How Kubernetes names things: types, objects, and the metadata that all objects have.

use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// A type of object, in one version of its API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Type {
    /// As in a manifest: `Deployment`.
    pub kind: &'static str,
    /// As in a manifest: `v1` or `apps/v1`.
    pub api_version: &'static str,
    /// As in a URL: `deployments`.
    pub plural: &'static str,
    /// It comes from a CRD, which a cluster may lack.
    pub is_custom: bool,
}

impl Type {
    pub const BUDGET: Self = Self::built_in("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets");
    pub const CONFIG_MAP: Self = Self::built_in("ConfigMap", "v1", "configmaps");
    pub const DAEMON_SET: Self = Self::built_in("DaemonSet", "apps/v1", "daemonsets");
    pub const DEPLOYMENT: Self = Self::built_in("Deployment", "apps/v1", "deployments");
    pub const JOB: Self = Self::built_in("Job", "batch/v1", "jobs");
    pub const NODE: Self = Self::built_in("Node", "v1", "nodes");
    pub const NODE_POOL: Self = Self::custom("NodePool", "karpenter.sh/v1", "nodepools");
    pub const POD: Self = Self::built_in("Pod", "v1", "pods");
    pub const REPLICA_SET: Self = Self::built_in("ReplicaSet", "apps/v1", "replicasets");
    pub const STATEFUL_SET: Self = Self::built_in("StatefulSet", "apps/v1", "statefulsets");
    pub const VOLUME: Self = Self::built_in("PersistentVolume", "v1", "persistentvolumes");

    pub const fn built_in(kind: &'static str, api_version: &'static str, plural: &'static str) -> Self {
        Self { kind, api_version, plural, is_custom: false }
    }

    pub const fn custom(kind: &'static str, api_version: &'static str, plural: &'static str) -> Self {
        Self { kind, api_version, plural, is_custom: true }
    }

    /// The object of this type with that name. One that belongs to no namespace has an empty one.
    pub fn named(self, namespace: &str, name: &str) -> Object {
        Object { of: self, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// The path of all such objects in `namespace`, or in the whole cluster if that is empty.
    pub(crate) fn path(self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = match namespace {
            "" => String::new(),
            _ => format!("/namespaces/{}", utf8_percent_encode(namespace, ESCAPED_IN_PATHS)),
        };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

/// Names one object. It shows as `Deployment shop/web` or `Node ip-10-0-0-1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub of: Type,
    pub namespace: String,
    pub name: String,
}

impl Object {
    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.of.path(&self.namespace), utf8_percent_encode(&self.name, ESCAPED_IN_PATHS))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{} {}{slash}{}", self.of.kind, self.namespace, self.name)
    }
}

/// An object's `metadata`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: u64,
    pub creation_timestamp: Option<String>,
    pub deletion_timestamp: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub finalizers: Vec<String>,
    pub owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

/// Any object, read for its metadata alone.
#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    pub metadata: Meta,
}
