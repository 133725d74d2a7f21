//! What the EKS modules share: the client, lookups, waiters, tags, access entries, and the life cycle
//! of the resources that live in a cluster.

pub mod access;
pub mod child;
mod client;
pub mod cluster;
pub mod creation;
pub mod deletion;
mod drains;
pub mod ec2;
pub mod endpoint;
pub mod fargate_queue;
pub mod karpenter;
pub mod names;
mod pending;
pub mod permissions;
mod resource;
mod status;
pub mod tags;
#[doc(hidden)]
pub mod testing;
pub mod token;
pub mod updates;
pub mod uses;
pub mod versions;
mod waiters;

pub use client::{Described, Eks, FAN_OUT, built};
pub use cluster::Cluster;
pub use pending::Pending;
pub use resource::Resource;
pub use status::{Health, Incarnation, Issue, Lifecycle, Status};
pub use waiters::wait_out;
