//! `cargo xtask test`: every check and every test. A failed step does not hide the later ones.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::workspace::{build_dev, cargo, files_below, root, run};
use crate::{docs, tools};

/// Tests mostly wait for simulated operations, so they run several to a core.
const FEWEST_TEST_THREADS: usize = 6;

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let test_args: Vec<OsString> = args.raw_args()?.collect();
    let skipped = tools::install(tools::ALL)?;

    let files = files_below(root())?;
    let with_extension = |extension: &'static str| {
        files.iter().filter(move |file| file.extension().is_some_and(|found| found == extension)).cloned()
    };
    let python_source = with_extension("py").filter(|file| !file.starts_with(root().join("tests")));
    let scripts = with_extension("sh").chain([root().join(".ci/run")]);

    let mut steps = Steps::default();
    steps.run("rustfmt", || run(cargo().args(["fmt", "--all", "--check"])));
    steps.run("rustfmt of the fuzz targets", crate::fuzz::check_format);
    steps.lint("lint", "ruff", &["check"], with_extension("py"))?;
    steps.lint("lint", "ruff", &["format", "--check"], with_extension("py"))?;
    steps.lint("lint", "mypy", &[], python_source)?;
    steps.lint("shellcheck", "shellcheck", &[], scripts)?;
    steps.lint(
        "release-checks",
        "actionlint",
        &[],
        files_below(&root().join(".github/workflows"))?.into_iter(),
    )?;
    steps.lint(
        "release-checks",
        "cargo-deny",
        &["--locked", "check", "licenses", "bans"],
        std::iter::empty(),
    )?;
    steps.run("clippy", || run(cargo().args(["clippy", "--workspace", "--all-targets", "--", "-Dwarnings"])));
    if let Some(binaries) = steps.run("build", build_dev) {
        steps.run("generated files", || docs::check(&binaries));
        steps.run("tests", || run_tests(&binaries, &test_args));
    }

    if !skipped.is_empty() {
        eprintln!("Skipped, with the checks and tests that need them: {}.", skipped.join(", "));
    }
    ensure!(steps.failed.is_empty(), "these steps failed: {}", steps.failed.join(", "));
    eprintln!("Every step that ran has passed.");
    Ok(())
}

fn run_tests(binaries: &Path, args: &[OsString]) -> Result<()> {
    let mut test = cargo();
    test.args(["test", "--workspace", "--no-fail-fast"]).args(args).env("CONVERGE_BIN_DIR", binaries);
    if env::var_os("RUST_TEST_THREADS").is_none() {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        test.env("RUST_TEST_THREADS", cores.max(FEWEST_TEST_THREADS).to_string());
    }
    run(&mut test)
}

#[derive(Default)]
struct Steps {
    failed: Vec<String>,
}

impl Steps {
    fn run<T>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) -> Option<T> {
        eprintln!("==> {name}");
        let outcome = step();
        if let Err(error) = &outcome {
            eprintln!("error: {error:#}");
            self.failed.push(name.to_owned());
        }
        outcome.ok()
    }

    /// Runs a linter on `files`, if its tool is installed.
    fn lint(
        &mut self,
        tool: &str,
        program: &str,
        args: &[&str],
        files: impl Iterator<Item = PathBuf>,
    ) -> Result<()> {
        if let Some(path) = tools::program(tool, program)? {
            let name = [&[program], args].concat().join(" ");
            self.run(&name, || run(Command::new(path).current_dir(root()).args(args).args(files)));
        }
        Ok(())
    }
}
