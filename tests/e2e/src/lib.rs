//! The harness that runs the real module binaries against the simulator.
//!
//! A test makes a [`World`], seeds it (a `World` is also its [`Sim`]), and runs modules in it:
//!
//! ```no_run
//! use converge_e2e::{Fault, Op, World, json, network::*};
//!
//! let world = World::new();
//! world.active_cluster("prod");
//! let args = json!({
//!     "name": "web", "cluster_name": "prod", "role_arn": POD_ROLE,
//!     "selectors": [{"namespace": "web"}], "wait": true,
//! });
//!
//! // Check mode, for real, and again.
//! let created = world.converges("fargate_profile", &args);
//! assert_eq!(created.operations(), ["CreateFargateProfile"]);
//! assert_eq!(created["status"], "ACTIVE");
//!
//! // In the background, killed just after its write has landed.
//! let hang = world.inject(Fault::HangAfter.on("DeleteFargateProfile"));
//! let gone = json!({"name": "web", "cluster_name": "prod", "state": "absent"});
//! let running = world.module("fargate_profile").args(&gone).spawn();
//! hang.wait_for_hit();
//! running.kill();
//! ```
//!
//! [`property`] holds the driver for seeded property tests.

mod binary;
mod outcome;
mod pool;
pub mod programs;
pub mod property;
mod run;
mod world;

pub use binary::{binary, workspace_root};
pub use converge_sim::*;
pub use outcome::Outcome;
pub use pool::{side_by_side, try_side_by_side};
pub use run::{Run, Running, Signal};
pub use serde_json::{Value, json};
pub use world::{World, merged};
