//! All that a run prints: the result, progress, logs and help.

pub mod diff;
pub mod fields;
pub mod help;
mod logger;
pub mod progress;
pub mod report;
pub mod result;
pub mod secrets;
pub mod text;
