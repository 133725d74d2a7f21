//! The commands for people. Each runs a module in this process, and shows its result as text.

mod audit;
mod board;
mod brief;
mod completions;
mod export;
mod flags;
mod platform;
mod source;
mod summary;
mod table;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use converge_common::{Error, refuse};

use self::flags::Options;
pub use self::table::{COMMANDS, Command};

impl Command {
    pub fn find(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|command| command.name == name)
    }

    /// Runs the command, given the words that follow its name.
    pub fn run(&self, arguments: Vec<OsString>) -> ExitCode {
        let mut options = Options::default();
        let outcome = match options.read(self, arguments) {
            Ok(()) if options.help => Ok(terminal::out(&self.help(), 0)),
            Ok(()) => (self.work)(&options),
            Err(error) => Err(Error::invalid(format!("{error}; see `converge {} --help`", self.name))),
        };
        match outcome {
            Ok(status) => status.into(),
            Err(error) if options.json => refuse("converge", error),
            Err(error) => terminal::fail(&error).into(),
        }
    }
}
