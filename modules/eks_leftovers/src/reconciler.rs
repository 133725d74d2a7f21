//! Observing the VPC, looking again before each write, and sending it.

use std::collections::BTreeSet;

use converge_common::{Attempt, Error, Fact, Outcome, Progress, Reconciler, Result, Retry, Stop};
use converge_eks::{Eks, FAN_OUT};
use futures_util::future::{join, try_join, try_join3};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::inventory::{Holder, Inventory, Kind};
use crate::params::Spec;
use crate::plan::{self, Memory, Need, Observed, Pending, Plan};
use crate::read::Reader;
use crate::write::{Removal, revocations};
use crate::{ownership, release};

/// What AWS answers while a delete of ours has yet to take effect everywhere, or when another writer was
/// quicker. A fresh plan sorts out which.
const OUT_OF_DATE: [&str; 8] = [
    "DependencyViolation",
    "ResourceInUse",
    "InvalidNetworkInterface.InUse",
    "InvalidNetworkInterfaceID.NotFound",
    "InvalidGroup.NotFound",
    "InvalidPermission.NotFound",
    "InvalidInstanceID.NotFound",
    "LoadBalancerNotFound",
];

fn is_out_of_date(error: &Error) -> bool {
    // DeleteNetworkInterface says this under a code that has many other uses.
    let is_attached = error.is("InvalidParameterValue") && error.says("is currently in use");
    is_attached || OUT_OF_DATE.iter().any(|code| error.is(code))
}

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
                // The plan has seen whose node it was made for, and that does not change.
                let all = Inventory { groups, ..Inventory::default() };
                let mut found =
                    found.iter().filter(|one| one.target == *target && one.holder == Holder::Nothing);
                found.any(|interface| ownership::of_interface(cluster, interface, &all).is_cluster())
            }
            Kind::SecurityGroup => {
                let (users, groups) =
                    try_join(reader.uses_of(std::slice::from_ref(&target.id)), reader.groups()).await?;
                let (group, due) =
                    (groups.iter().find(|one| one.target == *target), revocations(target, &groups));
                group.is_some_and(|group| ownership::of_group(cluster, group).is_cluster())
                    && users.is_empty()
                    && if write.deleted().is_some() { due.is_empty() } else { due.contains(write) }
            }
        })
    }

    /// Rules are revoked only so that their group can go. So before the first is, EC2 is asked whether IAM
    /// allows the other revocations and the delete.
    async fn check_the_rest_is_allowed(&self, write: &Removal, have: &Observed) -> Result<()> {
        let group = write.target();
        if write.deleted().is_some() || have.unlinked.contains(group) {
            return Ok(());
        }
        let others = revocations(group, &have.inventory.groups).into_iter().filter(|other| other != write);
        let rest = others.chain([Removal::Delete(group.clone())]);
        stream::iter(rest).map(|later| self.dry_run(later)).buffered(FAN_OUT).try_collect().await
    }

    async fn dry_run(&self, write: Removal) -> Result<()> {
        match self.0.aws.read(&write.request().param("DryRun", true)).await {
            // EC2 says yes with the error `DryRunOperation`. Any refusal but a denial is for the real call to meet.
            Err(error) if error.kind != converge_common::Kind::Aws || error.retry != Retry::Never => {
                Err(error.within(&format!("{} stays, with the rules that name it", write.target())))
            }
            _ => Ok(()),
        }
    }

    /// Whether a cluster of that name is in the VPC.
    async fn is_inhabited(&self, spec: &Spec) -> Result<bool> {
        Ok(self.0.find_parent(&spec.cluster).await?.is_some_and(|cluster| plan::is_in_vpc(spec, &cluster)))
    }
}

impl Reconciler for LeftoversReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = Removal;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, memory: &Memory) -> Result<Observed> {
        let (reader, with_balancers) = (self.reader(spec), spec.removes(Kind::LoadBalancer));
        let is_first = memory.observations().next().is_none();
        let other_vpcs =
            async { if is_first { reader.other_vpcs_of(&spec.cluster).await } else { Ok(BTreeSet::new()) } };
        let (cluster, mut inventory, other_vpcs) =
            try_join3(self.0.find_parent(&spec.cluster), reader.inventory(with_balancers), other_vpcs)
                .await?;
        if with_balancers {
            reader.add_tags(&mut inventory).await?;
        }
        let revoked = memory.accepted().filter(|record| record.write.deleted().is_none());
        let unlinked = revoked.map(|record| record.write.target().clone()).collect();
        Ok(Observed { cluster, inventory, other_vpcs, unlinked, ..Observed::default() })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        let reader = self.reader(spec);
        match need {
            Need::Protection(targets) => have.protected = Fact::Known(reader.protected(targets).await?),
            Need::Uses(groups) => have.uses = Fact::Known(reader.uses_of(groups).await?),
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, spec: &Spec, write: &Removal, have: &Observed) -> Result<bool> {
        let reads = try_join(self.is_inhabited(spec), self.is_still_due(spec, write));
        let (reads, allowed) = join(reads, self.check_the_rest_is_allowed(write, have)).await;
        let (is_inhabited, is_due) = reads?;
        if is_inhabited || !is_due { Ok(false) } else { allowed.map(|()| true) }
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
            Err(error) if is_out_of_date(&error) => Err(error.with_retry(Retry::Lag)),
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
            Pending::ControlPlaneDetached => {
                let (is_inhabited, all) =
                    try_join(self.is_inhabited(spec), self.reader(spec).interfaces(None)).await?;
                // The interfaces of a successor will stay, and the next plan spares it.
                let left = all
                    .iter()
                    .filter(|one| !is_inhabited && release::is_control_plane_attached(&spec.cluster, one));
                until_none(left.map(|one| one.target.id.as_str()).collect())
            }
            Pending::Released(scope) => {
                let all = self.reader(spec).inventory(false).await?;
                until_none(release::pending(&spec.cluster, &all, scope))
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

fn until_none(left: Vec<&str>) -> Progress {
    if left.is_empty() {
        return Progress::Done;
    }
    Progress::Waiting(format!("{} left", plan::abridged(left.into_iter().map(Into::into).collect())))
}
