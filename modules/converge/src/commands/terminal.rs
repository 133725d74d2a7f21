//! The two streams. What a command makes goes to standard output; progress, questions and errors go to
//! standard error.

use std::io::{self, IsTerminal, Write};

use converge_common::Error;
use converge_common::command::{self, Page};

/// Prints `text`, and returns the exit status: `status`, unless that fails.
pub(super) fn out(text: &str, status: u8) -> u8 {
    command::print(text, status)
}

pub(super) fn err(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub(super) fn page_for_out() -> Page {
    Page::new(command::has_colour(&io::stdout()))
}

pub(super) fn page_for_err() -> Page {
    Page::new(command::has_colour(&io::stderr()))
}

/// Prints an error, and returns its exit status.
pub(super) fn fail(error: &Error) -> u8 {
    let mut page = page_for_err();
    page.message(&error.to_string(), true);
    err(&page.finish());
    command::exit_status(error)
}

/// The columns and rows of standard error, if lines can be redrawn there. Logs would get in the way.
pub(super) fn screen() -> Option<(usize, usize)> {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
    if !io::stderr().is_terminal() || is_dumb || is_set("CONVERGE_LOG") {
        return None;
    }
    let size =
        rustix::termios::tcgetwinsize(io::stderr()).ok().filter(|size| size.ws_col > 0 && size.ws_row > 0);
    Some(size.map_or((80, 24), |size| (size.ws_col.into(), size.ws_row.into())))
}
