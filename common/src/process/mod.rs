//! A module as a process: its flags, its streams and its signals.

pub mod cli;
pub mod module;
mod stdio;
