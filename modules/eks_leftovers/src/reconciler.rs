//! Observing the VPC, and sending each write.

use std::collections::BTreeSet;

use converge_common::{Attempt, Error, Fact, Outcome, Progress, Reconciler, Result, Retry, Stop, Write};
use converge_eks::Eks;
use futures_util::future::{join, try_join, try_join3};

use crate::inventory::Kind;
use crate::params::Spec;
use crate::plan::{self, Memory, Need, Observed, Pending, Plan};
use crate::read::Reader;
use crate::write::{Removal, revocations};
use crate::{confirm, release, suspects};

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

    /// Having seen revoked rules gone, the engine can tell a rival who puts them back from a read that lags.
    /// Only if this one read does not show that is the whole VPC read again.
    async fn read_back(&self, spec: &Spec, write: &Removal, attempt: &Attempt<'_>) -> Outcome<Pending> {
        let Removal::Revoke { holder, peer, egress, .. } = write else { return Outcome::Done };
        attempt.advanced("revoked");
        match self.reader(spec).groups_naming(&peer.id, *egress, Some(holder)).await {
            Ok(groups) if !revocations(peer, &groups).iter().any(|due| due.key() == write.key()) => {
                Outcome::Seen
            }
            _ => Outcome::ReadBack,
        }
    }

    /// Whether a cluster of that name is in the VPC.
    async fn is_inhabited(&self, spec: &Spec) -> Result<bool> {
        Ok(self.0.find_parent(&spec.cluster).await?.is_some_and(|cluster| plan::is_in_vpc(spec, &cluster)))
    }
}

impl Reconciler for LeftoversReconciler<'_> {
    const OBSERVATIONS_KEPT: usize = 2;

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
        let interfaces = std::mem::take(&mut inventory.interfaces).into_iter();
        inventory.interfaces =
            interfaces.filter(|one| suspects::may_matter(&spec.cluster, one, &inventory)).collect();
        inventory.interfaces.shrink_to_fit();
        Ok(Observed { cluster, inventory, other_vpcs, ..Observed::default() })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        let reader = self.reader(spec);
        match need {
            Need::Protection(targets) => have.protected = Fact::Known(reader.protected(targets).await?),
            Need::Uses(groups) => have.uses = Fact::Known(reader.uses_of(groups).await?),
            Need::Associations(groups) => {
                have.associations = Fact::Known(reader.associations_of(groups).await?)
            }
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, spec: &Spec, write: &Removal, have: &Observed) -> Result<bool> {
        let reader = self.reader(spec);
        let reads = try_join(self.is_inhabited(spec), confirm::is_still_due(reader, spec, write));
        let (reads, allowed) =
            join(reads, confirm::check_the_rest_is_allowed(reader, spec, write, &have.inventory)).await;
        let (is_inhabited, is_due) = reads?;
        if is_inhabited || !is_due { Ok(false) } else { allowed.map(|()| true) }
    }

    async fn apply(&self, spec: &Spec, write: &Removal, attempt: &Attempt<'_>) -> Result<Outcome<Pending>> {
        // These last: protection that was just turned on, or an endpoint service that leads to a load balancer.
        let can_be_held = matches!(write.target().kind, Kind::Instance | Kind::LoadBalancer);
        match self.0.aws.write(&write.request()).await {
            Ok(_) => Ok(self.read_back(spec, write, attempt).await),
            // EC2 frees a group some time after its last use. The reads before each try show any other cause.
            Err(error) if write.target().kind == Kind::SecurityGroup && error.is("DependencyViolation") => {
                Err(error.with_retry(Retry::Propagation))
            }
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
            Removal::Revoke { holder, peer, .. } => {
                !revocations(peer, have.inventory.group(holder)).contains(write)
            }
        }
    }
}

fn until_none(left: Vec<&str>) -> Progress {
    if left.is_empty() {
        return Progress::Done;
    }
    Progress::Waiting(format!("{} left", plan::abridged(left.into_iter().map(Into::into).collect())))
}
