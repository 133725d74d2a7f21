//! What a plan knows of the inside of a cluster. Each kind of plan reads only as far as it needs to.

use std::collections::{BTreeSet, HashMap};

use converge_common::Result;
use futures_util::future::try_join4;

use crate::model::{Budgets, Job, Node, PROFILE_LABEL, Pod, Pool, Retries, Term, Volume, Workload};
use crate::{Asked, Filter, Kube, Type, time};

#[derive(Default)]
pub struct View {
    /// When it was read.
    pub(crate) now: i64,
    pub nodes: Vec<Node>,
    pub pods: Vec<Pod>,
    pub budgets: Budgets,
    /// Those with pods on Fargate, or with a pin of ours.
    pub workloads: Vec<Workload>,
    /// `None` if they could not be listed.
    pub(crate) pools: Option<Vec<Pool>>,
    /// By the uid of each Job.
    pub(crate) jobs: HashMap<String, Retries>,
    /// The nodes that can reach each claim's volume, by the claim's namespace and name.
    pub(crate) volumes: HashMap<(String, String), Vec<Term>>,
}

impl View {
    /// For draining the nodes of these groups.
    pub async fn for_drain(kube: &Kube, groups: &[&str]) -> Result<Self> {
        let mut view = Self::of_nodes(kube).await?;
        if groups.iter().all(|group| view.nodes_of(group).next().is_none()) {
            return Ok(view);
        }
        view.pods = Pod::list(kube, Filter::default()).await?;
        if groups.iter().all(|group| view.pods_to_move(group).is_empty()) {
            return Ok(view);
        }
        let jobs = async {
            match view.pods.iter().any(|pod| pod.controller_is("Job")) {
                true => kube.list(Type::JOB, Filter::default(), Job::retries).await,
                false => Ok(Vec::new()),
            }
        };
        let (budgets, pools, volumes, jobs) = try_join4(
            Budgets::list(kube),
            if_possible(
                kube.list(Type::NODE_POOL, Filter::default(), |pool| Some(pool).filter(Pool::is_live)),
            ),
            if_possible(kube.list(Type::VOLUME, Filter::default(), Volume::reach)),
            if_possible(jobs),
        )
        .await?;
        let (volumes, jobs) = (volumes.into_iter().flatten().collect(), jobs.into_iter().flatten().collect());
        Ok(Self { budgets, pools, volumes, jobs, ..view })
    }

    /// For moving pods between Fargate profiles. It has only the pods that are on Fargate or Pending.
    pub async fn for_fargate(kube: &Kube) -> Result<Self> {
        let mut pods = Pod::list(kube, Filter { labels: PROFILE_LABEL, ..Filter::default() }).await?;
        pods.retain(|pod| pod.profile().is_some());
        let pending = Pod::list(kube, Filter { fields: "status.phase=Pending", ..Filter::default() }).await?;
        pods.extend(pending.into_iter().filter(|pod| pod.profile().is_none()));
        Self { now: time::now(), pods, ..Self::default() }.with_workloads(kube).await
    }

    /// For an upgrade: every node, pod and budget, and the workloads on Fargate.
    pub async fn for_upgrade(kube: &Kube) -> Result<Self> {
        let mut view = Self::of_nodes(kube).await?;
        view.pods = Pod::list(kube, Filter::default()).await?;
        if view.nodes.iter().any(Node::is_fargate) {
            return view.with_workloads(kube).await;
        }
        Ok(Self { budgets: Budgets::list(kube).await?, ..view })
    }

    /// For a roll: the nodes and the pods, unless there is no budget that could hold it up.
    pub async fn for_roll(kube: &Kube) -> Result<Self> {
        let budgets = Budgets::list(kube).await?;
        if budgets.is_empty() {
            return Ok(Self::default());
        }
        Ok(Self { budgets, pods: Pod::list(kube, Filter::default()).await?, ..Self::of_nodes(kube).await? })
    }

    pub async fn of_nodes(kube: &Kube) -> Result<Self> {
        let nodes = kube.list(Type::NODE, Filter::default(), Some::<Node>).await?;
        Ok(Self { now: time::now(), nodes, ..Self::default() })
    }

    async fn with_workloads(self, kube: &Kube) -> Result<Self> {
        let on_fargate = self.pods.iter().filter(|pod| pod.profile().is_some());
        let wanted: BTreeSet<_> = on_fargate.filter_map(Pod::workload).collect();
        let workloads =
            Workload::list(kube, |it| it.pinned_for.is_some() || wanted.contains(&it.object)).await?;
        Ok(Self { workloads, budgets: Budgets::list(kube).await?, ..self })
    }

    pub(crate) fn nodes_of(&self, group: &str) -> impl Iterator<Item = &Node> {
        self.nodes.iter().filter(move |node| node.group() == Some(group))
    }

    /// The pods that a drain of `group` is about. Those of a node that is not Ready serve nobody, and
    /// nothing would finish their eviction.
    pub(crate) fn pods_to_move(&self, group: &str) -> Vec<&Pod> {
        let nodes: BTreeSet<_> = self.nodes_of(group).filter(|it| it.is_ready).map(|it| &it.name).collect();
        let moves =
            |pod: &&Pod| nodes.contains(&pod.node) && !pod.stays_with_node() && !pod.has_ended(self.now);
        self.pods.iter().filter(moves).collect()
    }
}

/// A list that a drain can do without. A narrow role or a broken webhook must not cost the whole drain.
async fn if_possible<T>(list: impl Future<Output = Result<T>>) -> Result<Option<T>> {
    Ok(match Asked::from_lookup(list.await)? {
        Asked::Answered(found) => Some(found),
        Asked::NotYet | Asked::CannotAsk(_) => None,
    })
}
