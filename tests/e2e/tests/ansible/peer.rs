//! One playbook, written for community.aws, run with it and with `converge.aws`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use converge_e2e::{Op, Value, json, programs};

use crate::ansible::controller::{
    Controller, assert_shows, changed_tasks, copy_folder, fail, json_from, succeed, test_playbook,
};

const MODULES: [&str; 3] = ["eks_cluster", "eks_fargate_profile", "eks_nodegroup"];

/// What AWS makes up anew for each resource.
const GENERATED: [&str; 7] = [
    "created_at",
    "modified_at",
    "endpoint",
    "certificate_authority",
    "fargate_profile_arn",
    "nodegroup_arn",
    "resources",
];

fn controller() -> Option<Controller> {
    let ansible = Controller::new("peer")?;
    // community.aws sleeps for 20 seconds whenever its first poll comes too early.
    for operation in [Op::ClusterCreate, Op::FargateCreate, Op::NodegroupCreate] {
        ansible.set_duration(operation, Duration::ZERO);
    }
    Some(ansible)
}

/// The playbook with only the collection's name changed.
fn renamed(ansible: &Controller) -> PathBuf {
    let text = fs::read_to_string(test_playbook("community.yml")).unwrap();
    ansible.write("renamed.yml", text.replace("community.aws.", "converge.aws."))
}

fn registered(ansible: &Controller, playbook: &Path) -> Value {
    let file = ansible.path("results.json");
    succeed(&mut ansible.playbook(playbook, &json!({"results_file": file})));
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// For each module, the result keys that community.aws documents, as its results spell them.
fn documented_keys(ansible: &Controller) -> [Vec<String>; 3] {
    let names = MODULES.map(|module| format!("community.aws.{module}"));
    let docs = json_from(ansible.tool("ansible-doc").arg("--json").args(&names));
    names.map(|name| {
        let keys = docs[name]["return"].as_object().unwrap().keys();
        keys.map(|key| key.replace("diskSize", "disk_size")).chain(["changed".into()]).collect()
    })
}

/// Puts back the one tag key of the playbook that community.aws rewrites.
fn with_true_tag_keys(mut theirs: Value) -> Value {
    let tags = theirs["eks_fargate_profile"]["tags"].as_object_mut().unwrap();
    let value = tags.remove("cost_center").expect("community.aws rewrites tag keys");
    tags.insert("costCenter".into(), value);
    theirs
}

/// With every list sorted: EKS promises no order, and two clusters need not agree on one. Nor do they
/// share the security group that EKS makes for each, so only its presence is kept.
fn unordered(value: &Value) -> Value {
    match value {
        Value::Object(members) => {
            let comparable = |key: &str, member: &Value| match key {
                "cluster_security_group_id" => member.is_string().into(),
                _ => unordered(member),
            };
            members.iter().map(|(key, member)| (key, comparable(key, member))).collect()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(unordered).collect();
            items.sort_by_key(Value::to_string);
            items.into()
        }
        other => other.clone(),
    }
}

#[test]
fn both_register_the_same_values() {
    let (Some(first), Some(second)) = (controller(), controller()) else { return };
    let community = test_playbook("community.yml");
    let keys = documented_keys(&first);
    let compare = |theirs: &Value, ours: &Value, same_resources: bool| {
        for (module, keys) in MODULES.iter().zip(&keys) {
            assert_eq!(ours[module]["converged"], true, "{module} is not ours");
            assert!(theirs[module].get("converged").is_none(), "{module} is not community.aws's");
            for key in keys {
                let (theirs, ours) = (theirs[module].get(key), ours[module].get(key));
                if same_resources {
                    assert_eq!(theirs, ours, "{module}: {key}");
                } else if !GENERATED.contains(&key.as_str()) {
                    assert_eq!(theirs.map(unordered), ours.map(unordered), "{module}: {key}");
                } else {
                    assert_eq!(theirs.map(Value::is_null), ours.map(Value::is_null), "{module}: {key}");
                }
            }
        }
    };

    // Each creates the three resources in an empty account.
    let theirs = with_true_tag_keys(registered(&first, &community));
    compare(&theirs, &registered(&second, &renamed(&second)), false);

    // The day of the switch: ours finds what community.aws made, and has nothing to do.
    let mut theirs = with_true_tag_keys(registered(&first, &community));
    let writes = first.writes();
    let ours = registered(&first, &renamed(&first));
    assert_eq!(first.writes(), writes);
    // community.aws may report a change on every run, for the key that it rewrote.
    MODULES.iter().for_each(|module| theirs[module]["changed"] = json!(false));
    compare(&theirs, &ours, true);
}

#[test]
fn a_redirect_switches_a_playbook_without_an_edit() {
    let (Some(ansible), Some(python)) = (controller(), programs::python_with_boto()) else { return };
    let site = "import ansible_collections as c; print(list(c.__path__)[0], end='')";
    let installed = PathBuf::from(succeed(ansible.command(python).args(["-c", site])));
    copy_folder(
        &installed.join("community/aws"),
        &ansible.path("collections/ansible_collections/community/aws"),
    );

    let redirect = |path: &str| ansible.playbook("converge.aws.redirect", &json!({"collections_path": path}));
    assert_shows(&fail(&mut redirect("elsewhere")), "Pass -e collections_path=PATH");
    assert_eq!(changed_tasks(&succeed(&mut redirect("collections"))), 1);
    assert_eq!(changed_tasks(&succeed(&mut redirect("collections"))), 0);

    // Beside the copy, which Ansible then prefers to the community.aws that it came with.
    let playbook = ansible.write("site.yml", fs::read(test_playbook("community.yml")).unwrap());
    let results = registered(&ansible, &playbook);
    for module in MODULES {
        assert_eq!(results[module]["converged"], true, "{module} is not ours: {results}");
    }
    assert!(ansible.in_region("eu-west-1").nodegroup("prod", "workers").is_some());
    let another_module = ["--playbook-dir=.", "community.aws.sqs_queue"];
    assert_shows(&succeed(ansible.tool("ansible-doc").args(another_module)), "visibility_timeout");
}
