//! `cargo xtask sweep`: every case of the sweeps, of which `cargo test` runs samples.

use std::ffi::OsString;

use anyhow::{Result, bail};
use lexopt::{Arg, ValueExt};

use crate::workspace::{cargo, run, target_dir};

const SWEEPS: [&str; 4] = ["clock", "fault", "rival", "pair"];

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut binaries, mut filter, mut sweeps) = (None, None::<OsString>, SWEEPS.to_vec());
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("binaries") => binaries = Some(std::fs::canonicalize(args.value()?)?),
            Arg::Long("only") => {
                let name = args.value()?.string()?;
                let Some(sweep) = SWEEPS.into_iter().find(|sweep| *sweep == name) else {
                    bail!("--only takes one of {}, not `{name}`", SWEEPS.join(", "));
                };
                sweeps = vec![sweep];
            }
            Arg::Value(text) if filter.is_none() => filter = Some(text),
            other => bail!(other.unexpected()),
        }
    }
    // Optimised, both the modules and the simulator, since there are tens of thousands of cases.
    if binaries.is_none() {
        run(cargo().args(["build", "--release"]))?;
    }
    let binaries = binaries.map_or_else(|| target_dir().map(|dir| dir.join("release")), Ok)?;
    let mut test = cargo();
    test.args(["test", "--release", "--package", "converge-e2e", "--test", "e2e"]);
    // One after the other, since each keeps every core busy.
    test.args(["--", "--nocapture", "--test-threads=1", "--exact"]);
    test.args(sweeps.iter().map(|sweep| format!("sweep::{sweep}_sweep")));
    test.env("CONVERGE_BIN_DIR", binaries).env("CONVERGE_SWEEP", filter.unwrap_or_default());
    run(&mut test)
}
