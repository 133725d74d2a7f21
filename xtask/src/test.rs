//! `cargo xtask test`: every check and every test. A failed step does not hide the later ones.
//!
//! The tools are installed while cargo builds. Then the linters and the test binaries run side by side.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{env, io, thread};

use anyhow::{Context, Result, anyhow, ensure};

use crate::test_build::{self, END_TO_END, TestBinary};
use crate::workspace::{cargo, files_below, root, target_dir};
use crate::{docs, fuzz, tools};

/// The end-to-end tests run as several processes, so that those that compute fill the pauses of those that
/// wait. Each row has a name, the filters that select its tests, and how many of those run on a core.
const END_TO_END_PARTS: [(&str, &[&str], usize); 3] = [
    // These take turns on one control plane. Among the rest, they would hold every thread while they wait.
    (
        "Kubernetes",
        &["pods::", "::control_plane::", "::release::", "::aws_auth::", "platform::upgrades::"],
        2,
    ),
    // Each of these runs many cases at once.
    ("the sweeps", &["sweep::"], 1),
    ("the collection", &["ansible::"], 2),
];
/// The tests that no part selects mostly wait for a module's next poll.
const THE_REST_PER_CORE: usize = 6;

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let test_args: Vec<OsString> = args.raw_args()?.filter(|arg| arg != "--").collect();
    let (skipped, build) = thread::scope(|scope| {
        let installing = scope.spawn(|| tools::install(tools::ALL));
        eprintln!("==> build, with clippy");
        let build = test_build::with_clippy();
        (installing.join().unwrap_or_else(|_| Err(anyhow!("installing the tools panicked"))), build)
    });
    let skipped = skipped?;

    let (mut report, mut long, mut short) = (Report::default(), Vec::new(), linters()?);
    if let Some(build) = report.note("build", build) {
        report.note("clippy", build.has_no_warnings());
        let binaries = target_dir()?.join("debug");
        report.note("generated files", docs::check(&binaries));
        for test in build.tests.iter().filter(|test| test.has_any(&test_args)) {
            if test.name == END_TO_END && test_args.is_empty() {
                long.extend(end_to_end_steps(test, &binaries));
            } else {
                let mut command = test.command(&binaries);
                command.args(&test_args);
                short.push(Step { name: format!("tests of {}", test.name), command });
            }
        }
    }
    run_side_by_side(long, short, &mut report)?;

    if !skipped.is_empty() {
        eprintln!("Skipped, with the checks and tests that need them: {}.", skipped.join(", "));
    }
    ensure!(report.failed.is_empty(), "these steps failed: {}", report.failed.join(", "));
    eprintln!("Every step that ran has passed.");
    Ok(())
}

/// A linter or a test binary, ready to start.
struct Step {
    name: String,
    command: Command,
}

/// The linters whose tools are installed.
fn linters() -> Result<Vec<Step>> {
    let files = files_below(root())?;
    let with_extension = |extension: &str| -> Vec<PathBuf> {
        files.iter().filter(|file| file.extension().is_some_and(|it| it == extension)).cloned().collect()
    };
    let python = with_extension("py");
    let typed: Vec<_> =
        python.iter().filter(|file| !file.starts_with(root().join("tests"))).cloned().collect();
    let scripts = [with_extension("sh"), vec![root().join(".ci/run")]].concat();
    let workflows = files_below(&root().join(".github/workflows"))?;

    let mut rustfmt = cargo();
    rustfmt.args(["fmt", "--all", "--check"]);
    let mut steps = vec![
        Step { name: "rustfmt".into(), command: rustfmt },
        Step { name: "rustfmt of the fuzz targets".into(), command: fuzz::format_check() },
    ];
    let installed: [(&str, &str, &[&str], &[PathBuf]); 6] = [
        ("lint", "ruff", &["check"], &python),
        ("lint", "ruff", &["format", "--check"], &python),
        ("lint", "mypy", &[], &typed),
        ("shellcheck", "shellcheck", &[], &scripts),
        ("release-checks", "actionlint", &[], &workflows),
        ("release-checks", "cargo-deny", &["--locked", "check", "licenses", "bans"], &[]),
    ];
    for (tool, program, args, files) in installed {
        if let Some(path) = tools::program(tool, program)? {
            let mut command = Command::new(path);
            command.current_dir(root()).args(args).args(files);
            steps.push(Step { name: [&[program], args].concat().join(" "), command });
        }
    }
    Ok(steps)
}

fn end_to_end_steps(test: &TestBinary, binaries: &Path) -> Vec<Step> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let (mut steps, mut taken) = (Vec::new(), Vec::new());
    // The last has no filter, so each test runs in exactly one: the first that selects it.
    for (name, filters, per_core) in
        END_TO_END_PARTS.into_iter().chain([("the rest", &[][..], THE_REST_PER_CORE)])
    {
        let mut command = test.command(binaries);
        command.args(filters).args(taken.iter().flat_map(|filter| ["--skip", *filter]));
        if env::var_os("RUST_TEST_THREADS").is_none() {
            command.env("RUST_TEST_THREADS", (cores * per_core).to_string());
        }
        taken.extend_from_slice(filters);
        steps.push(Step { name: format!("end-to-end tests of {name}"), command });
    }
    steps
}

/// Starts the long steps, and runs the short ones in turn beside them. A long step's output waits in a pipe
/// until the steps before it are done, so that no two steps' lines are mixed.
fn run_side_by_side(long: Vec<Step>, short: Vec<Step>, report: &mut Report) -> Result<()> {
    let mut running = Vec::new();
    for Step { name, mut command } in long {
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        running.push((child.with_context(|| format!("cannot run the {name}"))?, name));
    }
    for Step { name, mut command } in short {
        eprintln!("==> {name}");
        report.note(&name, succeeded(command.stdin(Stdio::null()).status()));
    }
    for (mut child, name) in running {
        eprintln!("==> {name}");
        io::copy(&mut child.stdout.take().context("the tests have no output")?, &mut io::stdout())?;
        report.note(&name, succeeded(child.wait()));
    }
    Ok(())
}

fn succeeded(status: io::Result<ExitStatus>) -> Result<()> {
    let status = status.context("it cannot be run")?;
    ensure!(status.success(), "it failed ({status})");
    Ok(())
}

/// The names of the steps that have failed.
#[derive(Default)]
struct Report {
    failed: Vec<String>,
}

impl Report {
    fn note<T>(&mut self, step: &str, outcome: Result<T>) -> Option<T> {
        if let Err(error) = &outcome {
            eprintln!("error: {step}: {error:#}");
            self.failed.push(step.to_owned());
        }
        outcome.ok()
    }
}
