//! The four programs of a control plane, on loopback, in a temporary folder.

use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use tempfile::TempDir;

/// Generous, for a loaded machine.
const START_LIMIT: Duration = Duration::from_secs(240);

/// Runs a program beside a shell that kills their process group when standard input closes. So the program ends
/// with this process, even if that is killed.
const TETHER: &str = r#"exec 3<&0 </dev/null; (read -r _ <&3; kill -9 0) & exec "$@" 3<&-"#;

/// Removes a folder when standard input closes. Programs that are still ending can fail the first try.
const JANITOR: &str = r#"read -r _; rm -rf -- "$0" || { sleep 1; rm -rf -- "$0"; }"#;

const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,job,disruption,garbagecollector,\
    nodelifecycle,persistentvolume-binder,pvc-protection,pv-protection,clusterrole-aggregation";

/// etcd and an API server with RBAC, and the controllers if they are started. Dropping it ends them all.
pub struct Processes {
    /// Where the programs are installed.
    bin: PathBuf,
    children: Vec<(&'static str, Child)>,
    home: TempDir,
    pub port: u16,
    pub ca_pem: String,
    /// The bearer token of a member of `system:masters`.
    pub token: String,
}

impl Drop for Processes {
    fn drop(&mut self) {
        for (_, child) in self.children.iter_mut().rev() {
            // Waiting closes standard input first, which pulls the tether.
            let _ = child.wait();
        }
    }
}

/// A loopback port that nothing listens on.
pub fn free_port() -> u16 {
    // Below the range that the kernel hands out, so that no other test's connection or simulator
    // takes the port before the server has bound it.
    std::iter::repeat_with(|| fastrand::Rng::new().u16(10_000..32_000))
        .take(1000)
        .find(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok())
        .expect("a free loopback port")
}

/// Writes an API server's CA, its certificate for loopback and its key for service accounts. Returns the CA's PEM.
fn write_keys(home: &Path) -> Result<String, Box<dyn Error + Send + Sync>> {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "kubernetes");
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;
    let (key, accounts) = (KeyPair::generate()?, KeyPair::generate()?);
    let certificate =
        CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.signed_by(&key, &ca)?;
    fs::write(home.join("ca.pem"), ca.pem())?;
    fs::write(home.join("server.pem"), certificate.pem())?;
    fs::write(home.join("server.key"), key.serialize_pem())?;
    fs::write(home.join("accounts.key"), accounts.serialize_pem())?;
    fs::write(home.join("accounts.pub"), accounts.public_key_pem())?;
    Ok(ca.pem())
}

impl Processes {
    /// Starts etcd, and the API server with these `extra` flags. It returns before that listens.
    pub fn start(bin: &Path, extra: &[&str]) -> io::Result<Self> {
        let home = TempDir::new()?;
        let ca_pem = write_keys(home.path()).map_err(io::Error::other)?;
        let token = format!("{:032x}", fastrand::Rng::new().u128(..));
        fs::write(home.path().join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
        let bin = std::path::absolute(bin)?;
        let mut all = Processes { bin, children: vec![], home, port: free_port(), ca_pem, token };
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(all.home.path()).process_group(0);
        janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        all.children.push(("sh", janitor.spawn()?));

        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let flags = format!(
            "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=20 --election-timeout=100 \
             --listen-client-urls={clients} --advertise-client-urls={clients} --initial-cluster=default={peers} \
             --listen-peer-urls={peers} --initial-advertise-peer-urls={peers}"
        );
        all.spawn("etcd", &flags, &[])?;
        // An API server that finds no etcd pauses for a second or more.
        all.wait_until(|| std::net::TcpStream::connect(clients.trim_start_matches("http://")).is_ok())?;
        // Without those two admission plugins, pods need no service account and nodes are usable at once.
        let flags = format!(
            "--etcd-servers={clients} --secure-port={} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.100.0.0/24 --authorization-mode=RBAC \
             --token-auth-file=tokens.csv --tls-cert-file=server.pem --tls-private-key-file=server.key \
             --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key \
             --service-account-issuer=https://127.0.0.1 --enable-priority-and-fairness=false --profiling=false \
             --disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            all.port
        );
        all.spawn("kube-apiserver", &flags, extra)?;
        Ok(all)
    }

    /// Starts the controllers and the scheduler. They serve no port, and no node ever counts as silent.
    pub(super) fn start_controllers(&mut self) -> io::Result<()> {
        let cluster =
            json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "ca.pem"});
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "admin",
            "clusters": [{"name": "admin", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "admin", "context": {"cluster": "admin", "user": "admin"}}],
        });
        fs::write(self.home.path().join("admin.json"), kubeconfig.to_string())?;
        let shared = "--kubeconfig=admin.json --leader-elect=false --secure-port=0 --kube-api-qps=1000 --kube-api-burst=2000";
        let flags = format!(
            "{shared} --controllers={CONTROLLERS} --flex-volume-plugin-dir=flex --pvclaimbinder-sync-period=1s \
             --node-monitor-grace-period=24h --node-startup-grace-period=24h"
        );
        self.spawn("kube-controller-manager", &flags, &[])?;
        self.spawn("kube-scheduler", shared, &[])
    }

    fn spawn(&mut self, program: &'static str, flags: &str, extra: &[&str]) -> io::Result<()> {
        let home = self.home.path();
        let log = File::create(home.join(format!("{program}.log")))?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", TETHER, program]).arg(self.bin.join(program)).args(flags.split_whitespace());
        command.args(extra).env_clear().env("HOME", home).env("AWS_EC2_METADATA_DISABLED", "true");
        // One thread each, and collecting garbage less often, leave more of the machine to the other tests.
        command.env("GOMAXPROCS", "1").env("GOGC", "400").current_dir(home).process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(log.try_clone()?).stderr(log).spawn()?;
        self.children.push((program, child));
        Ok(())
    }

    /// The temporary folder, which has `ca.pem` and each program's log.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Waits until `ready` holds, and fails with a program's log if it ends.
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) -> io::Result<()> {
        let started = Instant::now();
        while !ready() {
            for (program, child) in &mut self.children {
                if let Some(status) = child.try_wait()? {
                    let log = fs::read_to_string(self.home.path().join(format!("{program}.log")))?;
                    let last: Vec<_> = log.lines().rev().take(10).collect();
                    return Err(io::Error::other(format!("{program} ended ({status}): {last:#?}")));
                }
            }
            if started.elapsed() > START_LIMIT {
                return Err(io::Error::other("the control plane did not get ready"));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }
}
