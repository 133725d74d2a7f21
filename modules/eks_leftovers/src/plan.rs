//! Which leftovers go, in which order, and why the others stay.

use std::collections::BTreeSet;

use converge_common::text::{list, quote};
use converge_common::{Error, Fact, Fate, Stop, Timeout, Wait};
use converge_eks::deletion::{self, Verdict};
use converge_eks::{Cluster, Incarnation};

use crate::inventory::{Group, GroupUse, Holder, Interface, Inventory, Kind, Target};
use crate::ownership::{self, Owner};
use crate::params::Spec;
use crate::release::{self, Outlook, Scope};
use crate::write::{Removal, revocations};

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
    /// The other VPCs that hold groups of a cluster with this name, which are a sign of a wrong `vpc_id`.
    /// Only a run's first observation has them.
    pub other_vpcs: BTreeSet<String>,
    /// The groups for whose delete this run has already revoked rules.
    pub unlinked: Vec<Target>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    /// Which of these are protected from deletion.
    Protection(Vec<Target>),
    /// What uses these security groups.
    Uses(Vec<String>),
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
    let planner = |plan, is_forecast| Planner { spec, have, memory, plan, is_forecast, doomed: Vec::new() };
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
        let mut plan = planner(plan, false).removals()?;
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
    let forecast = planner(plan, true).removals()?;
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

struct Planner<'a> {
    spec: &'a Spec,
    have: &'a Observed,
    memory: &'a Memory,
    plan: Plan,
    /// The cluster still exists, and the plan is for the time after its delete.
    is_forecast: bool,
    /// What the plan deletes so far.
    doomed: Vec<Target>,
}

impl Planner<'_> {
    /// Each kind comes before those that it holds on to.
    fn removals(mut self) -> Result<Plan, Stop<Need>> {
        self.instances_and_balancers()?;
        let (all, cluster) = (&self.have.inventory, &self.spec.cluster);
        let deleted = self.memory.sent().filter_map(|record| record.write.deleted());
        let balancers = deleted.chain(&self.doomed).filter(|target| target.kind == Kind::LoadBalancer);
        let own = Scope::Own(balancers.map(|target| target.label().to_owned()).collect());
        let pending = release::pending(cluster, all, &own).len();
        if !self.doomed.is_empty() || pending > 0 {
            let what = "deleted instances and load balancers to release their interfaces";
            self.plan.wait(Wait::new(Timeout::Operation, what, Pending::Released(own)));
        }
        self.target_groups();
        self.interfaces();
        self.groups()?;
        // This comes last, so that an interface that is stuck, and may be anybody's, holds up no delete.
        if release::pending(cluster, all, &Scope::Any).len() > pending {
            let what = "load balancers that were deleted earlier to release their interfaces";
            self.plan.wait(Wait::new(Timeout::Operation, what, Pending::Released(Scope::Any)));
        }
        for target in &self.doomed {
            self.plan.diff.add(&target.to_string(), "present", "absent");
        }
        Ok(self.plan)
    }

    /// Whether the task asks for this resource to go. One in doubt gets its warning here.
    fn is_wanted(&mut self, target: &Target, owner: Owner) -> bool {
        if !self.spec.removes(target.kind) {
            return false;
        }
        if let Owner::InDoubt(reason) = &owner {
            self.warn(target, reason);
        }
        owner.is_cluster()
    }

    fn warn(&mut self, target: &Target, reason: &str) {
        self.plan.warn(format!("{target} stays, since {reason}"));
    }

    /// Leaves something of the cluster's that cannot go.
    fn keep(&mut self, target: &Target, reason: &str) {
        self.warn(target, reason);
        self.plan.unconverged = true;
    }

    fn delete(&mut self, target: &Target) {
        self.plan.write(Removal::Delete(target.clone()));
        self.doomed.push(target.clone());
    }

    fn instances_and_balancers(&mut self) -> Result<(), Stop<Need>> {
        let (all, cluster) = (&self.have.inventory, &self.spec.cluster);
        let mut wanted = Vec::new();
        for instance in all.instances.iter().filter(|instance| !instance.is_shutting_down) {
            // Instances cost money and block the VPC, so one that stays is named even if none was asked for.
            let target = &instance.target;
            match ownership::of_instance(cluster, instance) {
                Owner::Cluster if self.spec.removes(Kind::Instance) => wanted.push(target),
                Owner::Cluster => self.warn(target, "`kinds` does not name instances"),
                Owner::InDoubt(reason) => self.warn(target, &reason),
                Owner::Others | Owner::Unmarked => {}
            }
        }
        for balancer in &all.balancers {
            if self.is_wanted(&balancer.target, ownership::of_balancer(cluster, balancer)) {
                wanted.push(&balancer.target);
            }
        }

        let protectable: Vec<Target> =
            wanted.iter().copied().filter(|one| !one.is_classic()).cloned().collect();
        let protected: &[Target] = if protectable.is_empty() {
            &[]
        } else {
            self.have.protected.require(Need::Protection(protectable))?
        };
        for target in wanted {
            if protected.contains(target) {
                self.keep(target, "it is protected from deletion");
            } else if let Some(refusal) = self.refusal(target) {
                self.keep(target, &refusal);
            } else if self.is_successor(target) {
                self.keep(target, "another writer has made it anew during this run");
            } else {
                self.delete(target);
            }
        }
        Ok(())
    }

    /// AWS's reason, if it has refused this delete for good.
    fn refusal(&self, target: &Target) -> Option<String> {
        self.memory.records().find_map(|record| match &record.fate {
            Fate::Skipped(Some(answer)) if record.write.deleted() == Some(target) => Some(answer.to_string()),
            _ => None,
        })
    }

    fn is_successor(&self, target: &Target) -> bool {
        let mut earlier = self.memory.observations().flat_map(|seen| &seen.inventory.balancers);
        earlier.any(|balancer| balancer.target.id == target.id && balancer.target != *target)
    }

    fn target_groups(&mut self) {
        let all = &self.have.inventory;
        for group in &all.target_groups {
            if !self.is_wanted(&group.target, ownership::by_tags(&self.spec.cluster, &group.tags)) {
                continue;
            }
            let mut balancers = all.balancers.iter().map(|balancer| &balancer.target);
            match balancers.find(|one| group.balancers.contains(&one.id) && !self.doomed.contains(one)) {
                Some(user) => self.keep(&group.target, &format!("{user} forwards to it")),
                None => self.delete(&group.target),
            }
        }
    }

    fn interfaces(&mut self) {
        let all = &self.have.inventory;
        for interface in &all.interfaces {
            let (target, owner) =
                (&interface.target, ownership::of_interface(&self.spec.cluster, interface, all));
            let outlook = release::outlook(&self.spec.cluster, interface, all, &self.doomed);
            // An interface in use that is not clearly ours is no leftover: most are other clusters' nodes'.
            let is_in_use = outlook == Outlook::Held && interface.holder != Holder::Service;
            if outlook == Outlook::Vanishes || (is_in_use && !owner.is_cluster()) {
                continue;
            }
            if !self.is_wanted(target, owner) {
                continue;
            }
            match (outlook, &interface.holder) {
                (Outlook::Held, Holder::Instance { id, .. }) => {
                    self.keep(target, &format!("it is attached to {id}"))
                }
                (_, Holder::Service) => self.keep(target, "one of AWS's services manages it"),
                (Outlook::Held, _) => self.keep(target, "it is in use"),
                _ => self.delete(target),
            }
        }
    }

    fn groups(&mut self) -> Result<(), Stop<Need>> {
        let (have, mut unused) = (self.have, Vec::new());
        for group in &have.inventory.groups {
            let target = &group.target;
            if !self.is_wanted(target, ownership::of_group(&self.spec.cluster, group))
                || self.is_left_to_eks(group)
            {
                continue;
            }
            match self.surviving_users(group) {
                users if users.is_empty() => unused.push(group),
                users => self.keep(target, &format!("it is used by {}", abridged(users))),
            }
        }
        if unused.is_empty() {
            return Ok(());
        }
        let uses =
            have.uses.require(Need::Uses(unused.iter().map(|group| group.target.id.clone()).collect()))?;
        for group in unused {
            let target = &group.target;
            if let Some(far) = uses.iter().find(|one| one.group == target.id && one.vpc != self.spec.vpc) {
                self.keep(
                    target,
                    &format!("it is used by network interface {} in {}", far.interface, far.vpc),
                );
                continue;
            }
            // A group that was deleted earlier has taken its rules with it.
            let holders: Vec<&Group> =
                have.inventory.groups.iter().filter(|holder| !self.doomed.contains(&holder.target)).collect();
            // In a shared VPC, only a group's own account can change its rules.
            let blocker = holders.iter().find(|holder| {
                holder.account != group.account && holder.rules.iter().any(|rule| rule.peer == target.id)
            });
            if let Some(Group { target: holder, account, .. }) = blocker {
                self.keep(
                    target,
                    &format!("a rule names it in {holder}, which belongs to account {account}"),
                );
                continue;
            }
            for revocation in revocations(target, holders) {
                self.plan.write(revocation);
            }
            self.delete(target);
        }
        Ok(())
    }

    /// The interfaces in a group, but for those that a forecast expects to go with the cluster.
    fn members(&self, group: &Group) -> Vec<&Interface> {
        let all = &self.have.inventory;
        let goes = |one| self.is_forecast && release::goes_with_cluster(&self.spec.cluster, one, group, all);
        all.interfaces.iter().filter(|one| one.groups.contains(&group.target.id) && !goes(*one)).collect()
    }

    /// EKS deletes the cluster security group with the cluster, unless something else depends on it.
    fn is_left_to_eks(&self, group: &Group) -> bool {
        self.is_forecast
            && ownership::is_made_by_eks(group)
            && self.members(group).is_empty()
            && revocations(&group.target, &self.have.inventory.groups).is_empty()
    }

    fn surviving_users(&self, group: &Group) -> Vec<String> {
        let all = &self.have.inventory;
        let balancers = all
            .balancers
            .iter()
            .filter(|one| one.groups.contains(&group.target.id) && !self.doomed.contains(&one.target));
        let survives = |interface: &&Interface| {
            !self.doomed.contains(&interface.target)
                && release::outlook(&self.spec.cluster, interface, all, &self.doomed) != Outlook::Vanishes
        };
        let describe = |interface: &Interface| match (&interface.holder, interface.description.as_str()) {
            (Holder::Instance { id, .. }, _) => format!("{} of {id}", interface.target),
            (_, "") => interface.target.to_string(),
            (_, description) => format!("{} ({})", interface.target, quote(description)),
        };
        let interfaces = self.members(group).into_iter().filter(survives);
        balancers.map(|balancer| balancer.target.to_string()).chain(interfaces.map(describe)).collect()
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
