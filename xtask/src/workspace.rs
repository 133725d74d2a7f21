//! Where things are in the checkout, and how to run cargo and other programs in it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

/// The version of every crate, and so of the collection.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The root of the checkout.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Cargo's output folder, wherever the user's configuration puts it.
pub fn target_dir() -> Result<PathBuf> {
    let metadata = output(cargo().args(["metadata", "--format-version=1", "--no-deps"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let dir = metadata["target_directory"].as_str().context("cargo metadata names no target directory")?;
    Ok(dir.into())
}

/// A cargo command in the root of the checkout.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    // `cargo run` describes this package in variables that ring's build script watches. Passing
    // them on would rebuild ring, and both SDKs above it, at every switch to and from plain cargo.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") || text == "OUT_DIR" {
            command.env_remove(name);
        }
    }
    command
}

/// Builds every program in the dev profile, and returns the folder that holds them.
pub fn build_dev() -> Result<PathBuf> {
    // The whole workspace, as the tests build it: another selection would compile the SDKs again.
    run(cargo().args(["build", "--workspace"]))?;
    Ok(target_dir()?.join("debug"))
}

/// The folder that `--binaries` named, or else that of a fresh dev build.
pub fn given_or_built(given: Option<PathBuf>) -> Result<PathBuf> {
    match given {
        Some(dir) => dir.canonicalize().with_context(|| format!("cannot read {}", dir.display())),
        None => build_dev(),
    }
}

/// The names of the modules, sorted: every crate under `modules/` but the multi-call binary.
pub fn modules() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in root().join("modules").read_dir()? {
        let entry = entry?;
        if entry.path().join("Cargo.toml").is_file() && entry.file_name() != "converge" {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}

/// Every file below `dir`, sorted, without hidden folders, Python's caches and cargo's output.
pub fn files_below(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in dir.read_dir().with_context(|| format!("cannot read {}", dir.display()))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !entry.file_type()?.is_dir() {
            files.push(entry.path());
        } else if !name.starts_with('.') && name != "__pycache__" && name != "target" {
            files.extend(files_below(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

/// Runs a command on this terminal, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {}", describe(command)))?;
    ensure!(status.success(), "{} failed ({status})", describe(command));
    Ok(())
}

/// Runs a command quietly and returns its standard output. A failure carries what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let done =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {}", describe(command)))?;
    let stdout = String::from_utf8_lossy(&done.stdout).into_owned();
    if !done.status.success() {
        let stderr = String::from_utf8_lossy(&done.stderr);
        bail!("{} failed ({}):\n{stdout}{}", describe(command), done.status, stderr.trim_end());
    }
    Ok(stdout)
}

fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    format!("`{}`", words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" "))
}
