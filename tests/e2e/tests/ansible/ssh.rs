//! The copy-to-host path, over a real SSH connection to an sshd on loopback.

use std::fs;
use std::path::Path;

use converge_e2e::programs::{self, Server};
use converge_e2e::{Value, json, network};
use rustix::process::{getgid, getuid};

use crate::controller::{Controller, assert_hides, assert_shows, succeed, test_playbook};

on_both_cores!(modules_run_on_a_host_without_python);

fn modules_run_on_a_host_without_python(mut ansible: Controller) {
    let Some(program) = programs::find("openssh", "sshd") else { return };
    ansible.put_on_path(&program);
    let sshd = start_sshd(&ansible, &program);
    ansible.active_cluster("prod");

    let client = format!(
        "-F none -o IdentitiesOnly=yes -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile={} \
         -o ControlMaster=auto -o ControlPersist=3s",
        ansible.path("known_hosts").display()
    );
    let host = json!({
        "ansible_connection": "ssh",
        "ansible_host": "127.0.0.1",
        "ansible_port": sshd.port(),
        "ansible_user": "deploy",
        "ansible_private_key_file": ansible.path("client-key"),
        "ansible_ssh_args": client,
        "ansible_python_interpreter": "/no/python/here",
    });
    let inventory = ansible.write("inventory.json", json!({"all": {"hosts": {"bastion": host}}}).to_string());
    let variables = json!({
        "key": network::ACCESS_KEY,
        "secret": network::SECRET_KEY,
        "python": programs::find("ansible-newest", "python"),
    });
    let mut playbook = ansible.playbook(test_playbook("ssh.yml"), &variables);
    let output = succeed(playbook.args(["-vvvv", "--diff", "--inventory"]).arg(inventory));
    assert_shows(&output, "AnsiballZ_eks_cluster");
    assert_shows(&output, "+        \"From\": \"bastion\"");
    assert_hides(&output, network::SECRET_KEY);
    assert_shows(&sshd.log(), "Accepted publickey for deploy");
    assert_eq!(ansible.cluster("prod").unwrap()["tags"], json!({"From": "bastion", "Background": "yes"}));
    assert_eq!(ansible.writes(), ["TagResource", "TagResource"]);
    ansible.wait_until("Ansible's copies are removed", || {
        fs::read_dir(ansible.path("remote-tmp")).unwrap().next().is_none()
    });

    // The kubeconfig is in the host's home, and its command outlives the copy that wrote it.
    let kubeconfig: Value =
        serde_saphyr::from_str(&fs::read_to_string(sshd.home().join(".kube/config")).unwrap()).unwrap();
    let exec = &kubeconfig["users"][0]["user"]["exec"];
    let arguments = exec["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    assert_shows(&succeed(ansible.command(exec["command"].as_str().unwrap()).args(arguments)), "k8s-aws-v1.");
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
