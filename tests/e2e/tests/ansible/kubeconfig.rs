//! A kubeconfig names a program, which must still be there after the collection is upgraded.

use std::fs;

use converge_e2e::{json, workspace_root};
use tempfile::TempDir;

use crate::ansible::bastion::Bastion;
use crate::ansible::controller::{Controller, log_in, platform_folder, succeed};

#[test]
fn one_that_the_first_release_wrote_still_logs_in() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    // On a local connection, 0.1.0 stored the path of the collection's binary, which an upgrade replaces.
    let program = platform_folder(&ansible.collection()).join("converge");
    let stored = workspace_root().join("tests/e2e/tests/compat/v0.1.0/stored/kubeconfig.yml");
    let text = fs::read_to_string(stored).unwrap();
    let text = text.replace("command: eks_kubeconfig", &format!("command: {}", json!(program)));
    assert_eq!(log_in(&ansible, &ansible.write("kubeconfig", text)), program);
}

#[test]
fn one_written_on_the_controller_never_points_into_the_cache() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    ansible.active_cluster("prod");
    let task = |path, home| json!({"converge.aws.eks_kubeconfig": {"name": "prod", "path": path}, "environment": {"HOME": home}});
    // A file stands in for the read-only home of an execution environment.
    let tasks = json!([task("usual", ansible.home()), task("homeless", ansible.write("a-file", ""))]);
    succeed(&mut ansible.local_play(&tasks, &json!({})));
    let copy = ansible.home().join(".local/share/converge/bin/eks_kubeconfig");
    assert_eq!(log_in(&ansible, &ansible.path("usual")), copy);
    let in_collection = platform_folder(&ansible.collection()).canonicalize().unwrap().join("converge");
    assert_eq!(log_in(&ansible, &ansible.path("homeless")), in_collection);
}

#[test]
fn one_written_over_ssh_outlives_the_cached_binary() {
    let Some(bastion) = Controller::new("ansible-newest").and_then(Bastion::start) else { return };
    // The host's home is in the system's temporary folder, from which no path is ever stored.
    let cache = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let task = json!({
        "converge.aws.eks_kubeconfig": {"name": "prod"}, "environment": {"XDG_CACHE_HOME": cache.path()},
    });
    succeed(&mut bastion.play(&["bastion"], &task, &json!({})));
    fs::remove_dir_all(cache.path().join("converge-ansible")).unwrap();
    let home = bastion.sshd.home();
    let program = log_in(&bastion.ansible, &home.join(".kube/config"));
    assert_eq!(program, home.join(".local/share/converge/bin/eks_kubeconfig"));
}
