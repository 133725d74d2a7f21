//! A host that Ansible reaches over a real SSH connection, to an sshd on loopback.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use converge_e2e::programs::{self, Server};
use converge_e2e::{Value, json, merged, network};
use rustix::process::{getgid, getuid};

use crate::ansible::controller::{Controller, succeed};

pub struct Bastion {
    pub sshd: Server,
    pub ansible: Controller,
}

impl Bastion {
    /// With the cluster `prod` in the simulator, or `None` if OpenSSH is not installed.
    pub fn start(mut ansible: Controller) -> Option<Self> {
        let program = programs::find("openssh", "sshd")?;
        ansible.put_on_path(&program);
        ansible.active_cluster("prod");
        Some(Self { sshd: start_sshd(&ansible, &program), ansible })
    }

    /// The flag for an inventory in which each of these names is this host, with these further variables.
    pub fn inventory(&self, names: &[&str], variables: &Value) -> String {
        let client = format!(
            "-F none -o IdentitiesOnly=yes -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={} \
             -o ControlMaster=auto -o ControlPersist=3s -o Ciphers=aes128-gcm@openssh.com",
            self.ansible.path("known_hosts").display()
        );
        let connection = json!({
            "ansible_connection": "ssh",
            "ansible_host": "127.0.0.1",
            "ansible_port": self.sshd.port(),
            "ansible_user": "deploy",
            "ansible_private_key_file": self.ansible.path("client-key"),
            "ansible_ssh_args": client,
            "ansible_control_path_dir": self.ansible.path("control"),
            "ansible_python_interpreter": "/no/python/here",
        });
        let hosts: Value = names.iter().map(|name| (*name, merged(&connection, variables))).collect();
        let file = self.ansible.write("inventory.json", json!({"all": {"hosts": hosts}}).to_string());
        format!("--inventory={}", file.display())
    }

    /// A verbose playbook of one task, which has keys and a region, for the host under each of these names.
    pub fn play(&self, names: &[&str], task: &Value, variables: &Value) -> Command {
        let defaults = json!({
            "region": "us-east-1", "access_key": network::ACCESS_KEY, "secret_key": network::SECRET_KEY,
        });
        let play = json!([{
            "hosts": "all", "gather_facts": false, "module_defaults": {"group/aws": defaults}, "tasks": [task],
        }]);
        let mut command = self.ansible.playbook(self.ansible.write("play.yml", play.to_string()), &json!({}));
        command.arg("-vvv").arg(self.inventory(names, variables));
        command
    }

    /// The folder of the login user's cached binaries.
    pub fn cache(&self) -> PathBuf {
        self.sshd.home().join(".cache/converge-ansible")
    }

    pub fn wait_until_tidy(&self) {
        self.ansible.wait_until("Ansible's temporary files are removed", || {
            fs::read_dir(self.ansible.path("remote-tmp")).into_iter().flatten().next().is_none()
        });
    }
}

/// For Ansible's job wrapper, which is all that needs one on the host.
pub fn python() -> Option<PathBuf> {
    programs::find("ansible-oldest", "python")
}

/// An sshd with one account, `deploy`, which is the test's own user under another name and with
/// another home. Its sessions have the simulator's endpoint, and no keys and no region.
fn start_sshd(ansible: &Controller, program: &Path) -> Server {
    for key in ["host-key", "client-key"] {
        succeed(ansible.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", key]));
    }
    if getuid().is_root() {
        // Run by root, sshd insists on this empty folder to confine itself to.
        fs::create_dir_all("/var/empty").unwrap();
    }
    let (uid, gid) = (getuid().as_raw(), getgid().as_raw());
    let mut sshd = Server::spawn(program, |command, port, home| {
        let accounts =
            format!("deploy:*:{uid}:{gid}::{}:/bin/sh\nsshd:*:65534:65534::/:/bin/false\n", home.display());
        command.env("LD_PRELOAD", program.ancestors().nth(2).unwrap().join("lib/libnss_wrapper.so"));
        command.env("NSS_WRAPPER_PASSWD", ansible.write("passwd", accounts));
        command.env("NSS_WRAPPER_GROUP", ansible.write("group", format!("deploy:*:{gid}:\n")));
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile {}\nStrictModes no\nPidFile none\n\
             AuthenticationMethods publickey\nSubsystem sftp internal-sftp\n\
             SetEnv AWS_ENDPOINT_URL={} AWS_EC2_METADATA_DISABLED=true\n",
            ansible.path("host-key").display(),
            ansible.path("client-key.pub").display(),
            ansible.url(),
        );
        command.args(["-D", "-e", "-f"]).arg(ansible.write("sshd_config", config));
    });
    sshd.wait_until(|server| server.log().contains("Server listening"));
    sshd
}
