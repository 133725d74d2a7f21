//! Whether the caller may make a plan's writes, which Kubernetes tells without a try at one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use converge_common::Result;
use serde::Deserialize;
use serde_json::json;

use crate::steps::Edit;
use crate::{Awaited, Change, Kube, Object, Type};

const REVIEW: Type =
    Type::built_in("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews");

/// Leave to make one kind of write. An empty name or namespace stands for all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Patch(Object),
    /// In this namespace.
    Evict(String),
}

#[derive(Deserialize)]
struct Review {
    status: Verdict,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    allowed: bool,
    #[serde(default)]
    evaluation_error: String,
}

impl Right {
    fn everywhere(&self) -> Self {
        match self {
            Self::Patch(object) => Self::Patch(object.of.named("", "")),
            Self::Evict(_) => Self::Evict(String::new()),
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Patch(object) if object.name.is_empty() => write!(out, "patch {}", object.of.plural),
            Self::Patch(object) => write!(out, "patch {object}"),
            Self::Evict(namespace) => write!(out, "evict pods in namespace {namespace}"),
        }
    }
}

impl Change {
    /// The right that it cannot do without.
    pub fn right(&self) -> Option<Right> {
        matches!(self.edit, Edit::Patch(_)).then(|| Right::Patch(self.object.clone()))
    }
}

impl Awaited {
    pub fn rights(&self) -> Vec<Right> {
        match self {
            Self::Drain(evictions) => evictions.namespaces.iter().cloned().map(Right::Evict).collect(),
            Self::Rollouts(_) => Vec::new(),
        }
    }
}

impl Kube {
    /// The first of `rights` that the caller lacks. An admin needs one request for each kind.
    pub async fn first_lacking(&self, rights: &BTreeSet<Right>) -> Result<Option<Right>> {
        let mut is_denied_somewhere = BTreeMap::new();
        for kind in rights.iter().map(Right::everywhere).collect::<BTreeSet<_>>() {
            let is_denied = self.denies(&kind).await?;
            is_denied_somewhere.insert(kind, is_denied);
        }
        for right in rights.iter().filter(|right| is_denied_somewhere[&right.everywhere()]) {
            if self.denies(right).await? {
                return Ok(Some(right.clone()));
            }
        }
        Ok(None)
    }

    /// An authorizer that has failed denies nothing for sure.
    async fn denies(&self, right: &Right) -> Result<bool> {
        let attributes = match right {
            Right::Patch(Object { of, namespace, name }) => {
                let group = of.api_version.split_once('/').map_or("", |(group, _)| group);
                json!({"verb": "patch", "group": group, "resource": of.plural, "namespace": namespace, "name": name})
            }
            Right::Evict(namespace) => {
                json!({"verb": "create", "resource": "pods", "subresource": "eviction", "namespace": namespace})
            }
        };
        let review = json!({"apiVersion": REVIEW.api_version, "kind": REVIEW.kind, "spec": {"resourceAttributes": attributes}});
        let Review { status } =
            self.ask(http::Method::POST, &REVIEW.path(""), Some(&review)).await?.parse()?;
        Ok(!status.allowed && status.evaluation_error.is_empty())
    }
}
