//! What EKS modules wait for.

use converge_common::{Timeout, Wait};

use crate::{Incarnation, Lifecycle, Resource};

/// A cluster's name can stay taken for a moment after the first "not found".
const CLUSTER_GONE_READS: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    /// A creation, which must end ACTIVE. A node group may also end DEGRADED.
    Created(Resource),
    /// A creation of something that has to run pods before the run can go on, so only ACTIVE will do.
    Healthy(Resource),
    /// Work that was under way already. However it ends, the next plan deals with that.
    Settled(Resource),
    Deleted(Resource, Incarnation),
    /// An update. It is a failure only if it is ours.
    Update {
        of: Resource,
        id: String,
        ours: bool,
    },
    /// The resource's status showing an update of ours, or that update's end.
    UpdateVisible {
        of: Resource,
        id: String,
    },
    /// The cluster's one Fargate operation, by this profile if EKS has named it.
    FargateQueue(Option<String>),
    /// A drain, or the rollouts of workloads.
    Pods(Box<converge_kube::Awaited>),
}

impl Resource {
    pub fn until_active(&self) -> Wait<Pending> {
        Wait::new(self.creation_timeout(), format!("{self} to become ACTIVE"), Pending::Created(self.clone()))
    }

    pub fn until_healthy(&self) -> Wait<Pending> {
        Wait { pending: Pending::Healthy(self.clone()), ..self.until_active() }
    }

    /// Waits out the work that `lifecycle` shows.
    pub fn until_settled(&self, lifecycle: &Lifecycle) -> Wait<Pending> {
        let timeout = if lifecycle.is_updating() { Timeout::Update } else { self.creation_timeout() };
        Wait::new(timeout, format!("{self} to finish {}", lifecycle.status), Pending::Settled(self.clone()))
    }

    pub fn until_deleted(&self, incarnation: &Incarnation) -> Wait<Pending> {
        let pending = Pending::Deleted(self.clone(), incarnation.clone());
        let reads = if *self == Self::Cluster { CLUSTER_GONE_READS } else { 1 };
        Wait::new(Timeout::Operation, format!("{self} to be deleted"), pending).confirmed(reads)
    }

    fn creation_timeout(&self) -> Timeout {
        if matches!(self, Self::Nodegroup(_)) { Timeout::NodeLaunch } else { Timeout::Operation }
    }
}
