//! `cargo xtask sweep`: every case of the fault sweep, of which `cargo test` runs a sample.

use std::ffi::OsString;

use anyhow::{Result, bail};
use lexopt::Arg;

use crate::workspace::{cargo, given_or_built, run};

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut binaries, mut filter) = (None, None::<OsString>);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("binaries") => binaries = Some(args.value()?.into()),
            Arg::Value(text) if filter.is_none() => filter = Some(text),
            other => bail!(other.unexpected()),
        }
    }
    let mut test = cargo();
    test.args(["test", "--workspace", "--test", "sweep", "--", "--nocapture", "every_run"]);
    test.env("CONVERGE_BIN_DIR", given_or_built(binaries)?).env("CONVERGE_SWEEP", filter.unwrap_or_default());
    run(&mut test)
}
