//! What EKS stores. Each resource is the JSON that Describe returns; members that start with `_` are ours.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::catalog::Catalog;
use super::insights::Insights;
use crate::wire::Reply;

/// A limit that AWS can raise for an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quota {
    /// 100 in a region.
    Clusters,
    /// 30 in a cluster.
    Nodegroups,
    /// 450 in a node group.
    Nodes,
    /// 10 in a cluster.
    FargateProfiles,
    /// 5 in a Fargate profile.
    Selectors,
    /// 5 in a selector.
    SelectorLabels,
    /// 15 remote node networks in a cluster, and as many remote pod networks.
    RemoteNetworks,
}

/// The kinds of thing that live in a cluster.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Profile,
    Nodegroup,
    Addon,
    Entry,
    Association,
    Capability,
    IdentityProvider,
}

impl Kind {
    pub const ALL: [Kind; 7] = [
        Kind::Profile,
        Kind::Nodegroup,
        Kind::Addon,
        Kind::Entry,
        Kind::Association,
        Kind::Capability,
        Kind::IdentityProvider,
    ];

    /// Its segment in a path, its member in a reply, and the member that holds its ARN.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Kind::Profile => ("fargate-profiles", "fargateProfile", "fargateProfileArn"),
            Kind::Nodegroup => ("node-groups", "nodegroup", "nodegroupArn"),
            Kind::Addon => ("addons", "addon", "addonArn"),
            Kind::Entry => ("access-entries", "accessEntry", "accessEntryArn"),
            Kind::Association => ("pod-identity-associations", "association", "associationArn"),
            Kind::Capability => ("capabilities", "capability", "arn"),
            Kind::IdentityProvider => {
                ("identity-provider-configs", "identityProviderConfig", "identityProviderConfigArn")
            }
        }
    }

    pub fn path(self) -> &'static str {
        self.names().0
    }

    pub fn member(self) -> &'static str {
        self.names().1
    }

    pub fn arn_member(self) -> &'static str {
        self.names().2
    }
}

#[derive(Clone, Default)]
pub(crate) struct Cluster {
    pub doc: Value,
    children: BTreeMap<(Kind, String), Arc<Value>>,
    pub updates: Vec<Value>,
}

impl Cluster {
    pub fn new(doc: Value) -> Self {
        Cluster { doc, ..Cluster::default() }
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = (&String, &Value)> {
        self.children
            .iter()
            .filter(move |((found, _), _)| *found == kind)
            .map(|((_, name), doc)| (name, &**doc))
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.children.get(&(kind, name.into())).map(|doc| &**doc)
    }

    pub fn find_mut(&mut self, kind: Kind, name: &str) -> Option<&mut Value> {
        self.children.get_mut(&(kind, name.into())).map(Arc::make_mut)
    }

    pub fn insert(&mut self, kind: Kind, name: &str, doc: Value) {
        self.children.insert((kind, name.into()), Arc::new(doc));
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        self.children.remove(&(kind, name.into()));
    }
}

/// By ARN. Copies share whatever has not changed, which makes the history cheap.
pub(crate) type Clusters = BTreeMap<String, Arc<Cluster>>;

#[derive(Default)]
pub(crate) struct Eks {
    pub clusters: Clusters,
    /// The state before each recent change, oldest first, for stale reads.
    pub history: VecDeque<Clusters>,
    /// The path, body and reply of each write that came with a client token.
    pub tokens: HashMap<String, (String, Value, Reply)>,
    pub quotas: HashMap<Quota, usize>,
    pub catalog: Catalog,
    /// By the cluster's ARN.
    pub insights: HashMap<String, Insights>,
    pub missing_as_client_exception: bool,
}

impl Eks {
    pub fn cluster_mut(&mut self, arn: &str) -> Option<&mut Cluster> {
        self.clusters.get_mut(arn).map(Arc::make_mut)
    }

    /// The description of a cluster or of anything in one.
    pub fn by_arn(&mut self, arn: &str) -> Option<&mut Value> {
        if self.clusters.contains_key(arn) {
            return self.cluster_mut(arn).map(|cluster| &mut cluster.doc);
        }
        let (cluster, (kind, name)) = self.clusters.iter().find_map(|(key, cluster)| {
            let child = cluster.children.iter().find(|((kind, _), doc)| doc[kind.arn_member()] == arn)?;
            Some((key.clone(), child.0.clone()))
        })?;
        self.cluster_mut(&cluster)?.find_mut(kind, &name)
    }

    pub fn remember(&mut self, before: Clusters) {
        if self.history.len() == 256 {
            self.history.pop_front();
        }
        self.history.push_back(before);
    }

    pub fn swap_with_past(&mut self, index: usize) {
        std::mem::swap(&mut self.clusters, &mut self.history[index]);
    }

    pub fn quota(&self, quota: Quota) -> usize {
        self.quotas.get(&quota).copied().unwrap_or(match quota {
            Quota::Clusters => 100,
            Quota::Nodegroups => 30,
            Quota::Nodes => 450,
            Quota::RemoteNetworks => 15,
            Quota::FargateProfiles => 10,
            Quota::Selectors | Quota::SelectorLabels => 5,
        })
    }

    pub fn snapshot(&self) -> Map<String, Value> {
        let describe = |cluster: &Cluster| {
            let mut all = json!({"cluster": cluster.doc, "updates": cluster.updates});
            for ((kind, name), doc) in &cluster.children {
                all[kind.path()][name] = Value::clone(doc);
            }
            all
        };
        self.clusters.iter().map(|(arn, cluster)| (arn.clone(), describe(cluster))).collect()
    }
}

/// A resource, or a reply that holds one, without our own members. Tags and labels may start with anything.
pub(crate) fn public(value: &Value) -> Value {
    let Value::Object(members) = value else { return value.clone() };
    let shown = members.iter().filter(|(name, _)| !name.starts_with('_')).map(|(name, member)| {
        (
            name.clone(),
            if matches!(name.as_str(), "tags" | "labels" | "requiredClaims") {
                member.clone()
            } else {
                public(member)
            },
        )
    });
    Value::Object(shown.collect())
}
