//! Runs `converge-sim`, and makes commands that can reach it and no real AWS account.

use std::env;
use std::ffi::OsStr;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

/// A running simulator with an empty account. Dropping it stops it.
pub struct Simulator {
    child: Child,
    variables: Vec<(String, String)>,
    scratch: TempDir,
}

impl Simulator {
    /// Starts the simulator in `binaries` on a free port, with these flags, and waits until it is ready.
    /// A relative path in a flag, as in `--tls ca.pem`, is in [`Self::scratch`].
    pub fn start(binaries: &Path, flags: &[&str]) -> Result<Self> {
        let scratch = TempDir::new()?;
        let program = binaries.join("converge-sim");
        let child = Command::new(&program)
            .args(["--port", "0"])
            .args(flags)
            .current_dir(scratch.path())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?;
        let mut simulator = Self { child, variables: Vec::new(), scratch };
        simulator.read_variables()?;
        let url = simulator.url();
        ensure!(url.contains("://127.0.0.1:"), "the simulator's address `{url}` is not on loopback");
        Ok(simulator)
    }

    fn read_variables(&mut self) -> Result<()> {
        let stdout = self.child.stdout.as_mut().context("the simulator has no output")?;
        for line in BufReader::new(stdout).lines() {
            let line = line?;
            if line == "# ready" {
                return Ok(());
            }
            if let Some((name, value)) = line.strip_prefix("export ").and_then(|rest| rest.split_once('=')) {
                let quoted = value.strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
                let value = quoted.map_or_else(|| value.to_owned(), |value| value.replace(r"'\''", "'"));
                self.variables.push((name.to_owned(), value));
            }
        }
        bail!("the simulator ended before it was ready")
    }

    /// Where it listens.
    pub fn url(&self) -> &str {
        let endpoint = self.variables.iter().find(|(name, _)| name == "AWS_ENDPOINT_URL");
        endpoint.map_or("", |(_, url)| url)
    }

    /// A folder that lasts as long as the simulator.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// A command that has the simulator's endpoint and keys, and none of the user's AWS, proxy,
    /// Ansible or Kubernetes settings. It runs in [`Self::scratch`].
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.scratch()).stdin(Stdio::null());
        for (name, _) in env::vars_os() {
            let upper = name.to_string_lossy().to_uppercase();
            let prefixes = ["AWS_", "EC2_", "S3_", "ANSIBLE_", "REQUESTS_CA_"];
            if prefixes.iter().any(|prefix| upper.starts_with(prefix)) || upper.ends_with("_PROXY") {
                command.env_remove(name);
            }
        }
        for name in [
            "AWS_CONFIG_FILE",
            "AWS_SHARED_CREDENTIALS_FILE",
            "CONVERGE_LOCK_DIR",
            "KUBECONFIG",
            "XDG_DATA_HOME",
        ] {
            command.env(name, self.scratch().join(name.to_lowercase()));
        }
        // With it, Python would compile boto3 for every run, and a benchmark would count that against the peer.
        command.env_remove("PYTHONDONTWRITEBYTECODE");
        command.env("AWS_EC2_METADATA_DISABLED", "true").envs(self.variables.iter().cloned());
        command
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
