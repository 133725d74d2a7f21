//! A task with nothing to do on a host that is reached over SSH: an sshd on loopback, behind a slow link.
//!
//! Both sides get Ansible's best settings, a shared connection and pipelining.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::playbook::{install_collection, time_no_ops, time_play};
use crate::rig::{Programs, Rig, cluster};
use crate::{relay, table};
use xtask::tools;
use xtask::workspace::output;

const MEGABITS_PER_SECOND: f64 = 50.0;

pub fn task(programs: &Programs) -> Result<()> {
    tools::install([tools::named("openssh")?])?;
    let sshd = tools::program("openssh", "sshd")?.context("OpenSSH is not installed")?;
    let rig = Rig::new(programs, 0.0001)?;
    install_collection(&rig)?;
    rig.prepare("eks_cluster", &cluster("bench"))?;
    let host = Host::start(&rig, &sshd)?;
    let flags = [inventory(&rig, &sshd, relay::start(host.port, MEGABITS_PER_SECOND * 1e6)?)?];

    let peers = json!({"community.aws.eks_cluster": cluster("bench")});
    let ours = json!({"converge.aws.eks_cluster": cluster("bench")});
    let mut uncached = ours.clone();
    uncached["vars"] = json!({"converge_cache_binary": false});
    // Opens the connection, and has Python compile what the peer imports.
    time_play(&rig, "bastion", &flags, vec![peers.clone()])?;
    let once = || time_play(&rig, "bastion", &flags, vec![ours.clone()]);
    let filling_the_cache = (once()? - once()?) * 1e3;
    let times = time_no_ops(&rig, "bastion", &flags, &[(peers, 6), (ours, 50), (uncached, 3)])?;

    let title = format!("A no-op task over SSH at {MEGABITS_PER_SECOND} Mbit/s");
    table(&title, &["Task", "ms", "Times faster than the peer"]);
    for (task, time) in [
        ("`community.aws.eks_cluster`", times[0]),
        ("`converge.aws.eks_cluster`", times[1]),
        ("the same, as a host's first task (one sample)", times[1] + filling_the_cache),
        ("the same, with `converge_cache_binary: false`", times[2]),
    ] {
        println!("| {task} | {time:.0} | {:.1} |", times[0] / time);
    }
    Ok(())
}

/// The flag for an inventory in which `bastion` is at this port.
fn inventory(rig: &Rig, sshd: &Path, port: u16) -> Result<String> {
    let scratch = rig.simulator.scratch();
    let client = format!(
        "-F none -o IdentitiesOnly=yes -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={} \
         -o ControlMaster=auto -o ControlPersist=60s",
        scratch.join("known_hosts").display()
    );
    let bastion = json!({
        "ansible_host": "127.0.0.1",
        "ansible_port": port,
        "ansible_user": "deploy",
        "ansible_private_key_file": scratch.join("client-key"),
        "ansible_ssh_executable": sshd.with_file_name("ssh"),
        "ansible_sftp_executable": sshd.with_file_name("sftp"),
        "ansible_ssh_args": client,
        "ansible_control_path_dir": scratch.join("control"),
        "ansible_remote_tmp": scratch.join("remote-tmp"),
        "ansible_python_interpreter": rig.programs.python,
    });
    Ok(format!("--inventory={}", rig.file(&json!({"all": {"hosts": {"bastion": bastion}}}))?.display()))
}

/// An sshd whose one account, `deploy`, is this user with another home and the simulator's
/// variables. Dropping it stops it.
struct Host {
    sshd: Child,
    port: u16,
}

impl Host {
    fn start(rig: &Rig, program: &Path) -> Result<Self> {
        let scratch = rig.simulator.scratch();
        for key in ["host-key", "client-key"] {
            let mut keygen = rig.simulator.command(program.with_file_name("ssh-keygen"));
            output(keygen.args(["-q", "-t", "ed25519", "-N", "", "-f", key]))?;
        }
        let (uid, gid) = scratch.metadata().map(|own| (own.uid(), own.gid()))?;
        if uid == 0 {
            // Run by root, sshd insists on this empty folder to confine itself to.
            fs::create_dir_all("/var/empty")?;
        }
        let home = scratch.display();
        let accounts = format!("deploy:*:{uid}:{gid}::{home}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n");
        fs::write(scratch.join("passwd"), accounts)?;
        fs::write(scratch.join("group"), format!("deploy:*:{gid}:\n"))?;

        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let reaching_the_simulator = rig.simulator.command(program);
        let variables: Vec<_> = reaching_the_simulator
            .get_envs()
            .filter_map(|(name, value)| Some(format!("\"{}={}\"", name.display(), value?.display())))
            .collect();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}/host-key\nAuthorizedKeysFile {home}/client-key.pub\n\
             StrictModes no\nPidFile none\nAuthenticationMethods publickey\nSubsystem sftp internal-sftp\n\
             SetEnv {}\n",
            variables.join(" ")
        );
        fs::write(scratch.join("sshd_config"), config)?;
        let sshd = Command::new(program)
            .args(["-D", "-e", "-f"])
            .arg(scratch.join("sshd_config"))
            .env("LD_PRELOAD", program.with_file_name("../lib/libnss_wrapper.so"))
            .env("NSS_WRAPPER_PASSWD", scratch.join("passwd"))
            .env("NSS_WRAPPER_GROUP", scratch.join("group"))
            .stderr(File::create(scratch.join("sshd.log"))?)
            .spawn()?;

        let mut host = Self { sshd, port };
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            if host.sshd.try_wait()?.is_some() {
                bail!("sshd did not start: {}", fs::read_to_string(scratch.join("sshd.log"))?);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(host)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let _ = self.sshd.kill();
        let _ = self.sshd.wait();
    }
}
