//! Which leftovers go, in which order, and why the others stay.

use std::collections::{BTreeSet, HashMap};

use converge_common::text::{list, quote};
use converge_common::{Fate, Stop, Timeout, Wait};

use crate::inventory::{Group, Holder, Interface, Kind, Rule, Target};
use crate::ownership::{self, Owner};
use crate::params::Spec;
use crate::plan::{Memory, Need, Observed, Pending, Plan, abridged};
use crate::release::{self, Outlook, Scope};
use crate::suspects;
use crate::write::{Removal, revocations};

/// Adds the removals to `plan`. A forecast is for the time after the delete of a cluster that still exists.
pub fn removals(
    spec: &Spec,
    have: &Observed,
    memory: &Memory,
    plan: Plan,
    is_forecast: bool,
) -> Result<Plan, Stop<Need>> {
    let (mut members, mut holders) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for interface in &have.inventory.interfaces {
        interface.groups.iter().for_each(|group| members.entry(group.as_str()).or_default().push(interface));
    }
    for group in &have.inventory.groups {
        let peers: BTreeSet<&str> = group.rules.iter().map(|rule| rule.peer.as_str()).collect();
        peers.into_iter().for_each(|peer| holders.entry(peer).or_default().push(group));
    }
    Planner { spec, have, memory, plan, is_forecast, doomed: BTreeSet::new(), members, holders }.removals()
}

struct Planner<'a> {
    spec: &'a Spec,
    have: &'a Observed,
    memory: &'a Memory,
    plan: Plan,
    is_forecast: bool,
    /// What the plan deletes so far.
    doomed: BTreeSet<Target>,
    /// By a group's id: the interfaces in it, and the groups with a rule that names it.
    members: HashMap<&'a str, Vec<&'a Interface>>,
    holders: HashMap<&'a str, Vec<&'a Group>>,
}

impl<'a> Planner<'a> {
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
        suspects::name_them(self.spec, all, &mut self.plan);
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
        self.doomed.insert(target.clone());
        self.plan.diff.add(&target.to_string(), "present", "absent");
        let block = self.plan.diff.of(target.kind.path(&target.id));
        match target.kind {
            Kind::Instance => block.cost("ends 1 instance, with the volumes that are set to end with it"),
            Kind::LoadBalancer => block.cost("ends its DNS name and any traffic to it"),
            Kind::SecurityGroup => {
                block.add("name", self.have.inventory.group(&target.id).map(|it| &it.name), ())
            }
            Kind::TargetGroup | Kind::NetworkInterface => {}
        }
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
            if !self.is_wanted(target, self.spec.owner_of(group)) || self.is_left_to_eks(group) {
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
        let ids: Vec<String> = unused.iter().map(|group| group.target.id.clone()).collect();
        let uses = have.uses.require(Need::Uses(ids.clone()))?;
        let associations = have.associations.require(Need::Associations(ids))?;
        for group in unused {
            let (target, holders) = (&group.target, self.holders(group));
            let obstacle = if let Some(far) =
                uses.iter().find(|one| one.group == target.id && one.vpc != self.spec.vpc)
            {
                format!("it is used by network interface {} in {}", far.interface, far.vpc)
            } else if let Some(far) = associations.iter().find(|one| one.group == target.id) {
                format!("it is associated with {}", far.vpc)
            } else if let Some(holder) = holders.iter().find(|holder| holder.account != group.account) {
                // In a shared VPC, only a group's own account can change its rules.
                format!("a rule names it in {}, which belongs to account {}", holder.target, holder.account)
            } else {
                holders.into_iter().for_each(|holder| self.revoke(holder, group));
                self.delete(target);
                continue;
            };
            self.keep(target, &obstacle);
        }
        Ok(())
    }

    /// The groups whose rules name `group`. One that is deleted earlier takes its rules with it.
    fn holders(&self, group: &Group) -> Vec<&'a Group> {
        let holders = self.holders.get(group.target.id.as_str()).into_iter().flatten().copied();
        holders.filter(|holder| !self.doomed.contains(&holder.target)).collect()
    }

    fn revoke(&mut self, holder: &Group, peer: &Group) {
        for revocation in revocations(&peer.target, [holder]) {
            if let Removal::Revoke { egress, rules, .. } = &revocation {
                let block = self.plan.diff.of(Kind::SecurityGroup.path(&holder.target.id));
                let way = if *egress { "egress to" } else { "ingress from" };
                block.add(&format!("{way} {}", peer.target.id), list(rules.iter().map(Rule::to_string)), ());
                if !self.spec.owner_of(holder).is_cluster() {
                    block.cost(format!(
                        "revokes rules in {}, a group that is not the cluster's",
                        quote(&holder.name)
                    ));
                }
            }
            self.plan.write(revocation);
        }
    }

    /// The interfaces in a group, but for those that a forecast expects to go with the cluster.
    fn members(&self, group: &Group) -> Vec<&Interface> {
        let all = &self.have.inventory;
        let goes = |one| self.is_forecast && release::goes_with_cluster(&self.spec.cluster, one, group, all);
        let members = self.members.get(group.target.id.as_str()).into_iter().flatten().copied();
        members.filter(|one| !goes(*one)).collect()
    }

    /// EKS deletes the cluster security group with the cluster, unless something else depends on it.
    fn is_left_to_eks(&self, group: &Group) -> bool {
        self.is_forecast
            && ownership::is_made_by_eks(group)
            && self.members(group).is_empty()
            && revocations(&group.target, self.holders(group)).is_empty()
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
