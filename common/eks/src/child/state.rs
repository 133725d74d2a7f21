//! What is observed of something that lives in a cluster.

use std::fmt::Debug;

use converge_common::Fact;
use converge_common::tags::Tags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::pods::{Inside, InsideNeed};
use super::write::InPlaceUpdate;
use crate::access::AccessEntry;
use crate::updates::History;
use crate::{Cluster, Described, Lifecycle, Resource};

/// The types of one kind of resource. [`super::ChildKind`] adds its behaviour.
pub trait ChildTypes {
    /// It can be updated in place, and so has a history of updates.
    const HAS_UPDATES: bool;
    /// A second one can do its job under another name.
    const HAS_STAND_IN: bool;
    /// Its health follows the cluster's nodes: it stays CREATING or DEGRADED without them, and then heals.
    const HEALS: bool = false;
    /// The name of the call that creates one.
    const CREATE: &'static str;

    /// Everything that it can be created with. It is read from EKS's description and written under
    /// the arguments' names, so one type holds what is wanted, what is there and what carries over.
    type Settings: Clone + Debug + PartialEq + Serialize + DeserializeOwned;
    /// The arguments that say how to make a change, and are no setting.
    type Options: Copy;
    type Update: InPlaceUpdate;
    /// The facts that only this kind's plans need, and their names.
    type Facts: Clone + Default;
    type Need: Debug + PartialEq;

    fn resource(name: String) -> Resource;
}

/// A node group, a Fargate profile or an add-on as EKS describes it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Child<S> {
    #[serde(alias = "nodegroup_arn", alias = "fargate_profile_arn", alias = "addon_arn")]
    pub arn: String,
    #[serde(default)]
    pub tags: Tags,
    #[serde(flatten)]
    pub lifecycle: Lifecycle,
    #[serde(flatten)]
    pub settings: S,
}

/// All but the resource itself is read only when a plan asks, which keeps a no-op to one request.
pub struct Observed<K: ChildTypes> {
    pub resource: Option<Described<Child<K::Settings>>>,
    /// Whatever has the stand-in's name. It is one only if it has the tag.
    pub stand_in: Fact<Option<Child<K::Settings>>>,
    pub cluster: Fact<Option<Cluster>>,
    pub history: Fact<History>,
    pub cluster_history: Fact<History>,
    /// The entry of the role that new nodes would run as, if it is dead.
    pub dead_entry: Fact<Option<AccessEntry>>,
    /// What moving its pods rests on.
    pub inside: Inside,
    pub facts: K::Facts,
    /// EKS's endpoint, which is part of a queue's name.
    pub endpoint: String,
}

#[derive(Debug, PartialEq)]
pub enum Need<N> {
    StandIn,
    Cluster,
    History,
    /// The cluster is read again after this, so that an upgrade that ends in between is not missed.
    ClusterHistory,
    /// That of this role.
    DeadEntry(String),
    Inside(InsideNeed),
    Own(N),
}

impl<K: ChildTypes> Observed<K> {
    pub fn of(resource: Option<Described<Child<K::Settings>>>) -> Self {
        Self {
            resource,
            stand_in: Fact::NotRead,
            cluster: Fact::NotRead,
            history: Fact::NotRead,
            cluster_history: Fact::NotRead,
            dead_entry: Fact::NotRead,
            inside: Inside::default(),
            facts: K::Facts::default(),
            endpoint: String::new(),
        }
    }

    /// A copy without the cluster's pods, of which there can be tens of thousands.
    pub(super) fn without_pods(&self) -> Self {
        Self {
            resource: self.resource.clone(),
            stand_in: self.stand_in.clone(),
            cluster: self.cluster.clone(),
            history: self.history.clone(),
            cluster_history: self.cluster_history.clone(),
            dead_entry: self.dead_entry.clone(),
            inside: Inside::default(),
            facts: self.facts.clone(),
            endpoint: self.endpoint.clone(),
        }
    }

    /// Whatever was found under the stand-in's name, if that was read.
    pub(super) fn at_stand_ins_name(&self) -> Option<&Child<K::Settings>> {
        self.stand_in.known()?.as_ref()
    }

    /// The resource, unless it is being deleted.
    pub fn live(&self) -> Option<&Child<K::Settings>> {
        self.resource.as_deref().filter(|child| !child.lifecycle.is_deleting())
    }
}
