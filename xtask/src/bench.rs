//! `cargo xtask bench`. The benchmark is a crate of its own, because it needs the simulator as a library.

use anyhow::Result;

use crate::workspace::{cargo, run};

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    run(cargo().args(["run", "--quiet", "--package", "converge-bench", "--"]).args(args.raw_args()?))
}
