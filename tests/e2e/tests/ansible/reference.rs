//! The generated reference, as `ansible-doc` and the docs show it.

use converge_e2e::{Value, binary};

use crate::ansible::controller::{Controller, assert_hides, assert_shows, json_from, succeed};
use crate::ansible::dist;

on_both_cores!(ansible_doc_shows_every_module);

#[test]
fn generated_files_are_fresh() {
    succeed(dist::xtask("docs").arg("--check"));
}

fn ansible_doc_shows_every_module(ansible: Controller) {
    let modules = dist::modules();
    let names: Vec<_> = modules.iter().map(|module| format!("converge.aws.{module}")).collect();
    let listing = succeed(ansible.tool("ansible-doc").args(["--list", "converge.aws"]));
    let listed: Vec<_> = listing.lines().filter_map(|line| line.split_whitespace().next()).collect();
    assert!(names.iter().all(|name| listed.contains(&name.as_str())), "{listing}");
    assert_hides(&listing, "[WARNING]");

    let docs = json_from(ansible.tool("ansible-doc").arg("--json").args(&names));
    for (module, name) in modules.iter().zip(&names) {
        let schema = |args: &[&str]| json_from(ansible.command(binary(module)).args(args));
        let (arguments, result) = (schema(&["--schema"]), schema(&["--schema", "result"]));
        assert_eq!(keys(&docs[name]["doc"]["options"]), keys(&arguments["properties"]), "{name}");
        assert_eq!(keys(&docs[name]["return"]), keys(&result["properties"]), "{name}");
        let tasks: Vec<Value> = serde_saphyr::from_str(docs[name]["examples"].as_str().unwrap()).unwrap();
        let examples: Value = tasks.iter().map(|task| task[name].clone()).collect();
        assert_eq!(examples, arguments["examples"], "{name}");
    }

    let aliases = ["converge.aws.eks_fargate_profile", "converge.aws.aws_eks_cluster"];
    let pages = succeed(ansible.tool("ansible-doc").args(&names).args(aliases));
    assert_eq!(pages.matches("RETURN VALUES:").count(), names.len() + aliases.len(), "{pages}");
    assert_shows(&pages, "wait_for_endpoint");
    assert_hides(&pages, "[WARNING]");
}

fn keys(object: &Value) -> Vec<&String> {
    let mut keys: Vec<_> = object.as_object().expect("an object").keys().collect();
    keys.sort();
    keys
}
