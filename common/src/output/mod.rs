//! All that a run prints: the result, progress, logs and help.

pub mod blocks;
pub mod diff;
pub mod ending;
pub mod fields;
pub mod for_people;
pub mod help;
mod logger;
pub mod progress;
pub mod report;
pub mod result;
pub mod secrets;
pub mod text;
