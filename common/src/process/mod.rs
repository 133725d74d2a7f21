//! A module as a process: its flags, its streams and its signals.

pub mod cli;
pub mod command;
mod flags;
pub mod module;
mod panics;
mod stdio;
