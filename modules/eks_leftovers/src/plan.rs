//! What is observed, and whether the cluster and the VPC let anything be removed yet.

use std::collections::BTreeSet;

use converge_common::text::list;
use converge_common::{Error, Fact, Stop, Timeout, Wait};
use converge_eks::deletion::{self, Verdict};
use converge_eks::{Cluster, Incarnation};

use crate::inventory::{Association, GroupUse, Inventory, Target};
use crate::params::Spec;
use crate::planner::removals;
use crate::release::{self, Scope};
use crate::write::Removal;

pub type Plan = converge_common::Plan<Removal, Pending>;
pub type Memory = converge_common::Memory<Removal, Observed>;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    /// The cluster that has the name now, in whichever VPC.
    pub cluster: Option<Cluster>,
    pub inventory: Inventory,
    /// Which of the cluster's instances and load balancers are protected from deletion.
    pub protected: Fact<Vec<Target>>,
    /// What uses the cluster's security groups, in any VPC.
    pub uses: Fact<Vec<GroupUse>>,
    pub associations: Fact<Vec<Association>>,
    /// The other VPCs that hold groups of a cluster with this name, which are a sign of a wrong `vpc_id`.
    /// Only a run's first observation has them.
    pub other_vpcs: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    /// Which of these are protected from deletion.
    Protection(Vec<Target>),
    /// What uses these security groups.
    Uses(Vec<String>),
    /// Which other VPCs these security groups are associated with.
    Associations(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    ClusterDeleted(Incarnation),
    ControlPlaneDetached,
    Released(Scope),
}

/// A cluster whose VPC is not given may be in ours.
pub fn is_in_vpc(spec: &Spec, cluster: &Cluster) -> bool {
    cluster.resources_vpc_config.vpc_id.as_ref().is_none_or(|vpc| *vpc == spec.vpc)
}

impl Observed {
    fn resident(&self, spec: &Spec) -> Option<&Cluster> {
        self.cluster.as_ref().filter(|cluster| is_in_vpc(spec, cluster))
    }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
    let mut plan = Plan { implies_wait: true, ..Plan::default() };
    let (name, first) = (&spec.cluster, memory.observations().next());
    if have.inventory.vpc_owner.is_none() {
        // One that was deleted during the run has nothing left in it.
        if first.is_none() {
            note_missing_vpc(spec, have, &mut plan);
        }
        return Ok(plan);
    }
    let Some(cluster) = have.resident(spec) else {
        if have.inventory.interfaces.iter().any(|one| release::is_control_plane_attached(name, one)) {
            let what = format!("EKS to release the interfaces of cluster {name}");
            plan.wait(Wait::new(Timeout::Operation, what, Pending::ControlPlaneDetached));
        }
        let mut plan = removals(spec, have, memory, plan, false)?;
        let found_nothing = plan.steps.is_empty() && plan.warnings.is_empty();
        if let Some(sign) = sign_of_wrong_vpc(spec, have).filter(|_| found_nothing || have.cluster.is_some())
        {
            plan.warn(format!("{sign}; only {} is searched", spec.vpc));
        }
        return Ok(plan);
    };

    let now = &cluster.lifecycle;
    let verdict = match first.map(|first| first.resident(spec)) {
        Some(None) => Verdict::Spare,
        first => deletion::judge(first.flatten().map(|first| &first.lifecycle), now),
    };
    match verdict {
        // Its resources carry the same tags as the leftovers, so nothing more can be told apart.
        Verdict::Spare => {
            deletion::spare_successor(format!("cluster {name}"), &mut plan);
            return Ok(plan);
        }
        Verdict::Await if now.has_failed() => {
            return Err(now.failure(format!("cluster {name}"), "its delete did not finish").into());
        }
        Verdict::Await => {
            let pending = Pending::ClusterDeleted(now.incarnation.clone());
            plan.wait(Wait::new(Timeout::Operation, format!("cluster {name} to be deleted"), pending));
        }
        Verdict::Delete => {
            let status = &now.status;
            plan.missing =
                Some(Error::refused(format!("cluster {name} is still {status}, so delete it first")));
        }
    }
    // The rest is a forecast. Much that is in use now goes with the cluster, and is not worth a warning.
    let forecast = removals(spec, have, memory, plan, true)?;
    Ok(Plan { warnings: Vec::new(), ..forecast })
}

/// Where else the cluster is, or has left something.
fn sign_of_wrong_vpc(spec: &Spec, have: &Observed) -> Option<String> {
    let name = &spec.cluster;
    if let Some(vpc) = have.cluster.as_ref().and_then(|cluster| cluster.resources_vpc_config.vpc_id.as_ref())
    {
        return Some(format!("a cluster named {name} exists in {vpc}"));
    }
    let vpcs = abridged(have.other_vpcs.iter().cloned().collect());
    (!have.other_vpcs.is_empty())
        .then(|| format!("a cluster named {name} has left security groups in {vpcs}"))
}

/// EC2 answers alike for a mistyped VPC and for one that an earlier teardown has deleted. A teardown must
/// be safe to run again, so this is an error only if the cluster has left a trace in another VPC.
fn note_missing_vpc(spec: &Spec, have: &Observed, plan: &mut Plan) {
    let cause = format!("{} does not exist in this account and region", spec.vpc);
    match sign_of_wrong_vpc(spec, have) {
        Some(sign) => {
            let error = Error::new(converge_common::Kind::NotFound, cause).with_operation("DescribeVpcs");
            plan.missing = Some(error.with_hint(&sign));
        }
        None => plan.warn(format!(
            "{cause}, so nothing is left in it; if it should exist, check `vpc_id` and `region`"
        )),
    }
}

/// A list that stays short enough for a message.
pub fn abridged(mut names: Vec<String>) -> String {
    const MOST: usize = 5;
    if names.len() > MOST {
        let more = names.split_off(MOST - 1).len();
        names.push(format!("{more} more"));
    }
    list(names)
}
