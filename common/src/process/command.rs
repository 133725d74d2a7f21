//! For the commands that people type: runs a module in this process, and hands over how it ended.

use std::io::{self, IsTerminal};

use serde_json::Value;

use super::cli::{self, Call};
pub use super::cli::{print, read_input};
pub use crate::engine::part::{PartOutcome, PartStatus};
pub use crate::output::blocks::Block;
pub use crate::output::ending::Ending;
pub use crate::output::for_people::Page;
use crate::output::result;
pub use crate::output::result::exit_status;
use crate::{Error, Fields, Module, Result};

#[derive(Clone, Copy)]
pub enum Mode<'a> {
    Check,
    /// A real run that refuses any work or cost that this plan did not show.
    LimitedTo(&'a Ending),
}

/// Runs `M` to its end, or until a signal. Nothing is printed but progress, unless it panics.
pub fn perform<M: Module>(arguments: &Fields, mode: Mode<'_>) -> Ending {
    let (call, input) = (Call::of(M::NAME), Value::from(arguments.clone()).to_string());
    call.flags.borrow_mut().text = true;
    call.flags.borrow_mut().check = matches!(mode, Mode::Check);
    let approved = match mode {
        Mode::Check => None,
        Mode::LimitedTo(plan) => Some(plan),
    };
    call.end(call.guard(cli::converge::<M>(&call, input.as_bytes(), approved)))
}

/// A line of standard input. Once a module has run, Ctrl-C no longer ends the process, so here it is an error.
pub fn read_line() -> Result<String> {
    let read = || {
        let mut line = String::new();
        io::stdin().read_line(&mut line).map(|_| line)
    };
    let unread = |why: String| Error::invalid(format!("standard input cannot be read: {why}"));
    let answer = async {
        let line = tokio::task::spawn_blocking(read).await.map_err(|error| unread(error.to_string()))?;
        line.map_err(|error| unread(error.to_string()))
    };
    cli::guarded(answer, Box::new(|bug| exit_status(&bug)))
}

pub fn has_colour(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// JSON as a command prints it.
pub fn json_text(value: &Value) -> String {
    result::escape_line_ends(format!("{value:#}\n"))
}
