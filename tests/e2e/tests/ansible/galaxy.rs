//! The collection as Ansible Galaxy imports it, and as ansible-builder puts it into an image.

use std::fs;

use converge_e2e::Value;

use crate::ansible::controller::{Controller, assert_hides, assert_shows, succeed};
use crate::ansible::dist::{self, REPOSITORY};

#[test]
fn galaxys_importer_accepts_the_collection() {
    let Some(ansible) = Controller::new("galaxy") else { return };
    let mut importer = ansible.tool("python");
    importer.args(["-m", "galaxy_importer.main"]).arg(dist::tarball());
    // It must read the tarball alone, and not the installed copy.
    let output = succeed(importer.env_remove("ANSIBLE_COLLECTIONS_PATH"));
    assert_shows(&output, "Importer processing completed successfully");
    // It warns of a missing changelog, and of whatever ansible-lint finds.
    assert_hides(&output, "WARNING");
    assert_hides(&output, "ERROR");

    let result: Value =
        serde_json::from_slice(&fs::read(ansible.path("importer_result.json")).unwrap()).unwrap();
    assert_eq!(result["metadata"]["repository"], REPOSITORY);
    let contents = result["contents"].as_array().unwrap().iter();
    let described =
        contents.filter(|item| item["content_type"] == "module" && item["description"].is_string());
    let (mut described, mut modules): (Vec<_>, _) =
        (described.map(|item| item["name"].as_str().unwrap()).collect(), dist::modules());
    described.sort();
    modules.sort();
    assert_eq!(described, modules);
}

#[test]
fn ansible_builder_accepts_the_execution_environment() {
    let Some(ansible) = Controller::new("galaxy") else { return };
    let tarball = dist::tarball();
    fs::copy(&tarball, ansible.path(tarball.file_name().unwrap())).unwrap();
    succeed(ansible.command("tar").arg("-xzf").arg(&tarball).arg("execution-environment.yml"));
    assert_shows(&succeed(ansible.tool("ansible-builder").arg("create")), "Complete!");

    // The step of the Containerfile that installs the collection, which needs no container engine.
    let mut install = ansible.tool("ansible-galaxy");
    install.args(["collection", "install", "--offline", "-r", "requirements.yml"]);
    install
        .current_dir(ansible.path("context/_build"))
        .env("ANSIBLE_COLLECTIONS_PATH", ansible.path("image"));
    succeed(&mut install);
    assert!(ansible.path("image/ansible_collections/converge/aws/plugins/action/run.py").is_file());
}
