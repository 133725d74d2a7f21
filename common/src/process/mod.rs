//! A module as a process: its flags, its streams and its signals.

pub mod cli;
mod flags;
pub mod module;
mod panics;
mod stdio;
