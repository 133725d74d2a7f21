//! The toolchain that builds for other systems: Zig as the C compiler and the linker, and each
//! target's standard library.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::tools;
use crate::workspace::{cargo, output, root, target_dir};

/// Dependencies ask the linker for these, though Converge calls nothing in them.
const UNUSED_FRAMEWORKS: [&str; 2] = ["CoreFoundation", "Security"];

/// A command like `cargo SUBCOMMAND --target TARGET`, where `SUBCOMMAND` is `zigbuild` or `check`.
/// It installs whatever is missing.
pub fn cargo_for(target: &str, subcommand: &str) -> Result<Command> {
    let zigbuild = tools::required("zig", "cargo-zigbuild")?;
    let mut folders = vec![zigbuild.parent().context("a program has a folder")?.to_owned()];
    let mut command = Command::new(&zigbuild);
    command.current_dir(root()).args([subcommand, "--locked", "--target", target]);
    for (name, _) in cargo().get_envs() {
        command.env_remove(name);
    }

    // A panic aborts, so no function needs a table for unwinding.
    let mut flags = vec!["-Cforce-unwind-tables=no".to_owned()];
    if target.starts_with("aarch64-") {
        // It turns repeated instructions into calls, which xz compresses worse than the repetitions.
        flags.push("-Cllvm-args=-enable-machine-outliner=never".to_owned());
    }
    if target.contains("-apple-") {
        flags.push(format!("-Lframework={}", empty_frameworks()?.display()));
        flags.push("-Clink-arg=-Wl,-dead_strip_dylibs".to_owned());
    } else {
        flags.push(format!("-Clink-arg=-T{}", root().join("xtask/src/dist/no-unwinding.ld").display()));
    }
    if !has_standard_library(target)? && !add_standard_library(target) {
        eprintln!("rustup has no standard library for {target}, so it is built from source.");
        let compiler = tools::required("rust-source", "rustc")?;
        folders.extend(compiler.parent().map(Path::to_owned));
        command.env("CARGO", compiler.with_file_name("cargo")).env("RUSTC", &compiler);
        command.env("RUSTC_BOOTSTRAP", "1").arg("-Zbuild-std=std,panic_abort");
        flags.push("-Clink-self-contained=no".to_owned());
    }
    folders.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    command.env("PATH", env::join_paths(folders)?).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(command)
}

/// The copyright notice of the C library that Zig links into the static binaries.
pub fn musl_notice() -> Result<String> {
    let folder = "import ziglang; print(ziglang.__path__[0])";
    let folder = output(Command::new(tools::required("zig", "python")?).args(["-c", folder]))?;
    Ok(fs::read_to_string(Path::new(folder.trim()).join("lib/libc/musl/COPYRIGHT"))?)
}

fn has_standard_library(target: &str) -> Result<bool> {
    let folder = output(Command::new("rustc").args(["--print", "target-libdir", "--target", target]))?;
    Ok(Path::new(folder.trim()).is_dir())
}

fn add_standard_library(target: &str) -> bool {
    eprintln!("installing Rust's standard library for {target}");
    output(Command::new("rustup").args(["target", "add", target])).is_ok()
}

/// A folder of framework stubs that export nothing, in place of Apple's SDK. The linker drops them
/// as unused, and fails if any code does call into one.
fn empty_frameworks() -> Result<PathBuf> {
    let folder = target_dir()?.join("frameworks");
    for name in UNUSED_FRAMEWORKS {
        let framework = folder.join(format!("{name}.framework"));
        fs::create_dir_all(&framework)?;
        let stub = format!(
            "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\n\
             install-name: '/System/Library/Frameworks/{name}.framework/Versions/A/{name}'\n...\n"
        );
        fs::write(framework.join(format!("{name}.tbd")), stub)?;
    }
    Ok(folder)
}
