//! The objects that plans look at, each cut down to the members that matter.

mod budget;
mod job;
mod node;
mod placement;
mod pod;
mod resources;
mod selector;
mod workload;

use std::collections::BTreeMap;

pub use budget::{Budget, Budgets};
pub(crate) use job::{Job, Retries};
pub(crate) use node::{CORDONED, DRAINING_UNTIL, Pool, Volume};
pub use node::{GROUP_LABEL, Node, Taint};
pub use pod::Pod;
#[cfg(test)]
pub(crate) use pod::Shared;
pub(crate) use pod::{PROFILE_LABEL, Traits};
pub(crate) use resources::Resources;
pub(crate) use selector::Term;
pub use workload::Workload;
pub(crate) use workload::{OWN_PIN, PINNED_FOR, RESTARTED_AT};

pub type Labels = BTreeMap<String, String>;
