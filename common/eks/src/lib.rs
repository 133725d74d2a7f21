//! What the EKS modules share: the client, lookups, waiters, tags, the Fargate line and access entries.

pub mod access;
mod client;
pub mod cluster;
mod deletion;
pub mod ec2;
pub mod fargate;
pub mod lifecycle;
pub mod names;
mod resource;
pub mod tags;
pub mod updates;
mod waiters;

pub use client::{Described, Eks, FAN_OUT, or_unknown};
pub use cluster::Cluster;
pub use resource::{Health, Issue, Resource, Standing};
pub use waiters::Pending;
