//! `cargo xtask fuzz`: builds the targets in `tests/fuzz` with cargo-fuzz, and runs each in turn.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use lexopt::{Arg, ValueExt};
use serde_json::Value;

use crate::workspace::{cargo, given_or_built, modules, output, root, run};

const TARGETS: [&str; 4] = ["arguments", "policy", "lifecycle", "kubeconfig"];
const SECONDS: u32 = 120;

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut seconds, mut binaries) = (SECONDS, None);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Value(value) => seconds = value.parse()?,
            Arg::Long("binaries") => binaries = Some(args.value()?.into()),
            other => bail!(other.unexpected()),
        }
    }
    ensure!(seconds > 0, "SECONDS must be at least 1");
    let program = install()?;
    seed_arguments(&given_or_built(binaries)?)?;
    // The same versions as the product has, and libFuzzer beside them.
    fs::copy(root().join("Cargo.lock"), folder().join("Cargo.lock"))?;
    let nightly = nightly_is_new_enough();
    run(&mut cargo_fuzz(&program, "build", nightly))?;

    let mut failed = Vec::new();
    for target in TARGETS {
        eprintln!("==> {target}, for {seconds} s");
        let (corpus, seeds) = (folder().join("corpus").join(target), folder().join("seeds").join(target));
        fs::create_dir_all(&corpus)?;
        let mut fuzz = cargo_fuzz(&program, "run", nightly);
        fuzz.arg(target).arg(corpus).args(seeds.is_dir().then_some(seeds));
        if run(fuzz.args(["--", "-timeout=20", &format!("-max_total_time={seconds}")])).is_err() {
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "these failed, on the inputs in tests/fuzz/artifacts: {}", failed.join(", "));
    Ok(())
}

/// Checks the format of the targets, which `cargo fmt --all` does not reach. Linting them would
/// take a second build of the SDKs.
pub fn format_check() -> Command {
    let mut command = cargo();
    command.args(["fmt", "--check", "--manifest-path"]).arg(folder().join("Cargo.toml"));
    command
}

fn folder() -> PathBuf {
    root().join("tests/fuzz")
}

fn install() -> Result<PathBuf> {
    let home = root().join(".tools/cargo-fuzz");
    let program = home.join("bin/cargo-fuzz");
    if !program.is_file() {
        run(cargo().args(["install", "cargo-fuzz", "--debug", "--locked", "--root"]).arg(home))?;
    }
    Ok(program)
}

/// The product has no unsafe code for a sanitizer to check, so stable Rust will do. Nightly can skip
/// most of the SDKs' code generation.
fn cargo_fuzz(program: &Path, verb: &str, nightly: bool) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root()).args([verb, "--dev", "--sanitizer", "none", "--fuzz-dir", "tests/fuzz"]);
    // As in `cargo()`: what `cargo run` says of this package would rebuild ring.
    for (name, _) in cargo().get_envs() {
        command.env_remove(name);
    }
    if nightly {
        command
            .env_remove("CARGO")
            .env("RUSTUP_TOOLCHAIN", "nightly")
            .env("RUSTFLAGS", "-Zhint-mostly-unused");
    }
    command
}

fn nightly_is_new_enough() -> bool {
    let minor = |version: &str| version.split('.').nth(1)?.parse::<u32>().ok();
    let version = output(Command::new("rustup").args(["run", "nightly", "rustc", "--version"]));
    minor(&version.unwrap_or_default()) > minor(env!("CARGO_PKG_RUST_VERSION"))
}

/// Starts the corpus with each module's examples, and with each of its arguments as a literal in
/// text. The first byte is the module's place in the sorted list.
fn seed_arguments(binaries: &Path) -> Result<()> {
    let corpus = folder().join("corpus/arguments");
    fs::create_dir_all(&corpus)?;
    for (place, module) in (0u8..).zip(modules()?) {
        let schema: Value =
            serde_json::from_str(&output(Command::new(binaries.join(&module)).arg("--schema"))?)?;
        let mut seeds = schema["examples"].as_array().context("a schema has no examples")?.clone();
        let first = seeds.first().cloned().unwrap_or_default();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let mut seed = first.clone();
            let value = first.get(name).or(property["enum"].get(0)).cloned().unwrap_or(1.into());
            seed[name] = if value.is_string() { value } else { value.to_string().replace('"', "'").into() };
            seeds.push(seed);
        }
        for (number, seed) in seeds.iter().enumerate() {
            fs::write(
                corpus.join(format!("{module}-{number}")),
                [&[place], seed.to_string().as_bytes()].concat(),
            )?;
        }
    }
    Ok(())
}
