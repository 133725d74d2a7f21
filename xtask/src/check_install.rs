//! `cargo xtask check-install`: installs by each route that the docs give, outside the checkout, and
//! runs the main job with what was installed.
//!
//! It is not part of `cargo xtask test` because `cargo install` compiles the SDKs once more.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use lexopt::Arg;
use tempfile::TempDir;

use crate::simulator::Simulator;
use crate::workspace::{build_dev, cargo, output, root, run, target_dir};
use crate::{demo, dist, tools};

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let mut release = false;
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("release") => release = true,
            other => bail!(other.unexpected()),
        }
    }
    tools::install([tools::named("ansible-newest")?])?;
    let dev = build_dev()?;
    let outside = TempDir::new()?;
    let builds = if release { dist::Builds::Release(Vec::new()) } else { dist::Builds::Given(dev.clone()) };
    let packages = dist::package(builds, outside.path(), None)?;
    let empty_account = || Simulator::start(&dev, &["--scale", "0.001"]);

    eprintln!("==> the collection");
    run_examples(&empty_account()?, &packages.collection)?;

    eprintln!("==> the archive");
    let unpack = ["--strip-components=1", "-xzf"];
    run(Command::new("tar").current_dir(outside.path()).args(unpack).args(&packages.archives))?;
    let simulator = empty_account()?;
    run(&mut demo::script(&simulator, &outside.path().join("bin"))?)?;

    eprintln!("==> cargo install, of what is committed");
    let prefix = outside.path().join("cargo");
    cargo_install(&prefix, release)?;
    let simulator = empty_account()?;
    run(&mut demo::script(&simulator, &prefix.join("bin"))?)?;

    eprintln!("The collection, the archive and cargo install each ran the main job.");
    Ok(())
}

fn run_examples(simulator: &Simulator, collection: &Path) -> Result<()> {
    let ansible = |program| -> Result<Command> {
        let path = tools::program("ansible-newest", program)?.context("Ansible is not installed")?;
        let mut command = simulator.command(path);
        command.env("ANSIBLE_HOME", simulator.scratch()).env("LC_ALL", "C.UTF-8");
        Ok(command)
    };
    // Through pipes, because Ansible refuses to start on a non-blocking terminal.
    let show = |command: &mut Command| output(command).map(|text| print!("{text}"));
    show(ansible("ansible-galaxy")?.args(["collection", "install"]).arg(collection))?;
    let examples = ["state-bucket.yml", "platform.yml", "parallel-profiles.yml", "teardown.yml"];
    let variables = serde_json::json!({ "output_dir": simulator.scratch() });
    show(
        ansible("ansible-playbook")?
            .args(["--extra-vars", &variables.to_string()])
            .args(examples.map(|example| root().join("playbooks-examples").join(example))),
    )
}

fn cargo_install(prefix: &Path, release: bool) -> Result<()> {
    let url = format!("file://{}", root().display());
    let mut install = cargo();
    install.current_dir(std::env::temp_dir()).args(["install", "--locked", "--git", &url, "converge"]);
    install.arg("--root").arg(prefix).arg("--target-dir").arg(target_dir()?.join("install"));
    run(install.args((!release).then_some("--debug")))?;
    run(Command::new(prefix.join("bin/converge")).arg("--link"))
}
