//! The project's commands, run as `cargo xtask COMMAND`. Each has a file or a folder of its own.
//!
//! This crate depends on neither the SDKs nor the simulator, so that it compiles in seconds.

mod bench;
mod check_install;
mod check_portable;
mod demo;
pub mod dist;
mod docs;
mod fuzz;
pub mod simulator;
mod smoke;
mod sweep;
mod test;
mod test_build;
pub mod tools;
pub mod workspace;

use std::process::ExitCode;

use anyhow::{Result, bail};
use lexopt::{Arg, Parser};

struct Task {
    name: &'static str,
    options: &'static str,
    summary: &'static str,
    run: fn(Parser) -> Result<()>,
}

const TASKS: &[Task] = &[
    Task {
        name: "demo",
        options: "[--check] [--scale FACTOR] [--binaries DIR]",
        summary: "Stand a platform up in the simulator, run again with no change, and tear it down",
        run: demo::main,
    },
    Task {
        name: "test",
        options: "[FILTER...]",
        summary: "Check format, lints, types and generated files, and run every test, or those that match",
        run: test::main,
    },
    Task {
        name: "bench",
        options: "[PART...] [--binaries DIR]",
        summary: "Measure the binaries that ship beside community.aws and amazon.aws, in the simulator",
        run: bench::main,
    },
    Task {
        name: "sweep",
        options: "[--only clock|fault|rival|pair] [--binaries DIR] [TEXT]",
        summary: "Run every case of the sweeps, or those with TEXT in their name, and count them",
        run: sweep::main,
    },
    Task {
        name: "tools",
        options: "[NAME...]",
        summary: "Install the outside programs that the tests use into .tools/",
        run: tools::main,
    },
    Task {
        name: "docs",
        options: "[--check] [--binaries DIR]",
        summary: "Generate docs/reference/modules/ and the collection's reference and routing from the schemas",
        run: docs::main,
    },
    Task {
        name: "dist",
        options: "[--portable | --target TRIPLE... | --binaries DIR] [--out DIR] [--repository URL]",
        summary: "Write the Ansible collection, the archives, licence notices and checksums to target/dist/",
        run: dist::main,
    },
    Task {
        name: "check-install",
        options: "[--release] [--packages DIR]",
        summary: "Install by each of the three routes, outside the checkout, and run the main job",
        run: check_install::main,
    },
    Task {
        name: "check-portable",
        options: "[DIR]",
        summary: "Run the demo with both Linux archives of `dist --portable`, and type-check for macOS",
        run: check_portable::main,
    },
    Task {
        name: "fuzz",
        options: "[SECONDS] [--binaries DIR]",
        summary: "Fuzz the argument reader and the merges, each for SECONDS (120)",
        run: fuzz::main,
    },
    Task {
        name: "smoke",
        options: "--account ID [--subnets A,B [--role-arn ARN] [--pod-role-arn ARN]] [--yes] [--binaries DIR]",
        summary: "After asking, create and delete a bucket, a cluster and its roles in your own AWS account",
        run: smoke::main,
    },
];

pub fn main() -> ExitCode {
    match dispatch(Parser::from_env()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(mut args: Parser) -> Result<()> {
    let name = match args.next()? {
        Some(Arg::Value(name)) if name != "help" => name,
        None | Some(Arg::Value(_) | Arg::Long("help") | Arg::Short('h')) => {
            print_help(TASKS);
            return Ok(());
        }
        Some(other) => bail!(other.unexpected()),
    };
    let Some(task) = TASKS.iter().find(|task| name == task.name) else {
        bail!("there is no command {}; `cargo xtask --help` lists them", name.display());
    };
    if args.raw_args()?.peek().is_some_and(|arg| arg == "--help" || arg == "-h") {
        print_help(std::slice::from_ref(task));
        return Ok(());
    }
    (task.run)(args)
}

fn print_help(tasks: &[Task]) {
    for Task { name, options, summary, .. } in tasks {
        println!("cargo xtask {name} {options}\n    {summary}.");
    }
    if tasks.iter().any(|task| task.options.contains("--binaries")) {
        println!("\n--binaries DIR takes the programs from DIR instead of building them.");
    }
}
