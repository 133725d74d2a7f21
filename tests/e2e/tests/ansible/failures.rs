//! A task that cannot run fails with one sentence, and no traceback.

use std::{env, fs};

use converge_e2e::json;

use crate::ansible::controller::{Controller, assert_hides, assert_shows, fail, platform_folder};

on_both_cores!(a_bad_argument_gets_the_modules_sentence, a_host_without_a_binary_is_told_so);

fn failed_task(ansible: &Controller, arguments: &str, verbosity: &str) -> String {
    let play = format!(
        "[{{hosts: localhost, gather_facts: false, tasks: [converge.aws.eks_cluster: {arguments}]}}]"
    );
    let output = fail(ansible.playbook(ansible.write("bad.yml", play), &json!({})).arg(verbosity));
    assert_hides(&output, "Traceback");
    assert_hides(&output, "MODULE FAILURE");
    assert!(ansible.calls().is_empty(), "{output}");
    output
}

fn a_bad_argument_gets_the_modules_sentence(ansible: Controller) {
    let arguments = json!({"name": "prod", "subnet": ["a"]});
    let direct = ansible.run("eks_cluster", &arguments).failure("invalid_input");
    let output = failed_task(&ansible, &arguments.to_string(), "-vvvv");
    assert_shows(&output, &direct["msg"].to_string());
    assert_shows(&output, "subnets");
}

fn a_host_without_a_binary_is_told_so(mut ansible: Controller) {
    let platform = format!("{}_{}", env::consts::OS, env::consts::ARCH);
    let binaries = platform_folder(&ansible.use_own_collection());

    fs::write(binaries.join("oldest-glibc"), "2.999\n").unwrap();
    assert_shows(&failed_task(&ansible, "{name: prod}", "-v"), "converge.aws needs glibc 2.999 or later");

    fs::rename(&binaries, binaries.with_file_name("__freebsd_riscv64")).unwrap();
    let sentence = format!("converge.aws has no binary for {platform}, only for freebsd_riscv64");
    assert_shows(&failed_task(&ansible, "{name: prod}", "-v"), &sentence);
}
