//! A command's command line.

use std::ffi::OsString;

use converge_common::Fields;
use converge_common::text::{list, nearest};
use lexopt::prelude::*;
use serde_json::Value;

use super::Command;

/// The exit status that `--detailed-exitcode` gives to work, drift or a finding.
const NOT_A_NO_OP: u8 = 3;

#[derive(Default)]
pub(super) struct Options {
    pub operand: Option<OsString>,
    pub regions: Vec<String>,
    profile: Option<String>,
    pub json: bool,
    pub yes: bool,
    pub verbose: bool,
    pub destroy: bool,
    detailed_exitcode: bool,
    pub help: bool,
}

impl Options {
    /// The flags before a faulty one stay set, so that the failure is printed in the form that was asked for.
    pub fn read(&mut self, command: &Command, arguments: Vec<OsString>) -> Result<(), lexopt::Error> {
        let mut parser = lexopt::Parser::from_args(arguments);
        while let Some(argument) = parser.next()? {
            let name = match argument {
                Long("help") | Short('h') => {
                    self.help = true;
                    return Ok(());
                }
                Short('y') => "yes".to_owned(),
                Long(name) => name.to_owned(),
                Value(_) if self.operand.is_some() => {
                    return Err(format!("it takes one {}", command.operand).into());
                }
                Value(operand) => {
                    self.operand = Some(operand);
                    continue;
                }
                other => return Err(other.unexpected()),
            };
            let Some(flag) = command.flags.iter().find(|flag| flag.name == name) else {
                let near = nearest(&name, command.flags.iter().map(|flag| flag.name));
                let hint = near.map(|near| format!("; the nearest is --{near}")).unwrap_or_default();
                return Err(format!("--{name:.60} is not an option{hint}").into());
            };
            let value = if flag.value.is_empty() { String::new() } else { parser.value()?.string()? };
            if flag.value.contains('|') && !flag.value.split('|').any(|choice| choice == value) {
                return Err(format!("the choices for --{name} are {}", list(flag.value.split('|'))).into());
            }
            // An unset variable in a script must not send the command to the default region or account.
            if !flag.value.is_empty() && value.trim().is_empty() {
                return Err(format!("--{name} is empty").into());
            }
            match flag.name {
                "region" if flag.value == "REGIONS" => {
                    self.regions.extend(value.split(',').map(|region| region.trim().to_owned()));
                }
                "region" => self.regions = vec![value],
                "profile" => self.profile = Some(value),
                "output" => self.json = value == "json",
                "yes" => self.yes = true,
                "verbose" => self.verbose = true,
                "destroy" => self.destroy = true,
                "detailed-exitcode" => self.detailed_exitcode = true,
                _ => return Err(format!("--{name} is not an option").into()),
            }
        }
        if self.operand.is_none() && !command.operand.starts_with('[') {
            return Err(format!("{} is missing", command.operand).into());
        }
        Ok(())
    }

    /// The operand, for a command that takes a name.
    pub fn name(&self) -> Option<String> {
        self.operand.as_ref().map(|name| name.to_string_lossy().into_owned())
    }

    /// What `--profile` says, as a module's arguments. As in the AWS CLI, it wins over keys in the environment.
    pub fn identity(&self) -> Fields {
        let Some(profile) = &self.profile else { return Fields::new() };
        let no_keys =
            ["access_key", "secret_key", "session_token"].map(|name| (name.to_owned(), Value::Null));
        no_keys.into_iter().chain([("profile".to_owned(), profile.as_str().into())]).collect()
    }

    /// What `--profile` and a single `--region` say.
    pub fn connection(&self) -> Fields {
        let mut arguments = self.identity();
        arguments.extend(self.regions.first().map(|region| ("region".to_owned(), region.as_str().into())));
        arguments
    }

    /// The exit status of a command that would otherwise end with `status`.
    pub fn status(&self, status: u8, is_no_op: bool) -> u8 {
        if status == 0 && self.detailed_exitcode && !is_no_op { NOT_A_NO_OP } else { status }
    }
}
