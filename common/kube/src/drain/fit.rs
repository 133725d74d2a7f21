//! Whether the pods of a group will find other nodes. An eviction does not check that.
//!
//! It looks at selectors, node affinity, taints, volumes and requests. What else the scheduler heeds,
//! such as affinity between pods, shows during the drain, as a pod that stays Pending.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use converge_common::text::list;

use super::{Drain, replicas};
use crate::View;
use crate::model::{GROUP_LABEL, Labels, Node, Pod, Resources, Taint, Term, Traits};

const ARCHITECTURE: &str = "kubernetes.io/arch";
/// The labels by which pods and volumes ask for a zone.
const ZONE_LABELS: [&str; 3] = [
    "topology.kubernetes.io/zone",
    "topology.ebs.csi.aws.com/zone",
    "failure-domain.beta.kubernetes.io/zone",
];

/// What a group's settings say of its nodes.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub subnets: Vec<String>,
    pub desired_size: u32,
    pub max_size: u32,
}

/// A managed node group.
#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: String,
    pub shape: Shape,
    /// Empty if they are not known.
    pub zones: BTreeSet<String>,
    /// It is being deleted, or is about to be.
    pub is_leaving: bool,
    /// Steps that come before the drain will still create or change it.
    pub is_coming: bool,
}

#[derive(Default)]
pub(super) struct Seating<'a> {
    /// The pods that no node will take, and why.
    pub homeless: Vec<(&'a Pod, String)>,
    /// A pod that needs a node which is yet to be launched. It goes first, to show that one will be.
    pub probe: Option<&'a Pod>,
    pub can_grow: bool,
    pub warning: Option<String>,
}

pub(super) fn seat<'a>(view: &'a View, drain: &Drain<'_>, pods: &[&'a Pod]) -> Seating<'a> {
    let mut nodes = open_nodes(view, drain);
    let foreseen = foreseen_nodes(view, drain);
    let warning = other_architecture(view, drain.group, &nodes);
    let mut seating = Seating { can_grow: !foreseen.is_empty(), warning, ..Seating::default() };

    // The best probe is sure to be made again, and is not the only one of its kind.
    let replicas = replicas(pods);
    let rank = |pod: &&Pod| (pod.replicator().is_some(), replicas[pod.owner()] > 1);

    // The largest go first, which leaves the fewest gaps.
    let mut pods: Vec<_> = pods.iter().copied().filter(|pod| pod.ends.is_none()).collect();
    pods.sort_by_key(|pod| Reverse(["cpu", "memory"].map(|name| pod.traits.requests.get(name))));
    // Room only shrinks, so a node that turned one replica away need not be tried for the next.
    let mut tried: HashMap<*const Traits, usize> = HashMap::new();
    for pod in pods {
        let (traits, volumes) = (&pod.traits, volumes(view, pod));
        let allows = |node: &Node| traits.placement.allows(node) && volumes.iter().all(|it| node.meets(it.1));
        let mut none = 0;
        let next = if volumes.is_empty() { tried.entry(Rc::as_ptr(traits)).or_default() } else { &mut none };
        while nodes
            .get(*next)
            .is_some_and(|(node, free)| free.lacks(&traits.requests).is_some() || !allows(node))
        {
            *next += 1;
        }
        if let Some((_, free)) = nodes.get_mut(*next) {
            free.combine(&traits.requests, u64::saturating_sub);
        } else if foreseen.iter().any(allows) {
            seating.probe = pod.is_ready.then_some(pod).into_iter().chain(seating.probe).max_by_key(rank);
        } else if !pod.is_pending {
            let why = match nodes.iter().find(|(node, _)| allows(node)) {
                Some((_, free)) => {
                    let lacking = free.lacks(&traits.requests).unwrap_or_default();
                    format!("no other node has room for it (too little {lacking}), and no group can grow")
                }
                None => objections(pod, &volumes, nodes.iter().map(|(node, _)| *node).chain(&foreseen)),
            };
            seating.homeless.push((pod, why));
        }
    }
    seating
}

/// Each of the pod's claims whose volume only some nodes can reach, with the terms for those.
fn volumes<'a>(view: &'a View, pod: &'a Pod) -> Vec<(&'a str, &'a [Term])> {
    let reach = |claim: &'a String| {
        let terms = view.volumes.get(&(pod.traits.namespace.clone(), claim.clone()))?;
        Some((claim.as_str(), terms.as_slice()))
    };
    pod.claims.iter().filter_map(reach).collect()
}

fn objections<'a>(pod: &Pod, volumes: &[(&str, &[Term])], nodes: impl Iterator<Item = &'a Node>) -> String {
    let objection = |node: &Node| {
        pod.traits.placement.objection(node).or_else(|| {
            let (claim, terms) = volumes.iter().find(|(_, terms)| !node.meets(terms))?;
            Some(format!("the volume of its claim {claim} needs {}", Term::describe(terms)))
        })
    };
    // A few nodes tell the story, and there may be thousands of such pods.
    let found: BTreeSet<_> = nodes.take(20).filter_map(objection).collect();
    if found.is_empty() {
        return "there is no other node".to_owned();
    }
    format!("no other node fits it, since {}", list(found))
}

/// The nodes that can take pods, each with what it has left. A cordon of ours on another group of the
/// same task is lifted before the drain, but one of another task's is not.
fn open_nodes<'a>(view: &'a View, drain: &Drain<'_>) -> Vec<(&'a Node, Resources)> {
    let group = |node: &Node| drain.groups.iter().find(|it| Some(it.name.as_str()) == node.group());
    let is_open = |node: &&Node| {
        let is_cordoned =
            node.is_cordoned && !(node.cordon_is_ours && group(node).is_some_and(|it| it.is_coming));
        let is_leaving = node.group() == Some(drain.group) || group(node).is_some_and(|it| it.is_leaving);
        node.is_ready && !is_cordoned && !is_leaving && !node.is_fargate()
    };
    let mut nodes: Vec<_> =
        view.nodes.iter().filter(is_open).map(|it| (it, it.allocatable.clone())).collect();
    let places: HashMap<&str, usize> = nodes.iter().map(|it| it.0.name.as_str()).zip(0..).collect();
    for pod in view.pods.iter().filter(|pod| pod.ends.is_none()) {
        if let Some(place) = places.get(pod.node.as_str()) {
            nodes[*place].1.combine(&pod.traits.requests, u64::saturating_sub);
        }
    }
    nodes
}

/// One node for each pool, and for each zone of each group that can grow.
fn foreseen_nodes(view: &View, drain: &Drain<'_>) -> Vec<Node> {
    // A label that groups are given by name comes from nowhere else.
    let named = drain.groups.iter().flat_map(|group| group.shape.labels.keys().cloned());
    let known_keys: BTreeSet<_> = named.chain([GROUP_LABEL.to_owned()]).collect();
    let mut nodes: Vec<_> = view.pools.iter().flatten().map(|pool| pool.node(&known_keys)).collect();
    for Group { name, shape, zones, is_leaving, is_coming } in drain.groups {
        let is_usable = |node: &&Node| node.is_ready && !node.taints.iter().any(is_passing);
        let running = if *is_coming { 0 } else { view.nodes_of(name).filter(is_usable).count() };
        if name == drain.group || *is_leaving || running >= shape.max_size as usize {
            continue;
        }
        // A node that the group already has shows what labels the next will have, and will lack.
        let (mut labels, mut known_keys) = (Labels::new(), known_keys.clone());
        if let Some(sample) = view.nodes_of(name).find(is_usable).filter(|_| !is_coming) {
            labels.extend(sample.labels.clone().into_iter().filter(|(key, _)| !varies(key)));
            let old_keys = view.nodes_of(drain.group).flat_map(|node| node.labels.keys());
            known_keys.extend(old_keys.filter(|key| !varies(key)).cloned());
        }
        labels.extend(shape.labels.clone());
        labels.insert(GROUP_LABEL.to_owned(), name.clone());
        for zone in zones.iter().map(Some).chain(zones.is_empty().then_some(None)) {
            labels.extend(
                zone.into_iter().flat_map(|zone| ZONE_LABELS.map(|key| (key.to_owned(), zone.clone()))),
            );
            nodes.push(Node::foreseen(labels.clone(), shape.taints.clone(), known_keys.clone()));
        }
    }
    nodes
}

/// Whether the nodes of one group may differ in this label.
fn varies(key: &str) -> bool {
    key.contains("zone") || key.ends_with("instance-type")
}

/// Whether it is one of the taints that a node has while it starts.
fn is_passing(taint: &Taint) -> bool {
    taint.key.ends_with("not-ready") || taint.key.ends_with("/uninitialized")
}

/// A pod does not show which architectures its image has.
fn other_architecture(view: &View, group: &str, open: &[(&Node, Resources)]) -> Option<String> {
    let old = view.nodes_of(group).find_map(|node| node.labels.get(ARCHITECTURE))?;
    let new: BTreeSet<_> = open.iter().filter_map(|(node, _)| node.labels.get(ARCHITECTURE)).collect();
    (!new.is_empty() && !new.contains(old)).then(|| {
        format!("its pods move from {old} to {} nodes, so their images must be built for that", list(new))
    })
}
