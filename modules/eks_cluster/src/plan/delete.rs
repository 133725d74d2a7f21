//! The plan for deleting a cluster. Access entries are never part of it: they go with the cluster,
//! so whatever still drains through them keeps its access to the end.

use converge_common::text::list;
use converge_common::{Error, Result};
use converge_eks::{Cluster, Resource, Standing};

use super::Plan;
use crate::observe::Observed;
use crate::want::Want;
use crate::write::{ClusterWrite, Update};

pub(super) fn plan(want: &Want, have: &Observed, cluster: &Cluster, plan: &mut Plan) -> Result<()> {
    // EKS would check this only after the cascade, and not at all while creating or failed.
    if cluster.deletion_protection && want.deletion_protection != Some(false) {
        return Err(Error::refused(
            "it has deletion protection; give `deletion_protection: false` to lift it and delete",
        ));
    }
    // A delete of ours that has failed is waited for, which reports its reasons, and not sent again.
    let is_leaving = |(child, standing): &&(Resource, Standing)| {
        standing.is_deleting() || (standing.status == "DELETE_FAILED" && have.dismissed.contains(child))
    };
    let (leaving, blockers): (Vec<_>, Vec<_>) = have.children.iter().partition(is_leaving);
    let names: Vec<String> = blockers.iter().map(|(child, _)| child.to_string()).collect();
    if !blockers.is_empty() && !want.cascade {
        let them = if blockers.len() == 1 { "that" } else { "those" };
        return Err(Error::refused(format!(
            "it still has {}; delete {them} first, or set `cascade: true`",
            list(names)
        )));
    }
    plan.diff.delete();
    plan.diff.add("contents", Some(names).filter(|names| !names.is_empty()), ());

    // A cluster that is still being created can be deleted at once.
    let standing = &cluster.standing;
    let lifts_protection = cluster.deletion_protection && !standing.has_failed();
    if standing.is_busy() && (standing.status != "CREATING" || lifts_protection) {
        plan.wait(Resource::Cluster.until_settled(standing).map(Into::into));
    }
    if lifts_protection {
        plan.diff.add("deletion_protection", true, false);
        plan.write(ClusterWrite::Update(Update::DeletionProtection(false)));
    }

    // Node groups and capabilities go side by side, while the profiles go one at a time.
    let is_profile = |(child, _): &&(Resource, Standing)| matches!(child, Resource::FargateProfile(_));
    let (profiles, others): (Vec<_>, Vec<_>) = blockers.into_iter().partition(is_profile);
    let delete = |(child, standing): &(Resource, Standing)| {
        ClusterWrite::DeleteChild(child.clone(), standing.clone(), have.line.clone())
    };
    for child in &others {
        plan.write(delete(child));
    }
    for profile @ (child, standing) in profiles {
        if standing.is_busy() {
            plan.wait(child.until_settled(standing).map(Into::into));
        }
        plan.write(delete(profile));
    }
    for (child, standing) in leaving.into_iter().chain(others) {
        plan.wait(child.until_gone(standing).map(Into::into));
    }
    plan.write(ClusterWrite::Delete(standing.clone()));
    Ok(())
}
