//! The fields that are returned.

use converge_common::{Fields, fields};
use converge_eks::Resource;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::params::Spec;
use crate::survey::{Survey, Versions, name_of};

#[derive(Default, Serialize, JsonSchema)]
pub struct Returns {
    /// The cluster's name.
    name: String,
    /// The control plane's Kubernetes version at the end.
    version: Option<String>,
    /// Every managed node group, with its Kubernetes versions.
    nodegroups: Vec<Change>,
    /// Every add-on, with its own versions.
    addons: Vec<Change>,
    /// The upgrade-readiness insights as EKS last listed them, each with `name`, `kubernetes_version`
    /// and `insight_status`. Null if they may not be read.
    insights: Option<Vec<Fields>>,
}

#[derive(Serialize, JsonSchema)]
struct Change {
    /// Its name.
    name: String,
    /// Its version when the run began.
    from: String,
    /// Its version at the end. In check mode, the one that it would have.
    to: String,
}

pub fn of(spec: &Spec, start: &Versions, end: &Versions, latest: &Survey) -> Fields {
    let changes = |is_kind: fn(&Resource) -> bool| {
        let change = |(resource, to): (&Resource, &String)| Change {
            name: name_of(resource).to_owned(),
            from: start.get(resource).unwrap_or(to).clone(),
            to: to.clone(),
        };
        end.iter().filter(|(resource, _)| is_kind(resource)).map(change).collect()
    };
    fields::of(json!(Returns {
        name: spec.name.clone(),
        version: end.get(&Resource::Cluster).cloned(),
        nodegroups: changes(|it| matches!(it, Resource::Nodegroup(_))),
        addons: changes(|it| matches!(it, Resource::Addon(_))),
        insights: latest.insights.known().map(|all| all.iter().map(|it| it.fields.clone()).collect()),
    }))
}

/// For check mode, when an earlier task is still to create the cluster.
pub fn without_cluster(spec: &Spec) -> Fields {
    fields::of(json!(Returns {
        name: spec.name.clone(),
        version: spec.version.clone().filter(|_| !spec.version_is_minimum),
        ..Returns::default()
    }))
}
