//! Decides whether the cluster can take the entry's writes now, later or never.

use converge_common::{Error, Result, State, Watch};
use converge_eks::access::{self, AccessWrite, Seen};
use converge_eks::{Cluster, Pending, cluster};

use crate::params::Want;

pub type Plan = converge_common::Plan<AccessWrite, Pending>;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub cluster: Option<Cluster>,
    /// An update in progress. It is looked for only in a cluster that takes no entries, since it may
    /// be the change of mode, and the status can lag behind it.
    pub update: Option<Watch<Pending>>,
    pub access: Seen,
}

pub fn lacks_entries(cluster: &Cluster) -> bool {
    cluster.authentication_mode() == "CONFIG_MAP"
}

/// Whether EKS answers for the cluster's entries.
pub fn is_readable(cluster: &Cluster) -> bool {
    !lacks_entries(cluster) && (cluster.standing.is_active() || cluster.standing.status == "UPDATING")
}

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let mut plan = Plan::default();
    let changes = access::plan(want.entries(), &have.access)?;
    let cluster = have.cluster.as_ref();
    if changes.writes.is_empty() && cluster.is_some_and(is_readable) {
        return Ok(plan);
    }
    match want.entry.state {
        State::Present => cluster::require(&want.cluster, cluster, &mut plan)?,
        State::Absent => cluster::wait_if_busy(cluster, &mut plan),
    }
    if let Some(cluster) = cluster.filter(|cluster| lacks_entries(cluster) && plan.missing.is_none()) {
        without_entries(want, cluster, have, &mut plan)?;
    }
    // An entry that is to be absent may only show once the cluster is ready.
    plan.implies_wait = true;
    plan.diff = changes.diffs.into_values().next().unwrap_or_default();
    changes.writes.into_iter().for_each(|write| plan.write(write));
    Ok(plan)
}

fn without_entries(want: &Want, cluster: &Cluster, have: &Observed, plan: &mut Plan) -> Result<()> {
    let fact = format!("cluster {} is in authentication mode CONFIG_MAP", want.cluster);
    if cluster.standing.status == "UPDATING" {
        // The plan waits already, and the mode may be another by then.
        return Ok(());
    }
    if let Some(update) = &have.update {
        plan.wait(update.clone());
    } else if want.entry.state == State::Absent {
        plan.warn(format!("{fact}, so it has no access entries; its aws-auth ConfigMap decides who gets in"));
    } else {
        return Err(Error::refused(format!(
            "{fact}, which has no access entries; run eks_cluster with `authentication_mode: API_AND_CONFIG_MAP` first"
        )));
    }
    Ok(())
}
