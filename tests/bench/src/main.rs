//! `cargo xtask bench`: the binaries that ship beside community.aws and amazon.aws, doing the same work
//! against the same simulator in one run. It prints Markdown tables.

mod audit;
mod document;
mod drain;
mod emptying;
mod growth;
mod measure;
mod no_op;
mod playbook;
mod relay;
mod rig;
mod ssh;
mod waiter;

use anyhow::{Context, Result, bail};
use lexopt::{Arg, ValueExt};

use rig::Programs;
use xtask::{dist, tools};

type Part = fn(&Programs) -> Result<()>;

const PARTS: [(&str, Part); 13] = [
    ("no-op", no_op::compare),
    ("round-trips", no_op::round_trips),
    ("task", playbook::task),
    ("ssh", ssh::task),
    ("waiter", waiter::compare),
    ("platform", document::measure),
    ("playbooks", playbook::platform),
    ("together", playbook::together),
    ("emptying", emptying::scale),
    ("audit", audit::fleet),
    ("drain", drain::compare),
    ("settling", growth::settling),
    ("leftovers", growth::leftovers),
];

fn main() -> Result<()> {
    let mut args = lexopt::Parser::from_env();
    let (mut chosen, mut binaries) = (Vec::new(), None);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long(measure::USAGE_FLAG) => return measure::print_usage(args.raw_args()?.collect()),
            Arg::Long("binaries") => binaries = Some(std::fs::canonicalize(args.value()?)?),
            Arg::Value(name) => {
                let name = name.string()?;
                let unknown =
                    || format!("there is no part {name}, only {}", PARTS.map(|(name, _)| name).join(", "));
                chosen.push(*PARTS.iter().find(|(known, _)| *known == name).with_context(unknown)?);
            }
            other => bail!(other.unexpected()),
        }
    }
    tools::install([tools::named("peer")?])?;
    let python = tools::program("peer", "python")?.context("community.aws is not installed")?;
    let programs = Programs { binaries: binaries.map_or_else(dist::build::shipped_here, Ok)?, python };
    let parts = if chosen.is_empty() { PARTS.to_vec() } else { chosen };
    parts.iter().try_for_each(|(name, part)| part(&programs).with_context(|| format!("in the part {name}")))
}

fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
