//! The tag that tells a later run that an upgrade is unfinished. Without it, a run that finds the control
//! plane at `version` could not tell nodes and add-ons that are still to follow from ones that the
//! document leaves as they are.

use std::collections::BTreeMap;
use std::convert::Infallible;

use converge_common::tags::Change;
use converge_common::{
    Attempt, MemoryOf, Outcome, Plan, PlanOf, Progress, Reconciler, Result, Run, Stop, reads,
};
use converge_eks::tags::{self, TagWrite};
use converge_eks::{Cluster, Eks, Resource};
use serde_json::json;

use crate::marks::UPGRADE_TAG;

/// An earlier run's tag stays as it is.
pub async fn set(run: &Run<'_>, eks: &Eks, cluster: &str, from: &str) -> Result<()> {
    run.converge(&Marker(eks), &Spec { cluster: cluster.to_owned(), from: Some(from.to_owned()) })
        .await
        .map(drop)
}

pub async fn clear(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    let (marker, spec) = (Marker(eks), Spec { cluster: cluster.to_owned(), from: None });
    let tagged = BTreeMap::from([(Resource::Cluster.key(cluster), json!({"tags": {UPGRADE_TAG: ""}}))]);
    reads::foreseeing(tagged, run.converge(&marker, &spec)).await.map(drop)
}

struct Marker<'a>(&'a Eks);

struct Spec {
    cluster: String,
    from: Option<String>,
}

impl Reconciler for Marker<'_> {
    type Spec = Spec;
    type Observed = Option<Cluster>;
    type Need = Infallible;
    type Write = TagWrite;
    type Pending = Infallible;

    async fn observe(&self, spec: &Spec, _: &MemoryOf<Self>) -> Result<Option<Cluster>> {
        self.0.find_parent(&spec.cluster).await
    }

    fn plan(
        spec: &Spec,
        have: &Option<Cluster>,
        memory: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<Infallible>> {
        let mut plan = Plan::default();
        // A second run of the same document sets and clears the tag too, so one accepted write is enough.
        let Some(cluster) = have.as_ref().filter(|_| memory.accepted().next().is_none()) else {
            return Ok(plan);
        };
        let mut change = Change::default();
        match (&spec.from, cluster.tags.contains_key(UPGRADE_TAG)) {
            (Some(from), false) => change.set = [(UPGRADE_TAG.to_owned(), from.clone())].into(),
            (None, true) => change.remove.push(UPGRADE_TAG.to_owned()),
            _ => {}
        }
        // The tag is gone again by the end of the run, so the diff leaves it out.
        tags::writes(&cluster.arn, Resource::Cluster, &change)
            .into_iter()
            .for_each(|write| plan.write(write));
        Ok(plan)
    }

    async fn confirm(&self, _: &Spec, _: &TagWrite, _: &Option<Cluster>) -> Result<bool> {
        Ok(true)
    }

    async fn apply(&self, _: &Spec, write: &TagWrite, _: &Attempt<'_>) -> Result<Outcome<Infallible>> {
        self.0.write_tags(write).await
    }

    async fn poll(&self, _: &Spec, pending: &Infallible) -> Result<Progress> {
        match *pending {}
    }
}
