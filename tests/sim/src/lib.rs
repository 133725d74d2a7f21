//! A strict, stateful simulator of EKS, S3, IAM, EC2, ELB, STS, SSM, SQS, EventBridge and CloudWatch Logs
//! on loopback.
//!
//! One port speaks the real wire formats of all of them. The simulator holds state, takes time, refuses what
//! AWS refuses and any call it does not know. Everything is reached through [`Sim`]:
//!
//! | To | Use |
//! |---|---|
//! | set up a starting state | [`Sim::active_cluster`], [`Sim::create_bucket`] and the like, or [`Sim::eks`] and [`Sim::s3`] |
//! | put load balancers, interfaces, groups and instances in a VPC | [`Sim::add_leftovers`], [`Sim::add_to_vpc`] |
//! | see what a program did | [`Sim::calls`], [`Sim::writes`], [`Sim::unknown_calls`], [`Sim::snapshot`] |
//! | look inside a cluster, or put real Kubernetes behind it | [`Sim::kube`], [`kube::ControlPlane`] |
//! | control time | [`Sim::set_duration`], [`Sim::hold`], [`Sim::release`], [`Sim::settle`] |
//! | break a request | [`Sim::inject`] with a [`Fault`] |
//! | break an operation | [`Sim::fail_next`] |
//! | enforce permissions, or be off the clock | [`Sim::set_policy`], [`Sim::set_clock_skew`] |
//! | name a subnet, group or role | the constants in [`network`] |
//!
//! ```
//! use converge_sim::{Config, Op, Sim};
//! use serde_json::json;
//!
//! let sim = Sim::start(Config::fast()).unwrap();
//! sim.active_cluster("prod");
//! sim.hold(Op::ClusterUpdate);
//! sim.eks("POST", "/clusters/prod/updates", json!({"version": "1.35"}));
//! let refusal = sim.try_eks("DELETE", "/clusters/prod", json!(null)).unwrap_err();
//! assert_eq!(refusal.code, "ResourceInUseException");
//! ```

mod admin;
mod ami;
mod api;
mod body;
mod ec2;
mod eks;
mod elb;
mod fault;
mod iam;
mod iam_policy;
mod instance_types;
mod json;
pub mod kube;
mod log;
pub mod network;
mod query;
mod rules;
mod s3;
mod server;
mod sigv4;
mod ssm;
mod state;
mod sts;
mod timing;
mod tls;
mod token_cycle;
mod vpc;
mod wire;

pub use api::{Config, Sim};
pub use eks::Quota;
pub use fault::{Fault, Injected, Rule};
pub use iam_policy::{Permission, Policy};
pub use kube::{Answer, Review};
pub use log::{Call, Finished};
pub use rules::Rules;
pub use timing::Op;
pub use wire::{Refusal, Reply, Service, encode};
