//! What a context's plan can wait for.

use converge_eks::Pending;
use converge_eks::access::Review;
use converge_eks::endpoint::Endpoint;

use crate::login::Login;

#[derive(Clone, Debug, PartialEq)]
pub enum ContextPending {
    Eks(Pending),
    /// The Kubernetes API server being ready.
    Endpoint(Endpoint),
    /// That server letting this login in.
    Access(Review, Login),
}

impl From<Pending> for ContextPending {
    fn from(pending: Pending) -> Self {
        Self::Eks(pending)
    }
}
