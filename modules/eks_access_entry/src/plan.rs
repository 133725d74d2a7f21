//! Decides whether the cluster can take the entry's writes now, later or never.

use converge_common::{Error, Fact, State, Stop};
use converge_eks::access::{self, Access, AccessWrite, Availability, Found};
use converge_eks::updates::History;
use converge_eks::uses::{self, Use};
use converge_eks::{Cluster, Incarnation, Pending, Resource, cluster, deletion};

use crate::params::Spec;

pub type Plan = converge_common::Plan<AccessWrite, Pending>;
pub type Memory = converge_common::Memory<AccessWrite, Observed>;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub cluster: Option<Cluster>,
    pub cluster_history: Fact<History>,
    pub access: Access,
    pub karpenter_nodes: Fact<Vec<Use>>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    ClusterHistory,
    KarpenterNodes,
    Access(access::Need),
}

impl Observed {
    fn incarnation(&self) -> Option<&Incarnation> {
        self.access.found.values().next().map(|found| &found.entry.incarnation)
    }

    /// The entry, if the task would remove it unforced and Karpenter's nodes could have joined by it.
    pub(crate) fn entry_to_guard(&self, spec: &Spec) -> Option<&Found> {
        let is_guarded = spec.minds_karpenter && spec.entry.state == State::Absent && !spec.entry.force;
        let found = self.access.found.get(&spec.entry.principal).filter(|_| is_guarded)?;
        matches!(found.entry.kind.as_str(), "EC2_LINUX" | "EC2_WINDOWS").then_some(found)
    }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
    let mut plan = Plan::default();
    if spec.entry.state == State::Absent
        && let (Some(first), Some(now)) =
            (memory.observations().find_map(Observed::incarnation), have.incarnation())
        && first != now
    {
        deletion::spare_successor("the entry", &mut plan);
        return Ok(plan);
    }
    let changes = access::plan(spec.entries(), &have.access).map_err(|stop| stop.map(Need::Access))?;
    if have.entry_to_guard(spec).is_some() {
        let what = format!("the access entry of {}", spec.entry.principal);
        let nodes = have.karpenter_nodes.require(Need::KarpenterNodes)?;
        uses::guard(
            &what,
            nodes,
            "delete their NodePools first, or use eks_access_entry with `force: true`",
        )?;
    }
    plan.warnings = changes.warnings;
    plan.unconverged = changes.unconverged;
    if changes.writes.is_empty() && have.access.availability == Availability::Now {
        return Ok(plan);
    }
    let cluster = have.cluster.as_ref();
    match spec.entry.state {
        State::Present => cluster::require(&spec.cluster, cluster, &mut plan)?,
        State::Absent => cluster::wait_if_busy(cluster, &mut plan),
    }
    if let Some(cluster) =
        cluster.filter(|it| it.authentication_mode() == "CONFIG_MAP" && plan.missing.is_none())
    {
        without_entries(spec, cluster, have, &mut plan)?;
    }
    // An entry that is to be absent may only show once the cluster is ready.
    plan.implies_wait = true;
    plan.diff = changes.diffs.into_values().next().unwrap_or_default();
    changes.waits.into_iter().for_each(|wait| plan.wait(wait));
    changes.writes.into_iter().for_each(|write| plan.write(write));
    Ok(plan)
}

/// The cluster takes no entries, unless an update in flight is the very change of mode.
fn without_entries(
    spec: &Spec,
    cluster: &Cluster,
    have: &Observed,
    plan: &mut Plan,
) -> Result<(), Stop<Need>> {
    let lifecycle = &cluster.lifecycle;
    if lifecycle.is_updating() {
        // The plan waits for that already.
        return Ok(());
    }
    if lifecycle.is_active() {
        let history = History::of(&have.cluster_history, Need::ClusterHistory, &mut plan.warnings)?;
        if let Some(update) = history.in_flight(&Resource::Cluster, lifecycle) {
            plan.wait(update.wait);
            return Ok(());
        }
    }
    let mode = format!("cluster {} is in authentication mode CONFIG_MAP", spec.cluster);
    if spec.entry.state == State::Present {
        let remedy = "run eks_cluster with `authentication_mode: API_AND_CONFIG_MAP` first";
        return Err(Error::refused(format!("{mode}, which has no access entries; {remedy}")).into());
    }
    plan.warn(format!("{mode}, so it has no access entries; its aws-auth ConfigMap decides who gets in"));
    Ok(())
}
