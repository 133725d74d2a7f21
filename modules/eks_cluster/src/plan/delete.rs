//! The plan for deleting a cluster. Access entries are never part of it: they go with the cluster,
//! so whatever still drains through them keeps its access to the end.

use converge_common::text::list;
use converge_common::{Error, Fact};
use converge_eks::deletion::{self, Deletion, Verdict};
use converge_eks::{Cluster, Resource, fargate_queue};

use super::types::{Memory, Plan, Planned};
use super::{costs, release};
use crate::observed::{self, Need, Observed};
use crate::spec::Spec;
use crate::write::{ClusterWrite, Update};

type Child = (Resource, observed::Child);

pub(super) fn plan(spec: &Spec, have: &Observed, memory: &Memory, plan: &mut Plan) -> Planned<()> {
    let Some(cluster) = have.cluster.as_deref() else { return Ok(()) };
    let first = memory.observations().find_map(|earlier| earlier.cluster.as_deref());
    match deletion::judge(first.map(|first| &first.lifecycle), &cluster.lifecycle) {
        Verdict::Spare => deletion::spare_successor(Resource::Cluster, plan),
        Verdict::Await => plan.wait(Resource::Cluster.until_deleted(&cluster.lifecycle.incarnation)),
        Verdict::Delete => return delete(spec, have, cluster, memory, plan),
    }
    Ok(())
}

fn delete(spec: &Spec, have: &Observed, cluster: &Cluster, memory: &Memory, plan: &mut Plan) -> Planned<()> {
    let lifecycle = &cluster.lifecycle;
    // Whoever wrote this counts on it, though no run may have applied it yet.
    if spec.deletion_protection == Some(true) {
        let cause =
            "the arguments ask for deletion protection; give `deletion_protection: false` to delete it";
        return Err(Error::refused(cause).into());
    }
    let is_protected = protection(spec, have, cluster, plan)?;
    // EKS would check this only after the cascade, and not at all while creating or failed.
    if is_protected && spec.deletion_protection != Some(false) {
        let refusal = Error::refused(
            "it has deletion protection; give `deletion_protection: false` to lift it and delete",
        );
        if plan.steps.is_empty() {
            return Err(refusal.into());
        }
        plan.warn(format!("if the update in progress succeeds, {refusal}"));
        return Ok(());
    }
    let (leaving, blockers) = children(spec, have, memory)?;
    plan.diff.delete();
    let names: Vec<String> = blockers.iter().map(|(child, _)| child.to_string()).collect();
    plan.diff.add("contents", Some(names).filter(|names| !names.is_empty()), ());
    plan.diff.leave_to_others("contents");
    costs::of_deletion(cluster, &blockers, &mut plan.diff);

    // A cluster that is still being created can be deleted at once.
    let lifts_protection = is_protected && !lifecycle.has_failed();
    if lifecycle.is_busy() && (!lifecycle.is_creating() || lifts_protection) {
        plan.wait(Resource::Cluster.until_settled(lifecycle));
    }
    if lifts_protection {
        plan.diff.add("deletion_protection", true, false);
        plan.diff.cost("lifts its deletion protection");
        plan.write(ClusterWrite::Update(Update::DeletionProtection(false)));
    }
    release::plan(spec, have, cluster, memory, plan)?;

    // Node groups and capabilities go side by side, while the profiles go one at a time.
    let is_profile = |(child, _): &&Child| matches!(child, Resource::FargateProfile(_));
    let (profiles, others): (Vec<_>, Vec<_>) = blockers.into_iter().partition(is_profile);
    for (child, observed::Child { lifecycle, .. }) in others.iter().chain(&profiles) {
        let queue = fargate_queue::queue_of(child, &have.endpoint, cluster);
        if queue.is_some() && lifecycle.is_busy() {
            plan.wait(child.until_settled(lifecycle));
        }
        plan.write(ClusterWrite::Delete(Deletion::new(child.clone(), lifecycle, queue)));
    }
    for (child, observed::Child { lifecycle, .. }) in leaving.into_iter().chain(others) {
        plan.wait(child.until_deleted(&lifecycle.incarnation));
    }
    plan.write(ClusterWrite::Delete(Deletion::new(Resource::Cluster, lifecycle, None)));
    Ok(())
}

/// Whether the cluster is protected, or will be once an update in flight is over. That update is waited out.
fn protection(spec: &Spec, have: &Observed, cluster: &Cluster, plan: &mut Plan) -> Planned<bool> {
    let is_protected = cluster.deletion_protection;
    if is_protected && spec.deletion_protection != Some(false) && matches!(have.history, Fact::Denied(_)) {
        return Ok(true);
    }
    // Without `cascade` nothing comes before the cluster's own delete, which EKS refuses during an update.
    if !cluster.lifecycle.is_serving() || !(is_protected || spec.cascade) {
        return Ok(is_protected);
    }
    let history = have.history.require(Need::History)?;
    let Some(update) = history.in_flight(&Resource::Cluster, &cluster.lifecycle) else {
        return Ok(is_protected);
    };
    let may_flip = update.may_be(|kind| kind == "DeletionProtectionUpdate");
    if may_flip || !is_protected {
        plan.wait_and_replan(update.wait);
    }
    Ok(is_protected != (may_flip && history.in_progress().is_some()))
}

/// What is in the cluster: first what is on its way out, and then what has to be deleted.
fn children<'a>(
    spec: &Spec,
    have: &'a Observed,
    memory: &Memory,
) -> Planned<(Vec<&'a Child>, Vec<&'a Child>)> {
    let children = have.children.require(Need::Children)?;
    let capabilities = have.capabilities.require(Need::Capabilities)?;
    let (mut leaving, mut blockers) = (Vec::new(), Vec::new());
    for child @ (resource, observed::Child { lifecycle, .. }) in children.iter().chain(capabilities) {
        let first = memory.observations().find_map(|earlier| {
            let all = [&earlier.children, &earlier.capabilities].into_iter().filter_map(|fact| fact.known());
            all.flatten().find(|(earlier, _)| earlier == resource)
        });
        // A delete of ours that has failed is waited for, which reports its reasons, and not sent again.
        let is_ours =
            |write: &ClusterWrite| matches!(write, ClusterWrite::Delete(sent) if sent.resource == *resource);
        match deletion::judge(first.map(|(_, first)| &first.lifecycle), lifecycle) {
            Verdict::Spare => {
                let cause =
                    format!("another writer has made {resource} anew, so it stays, and the cluster with it");
                return Err(Error::refused(cause).into());
            }
            Verdict::Delete if !memory.accepted().any(|record| is_ours(&record.write)) => {
                blockers.push(child)
            }
            Verdict::Delete | Verdict::Await => leaving.push(child),
        }
    }
    if !blockers.is_empty() && !spec.cascade {
        let them = if blockers.len() == 1 { "that" } else { "those" };
        let names = list(blockers.iter().map(|(child, _)| child.to_string()));
        return Err(Error::refused(format!(
            "it still has {names}; delete {them} first, or set `cascade: true`"
        ))
        .into());
    }
    Ok((leaving, blockers))
}
