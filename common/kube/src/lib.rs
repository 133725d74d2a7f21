//! A small Kubernetes client on the one HTTP client, and the moving of pods off nodes and Fargate
//! profiles. It makes no call to AWS: EKS's side supplies the endpoint, its CA and the tokens.
//!
//! A [`View`] is read, [`drain`] and [`fargate`] plan from it with no client and no clock, and a
//! reconciler puts their [`Change`]s and [`Awaited`] waits among its own steps.

mod asked;
mod client;
pub mod drain;
pub mod fargate;
pub mod model;
mod object;
mod rights;
mod steps;
#[cfg(test)]
mod tests;
mod time;
mod token;
mod transport;
mod view;

pub use asked::{Asked, cannot_be_asked};
pub use client::{Eviction, Filter, Kube};
pub use object::{Meta, Named, Object, Owner, Type};
pub use rights::Right;
pub use steps::{Awaited, Change, PodPlan};
pub use view::View;
