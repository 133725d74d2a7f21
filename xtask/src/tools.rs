//! `cargo xtask tools`: installs the outside programs that the checks and tests use.
//!
//! Each tool gets a folder of its own, `.tools/NAME`, with its programs in `bin/`. The file
//! `installed` is written last, so an interrupted install counts as none.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::workspace::{output, root};

enum Registry {
    /// On the Python of this tool, or on `python3` where that cannot be installed.
    PyPi(&'static Tool),
    /// From PyPI by pip, which only the installer of the others needs.
    Pip,
    CondaForge,
}
use Registry::{CondaForge, Pip, PyPi};

/// A set of packages that are installed together.
pub struct Tool {
    pub name: &'static str,
    registry: Registry,
    packages: &'static [&'static str],
}

const fn tool(name: &'static str, registry: Registry, packages: &'static [&'static str]) -> Tool {
    Tool { name, registry, packages }
}

/// It installs a tool from PyPI with an eighth of pip's work.
const UV: &Tool = &tool("uv", Pip, &["uv==0.14.0"]);

// No one Python suits both the oldest ansible-core and the newest. These builds are optimised, which many
// a `python3` is not: Ansible takes a third less time on them.
const OLDER_PYTHON: &Tool = &tool("python-older", CondaForge, &["python=3.12"]);
const NEWER_PYTHON: &Tool = &tool("python-newer", CondaForge, &["python=3.13"]);

/// What the checks and the tests use.
pub const ALL: &[Tool] = &[
    tool("lint", PyPi(OLDER_PYTHON), &["ruff==0.17.8", "mypy==2.5.0"]),
    tool("shellcheck", CondaForge, &["shellcheck=0.11.0"]),
    tool("release-checks", CondaForge, &["cargo-deny=0.19.0", "actionlint=1.7.12"]),
    tool("moto", PyPi(OLDER_PYTHON), &["moto[server]==5.2.7"]),
    tool("ministack", PyPi(OLDER_PYTHON), &["ministack==1.5.33"]),
    tool("minio", CondaForge, &["minio-server=2025.01.20.14.49.07"]),
    tool("opentofu", CondaForge, &["opentofu=1.11.5"]),
    tool("kubernetes", CondaForge, &["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"]),
    tool("openssh", CondaForge, &["openssh=10.5p1", "nss_wrapper=1.1.16"]),
    tool("ansible-oldest", PyPi(OLDER_PYTHON), &["ansible-core==2.16.20"]),
    tool("ansible-newest", PyPi(NEWER_PYTHON), &["ansible-core==2.22.0", "ansible-lint==26.11.0"]),
    // Apart from the above, because the importer needs an older ansible-lint.
    tool("galaxy", PyPi(OLDER_PYTHON), &["galaxy-importer==0.4.44", "ansible-builder==3.2.0"]),
    // community.aws and amazon.aws, to compare with, and the AWS CLI, which the manual uses.
    tool("peer", PyPi(OLDER_PYTHON), &["ansible==12.3.0", "boto3==1.45.8", "awscli==1.46.3"]),
    tool("jq", CondaForge, &["jq=1.8.2"]),
];

/// What only building and trying the portable packages takes.
const FOR_PACKAGING: &[Tool] = &[
    tool("zig", PyPi(OLDER_PYTHON), &["cargo-zigbuild==0.24.1", "ziglang==0.15.2"]),
    tool("rust-source", CondaForge, &["rust=1.95.0", "rust-src=1.95.0"]),
    tool("bubblewrap", CondaForge, &["bubblewrap=0.11.1"]),
    tool("qemu", CondaForge, &["qemu-execve-aarch64=10.2.2"]),
];

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let mut wanted = Vec::new();
    while let Some(arg) = args.next()? {
        match arg {
            lexopt::Arg::Value(name) => wanted.push(named(&name.to_string_lossy())?),
            other => bail!(other.unexpected()),
        }
    }
    if wanted.is_empty() {
        wanted.extend(ALL);
    }
    install(wanted).map(drop)
}

/// The tool of this name.
pub fn named(name: &str) -> Result<&'static Tool> {
    let tools = || ALL.iter().chain(FOR_PACKAGING);
    tools().find(|tool| tool.name == name).with_context(|| {
        let names: Vec<_> = tools().map(|tool| tool.name).collect();
        format!("there is no tool named {name}; the tools are {}", names.join(", "))
    })
}

/// The path of a tool's program, or `None` when the tool is not installed.
pub fn program(tool: &str, program: &str) -> Result<Option<PathBuf>> {
    let tool = named(tool)?;
    Ok(tool.is_installed().then(|| tool.dir().join("bin").join(program)))
}

/// The path of a tool's program, which is installed first if need be.
pub fn required(tool: &str, program: &str) -> Result<PathBuf> {
    named(tool)?.required(program)
}

/// Installs whichever of `tools` are missing, and returns the names of those that could not be.
/// In CI, one that cannot be installed is a failure.
pub fn install(tools: impl IntoIterator<Item = &'static Tool>) -> Result<Vec<&'static str>> {
    let mut skipped = Vec::new();
    for tool in tools {
        if let Err(error) = tool.install() {
            eprintln!("skipped {}: {error:#}", tool.name);
            skipped.push(tool.name);
        }
    }
    let in_ci = env::var("CI").is_ok_and(|value| value == "true");
    ensure!(skipped.is_empty() || !in_ci, "CI=true, and these were not installed: {}", skipped.join(", "));
    Ok(skipped)
}

impl Tool {
    fn dir(&self) -> PathBuf {
        // Several checkouts may share one folder through a link.
        let tools = root().join(".tools");
        tools.canonicalize().unwrap_or(tools).join(self.name)
    }

    /// What `installed` holds. Installs have their own path built in, so a moved one is stale.
    fn stamp(&self) -> String {
        format!("{}\n{}\n", self.dir().display(), self.packages.join("\n"))
    }

    fn is_installed(&self) -> bool {
        fs::read_to_string(self.dir().join("installed")).is_ok_and(|stamp| stamp == self.stamp())
    }

    fn required(&self, program: &str) -> Result<PathBuf> {
        self.install().with_context(|| format!("cannot install {}", self.name))?;
        Ok(self.dir().join("bin").join(program))
    }

    fn install(&self) -> Result<()> {
        let dir = self.dir();
        fs::create_dir_all(root().join(".tools"))?;
        let lock = File::create(dir.with_extension("lock"))?;
        lock.lock()?;
        if self.is_installed() {
            return Ok(());
        }
        eprintln!("installing {} ({})", self.name, self.packages.join(", "));
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        match self.registry {
            PyPi(python) => uv_install(&dir, python, self.packages)?,
            Pip => {
                let install = ["-m", "pip", "install", "--quiet", "--no-input", "--target"];
                output(Command::new("python3").args(install).arg(&dir).args(self.packages))?;
            }
            CondaForge => conda_install(&dir, self.packages)?,
        }
        Ok(fs::write(dir.join("installed"), self.stamp())?)
    }
}

/// Makes `dir` a virtual environment with these packages.
fn uv_install(dir: &Path, python: &Tool, packages: &[&str]) -> Result<()> {
    let uv = UV.required("uv")?;
    let python = python.required("python").unwrap_or_else(|error| {
        eprintln!("using python3: {error:#}");
        "python3".into()
    });
    output(Command::new(&uv).args(["venv", "--quiet", "--python"]).arg(python).arg(dir))?;
    output(Command::new(&uv).args(["pip", "install", "--quiet", "--python"]).arg(dir).args(packages))
        .map(drop)
}

fn conda_install(dir: &Path, packages: &[&str]) -> Result<()> {
    let client = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find(|client| output(Command::new(client).arg("--version")).is_ok())
        .context("it comes from conda-forge, and none of micromamba, mamba and conda is on PATH")?;
    let create =
        ["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"];
    output(Command::new(client).args(create).arg(dir).args(packages)).map(drop)
}
