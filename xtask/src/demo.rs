//! `cargo xtask demo`: runs `playbooks-examples/demo.sh` against a simulator of its own.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use lexopt::{Arg, ValueExt};

use crate::simulator::Simulator;
use crate::workspace::{given_or_built, root, run};

/// A cluster's ten minutes become three seconds: long enough to watch the waiters.
pub const SCALE: &str = "0.005";

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut check, mut scale, mut binaries) = (false, SCALE.to_owned(), None);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("check") => check = true,
            Arg::Long("scale") => scale = args.value()?.string()?,
            Arg::Long("binaries") => binaries = Some(args.value()?.into()),
            other => bail!(other.unexpected()),
        }
    }
    show(&given_or_built(binaries)?, &scale, check)
}

/// Runs the demo with the modules and the simulator in `binaries`.
pub fn show(binaries: &Path, scale: &str, check: bool) -> Result<()> {
    let simulator = Simulator::start(binaries, &["--tls", "ca.pem", "--scale", scale])?;
    println!("Simulating AWS at {}, where operations take {scale} of their real time.", simulator.url());
    run(script(&simulator, binaries)?.args(check.then_some("--check")))
}

/// The demo script, with the modules in `binaries` first on its `PATH`.
pub fn script(simulator: &Simulator, binaries: &Path) -> Result<Command> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(std::iter::once(binaries.to_owned()).chain(env::split_paths(&inherited)))?;
    let mut command = simulator.command("bash");
    command.arg(root().join("playbooks-examples/demo.sh")).env("PATH", path);
    // The script's own settings, which a user may have exported for their account.
    for name in ["DEMO_ACCOUNT", "DEMO_SUBNETS"] {
        command.env_remove(name);
    }
    Ok(command)
}
