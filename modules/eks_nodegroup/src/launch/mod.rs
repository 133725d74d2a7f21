//! `launch_settings`: the launch template that the module makes for a group, and owns.
//!
//! The template is the only record of the settings. [`data`] writes them as a version's data and reads them
//! back, so an omitted member keeps the value of the version that the group runs.

mod checks;
mod data;
mod facts;
mod family;
mod images;
mod input;
mod kubelet_settings;
mod members;
mod plan;
mod removal;
mod security_groups;
mod settings;
mod shown;
mod templates;
#[cfg(test)]
mod tests;
mod user_data;
mod write;

pub use facts::{Facts, Need};
pub use plan::{Prepared, ask_early, for_creation, for_roll, is_lost, running};
pub use removal::{plan_removal, remove_unused_templates};
pub use settings::{Launch, LaunchSettings};
pub use shown::{find_launch, observed};
pub use write::TemplateWrite;
