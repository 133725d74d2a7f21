//! `cargo xtask check-portable`: tries the archives of `dist --portable` as far as one x86-64 Linux
//! machine can.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};
use lexopt::Arg;
use tempfile::TempDir;

use crate::workspace::{VERSION, modules, run, target_dir};
use crate::{demo, dist, tools};

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let mut packages = target_dir()?.join(dist::FOLDER);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Value(folder) => packages = folder.into(),
            other => bail!(other.unexpected()),
        }
    }

    eprintln!("==> x86-64, in a root that holds no C library");
    // The root holds the programs, the simulator's scratch folder and nothing else.
    let jail = r#"exec "$runner" --ro-bind "$bin" /bin --bind "$PWD" "$PWD" --dev /dev --die-with-parent "/bin/$name" "$@""#;
    demo_through(&packages, "linux-x86_64", &tools::required("bubblewrap", "bwrap")?, jail)?;

    eprintln!("==> Arm, under qemu-user");
    let emulate = r#"exec "$runner" "$bin/$name" "$@""#;
    demo_through(&packages, "linux-aarch64", &tools::required("qemu", "qemu-execve-aarch64")?, emulate)?;

    eprintln!("==> macOS: the workspace and its tests type-check");
    run(dist::cross::cargo_for(dist::build::MACOS, "check")?.args(["--workspace", "--all-targets"]))?;

    eprintln!("The demo passed with both Linux archives, and the workspace type-checks for macOS.");
    Ok(())
}

/// Runs the demo with a platform's archive. Each of its programs is started by the shell `line`.
fn demo_through(packages: &Path, platform: &str, runner: &Path, line: &str) -> Result<()> {
    let folder = TempDir::new()?;
    let archive: PathBuf = packages.join(format!("converge-{VERSION}-{platform}.tar.gz")).canonicalize()?;
    run(Command::new("tar").current_dir(&folder).args(["--strip-components=1", "-xzf"]).arg(archive))?;
    std::os::unix::fs::symlink(runner, folder.path().join("runner"))?;

    let start = r#"here=${0%/*} name=${0##*/}; bin=$here/bin runner=$here/runner"#;
    for name in modules()?.iter().map(String::as_str).chain(["converge", "converge-sim"]) {
        let wrapper = folder.path().join(name);
        fs::write(&wrapper, format!("#!/bin/sh\n{start}\n{line}\n"))?;
        fs::set_permissions(wrapper, fs::Permissions::from_mode(0o755))?;
    }
    demo::show(folder.path(), demo::SCALE, false)
}
