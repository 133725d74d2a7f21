//! Everything that Converge modules share.
//!
//! A [`Reconciler`] says how to observe, plan and apply one kind of resource. A [`Module`] is a
//! process: it turns its arguments into specs and hands them to [`Run::converge`]. This crate reads
//! and validates the arguments, configures AWS, runs the converge loop with its waiters and retries,
//! and prints the result.

pub mod args;
pub mod aws;
mod cli;
mod diff;
mod engine;
mod error;
mod fact;
pub mod fields;
mod help;
mod journal;
mod logger;
mod memory;
mod module;
pub mod permissions;
mod plan;
pub mod policy;
mod progress;
mod reconciler;
mod result;
pub mod retry;
mod run;
mod secrets;
mod stdio;
pub mod tags;
pub mod text;

pub use args::{Common, State};
pub use cli::{refuse, run, run_plain};
pub use diff::Diff;
pub use error::{Error, Kind, Result, Retry};
pub use fact::{Fact, Stop};
pub use fields::Fields;
pub use memory::{Fate, Memory, Record};
pub use module::{Module, predicted};
pub use plan::{Action, Plan, Recurrence, Step, Timeout, Wait, Write};
pub use reconciler::{Attempt, MemoryOf, Outcome, PlanOf, Progress, Reconciled, Reconciler};
pub use run::Run;
