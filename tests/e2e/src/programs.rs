//! The outside programs that tests run: finding them in `.tools/`, and starting the servers.
//!
//! `cargo xtask tools` installs them. Everything here returns `None` when its program is missing,
//! so a test begins `let Some(moto) = programs::moto() else { return };`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use converge_sim::Sim;
pub use converge_sim::kube::free_port;
use converge_sim::kube::{ControlPlane, Processes, RealCluster};
use tempfile::TempDir;

/// Generous, because a loaded machine can take a minute to start a Python server.
const START_LIMIT: Duration = Duration::from_secs(240);

/// The only keys that [`minio`] accepts.
pub const MINIO_ACCESS_KEY: &str = "converge-test";
pub const MINIO_SECRET_KEY: &str = "converge-test-secret";

/// A program of one of the tools that `xtask/src/tools.rs` lists, such as `("opentofu", "tofu")`.
/// A missing one is reported as skipped, and is a failure when `CI=true`.
pub fn find(tool: &str, program: &str) -> Option<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the checkout");
    let dir = root.join(".tools").join(tool);
    if dir.join("installed").exists() {
        let path = dir.join("bin").join(program);
        assert!(path.exists(), "the tool {tool} has no program {program}");
        return Some(path);
    }
    let missing = format!("{program} is not installed; run `cargo xtask tools {tool}`");
    assert!(!std::env::var("CI").is_ok_and(|value| value == "true"), "{missing}");
    // Not `eprintln!`, which the test runner hides for a test that passes.
    let test = std::thread::current();
    let _ = writeln!(std::io::stderr(), "skipped {}: {missing}", test.name().unwrap_or("a test"));
    None
}

/// OpenTofu.
pub fn tofu() -> Option<PathBuf> {
    find("opentofu", "tofu")
}

/// kubectl.
pub fn kubectl() -> Option<PathBuf> {
    find("kubernetes", "kubectl")
}

/// A Python that can import boto3, botocore and Ansible's AWS collections.
pub fn python_with_boto() -> Option<PathBuf> {
    find("peer", "python")
}

/// A command that sees nothing of the user's: no variable, and `home` for its files.
pub fn isolated(program: &Path, home: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().current_dir(home).stdin(Stdio::null());
    command.env("HOME", home).env("TMPDIR", home).env("PATH", "/usr/bin:/bin").env("LC_ALL", "C.UTF-8");
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("PYTHONPATH", python_path());
    command
}

/// The `PYTHONPATH` of every program that a test starts. Its `sitecustomize.py` makes Python quicker.
pub(crate) fn python_path() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("python")
}

/// The real control plane that this process's tests share. Keep it to run several cases on it in turn.
pub fn control_plane() -> Option<Arc<ControlPlane>> {
    let program = find("kubernetes", "kube-apiserver")?;
    Some(ControlPlane::shared(program.parent()?).unwrap_or_else(|error| panic!("{error}")))
}

/// Waits for a turn on the [`control_plane`], and puts it behind the endpoint of a cluster that exists.
pub fn real_cluster(sim: &Sim, cluster: &str) -> Option<RealCluster> {
    Some(control_plane()?.attach(sim, cluster))
}

/// A server process on loopback with a private folder. Dropping it stops it.
pub struct Server {
    child: Child,
    port: u16,
    home: TempDir,
}

impl Server {
    /// Starts `program` and returns at once. `configure` gets its command, its port and its folder.
    pub fn spawn(program: &Path, configure: impl FnOnce(&mut Command, u16, &Path)) -> Self {
        let home = TempDir::new().expect("a temporary folder");
        let port = free_port();
        let log = File::create(home.path().join("server.log")).expect("a log file");
        let mut command = isolated(program, home.path());
        command.stdout(log.try_clone().expect("the log file")).stderr(log);
        configure(&mut command, port, home.path());
        let child = command.spawn().unwrap_or_else(|error| panic!("{}: {error}", program.display()));
        Self { child, port, home }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The server's private folder.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// What the server has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.home().join("server.log")).unwrap_or_default()).into_owned()
    }

    /// Waits until `ready` holds, and fails with the server's log if it exits or never gets there.
    pub fn wait_until(&mut self, mut ready: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        while !ready(self) {
            if let Some(status) = self.child.try_wait().expect("the server's status") {
                panic!("the server ended ({status}):\n{}", self.log());
            }
            assert!(started.elapsed() < START_LIMIT, "the server is not ready:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn ready_at(mut self, path: &str) -> Self {
        self.wait_until(|server| server.answers(path).unwrap_or(false));
        self
    }

    fn answers(&self, path: &str) -> std::io::Result<bool> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        let host = format!("127.0.0.1:{}", self.port);
        stream.write_all(
            format!("GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n").as_bytes(),
        )?;
        let mut status_line = [0; 12];
        stream.read_exact(&mut status_line)?;
        Ok(status_line.ends_with(b" 200"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// moto, ready. It takes any keys. The cluster endpoints that it returns are made-up public names:
/// never probe them.
pub fn moto() -> Option<Server> {
    moto_with(&[])
}

/// [`moto`] with AWS's own managed policies, which take it some seconds to load.
pub fn moto_with_aws_policies() -> Option<Server> {
    moto_with(&[("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")])
}

fn moto_with(variables: &[(&str, &str)]) -> Option<Server> {
    let server = Server::spawn(&find("moto", "moto_server")?, |command, port, _| {
        command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        command.envs(variables.iter().copied());
    });
    // Listing buckets also makes moto load its services, which can outlast a module's request timeout.
    Some(server.ready_at("/"))
}

/// ministack, ready. It takes any keys. Never probe the cluster endpoints that it returns.
pub fn ministack() -> Option<Server> {
    let server = Server::spawn(&find("ministack", "ministack")?, |command, port, _| {
        command.env("GATEWAY_PORT", port.to_string());
        // Without these it also listens on other ports and interfaces.
        command.envs([("BIND_HOST", "127.0.0.1"), ("SFTP_ENABLED", "0"), ("IOT_MTLS_ENABLED", "0")]);
    });
    Some(server.ready_at("/_ministack/health"))
}

/// MinIO, ready. It takes [`MINIO_ACCESS_KEY`] and [`MINIO_SECRET_KEY`].
pub fn minio() -> Option<Server> {
    let server = Server::spawn(&find("minio", "minio")?, |command, port, home| {
        command.args(["server", "--quiet", "--address", &format!("127.0.0.1:{port}")]).arg(home.join("data"));
        command.envs([("MINIO_ROOT_USER", MINIO_ACCESS_KEY), ("MINIO_ROOT_PASSWORD", MINIO_SECRET_KEY)]);
        command.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]);
    });
    Some(server.ready_at("/minio/health/cluster"))
}

/// A real kube-apiserver on etcd, with no controllers, that callers reach directly. Dropping it stops both.
pub struct KubeApiserver {
    processes: Processes,
    kubectl: PathBuf,
}

impl KubeApiserver {
    /// Starts it with these extra flags, and waits until it is ready.
    pub fn start(flags: &[&str]) -> Option<Self> {
        let mut apiserver = Self::spawn(flags)?;
        let (mut probe, port) = (apiserver.admin_kubectl(), apiserver.processes.port);
        probe.args(["get", "--raw=/readyz"]);
        let is_ready = || {
            TcpStream::connect(("127.0.0.1", port)).is_ok()
                && probe.output().is_ok_and(|output| output.status.success())
        };
        apiserver.processes.wait_until(is_ready).unwrap_or_else(|error| panic!("{error}"));
        Some(apiserver)
    }

    /// Starts it with these extra flags, and returns before it listens, so that a waiter can be
    /// watched through its start.
    pub fn spawn(flags: &[&str]) -> Option<Self> {
        let kubectl = kubectl()?;
        let processes = Processes::start(kubectl.parent()?, flags).unwrap_or_else(|error| panic!("{error}"));
        Some(Self { processes, kubectl })
    }

    /// `https://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.processes.port)
    }

    /// The certificate of the CA that signed the server's.
    pub fn ca_pem(&self) -> &str {
        &self.processes.ca_pem
    }

    /// A kubectl command that reaches this server as an administrator.
    pub fn admin_kubectl(&self) -> Command {
        let mut command = isolated(&self.kubectl, self.processes.home());
        command.args(["--server", &self.url(), "--certificate-authority=ca.pem"]);
        command.args(["--token", &self.processes.token]);
        command
    }

    /// What the server has printed so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.processes.home().join("kube-apiserver.log")).unwrap_or_default()
    }
}
