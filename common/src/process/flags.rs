//! A module's command line.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use lexopt::prelude::*;

pub(super) enum Request {
    Help,
    Version,
    Schema,
    ResultSchema,
    IamPolicy { read_only: bool },
    Run,
}

#[derive(Default)]
pub(super) struct Flags {
    pub check: bool,
    pub diff: bool,
    /// Ansible has asked for the diff, and shows it as text.
    pub prepared_diff: bool,
    pub text: bool,
    pub detailed_exitcode: bool,
    pub file: Option<OsString>,
}

impl Flags {
    /// The flags before a faulty one stay set, so that the failure is printed in the form that was asked for.
    pub fn read(&mut self, arguments: Vec<OsString>) -> Result<Request, lexopt::Error> {
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            match argument {
                Long("check") => self.check = true,
                Long("diff") => self.diff = true,
                Long("detailed-exitcode") => self.detailed_exitcode = true,
                Long("output") => match parser.value()?.to_str() {
                    Some(form @ ("json" | "text")) => self.text = form == "text",
                    _ => return Err("--output takes json or text".into()),
                },
                Long("iam-policy") => {
                    return match parser.value().ok() {
                        Some(which) if which != "read" => {
                            Err("--iam-policy takes nothing, or the word read".into())
                        }
                        which => Ok(Request::IamPolicy { read_only: which.is_some() }),
                    };
                }
                Long("help") | Short('h') => return Ok(Request::Help),
                Long("version") | Short('V') => return Ok(Request::Version),
                Long("schema") => {
                    return match parser.value().ok() {
                        None => Ok(Request::Schema),
                        Some(which) if which == "result" => Ok(Request::ResultSchema),
                        Some(_) => Err("--schema takes nothing, or the word result".into()),
                    };
                }
                // Neither is echoed: arguments that were put on the command line may hold a secret.
                Value(file)
                    if self.file.is_some() || file.to_string_lossy().trim_start().starts_with('{') =>
                {
                    return Err("the arguments go on standard input or in one file, as a JSON object".into());
                }
                Value(file) => self.file = Some(file),
                other => return Err(other.unexpected()),
            }
        }
        Ok(if self.file.is_none() && io::stdin().is_terminal() { Request::Help } else { Request::Run })
    }
}
