//! What a cluster's plan can wait for.

use converge_eks::access::Review;
use converge_eks::endpoint::Endpoint;
use converge_eks::{Cluster, Pending};

use crate::contents::Releasing;
use crate::insights::Refresh;
use crate::replacement::Lull;

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterPending {
    Eks(Pending),
    /// The Kubernetes API server being ready.
    Endpoint(Endpoint),
    /// That server letting the caller in.
    Access(Review),
    /// The refresh of the insights that follows this one.
    Refresh(Refresh),
    Lull(Lull),
    /// Another run's drain of a node group in this cluster.
    Drain(Box<Cluster>),
    Releasing(Releasing),
}

impl From<Pending> for ClusterPending {
    fn from(pending: Pending) -> Self {
        Self::Eks(pending)
    }
}
