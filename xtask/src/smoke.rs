//! `cargo xtask smoke`: runs `tests/smoke.sh` in the user's own AWS account.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Result, bail};
use lexopt::Arg;

use crate::workspace::{given_or_built, root};

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut passed, mut binaries) = (Vec::<OsString>::new(), None);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("binaries") => binaries = Some(args.value()?.into()),
            Arg::Long("yes") => passed.push("--yes".into()),
            Arg::Long(name @ ("account" | "role-arn" | "subnets" | "pod-role-arn")) => {
                passed.push(format!("--{name}").into());
                passed.push(args.value()?);
            }
            other => bail!(other.unexpected()),
        }
    }
    let inherited = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths(std::iter::once(given_or_built(binaries)?).chain(env::split_paths(&inherited)))?;
    // The script takes this process's place, so that after Ctrl-C the prompt waits for its clean-up.
    let error = Command::new("bash").arg(root().join("tests/smoke.sh")).args(passed).env("PATH", path).exec();
    bail!("cannot run bash: {error}")
}
