//! The action plugin on a local connection: Ansible's keywords, defaults and kinds of value.

use std::fs;

use converge_e2e::{json, network};

use crate::ansible::controller::{Controller, assert_hides, assert_shows, succeed, test_playbook};

on_both_cores!(task_keywords, module_defaults, vault_values_and_secrets, in_place_unless_async);

fn task_keywords(ansible: Controller) {
    ansible.active_cluster("prod");
    ansible.in_region("eu-west-1").active_cluster("europe");
    let output = succeed(ansible.playbook(test_playbook("keywords.yml"), &json!({})).arg("--diff"));
    assert_shows(&output, "tags.Stage: (none) -> \"planned\"");
    assert_shows(&output, "[WARNING]: `validate_certs: false` has no effect");
    assert_hides(&output, "hidden-by-no-log");
    assert_eq!(
        ansible.cluster("prod").unwrap()["tags"],
        json!({
            "Expires": "2027-01-31", "Count": "3", "Public": "true", "Owner": "Zoë's team",
            "first": "loop", "second": "loop", "Background": "yes", "Quiet": "hidden-by-no-log",
        })
    );
}

fn module_defaults(ansible: Controller) {
    for region in ["us-east-1", "eu-west-1", "eu-west-2", "eu-west-3", "eu-north-1"] {
        ansible.in_region(region).active_cluster("prod");
    }
    succeed(&mut ansible.playbook(test_playbook("defaults.yml"), &json!({})));
    let regions: Vec<_> = ansible.calls_to("DescribeCluster").into_iter().map(|call| call.region).collect();
    assert_eq!(
        regions,
        ["eu-west-1", "eu-west-1", "eu-west-2", "eu-west-3", "eu-west-1", "eu-north-1", "us-east-1"]
    );
}

fn vault_values_and_secrets(ansible: Controller) {
    const KEY: &str = "AKIAFROMTHEVAULT0000";
    const SECRETS: [(&str, &str); 2] =
        [("secret", "very-secret-key-value"), ("token", "very-secret-token-value")];
    ansible.add_key(KEY, network::USER_ARN);
    ansible.active_cluster("prod");
    let password = format!("--vault-password-file={}", ansible.write("password", "open sesame").display());
    let mut playbook = fs::read_to_string(test_playbook("secrets.yml")).unwrap();
    for (name, value) in [("key", KEY), SECRETS[0], SECRETS[1]] {
        let output =
            ansible.tool("ansible-vault").args(["encrypt_string", &password, value]).output().unwrap();
        let inline = String::from_utf8(output.stdout).unwrap().trim_end().replace('\n', "\n    ");
        playbook = playbook.replace(&format!("VAULTED_{name}"), &inline);
    }
    let playbook = ansible.write("secrets.yml", playbook);

    let mut command = ansible.playbook(playbook, &json!({}));
    let output = succeed(command.args([&password, "-vvvv", "--diff"]).env("CONVERGE_LOG", "trace"));
    for (_, secret) in SECRETS {
        assert_hides(&output, secret);
    }
    let calls = ansible.calls();
    assert!(
        calls.len() >= 3 && calls.iter().all(|call| call.access_key.as_deref() == Some(KEY)),
        "{calls:?}"
    );
}

fn in_place_unless_async(ansible: Controller) {
    ansible.active_cluster("prod");
    let task = |flags: &[&str]| {
        let call = [
            "localhost",
            "-vvv",
            "-m",
            "converge.aws.eks_cluster",
            "-a",
            "name=prod wait=yes wait_timeout=60",
        ];
        let output = succeed(ansible.tool("ansible").args(call).args(flags));
        assert_shows(&output, "cluster/prod");
        output
    };
    assert_hides(&task(&[]), " PUT ");
    assert_shows(&task(&["--background=120", "--poll=1"]), "AnsiballZ_eks_cluster");
}
