//! Builds every program and test binary of the workspace, and tells where the test binaries are.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::workspace::{cargo, output};

/// The name of the test binary in `tests/e2e`.
pub const END_TO_END: &str = "e2e";

#[derive(Default)]
pub struct Build {
    pub tests: Vec<TestBinary>,
    /// What the compiler said. A library is compiled again for its tests, which would repeat each message.
    diagnostics: HashSet<String>,
}

pub struct TestBinary {
    pub name: String,
    program: PathBuf,
    package: PathBuf,
}

/// Builds with clippy as the compiler of the workspace's own crates. `cargo clippy` would compile every
/// dependency a second time, since it cannot use what a build has made of them.
pub fn with_clippy() -> Result<Build> {
    let mut command = cargo();
    command.args(["build", "--workspace", "--all-targets", "--keep-going"]);
    run(command.env("RUSTC_WORKSPACE_WRAPPER", "clippy-driver"))
}

fn run(command: &mut Command) -> Result<Build> {
    let format = if io::stderr().is_terminal() { "json-diagnostic-rendered-ansi" } else { "json" };
    command.args(["--message-format", format]).stdout(Stdio::piped());
    let mut cargo = command.spawn().context("cannot run cargo")?;
    let mut build = Build::default();
    for line in BufReader::new(cargo.stdout.take().context("cargo has no output")?).lines() {
        build.read(&serde_json::from_str(&line?).unwrap_or_default());
    }
    let status = cargo.wait()?;
    ensure!(status.success(), "cargo failed ({status})");
    build.tests.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(build)
}

impl Build {
    /// Cargo repeats the warnings of a crate that it does not compile again, so a warm run finds them too.
    pub fn has_no_warnings(&self) -> Result<()> {
        ensure!(self.diagnostics.is_empty(), "the build has warnings, which are shown above");
        Ok(())
    }

    /// Takes in one of cargo's JSON messages.
    fn read(&mut self, message: &Value) {
        if let Some(text) = message["message"]["rendered"].as_str()
            && self.diagnostics.insert(text.to_owned())
        {
            eprint!("{text}");
        }
        let texts = [&message["target"]["name"], &message["executable"], &message["manifest_path"]];
        if let [Some(name), Some(program), Some(manifest)] = texts.map(Value::as_str)
            && message["profile"]["test"] == true
        {
            let package = Path::new(manifest).with_file_name("");
            self.tests.push(TestBinary { name: name.into(), program: program.into(), package });
        }
    }
}

impl TestBinary {
    /// Whether these arguments select any of its tests. If it cannot say, running it will show why.
    pub fn has_any(&self, args: &[OsString]) -> bool {
        let listing = output(Command::new(&self.program).arg("--list").args(args));
        listing.map_or(true, |listing| listing.lines().any(|line| line.ends_with(": test")))
    }

    /// Runs in its package's folder, as under `cargo test`, and tests the programs in `binaries`.
    pub fn command(&self, binaries: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(&self.package).env("CONVERGE_BIN_DIR", binaries);
        command
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_test_binaries_are_kept_and_any_warning_fails() {
        let mut build = Build::default();
        for (executable, test) in
            [(json!(null), false), (json!("/t/program"), false), (json!("/t/tests"), true)]
        {
            build.read(&json!({
                "reason": "compiler-artifact", "target": {"name": "a"}, "manifest_path": "/w/a/Cargo.toml",
                "executable": executable, "profile": {"test": test},
            }));
        }
        let found: Vec<_> = build.tests.iter().map(|test| (&*test.program, &*test.package)).collect();
        assert_eq!(found, [(Path::new("/t/tests"), Path::new("/w/a"))]);
        assert!(build.has_no_warnings().is_ok());

        build.read(&json!({"reason": "compiler-message", "message": {"level": "warning", "rendered": ""}}));
        assert!(build.has_no_warnings().is_err());
    }
}
