//! What is inside a cluster.
//!
//! Each cluster has a Kubernetes endpoint, which checks tokens and access policies as EKS does, logs every call
//! and injects faults. Behind it is one of two things:
//!
//! - By default, a store of objects with no controllers. It holds the cluster's nodes and `aws-auth`, and whatever a
//!   test adds through [`Sim::kube`](crate::Sim::kube).
//! - A real [`ControlPlane`], for which the simulator plays the kubelets, Fargate and the rolls of node groups.

mod access;
mod api;
mod aws_auth;
mod endpoint;
mod gateway;
mod handle;
mod mirror;
mod nodes;
pub mod objects;
mod patch;
mod real;
mod route;
mod select;
mod store;

pub use access::Review;
pub use endpoint::Answer;
pub(crate) use endpoint::{Endpoints, close, open, start};
pub use handle::Kube;
pub(crate) use handle::seed;
pub(crate) use real::is_at_work;
pub use real::{ControlPlane, Processes, ReadyCount, RealCluster, free_port};

use serde_json::Value;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The present, as Kubernetes writes times.
fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
