//! `cargo xtask check-install`: installs by each route that the docs give, outside the checkout, and
//! stands a platform up in the simulator and tears it down with what was installed.
//!
//! It is not part of `cargo xtask test` because `cargo install` compiles the SDKs once more.

use std::env::consts;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use lexopt::Arg;
use tempfile::TempDir;

use crate::simulator::Simulator;
use crate::workspace::{VERSION, build_dev, cargo, output, root, run, target_dir};
use crate::{demo, dist, tools};

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut packaged, mut release) = (None, false);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("release") => release = true,
            Arg::Long("packages") => packaged = Some(std::fs::canonicalize(args.value()?)?),
            other => bail!(other.unexpected()),
        }
    }
    tools::install([tools::named("ansible-newest")?])?;
    let outside = TempDir::new()?;
    if packaged.is_none() {
        let builds =
            if release { dist::Builds::Native(Vec::new()) } else { dist::Builds::Given(build_dev()?) };
        dist::package(builds, outside.path(), None)?;
    }
    let packages = packaged.as_deref().unwrap_or(outside.path());
    let archive = packages.join(format!("converge-{VERSION}-{}-{}.tar.gz", consts::OS, consts::ARCH));
    run(Command::new("tar").current_dir(&outside).args(["--strip-components=1", "-xzf"]).arg(archive))?;
    let unpacked = outside.path().join("bin");
    let empty_account = || Simulator::start(&unpacked, &["--scale", "0.001"]);

    eprintln!("==> the collection");
    run_playbook(&empty_account()?, &packages.join(format!("converge-aws-{VERSION}.tar.gz")))?;

    eprintln!("==> the archive");
    let simulator = empty_account()?;
    run(&mut demo::script(&simulator, &unpacked)?)?;

    eprintln!("==> cargo install, of what is committed");
    let prefix = outside.path().join("cargo");
    cargo_install(&prefix, release)?;
    let simulator = empty_account()?;
    run(&mut demo::script(&simulator, &prefix.join("bin"))?)?;

    eprintln!("The collection, the archive and cargo install each made and removed a platform.");
    Ok(())
}

fn run_playbook(simulator: &Simulator, collection: &Path) -> Result<()> {
    let ansible = |program| -> Result<Command> {
        let path = tools::program("ansible-newest", program)?.context("Ansible is not installed")?;
        let mut command = simulator.command(path);
        command.env("ANSIBLE_HOME", simulator.scratch()).env("LC_ALL", "C.UTF-8");
        command.env("XDG_CACHE_HOME", simulator.scratch());
        Ok(command)
    };
    // Through pipes, because Ansible refuses to start on a non-blocking terminal.
    let show = |command: &mut Command| output(command).map(|text| print!("{text}"));
    show(ansible("ansible-galaxy")?.args(["collection", "install"]).arg(collection))?;
    for state in ["present", "absent"] {
        let variables = serde_json::json!({ "output_dir": simulator.scratch(), "platform_state": state });
        let playbook = root().join("playbooks-examples/one-task.yml");
        show(ansible("ansible-playbook")?.args(["--extra-vars", &variables.to_string()]).arg(playbook))?;
    }
    Ok(())
}

fn cargo_install(prefix: &Path, release: bool) -> Result<()> {
    let url = format!("file://{}", root().display());
    let mut install = cargo();
    install.current_dir(std::env::temp_dir()).args(["install", "--locked", "--git", &url]);
    install.args(["converge", "converge-sim"]);
    install.arg("--root").arg(prefix).arg("--target-dir").arg(target_dir()?.join("install"));
    run(install.args((!release).then_some("--debug")))?;
    run(Command::new(prefix.join("bin/converge")).arg("--link"))
}
