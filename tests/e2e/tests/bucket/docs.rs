//! The shell example on the bucket's page, run as it is printed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use converge_e2e::{World, binary, programs, workspace_root};

use crate::bucket::fixtures::*;

/// Runs the example with a `tofu` that only says that it was called. Returns its output and its errors.
fn run_example(world: &World, jq: &Path) -> (bool, String, String) {
    let page = fs::read_to_string(workspace_root().join("docs/guides/state-bucket.md")).unwrap();
    let script = page.split("```sh\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let tofu = world.write("bin/tofu", "#!/bin/sh\necho tofu \"$1\"\n");
    fs::set_permissions(&tofu, fs::Permissions::from_mode(0o755)).unwrap();
    let folders =
        [tofu, binary(MODULE), jq.into()].map(|program| program.parent().unwrap().display().to_string());
    let path = format!("{}:{}", folders.join(":"), std::env::var("PATH").unwrap());
    let output = world.command("sh").args(["-c", script]).env("PATH", path).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.success(), text(output.stdout), text(output.stderr))
}

#[test]
fn the_example_writes_a_backend_file_or_shows_the_modules_message() {
    let world = World::new();
    let Some(jq) = programs::find("jq", "jq") else { return };
    assert_eq!(run_example(&world, &jq), (true, "tofu init\n".to_owned(), String::new()));
    let backend =
        "bucket = \"acme-tofu-state\"\nregion = \"eu-west-1\"\nencrypt = true\nuse_lockfile = true\n";
    assert_eq!(fs::read_to_string(world.path("state.tfbackend")).unwrap(), backend);

    let world = World::new();
    world.in_region("eu-west-1").foreign_bucket("acme-tofu-state");
    let (succeeded, output, errors) = run_example(&world, &jq);
    assert!(!succeeded && output.is_empty() && errors.contains("another account has this name"), "{errors}");
    assert!(!world.path("state.tfbackend").exists());
}
