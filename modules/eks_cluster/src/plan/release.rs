//! The start of a cascade: deleting the objects that hold load balancers and nodes, while their controllers run.

use std::collections::BTreeMap;
use std::time::Instant;

use converge_common::text::{count, list};
use converge_common::{Fate, Record, Timeout, Wait};
use converge_eks::Cluster;
use converge_kube::Object;

use super::types::{Memory, Plan, Planned};
use crate::contents::{Contents, Holder, Release, Releasing, Stage};
use crate::observed::{Need, Observed};
use crate::pending::ClusterPending;
use crate::spec::Spec;
use crate::write::ClusterWrite;

const REMEDY: &str = "eks_leftovers removes what stays behind in AWS";

/// The deletes that this run has sent, each with the object as it was then.
type Sent<'a> = BTreeMap<&'a Object, (&'a Holder, &'a Record<ClusterWrite, Observed>)>;

pub(super) fn plan(
    spec: &Spec,
    have: &Observed,
    cluster: &Cluster,
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<()> {
    // Once the nodes have begun to go, no controller is left to act.
    let is_late = memory.sent().any(|record| matches!(record.write, ClusterWrite::Delete(_)));
    if !spec.cascade || !spec.use_kubernetes || !cluster.lifecycle.is_serving() || is_late {
        return Ok(());
    }
    let skipped = format!("its load balancers and Karpenter's nodes are not released first ({REMEDY})");
    let Some(contents) = have.contents.or_warn(Need::Contents, &skipped, &mut plan.warnings)? else {
        return Ok(());
    };
    if let Some((_, denial)) = contents.unread.first() {
        let kinds = list(contents.unread.iter().map(|(kind, _)| kind));
        plan.warn(format!("the cascade does not look at {kinds}, which cannot be listed: {denial}"));
    }
    if let Some(volumes) = contents.volumes.as_ref().filter(|volumes| !volumes.is_empty()) {
        plan.diff.cost(format!("leaves {} behind, still paid for", count(volumes.len(), "volume")));
    }
    let sent = memory.records().filter_map(|record| match (&record.write, &record.fate) {
        (_, Fate::NoEffect | Fate::Unanswered) => None,
        (ClusterWrite::Release(Release { holder, .. }), _) => Some((&holder.object, (holder, record))),
        _ => None,
    });
    let sent: Sent = sent.collect();
    for stage in Stage::ALL {
        plan_stage(spec, contents, cluster, stage, &sent, memory, plan);
    }
    let names = plan.writes().filter_map(|write| match write {
        ClusterWrite::Release(release) => Some(release.holder.object.to_string()),
        _ => None,
    });
    let names: Vec<String> = names.collect();
    plan.diff.add("kubernetes_objects", Some(names).filter(|names| !names.is_empty()), ());
    Ok(())
}

/// Whether it is still to be deleted.
fn is_fresh(holder: &Holder) -> bool {
    holder.pool.is_none() && !holder.is_deleting
}

/// When the one clock of all stages started: at this run's first delete, or as it found an earlier run's.
fn began(contents: &Contents, sent: &Sent, memory: &Memory) -> Instant {
    let own = sent.values().filter_map(|(_, record)| record.planned_from.contents.known());
    let is_under_way = |then: &&Contents| {
        then.holders.iter().any(|it| it.pool.is_none() && it.is_deleting)
            || !then.holders.iter().any(is_fresh)
    };
    let earlier = memory.observations().filter_map(|then| then.contents.known()).filter(is_under_way);
    own.chain(earlier).map(|then| then.read_at).min().unwrap_or(contents.read_at)
}

fn plan_stage(
    spec: &Spec,
    contents: &Contents,
    cluster: &Cluster,
    stage: Stage,
    sent: &Sent,
    memory: &Memory,
    plan: &mut Plan,
) {
    // Load balancers that are stuck must leave Karpenter time to end its nodes.
    let mut all = contents.holders.iter().chain(sent.values().map(|(holder, _)| *holder));
    let is_shared = stage == Stage::LoadBalancers && all.any(|holder| holder.stage == Stage::Nodes);
    let patience = if is_shared { spec.patience / 2 } else { spec.patience };
    let deadline = began(contents, sent, memory) + patience;
    // However late it is, each stage gets its deletes.
    let is_to_begin = !sent.values().any(|(holder, _)| holder.stage == stage)
        && contents.holders.iter().any(|holder| holder.stage == stage && is_fresh(holder));

    let (mut awaited, mut staying, mut staying_pools) = (Vec::new(), Vec::new(), Vec::new());
    for holder in contents.holders.iter().filter(|holder| holder.stage == stage) {
        let earlier = sent.get(&holder.object).map(|(then, record)| (then.uid == holder.uid, &record.fate));
        let why = match earlier {
            _ if holder.pool.as_ref().is_some_and(|pool| staying_pools.contains(&pool)) => continue,
            Some((_, Fate::Skipped(Some(refusal)))) => refusal.to_string(),
            Some((false, _)) => "something has made it again".to_owned(),
            _ if !is_to_begin && contents.read_at >= deadline => {
                format!("its controller has not let it go in {} s", patience.as_secs())
            }
            _ => {
                if earlier.is_none() && is_fresh(holder) {
                    let release = Release { cluster: Box::new(cluster.clone()), holder: holder.clone() };
                    plan.write(ClusterWrite::Release(release));
                }
                awaited.push(holder.clone());
                continue;
            }
        };
        staying.push(format!("{} ({why})", holder.object));
        staying_pools.push(&holder.object.name);
    }
    if !staying.is_empty() {
        plan.warn(format!(
            "these remain, and may leave {} behind: {}; {REMEDY}",
            stage.holds(),
            list(staying)
        ));
    }
    if !awaited.is_empty() {
        let releasing = Releasing { cluster: Box::new(cluster.clone()), stage, awaited, deadline };
        let what = format!("{} to be released", stage.holds());
        plan.wait(Wait::new(Timeout::Operation, what, ClusterPending::Releasing(releasing)));
    }
}
