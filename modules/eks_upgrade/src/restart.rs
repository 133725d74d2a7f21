//! Restarting the pods on Fargate after a hop, since each keeps the version that it started with.
//!
//! A run with nothing to do makes no call to Kubernetes. So from before a hop until its restarts are
//! over, the cluster has a tag, by which the next run knows to finish them.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::rc::Rc;

use converge_common::{
    Attempt, Fate, Kind, MemoryOf, Outcome, Plan, PlanOf, Progress, Reconciler, Result, Run, Stop,
};
use converge_eks::child::{MOVING_TAG, moving_tag, takes_moving_tag};
use converge_eks::names::minor;
use converge_eks::tags::{self, TagWrite};
use converge_eks::{Cluster, Eks, Resource};
use converge_kube::{Asked, Awaited, Change, PodPlan, View, cannot_be_asked, fargate};

use crate::inside::minor_of;

const NOT_RESTARTED: &str = "the pods on Fargate were not restarted";

/// The restarts that bring the pods in `view` to `version`.
pub fn plan(view: &View, version: &str, done: &[&Change]) -> PodPlan {
    let behind =
        view.nodes.iter().filter(|node| node.is_fargate() && minor_of(&node.kubelet) < minor(version));
    fargate::restart(view, &behind.map(|node| node.name.as_str()).collect::<BTreeSet<_>>(), version, done)
}

/// The write that sets or removes the cluster's tag.
pub fn tag_plan(cluster: &Cluster, is_set: bool) -> Plan<TagWrite, Infallible> {
    let mut plan = Plan::default();
    tags::writes(&cluster.arn, Resource::Cluster, &moving_tag(is_set))
        .into_iter()
        .for_each(|it| plan.write(it));
    plan
}

pub fn is_owed(cluster: &Cluster) -> bool {
    cluster.tags.contains_key(MOVING_TAG)
}

/// Tags the cluster, ahead of a hop that restarts will follow.
pub async fn announce(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    run.converge(&Reminder(eks), &(cluster.to_owned(), true)).await.map(drop)
}

/// Restarts what is behind the control plane, and then removes the tag.
pub async fn finish(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    match run.converge(&Restarter(eks), &cluster.to_owned()).await {
        // A caller who may read, and not restart, finds that out only here.
        Err(error) if error.kind == Kind::AccessDenied && cannot_be_asked(&error) => {
            run.report_drift(format!("{NOT_RESTARTED}: {error}"));
        }
        Err(error) => return Err(error.within("the upgrade stopped while restarting the pods on Fargate")),
        Ok(end) if end.remaining.unconverged => {}
        Ok(_) => drop(run.converge(&Reminder(eks), &(cluster.to_owned(), false)).await?),
    }
    Ok(())
}

struct Restarter<'a>(&'a Eks);

impl Reconciler for Restarter<'_> {
    /// The cluster's name.
    type Spec = String;
    /// The control plane's version, and the inside of the cluster.
    type Observed = (String, Asked<View>);
    type Need = ();
    type Write = Change;
    type Pending = Awaited;

    async fn observe(&self, name: &String, _: &MemoryOf<Self>) -> Result<Self::Observed> {
        let Some(cluster) = self.0.find_parent(name).await? else {
            return Ok((String::new(), Asked::Answered(View::default())));
        };
        let view = async { View::for_upgrade(&self.0.kube(&cluster)?).await }.await;
        Ok((cluster.version, Asked::from_lookup(view)?))
    }

    fn plan(
        _: &String,
        (version, view): &Self::Observed,
        memory: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<()>> {
        let mut unasked = PodPlan { unconverged: true, ..PodPlan::default() };
        let Some(view) = view.or_warn((), NOT_RESTARTED, &mut unasked.warnings)? else {
            return Ok(unasked);
        };
        let done: Vec<_> = memory.accepted().map(|record| &record.write).collect();
        Ok(PodPlan { implies_wait: true, ..plan(view, version, &done) })
    }

    async fn confirm(&self, _: &String, _: &Change, _: &Self::Observed) -> Result<bool> {
        Ok(true)
    }

    async fn apply(&self, name: &String, change: &Change, _: &Attempt<'_>) -> Result<Outcome<Awaited>> {
        self.0.kube_of(name).await?.apply(change).await
    }

    async fn poll(&self, name: &String, awaited: &Awaited) -> Result<Progress> {
        self.0.kube_of(name).await?.poll(awaited).await
    }

    fn to_remember(_: &String, _: &Rc<Self::Observed>) -> Rc<Self::Observed> {
        Rc::default()
    }
}

/// Keeps the tag on the cluster, or off it.
struct Reminder<'a>(&'a Eks);

impl Reconciler for Reminder<'_> {
    /// The cluster's name, and whether it is to have the tag.
    type Spec = (String, bool);
    type Observed = Option<Cluster>;
    type Need = ();
    type Write = TagWrite;
    type Pending = Infallible;

    async fn observe(&self, (name, _): &Self::Spec, _: &MemoryOf<Self>) -> Result<Option<Cluster>> {
        self.0.find_parent(name).await
    }

    fn plan(
        (_, is_set): &Self::Spec,
        have: &Option<Cluster>,
        memory: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<()>> {
        let mut plan = Plan::default();
        let Some(cluster) = have.as_ref().filter(|cluster| is_owed(cluster) != *is_set) else {
            return Ok(plan);
        };
        let is_denied = memory.records().any(|record| matches!(record.fate, Fate::Skipped(_)));
        if !is_denied && (!is_set || takes_moving_tag(&cluster.tags)) {
            return Ok(tag_plan(cluster, *is_set));
        }
        let why = if is_denied { "eks:TagResource is denied" } else { "it has too many tags" };
        plan.warn(match *is_set {
            true => format!("if this run is stopped, restart Fargate's pods by hand: {MOVING_TAG} cannot be set, since {why}"),
            false => format!("its tag {MOVING_TAG} stays, since eks:UntagResource is denied"),
        });
        Ok(plan)
    }

    async fn confirm(&self, _: &Self::Spec, _: &TagWrite, _: &Option<Cluster>) -> Result<bool> {
        Ok(true)
    }

    async fn apply(&self, _: &Self::Spec, write: &TagWrite, _: &Attempt<'_>) -> Result<Outcome<Infallible>> {
        match self.0.write_tags(write).await {
            Err(error) if error.kind == Kind::AccessDenied => Ok(Outcome::Skipped(Some(error))),
            outcome => outcome,
        }
    }

    async fn poll(&self, _: &Self::Spec, pending: &Infallible) -> Result<Progress> {
        match *pending {}
    }
}
