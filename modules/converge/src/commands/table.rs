//! The commands and their flags. Parsing, help and completions all come from this table.

use converge_common::Result;

use super::flags::Options;
use super::{audit, completions, export, platform};

pub struct Command {
    pub name: &'static str,
    /// What follows the name, as the help calls it, or nothing.
    pub(super) operand: &'static str,
    pub(super) summary: &'static str,
    details: &'static str,
    pub(super) flags: &'static [Flag],
    /// Returns the exit status.
    pub(super) work: fn(&Options) -> Result<u8>,
}

pub(super) struct Flag {
    pub name: &'static str,
    /// What follows the flag: a word in capitals, choices with `|` between them, or nothing.
    pub value: &'static str,
    pub help: &'static str,
}

const fn flag(name: &'static str, value: &'static str, help: &'static str) -> Flag {
    Flag { name, value, help }
}

const REGION: Flag = flag("region", "REGION", "the AWS region");
const PROFILE: Flag = flag("profile", "PROFILE", "a profile in the AWS config files");
const OUTPUT: Flag = flag("output", "text|json", "print text for a person, or the result as JSON");
const YES: Flag = flag("yes", "", "do not ask");
const VERBOSE: Flag = flag("verbose", "", "show every value and step of what is created or deleted");
const DETAILED: Flag = flag("detailed-exitcode", "", "exit with 3 if there is work or drift");

pub const COMMANDS: [Command; 6] = [
    Command {
        name: "plan",
        operand: "FILE",
        summary: "show what it would take to make a platform match its document",
        details: "FILE is YAML or JSON with the arguments of eks_platform, or - for standard input. Nothing is changed.\n\
                  `converge eks_platform --help` describes the keys.",
        flags: &[
            REGION,
            PROFILE,
            OUTPUT,
            VERBOSE,
            DETAILED,
            flag("destroy", "", "show the plan of a destroy"),
        ],
        work: platform::plan,
    },
    Command {
        name: "apply",
        operand: "FILE",
        summary: "make a platform match its document",
        details: "It prints the plan and asks; with no terminal it needs --yes. It refuses any work or cost\n\
                  that the printed plan lacked. After Ctrl-C or a failure, the same command goes on from where AWS is.",
        flags: &[YES, REGION, PROFILE, OUTPUT, VERBOSE, DETAILED],
        work: platform::apply,
    },
    Command {
        name: "destroy",
        operand: "FILE",
        summary: "remove a platform",
        details: "It prints the plan and asks for the name of the cluster; with no terminal it needs --yes.\n\
                  The state bucket, logs and volumes stay.",
        flags: &[YES, REGION, PROFILE, OUTPUT, VERBOSE, DETAILED],
        work: platform::destroy,
    },
    Command {
        name: "export",
        operand: "NAME",
        summary: "print the document of a live cluster",
        details: "Applying the document changes nothing. It holds any secrets in the configurations of add-ons and\n\
                  in user data, and then a warning says so.",
        flags: &[REGION, PROFILE, flag("output", "yaml|json", "the format of the document")],
        work: export::run,
    },
    Command {
        name: "audit",
        operand: "[NAME]",
        summary: "list what needs attention in every cluster, or in one",
        details: "A region that cannot be read fails the command, after the others are reported.",
        flags: &[
            flag("region", "REGIONS", "regions with commas between them, or all"),
            PROFILE,
            OUTPUT,
            flag("detailed-exitcode", "", "exit with 3 if there is a finding"),
        ],
        work: audit::run,
    },
    Command {
        name: "completions",
        operand: "SHELL",
        summary: "print completions for bash, zsh or fish",
        details: "In ~/.bashrc, or in ~/.zshrc after compinit: eval \"$(converge completions SHELL)\"\n\
                  In config.fish: converge completions fish | source",
        flags: &[],
        work: completions::run,
    },
];

impl Command {
    /// Its line in the program's help.
    pub fn overview(&self) -> String {
        format!("  {:<20}{}\n", format!("{} {}", self.name, self.operand), self.summary)
    }

    pub(super) fn help(&self) -> String {
        let Self { name, operand, summary, details, .. } = self;
        let line =
            |flag: &Flag| format!("  {:<24}{}\n", format!("--{} {}", flag.name, flag.value), flag.help);
        let flags: String = self.flags.iter().chain([&flag("help", "", "print this")]).map(line).collect();
        format!(
            "converge {name}: {summary}.\n\nUsage: converge {name} {operand} [OPTIONS]\n\n{details}\n\n{flags}\n\
             Exit status: 0 success, 1 failure, 2 invalid input.\n"
        )
    }
}
