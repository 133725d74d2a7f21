//! Ansible's keywords over SSH, from the cached binary and from a copy.

use converge_e2e::{Value, json, network};

use crate::ansible::bastion::{Bastion, python};
use crate::ansible::controller::{Controller, assert_hides, assert_shows, log_in, succeed, test_playbook};

on_both_cores!(cached_modules_need_no_python, copied_modules_need_no_python, text_reaches_the_host_as_text);

fn cached_modules_need_no_python(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    assert_hides(&run_playbook(&bastion, &json!({})), "AnsiballZ_eks_cluster");
}

fn copied_modules_need_no_python(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    let output = run_playbook(&bastion, &json!({"converge_cache_binary": "{{ 'no' }}"}));
    assert_shows(&output, "AnsiballZ_eks_cluster");
    assert!(!bastion.cache().exists());
}

fn run_playbook(bastion: &Bastion, host_variables: &Value) -> String {
    let Bastion { ansible, sshd } = bastion;
    let variables = json!({"key": network::ACCESS_KEY, "secret": network::SECRET_KEY, "python": python()});
    let mut playbook = ansible.playbook(test_playbook("ssh.yml"), &variables);
    let output =
        succeed(playbook.args(["-vvvv", "--diff", &bastion.inventory(&["bastion"], host_variables)]));
    assert_shows(&output, "tags.From: (none) -> \"bastion\"");
    assert_hides(&output, network::SECRET_KEY);
    assert_shows(&sshd.log(), "Accepted publickey for deploy");
    assert_eq!(ansible.cluster("prod").unwrap()["tags"], json!({"From": "bastion", "Background": "yes"}));
    assert_eq!(ansible.writes(), ["TagResource", "TagResource"]);
    bastion.wait_until_tidy();
    log_in(ansible, &sshd.home().join(".kube/config"));
    output
}

fn text_reaches_the_host_as_text(ansible: Controller) {
    const AWKWARD: &str = "it's \"$(touch ran)\" `touch ran` \\n %s é";
    let Some(bastion) = Bastion::start(ansible) else { return };
    let home = bastion.sshd.home();
    let task = json!({
        "converge.aws.eks_kubeconfig": {"name": "prod", "path": home.join(AWKWARD)},
        "environment": {"XDG_CACHE_HOME": home.join(format!("cache {AWKWARD}")), "UNUSED": "a\nb"},
    });
    assert_hides(&succeed(&mut bastion.play(&["bastion"], &task, &json!({}))), "AnsiballZ_eks_kubeconfig");
    log_in(&bastion.ansible, &home.join(AWKWARD));
    assert!(home.join(format!("cache {AWKWARD}/converge-ansible")).is_dir() && !home.join("ran").exists());
}
