//! Which leftovers go, in which order, and why the others stay.

use converge_common::text::{list, quote};
use converge_common::{Error, Fact, Fate, Stop, Timeout, Wait};
use converge_eks::deletion::{self, Verdict};
use converge_eks::{Cluster, Incarnation};

use crate::inventory::{Holder, Interface, Inventory, Kind, Target};
use crate::ownership::{self, Owner};
use crate::params::Spec;
use crate::release::{self, Outlook};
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
}

/// Asks which of these are protected from deletion.
#[derive(Debug, PartialEq)]
pub struct NeedProtection(pub Vec<Target>);

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    ClusterDeleted(Incarnation),
    Released,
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

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedProtection>> {
    let mut plan = Plan { implies_wait: true, ..Plan::default() };
    let (name, first) = (&spec.cluster, memory.observations().next());
    if have.inventory.vpc_owner.is_none() {
        // One that was deleted during the run has nothing left in it.
        plan.missing = first.is_none().then(|| no_such_vpc(spec, have));
        return Ok(plan);
    }
    let Some(cluster) = have.resident(spec) else {
        if let Some(vpc) = have.cluster.as_ref().and_then(|other| other.resources_vpc_config.vpc_id.as_ref())
        {
            plan.warn(format!("a cluster named {name} exists in {vpc}; only {} is searched", spec.vpc));
        }
        return Planner { spec, have, memory, plan, doomed: Vec::new() }.removals();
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
    let forecast = Planner { spec, have, memory, plan, doomed: Vec::new() }.removals()?;
    Ok(Plan { warnings: Vec::new(), ..forecast })
}

fn no_such_vpc(spec: &Spec, have: &Observed) -> Error {
    let cause = format!("{} does not exist in this account and region", spec.vpc);
    let error = Error::new(converge_common::Kind::NotFound, cause).with_operation("DescribeVpcs");
    match have.cluster.as_ref().and_then(|cluster| cluster.resources_vpc_config.vpc_id.as_ref()) {
        Some(vpc) => error.with_hint(&format!("cluster {} is in {vpc}", spec.cluster)),
        None => error,
    }
}

struct Planner<'a> {
    spec: &'a Spec,
    have: &'a Observed,
    memory: &'a Memory,
    plan: Plan,
    /// What the plan deletes so far.
    doomed: Vec<Target>,
}

impl Planner<'_> {
    /// Each kind comes before those that it holds on to.
    fn removals(mut self) -> Result<Plan, Stop<NeedProtection>> {
        self.instances_and_balancers()?;
        if !self.doomed.is_empty() || !release::pending(&self.spec.cluster, &self.have.inventory).is_empty() {
            let what = "deleted instances and load balancers to release their interfaces";
            self.plan.wait(Wait::new(Timeout::Operation, what, Pending::Released));
        }
        self.target_groups();
        self.interfaces();
        self.groups();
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

    fn instances_and_balancers(&mut self) -> Result<(), Stop<NeedProtection>> {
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
            self.have.protected.require(NeedProtection(protectable))?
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
                (&interface.target, ownership::of_interface(&self.spec.cluster, interface, &all.groups));
            let outlook = release::outlook(&self.spec.cluster, interface, all, &self.doomed);
            // An interface in use that is not clearly ours is no leftover: most are other clusters' nodes'.
            if outlook == Outlook::Vanishes || (outlook == Outlook::Held && !owner.is_cluster()) {
                continue;
            }
            if !self.is_wanted(target, owner) {
                continue;
            }
            match (outlook, &interface.holder) {
                (Outlook::Held, Holder::Instance { id, .. }) => {
                    self.keep(target, &format!("it is attached to {id}"))
                }
                (Outlook::Held, _) => self.keep(target, "it is in use"),
                _ => self.delete(target),
            }
        }
    }

    fn groups(&mut self) {
        let all = &self.have.inventory;
        for group in &all.groups {
            let target = &group.target;
            if !self.is_wanted(target, ownership::of_group(&self.spec.cluster, group)) {
                continue;
            }
            let users = self.surviving_users(&target.id);
            if !users.is_empty() {
                self.keep(target, &format!("it is used by {}", abridged(users)));
                continue;
            }
            // A group that was deleted earlier has taken its rules with it.
            let holders = all.groups.iter().filter(|holder| !self.doomed.contains(&holder.target));
            for revocation in revocations(target, holders) {
                self.plan.write(revocation);
            }
            self.delete(target);
        }
    }

    fn surviving_users(&self, group: &String) -> Vec<String> {
        let all = &self.have.inventory;
        let balancers = all
            .balancers
            .iter()
            .filter(|one| one.groups.contains(group) && !self.doomed.contains(&one.target));
        let survives = |interface: &&Interface| {
            !self.doomed.contains(&interface.target)
                && release::outlook(&self.spec.cluster, interface, all, &self.doomed) != Outlook::Vanishes
        };
        let describe = |interface: &Interface| match (&interface.holder, interface.description.as_str()) {
            (Holder::Instance { id, .. }, _) => format!("{} of {id}", interface.target),
            (_, "") => interface.target.to_string(),
            (_, description) => format!("{} ({})", interface.target, quote(description)),
        };
        let interfaces = all.interfaces.iter().filter(|one| one.groups.contains(group)).filter(survives);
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
