//! Nodes, and the pools and volumes that have a say in where pods can go.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::Labels;
use super::pod::Condition;
use super::resources::Resources;
use super::selector::{NodeSelector, Requirement, Term};
use crate::{Meta, Object, Type, time};

/// EKS labels each node of a managed group with the group's name.
pub const GROUP_LABEL: &str = "eks.amazonaws.com/nodegroup";
const HOST_LABEL: &str = "kubernetes.io/hostname";

// These two annotations are stored in users' clusters, so they can never change.
/// The cordon is ours, and not a person's.
pub const CORDONED: &str = "converge/cordoned";
/// A drain has begun. The value is a time that the run keeps moving ahead for as long as it lives.
pub const DRAINING_UNTIL: &str = "converge/draining-until";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    /// As Kubernetes spells it: `NoSchedule`.
    pub effect: String,
}

impl Taint {
    pub(crate) fn cordon() -> Self {
        let (key, effect) = ("node.kubernetes.io/unschedulable".to_owned(), "NoSchedule".to_owned());
        Self { key, value: String::new(), effect }
    }

    pub(crate) fn repels(&self) -> bool {
        self.effect != "PreferNoSchedule"
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "WireNode")]
pub struct Node {
    pub name: String,
    pub labels: Labels,
    /// Such as `v1.34.0-eks-abc`.
    pub kubelet: String,
    pub(crate) revision: String,
    /// Without the one that mirrors a cordon.
    pub(crate) taints: Vec<Taint>,
    pub(crate) allocatable: Resources,
    pub(crate) is_ready: bool,
    pub(crate) is_cordoned: bool,
    pub(crate) cordon_is_ours: bool,
    pub(crate) draining_until: Option<i64>,
    /// For a node that does not exist yet: the keys that it is known to lack unless `labels` has them.
    /// It may turn out to have any other label.
    pub(crate) known_keys: Option<BTreeSet<String>>,
}

impl Node {
    /// A node that a group or a pool may launch.
    pub(crate) fn foreseen(mut labels: Labels, taints: Vec<Taint>, known_keys: BTreeSet<String>) -> Self {
        // Whatever its name will be, no pod or volume asks for it today.
        labels.insert(HOST_LABEL.to_owned(), String::new());
        Self { labels, taints, known_keys: Some(known_keys), ..Self::default() }
    }

    pub fn object(&self) -> Object {
        Type::NODE.named("", &self.name)
    }

    pub fn group(&self) -> Option<&str> {
        self.labels.get(GROUP_LABEL).map(String::as_str)
    }

    pub fn is_fargate(&self) -> bool {
        self.labels.get("eks.amazonaws.com/compute-type").is_some_and(|it| it == "fargate")
    }

    /// Whether a drain has left its marks on it.
    pub(crate) fn is_marked(&self) -> bool {
        self.cordon_is_ours || self.draining_until.is_some()
    }

    /// Whether its label `key`, or the lack of one, passes `test`, or is not known yet.
    pub(crate) fn may_have(&self, key: &str, test: impl Fn(Option<&str>) -> bool) -> bool {
        let value = self.labels.get(key).map(String::as_str);
        test(value) || (value.is_none() && self.known_keys.as_ref().is_some_and(|keys| !keys.contains(key)))
    }

    pub(crate) fn meets(&self, terms: &[Term]) -> bool {
        let meets = |term: &Term| {
            term.match_expressions.iter().all(|it| self.may_have(&it.key, |value| it.allows(value)))
                && term.match_fields.iter().all(|it| it.allows(Some(&self.name)))
        };
        terms.is_empty() || terms.iter().any(meets)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireNode {
    metadata: Meta,
    spec: NodeSpec,
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeStatus {
    allocatable: Resources,
    conditions: Vec<Condition>,
    node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    kubelet_version: String,
}

impl From<WireNode> for Node {
    fn from(WireNode { metadata, mut spec, status }: WireNode) -> Self {
        let cordon = Taint::cordon();
        spec.taints.retain(|taint| taint.key != cordon.key);
        Self {
            cordon_is_ours: metadata.annotations.contains_key(CORDONED),
            draining_until: metadata.annotations.get(DRAINING_UNTIL).map(|it| time::parse(it).unwrap_or(0)),
            name: metadata.name,
            labels: metadata.labels,
            kubelet: status.node_info.kubelet_version,
            revision: metadata.resource_version,
            taints: spec.taints,
            allocatable: status.allocatable,
            is_ready: Condition::holds(&status.conditions, "Ready"),
            is_cordoned: spec.unschedulable,
            known_keys: None,
        }
    }
}

/// A NodePool of Karpenter's or of Auto Mode's.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pool {
    metadata: Meta,
    spec: PoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    template: PoolTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolTemplate {
    metadata: Meta,
    spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimSpec {
    taints: Vec<Taint>,
    requirements: Vec<Requirement>,
}

impl Pool {
    pub(crate) fn is_live(&self) -> bool {
        self.metadata.deletion_timestamp.is_none()
    }

    /// A node that it may launch. It can give that any label that its requirements name.
    pub(crate) fn node(&self, known_keys: &BTreeSet<String>) -> Node {
        let (template, mut known_keys) = (&self.spec.template, known_keys.clone());
        known_keys.retain(|key| !template.spec.requirements.iter().any(|it| it.key == *key));
        Node::foreseen(template.metadata.labels.clone(), template.spec.taints.clone(), known_keys)
    }
}

/// A PersistentVolume.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Volume {
    spec: VolumeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpec {
    claim_ref: Meta,
    node_affinity: VolumeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: NodeSelector,
}

impl Volume {
    /// Its claim's namespace and name, and the nodes that can reach it, unless all can.
    pub(crate) fn reach(self) -> Option<((String, String), Vec<Term>)> {
        let (claim, terms) = (self.spec.claim_ref, self.spec.node_affinity.required.node_selector_terms);
        (!terms.is_empty()).then_some(((claim.namespace, claim.name), terms))
    }
}
