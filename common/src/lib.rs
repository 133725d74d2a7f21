//! Everything that Converge modules share.
//!
//! A module implements [`Module`], which says how to observe, plan and apply, and calls [`main`].
//! This crate reads and validates the arguments, configures AWS, runs the converge loop with its
//! waiters and retries, and prints the result.

pub mod args;
pub mod aws;
mod cli;
mod engine;
mod error;
pub mod fields;
mod help;
mod journal;
mod module;
mod plan;
mod progress;
mod result;
pub mod retry;
mod secrets;
pub mod tags;
pub mod text;

pub use args::{Common, State};
pub use cli::{main, refuse, run, run_plain};
pub use error::{Error, Kind, Result, Retry};
pub use fields::Fields;
pub use module::{Applied, Attempt, Module, Progress, Write};
pub use plan::{Action, Clock, Diff, Plan, Step, Watch};
