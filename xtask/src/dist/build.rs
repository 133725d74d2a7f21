//! Builds the two programs that ship: `converge`, which holds every module, and the simulator.

use std::env::consts;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::cross;
use crate::workspace::{cargo, output, run, target_dir};

pub const MACOS: &str = "aarch64-apple-darwin";

/// What `--portable` builds for. The Linux binaries are static, so they run on any distribution.
pub const PORTABLE: [&str; 3] = ["x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl", MACOS];

/// Builds with the toolchain at hand, for a Rust `target` or for this machine. Returns the folder.
pub fn native(target: Option<&str>) -> Result<PathBuf> {
    let mut command = cargo();
    command.args(["build", "--locked"]).args(target.iter().flat_map(|target| ["--target", target]));
    finish(command, target)
}

/// Builds for one of [`PORTABLE`]. Returns the folder.
pub fn portable(target: &str) -> Result<PathBuf> {
    finish(cross::cargo_for(target, "zigbuild")?, Some(target))
}

/// A folder with what a release gives this machine, and a link for each module.
pub fn shipped_here() -> Result<PathBuf> {
    let system = if consts::OS == "macos" { "darwin" } else { consts::OS };
    let target = PORTABLE.iter().find(|target| target.starts_with(consts::ARCH) && target.contains(system));
    let folder = target.map_or_else(|| native(None), |target| portable(target))?;
    output(Command::new(folder.join("converge")).arg("--link"))?;
    Ok(folder)
}

fn finish(mut command: Command, target: Option<&str>) -> Result<PathBuf> {
    command.args(["--profile", "release-lto", "--features", "converge/whole-program"]);
    run(command.args(["--bin", "converge", "--bin", "converge-sim"]))?;
    Ok(target_dir()?.join(target.unwrap_or_default()).join("release-lto"))
}
