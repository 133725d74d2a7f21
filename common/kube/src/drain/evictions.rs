//! The rounds of a drain. Each reads the pods, decides which may go now, and evicts those.
//!
//! A pod that has a budget goes when that allows. Of a workload with none, a quarter is down at most, as
//! in a Deployment's own rollouts. All nodes empty side by side, so no budget sits unused.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use converge_common::text::count;
use converge_common::{Error, Progress, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::json;

use super::{Drain, LEASE};
use crate::model::{Budget, Budgets, DRAINING_UNTIL, Node, Pod};
use crate::{Eviction, Filter, Kube, Object, View, time};

/// How many pods are on their way at once, so that the other nodes are not swamped.
const MOST_MOVING: usize = 200;
const REQUESTS_AT_ONCE: usize = 8;
/// Up to this many namespaces are read one by one. Beyond it, one list of the whole cluster is cheaper.
const MOST_NAMESPACES: usize = 16;
/// For how many seconds a new pod that is not Ready counts as starting, and not as broken.
const STARTING: i64 = 120;

/// What is left of a drain.
#[derive(Clone, Debug, PartialEq)]
pub struct Evictions {
    /// The node on which the run shows that it is alive.
    lease_holder: Option<Object>,
    pub(crate) namespaces: BTreeSet<String>,
    /// The uids of the pods that are to go.
    pods: BTreeSet<String>,
    /// Their controllers, by uid.
    owners: BTreeMap<String, Owner>,
    /// The controller that moves one pod before any other pod goes.
    probe: Option<String>,
    since: i64,
    patience: i64,
    force: bool,
    remedy: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Owner {
    /// Where its number of replicas can be read, if it is of a known kind.
    object: Option<Object>,
    /// How many of its pods were Ready at the start, which is how many must be at the end.
    ready: usize,
    to_move: usize,
}

/// A controller's pods as they are now.
#[derive(Default)]
struct Replicas<'a> {
    ready: usize,
    /// Those that are still to be evicted.
    to_move: Vec<&'a Pod>,
    ending: Vec<&'a Pod>,
    /// Those elsewhere that are not Ready.
    unready: Vec<&'a Pod>,
}

/// What one round decides.
#[derive(Default)]
pub(crate) struct Round<'a> {
    pub evict: Vec<&'a Pod>,
    /// How many pods are still on the nodes, and how many are missing elsewhere.
    left: usize,
    missing: usize,
    /// What most holds the drain up.
    pub obstacle: Option<String>,
    /// Controllers that have fewer pods than at the start, and none on its way. They may have been scaled down.
    short: Vec<(&'a String, &'a Object)>,
}

impl Evictions {
    pub(super) fn new(
        drain: &Drain<'_>,
        view: &View,
        pods: &[&Pod],
        probe: Option<&Pod>,
        since: i64,
        patience: i64,
    ) -> Self {
        let mut owners: BTreeMap<String, Owner> = BTreeMap::new();
        for pod in pods {
            let owner = owners.entry(pod.owner().to_owned()).or_default();
            owner.object = pod.replicator();
            owner.to_move += usize::from(pod.ends.is_none());
        }
        // A Job's pod may finish at any time, so its successor is not waited for.
        for pod in view.pods.iter().filter(|pod| pod.is_serving() && !pod.controller_is("Job")) {
            owners.get_mut(pod.owner()).into_iter().for_each(|owner| owner.ready += 1);
        }
        Self {
            lease_holder: view.nodes_of(drain.group).next().map(Node::object),
            namespaces: pods.iter().map(|pod| pod.traits.namespace.clone()).collect(),
            pods: pods.iter().map(|pod| pod.uid.clone()).collect(),
            owners,
            probe: probe.map(|pod| pod.owner().to_owned()),
            since,
            patience,
            force: drain.force,
            remedy: drain.remedy.to_owned(),
        }
    }

    pub(super) fn has_work(&self, view: &View) -> bool {
        !self.round(view, &HashMap::new()).is_ok_and(|round| round.left == 0)
    }

    pub(crate) async fn advance(&self, kube: &Kube) -> Result<Progress> {
        self.renew_lease(kube).await?;
        let view = self.read(kube).await?;
        let mut sizes = HashMap::new();
        for (uid, object) in self.round(&view, &sizes).map(|round| round.short).unwrap_or_default() {
            let scaled: Option<Scaled> = kube.get(object).await?;
            sizes.insert(uid.as_str(), scaled.map_or(0, |it| it.spec.replicas));
        }
        let round = match self.round(&view, &sizes) {
            Ok(round) if round.left + round.missing == 0 => return Ok(Progress::Done),
            Ok(round) => round,
            Err(error) => return Ok(Progress::Failed(error)),
        };
        let evict = async |pod: &Pod| match kube.evict(&pod.object(), &pod.uid).await? {
            Eviction::Blocked => Ok::<_, Error>(view.budgets.of(pod).first().map(|it| held_back(pod, it))),
            Eviction::Accepted | Eviction::Gone => Ok(None),
        };
        let refusals = stream::iter(round.evict.iter().copied()).map(evict);
        let refusals: Vec<_> = refusals.buffered(REQUESTS_AT_ONCE).try_collect().await?;
        let left = format!("{} to go", count(round.left, "pod"));
        Ok(Progress::Waiting(match refusals.into_iter().flatten().next().or(round.obstacle) {
            Some(obstacle) => format!("{left}; {obstacle}"),
            None => left,
        }))
    }

    /// Lets an upgrade see that this drain is alive.
    async fn renew_lease(&self, kube: &Kube) -> Result<()> {
        let Some(holder) = &self.lease_holder else { return Ok(()) };
        let until = kube.get::<Node>(holder).await?.and_then(|node| node.draining_until);
        if until.is_some_and(|until| until - time::now() < LEASE * 2 / 3) {
            let marks = json!({DRAINING_UNTIL: time::format(time::now() + LEASE)});
            kube.patch(holder, &json!({"metadata": {"annotations": marks}})).await?;
        }
        Ok(())
    }

    async fn read(&self, kube: &Kube) -> Result<View> {
        let namespaces: Vec<&str> = match self.namespaces.len() {
            ..=MOST_NAMESPACES => self.namespaces.iter().map(String::as_str).collect(),
            _ => vec![""],
        };
        let mut pods = Vec::new();
        for namespace in namespaces {
            pods.extend(Pod::list(kube, Filter { namespace, ..Filter::default() }).await?);
        }
        Ok(View { now: time::now(), pods, budgets: Budgets::list(kube).await?, ..View::default() })
    }

    /// Decides what goes now. `sizes` has the replicas of the controllers that were looked up.
    pub(crate) fn round<'a>(&'a self, view: &'a View, sizes: &HashMap<&str, usize>) -> Result<Round<'a>> {
        let all = self.sort(view);
        let wanted = |uid: &str| self.owners[uid].ready.min(sizes.get(uid).copied().unwrap_or(usize::MAX));
        // A controller of another kind, such as a workflow or a CI runner, may never make a new pod.
        let is_over = |uid: &str| {
            let Replicas { to_move, ending, unready, .. } = &all[uid];
            self.owners[uid].object.is_none() && to_move.is_empty() && ending.is_empty() && unready.is_empty()
        };
        let missing = |uid: &str| if is_over(uid) { 0 } else { wanted(uid).saturating_sub(all[uid].ready) };
        let probe = self.probe.as_deref().filter(|uid| {
            let moved = self.owners[*uid].to_move.saturating_sub(all[*uid].to_move.len());
            let is_given_up = self.force && self.unplaced(&all[*uid], view.now).is_some();
            let is_due = moved == 0 && all[*uid].to_move.iter().any(|pod| pod.is_ready);
            (is_due || (moved == 1 && missing(uid) > 0)) && !is_given_up
        });
        let mut room = MOST_MOVING.saturating_sub(all.keys().map(|uid| missing(uid)).sum());
        let (mut round, mut spent) = (Round::default(), HashMap::<*const Budget, u32>::new());
        let (mut held, mut awaited) = (None, None);

        for (uid, owner) in &self.owners {
            let (replicas, missing) = (&all[uid.as_str()], missing(uid));
            let is_needed = missing > 0 || replicas.to_move.iter().any(|pod| pod.is_ready);
            match self.unplaced(replicas, view.now).filter(|_| is_needed) {
                Some(_) if self.force => continue,
                Some(why) => return Err(Error::refused(format!("{why} ({})", self.remedy))),
                None => {}
            }
            round.left += replicas.to_move.len() + replicas.ending.len();
            round.missing += missing;
            if missing > 0 && replicas.unready.is_empty() && replicas.ending.is_empty() {
                round.short.extend(owner.object.as_ref().map(|object| (uid, object)));
            }
            awaited = awaited.or_else(|| awaiting(owner, replicas, missing));

            // A run that was killed may have left pods on their way, which this one has not counted.
            let is_new = |pod: &&&Pod| view.now - pod.created < STARTING.min(self.patience);
            let mut down = missing.max(replicas.unready.iter().filter(is_new).count());
            let has_pending = replicas.unready.iter().any(|pod| pod.unschedulable.is_some());
            for pod in &replicas.to_move {
                let budget = view.budgets.of(pod).into_iter().find(|budget| budget.guards(pod));
                let is_turn = match (probe, budget) {
                    (Some(probe), _) => probe == uid.as_str() && down == 0 && pod.is_ready,
                    _ if !pod.is_ready => true,
                    _ if has_pending || room == 0 => false,
                    (None, Some(_)) => true,
                    (None, None) => down < (owner.ready / 4).max(1) || pod.controller_is("Job"),
                };
                if !is_turn {
                    continue;
                }
                if let Some(budget) = budget {
                    let spent = spent.entry(std::ptr::from_ref(budget)).or_default();
                    if *spent >= budget.allows() {
                        held = held.or_else(|| Some(held_back(pod, budget)));
                        continue;
                    }
                    *spent += 1;
                }
                round.evict.push(pod);
                down += usize::from(pod.is_ready);
                room = room.saturating_sub(1);
            }
        }
        let obstacles: Vec<String> = held.into_iter().chain(awaited).collect();
        round.obstacle = (!obstacles.is_empty()).then(|| obstacles.join("; "));
        Ok(round)
    }

    fn sort<'a>(&'a self, view: &'a View) -> HashMap<&'a str, Replicas<'a>> {
        let mut all: HashMap<_, _> =
            self.owners.keys().map(|uid| (uid.as_str(), Replicas::default())).collect();
        for pod in view.pods.iter().filter(|pod| !pod.has_ended(view.now)) {
            let Some(replicas) = all.get_mut(pod.owner()) else { continue };
            replicas.ready += usize::from(pod.is_serving());
            match (self.pods.contains(&pod.uid), pod.ends.is_some()) {
                (true, false) => replicas.to_move.push(pod),
                (true, true) => replicas.ending.push(pod),
                (false, false) if !pod.is_ready => replicas.unready.push(pod),
                (false, _) => {}
            }
        }
        all
    }

    /// Says so if one of the pods has found no node for too long. While another is ending, it may be
    /// waiting for that one's place.
    fn unplaced(&self, replicas: &Replicas<'_>, now: i64) -> Option<String> {
        replicas.unready.iter().filter(|_| replicas.ending.is_empty()).find_map(|pod| {
            let (since, why) = pod.unschedulable.as_ref()?;
            let why = why.trim_end_matches('.');
            (now - self.since.max(*since) > self.patience).then(|| {
                format!("its pods cannot all move: no node has taken {pod} in {} s: {why}", self.patience)
            })
        })
    }
}

fn held_back(pod: &Pod, budget: &Budget) -> String {
    format!("{pod} waits for {budget}")
}

/// What a controller's moved pods are waiting for, if anything.
fn awaiting(owner: &Owner, replicas: &Replicas<'_>, missing: usize) -> Option<String> {
    match (replicas.unready.first().filter(|_| missing > 0), replicas.ending.first(), &owner.object) {
        (Some(pod), ..) if pod.unschedulable.is_some() => Some(format!("{pod} has no node yet")),
        (Some(pod), ..) => Some(format!("{pod} is not Ready yet")),
        (None, Some(pod), _) => Some(format!("{pod} is ending")),
        (None, None, Some(object)) if missing > 0 => Some(format!("{object} has made no new pod yet")),
        _ => None,
    }
}

#[derive(Deserialize)]
struct Scaled {
    spec: Scale,
}

#[derive(Deserialize)]
struct Scale {
    replicas: usize,
}
