//! All that a run prints: the result, progress, logs and help.

mod blocks;
pub mod diff;
pub mod ending;
pub mod fields;
mod for_people;
pub mod help;
mod logger;
pub mod progress;
pub mod report;
pub mod result;
pub mod secrets;
pub mod text;
