//! Observing the VPC, looking again before each write, and sending it.

use converge_common::{Attempt, Fact, Outcome, Progress, Reconciler, Result, Retry, Stop};
use converge_eks::Eks;
use futures_util::future::try_join;

use crate::inventory::{Holder, Kind};
use crate::params::Spec;
use crate::plan::{self, Memory, NeedProtection, Observed, Pending, Plan};
use crate::read::Reader;
use crate::write::{Removal, revocations};
use crate::{ownership, release};

/// What AWS answers while a delete of ours has yet to take effect everywhere, or when another writer was
/// quicker. A fresh plan sorts out which.
const OUT_OF_DATE: [&str; 7] = [
    "DependencyViolation",
    "ResourceInUse",
    "InvalidNetworkInterface.InUse",
    "InvalidNetworkInterfaceID.NotFound",
    "InvalidGroup.NotFound",
    "InvalidPermission.NotFound",
    "InvalidInstanceID.NotFound",
];

pub struct LeftoversReconciler<'a>(pub &'a Eks);

impl LeftoversReconciler<'_> {
    fn reader<'a>(&'a self, spec: &'a Spec) -> Reader<'a> {
        Reader { aws: &self.0.aws, vpc: &spec.vpc }
    }

    /// Whether the leftover is still the cluster's alone, and still free to go.
    async fn is_still_due(&self, spec: &Spec, write: &Removal) -> Result<bool> {
        let (reader, cluster, target) = (self.reader(spec), &spec.cluster, write.target());
        let is_ours = async || Ok(ownership::by_tags(cluster, &reader.tags_of(target).await?).is_cluster());
        Ok(match target.kind {
            Kind::Instance => {
                let found = reader.instances(Some(("instance-id", &target.id))).await?;
                let mut found = found.iter().filter(|one| one.target == *target && !one.is_shutting_down);
                found.any(|instance| ownership::of_instance(cluster, instance).is_cluster())
            }
            Kind::LoadBalancer if target.is_classic() => {
                let (is_ours, found) =
                    try_join(is_ours(), reader.classic_balancers(Some(&target.id))).await?;
                is_ours && found.iter().any(|balancer| balancer.target == *target)
            }
            // AWS itself refuses to delete one that has become protected or used.
            Kind::LoadBalancer | Kind::TargetGroup => is_ours().await?,
            Kind::NetworkInterface => {
                let filter = Some(("network-interface-id", target.id.as_str()));
                let (found, groups) = try_join(reader.interfaces(filter), reader.groups()).await?;
                let mut found =
                    found.iter().filter(|one| one.target == *target && one.holder == Holder::Nothing);
                found.any(|interface| ownership::of_interface(cluster, interface, &groups).is_cluster())
            }
            Kind::SecurityGroup => {
                let filter = Some(("group-id", target.id.as_str()));
                let (users, groups) = try_join(reader.interfaces(filter), reader.groups()).await?;
                let (group, due) =
                    (groups.iter().find(|one| one.target == *target), revocations(target, &groups));
                group.is_some_and(|group| ownership::of_group(cluster, group).is_cluster())
                    && users.is_empty()
                    && if write.deleted().is_some() { due.is_empty() } else { due.contains(write) }
            }
        })
    }
}

impl Reconciler for LeftoversReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = NeedProtection;
    type Write = Removal;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, _: &Memory) -> Result<Observed> {
        let (reader, with_balancers) = (self.reader(spec), spec.removes(Kind::LoadBalancer));
        let (cluster, mut inventory) =
            try_join(self.0.find_parent(&spec.cluster), reader.inventory(with_balancers)).await?;
        if with_balancers {
            reader.add_tags(&mut inventory).await?;
        }
        Ok(Observed { cluster, inventory, protected: Fact::NotRead })
    }

    async fn read(&self, spec: &Spec, need: &NeedProtection, have: &mut Observed) -> Result<()> {
        have.protected = Fact::Known(self.reader(spec).protected(&need.0).await?);
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedProtection>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, spec: &Spec, write: &Removal, _: &Observed) -> Result<bool> {
        let (cluster, is_due) =
            try_join(self.0.find_parent(&spec.cluster), self.is_still_due(spec, write)).await?;
        Ok(is_due && !cluster.is_some_and(|cluster| plan::is_in_vpc(spec, &cluster)))
    }

    async fn apply(&self, _: &Spec, write: &Removal, _: &Attempt<'_>) -> Result<Outcome<Pending>> {
        // These last: protection that was just turned on, or an endpoint service that leads to a load balancer.
        let can_be_held = matches!(write.target().kind, Kind::Instance | Kind::LoadBalancer);
        match self.0.aws.write(&write.request()).await {
            Ok(_) if write.deleted().is_some() => Ok(Outcome::Done),
            // Having seen the rules gone, the engine can tell a rival who puts them back from a read that lags.
            Ok(_) => Ok(Outcome::ReadBack),
            Err(error) if can_be_held && (error.is("OperationNotPermitted") || error.is("ResourceInUse")) => {
                Ok(Outcome::Skipped(Some(error)))
            }
            Err(error) if OUT_OF_DATE.iter().any(|code| error.is(code)) => Err(error.with_retry(Retry::Lag)),
            Err(error) => Err(error),
        }
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        Ok(match pending {
            Pending::ClusterDeleted(incarnation) => match self.0.find_parent(&spec.cluster).await? {
                Some(now) if now.lifecycle.incarnation == *incarnation && !now.lifecycle.has_failed() => {
                    Progress::Waiting(now.lifecycle.describe())
                }
                _ => Progress::Done,
            },
            Pending::Released => {
                let all = self.reader(spec).inventory(false).await?;
                let left: Vec<String> =
                    release::pending(&spec.cluster, &all).into_iter().map(Into::into).collect();
                if left.is_empty() {
                    Progress::Done
                } else {
                    Progress::Waiting(format!("{} left", plan::abridged(left)))
                }
            }
        })
    }

    /// A write also drops out of the plan when its target is no longer ours to delete.
    fn can_show(write: &Removal, _: &Observed, have: &Observed) -> bool {
        match write {
            Removal::Delete(target) => !have.inventory.holds(target),
            Removal::Revoke { peer, .. } => !revocations(peer, &have.inventory.groups).contains(write),
        }
    }
}
