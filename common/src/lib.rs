//! Everything that Converge modules share.
//!
//! A [`Reconciler`] says how to observe, plan and apply one kind of resource. A [`Module`] is a
//! process: it turns its arguments into specs and hands them to [`Run::converge`]. On the way, `input`
//! reads the arguments, `aws` reaches AWS, `engine` runs the loop with its waiters and retries, and
//! `output` prints the result.

pub mod aws;
mod engine;
mod error;
pub mod input;
mod output;
mod process;

pub use aws::{permissions, policy, tags};
pub use engine::action::{Action, Effect};
pub use engine::fact::{Fact, Stop};
pub use engine::graph::{Graph, MOST_RUN_AT_ONCE};
pub use engine::memory::{Fate, Memory, Record};
pub use engine::observe::plan_with_facts;
pub use engine::part::{AsPart, Part, Results, Running};
pub use engine::plan::{Plan, Recovery, Recurrence, Step, Timeout, Wait, Write};
pub use engine::reconciler::{Attempt, MemoryOf, Outcome, PlanOf, Progress, Reconciled, Reconciler};
pub use engine::request::Request;
pub use engine::retry;
pub use engine::run::Run;
pub use engine::scope as reads;
pub use error::{Error, Kind, Result, Retry};
pub use input::{Common, State};
pub use output::diff::Diff;
pub use output::fields::Fields;
use output::progress;
pub use output::progress::{PartEvent, listen_to_parts};
pub use output::report::Report;
pub use output::{fields, secrets, text};
pub use process::cli::{refuse, run, run_plain};
pub use process::command;
pub use process::module::Module;
