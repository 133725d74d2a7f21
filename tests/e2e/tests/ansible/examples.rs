//! The playbooks of `playbooks-examples/`, from the installed tarball.

use std::fs;

use converge_e2e::{Op, json, programs};

use crate::controller::{
    Controller, assert_hides, assert_shows, changed_tasks, copy_folder, example, succeed,
};

on_both_cores!(state_bucket, the_life_of_a_platform, all_pass_check_mode_in_an_empty_account);

fn run(ansible: &Controller, name: &str, flags: &[&str]) -> String {
    let output =
        succeed(ansible.playbook(example(name), &json!({"output_dir": ansible.path("out")})).args(flags));
    assert_hides(&output, "DEPRECATION");
    output
}

/// In check mode, for real, and again. Returns what check mode printed.
#[track_caller]
fn converge(ansible: &Controller, name: &str) -> String {
    let before = ansible.writes();
    let plan = run(ansible, name, &["--check", "--diff"]);
    assert!(changed_tasks(&plan) > 0, "{plan}");
    assert_eq!(ansible.writes(), before, "check mode wrote:\n{plan}");

    let real = run(ansible, name, &[]);
    assert!(changed_tasks(&real) > 0, "{real}");
    assert!(ansible.is_idle(), "{name} left an operation running");
    assert_no_change(ansible, name);
    plan
}

#[track_caller]
fn assert_no_change(ansible: &Controller, name: &str) {
    let before = ansible.writes();
    let again = run(ansible, name, &[]);
    assert_eq!(changed_tasks(&again), 0, "{again}");
    assert_eq!(ansible.writes(), before, "{again}");
}

fn state_bucket(ansible: Controller) {
    converge(&ansible, "state-bucket.yml");
    assert!(ansible.snapshot()["buckets"].get("platform-state-123456789012").is_some());
    assert_eq!(
        fs::read_to_string(ansible.path("out/backend.tfbackend")).unwrap(),
        "key = \"platform/terraform.tfstate\"\nbucket = \"platform-state-123456789012\"\nencrypt = true\n\
         region = \"us-east-1\"\nuse_lockfile = true\n"
    );
}

fn the_life_of_a_platform(ansible: Controller) {
    converge(&ansible, "platform.yml");
    let cluster = ansible.cluster("platform").unwrap();
    assert_eq!(cluster["version"], "1.33");
    for role in ["platform-admin", "developer"] {
        let principal = format!("arn:aws:iam::123456789012:role/{role}");
        assert_eq!(ansible.access_policies("platform", &principal).len(), 1, "{role}");
    }
    assert_eq!(ansible.addon("platform", "coredns").unwrap()["status"], "ACTIVE");
    assert_eq!(ansible.pod_identity_associations("platform").len(), 1);
    let kubeconfig = || fs::read_to_string(ansible.path("out/kubeconfig")).unwrap();
    assert_shows(&kubeconfig(), cluster["endpoint"].as_str().unwrap());

    // The first profile stays in creation until the other two jobs have started.
    ansible.hold(Op::FargateCreate);
    std::thread::scope(|scope| {
        let playbook = scope.spawn(|| converge(&ansible, "parallel-profiles.yml"));
        let jobs = || fs::read_dir(ansible.path("async")).map_or(0, Iterator::count);
        ansible.wait_until("three jobs run", || jobs() >= 3 || playbook.is_finished());
        ansible.release(Op::FargateCreate);
    });
    for profile in ["jobs", "batch", "reports", "previews"] {
        assert_eq!(ansible.fargate_profile("platform", profile).unwrap()["status"], "ACTIVE");
    }

    let plan = converge(&ansible, "upgrade.yml");
    assert_shows(&plan, "+    \"version\": \"1.34\"");
    assert_eq!(ansible.cluster("platform").unwrap()["version"], "1.34");
    assert_eq!(ansible.nodegroup("platform", "system").unwrap()["version"], "1.34");
    assert_no_change(&ansible, "platform.yml");

    converge(&ansible, "teardown.yml");
    assert_eq!(ansible.cluster("platform"), None);
    assert_hides(&kubeconfig(), "platform");
}

fn all_pass_check_mode_in_an_empty_account(ansible: Controller) {
    let later = ["platform.yml", "parallel-profiles.yml", "upgrade.yml", "teardown.yml"].map(example);
    let mut playbook = ansible.tool("ansible-playbook");
    playbook.args(["--check", "--extra-vars", &json!({"output_dir": ansible.path("out")}).to_string()]);
    let output = succeed(playbook.arg(example("state-bucket.yml")).args(later));
    assert!(changed_tasks(&output) > 0, "{output}");
    assert_eq!(ansible.writes(), [""; 0]);
    assert!(!ansible.path("out").exists());
}

#[test]
fn ansible_lint_passes() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    let Some(lint) = programs::find("ansible-newest", "ansible-lint") else { return };
    // On a copy, because it leaves a cache in the folder.
    let project = ansible.path("project");
    copy_folder(&example("."), &project);
    fs::copy(ansible.collection().join("playbooks/redirect.yml"), project.join("redirect.yml")).unwrap();
    let flags = ["--offline", "--strict", "--nocolor", "--profile=production"];
    let output = succeed(ansible.command(lint).current_dir(project).args(flags));
    assert_shows(&output, "0 failure(s), 0 warning(s) in 7 files");
}
