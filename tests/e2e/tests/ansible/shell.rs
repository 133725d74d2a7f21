//! The shell user's routes: the demo, and the archive of plain binaries.

use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::process::Command;
use std::{env, fs};

use converge_e2e::{World, json};

use crate::ansible::controller::{assert_hides, assert_shows, example, fail, succeed};
use crate::ansible::dist::{self, VERSION};

/// What the demo printed under one heading.
fn part<'a>(output: &'a str, heading: &str) -> &'a str {
    output.split("\n== ").find(|part| part.starts_with(&format!("{heading} ("))).expect(heading)
}

const RESOURCES: [&str; 4] =
    ["cluster", "fargate_profiles/batch", "fargate_profiles/monitoring", "fargate_profiles/web"];

#[track_caller]
fn assert_plan(output: &str) {
    RESOURCES.iter().for_each(|name| assert_shows(part(output, "Plan"), &format!("+ {name}: create")));
    assert_shows(part(output, "Plan"), "bucket");
}

#[track_caller]
fn assert_whole_demo(output: &str) {
    assert_plan(output);
    assert_shows(part(output, "Apply"), "Kubernetes answers at https://127.0.0.1:");
    assert_shows(part(output, "Plan again"), "needed no change");
    RESOURCES.iter().for_each(|name| assert_shows(part(output, "Destroy"), &format!("- {name}: delete")));
    assert_shows(part(output, "Remove the bucket"), "was deleted");
}

#[test]
fn the_demo_runs_whatever_aws_settings_the_user_has() {
    let mut demo = dist::xtask("demo");
    demo.args(["--scale", "0.0005"]).env("AWS_PROFILE", "production").env("AWS_CA_BUNDLE", "/missing.pem");
    assert_whole_demo(&succeed(&mut demo));
}

#[test]
fn the_demo_passes_in_check_mode_on_an_empty_account() {
    let output = succeed(dist::xtask("demo").arg("--check"));
    assert_plan(&output);
    assert_hides(&output, "== Apply");
}

#[test]
fn the_demo_script_does_not_start_without_a_simulator_or_an_account() {
    let world = World::new();
    // An empty PATH, so that no module could run if the guard were gone.
    let mut script = world.command("/bin/bash");
    let output =
        fail(script.arg(example("demo.sh")).env_remove("AWS_ENDPOINT_URL").env("PATH", world.home()));
    assert_shows(&output, "set DEMO_ACCOUNT");
    assert_hides(&output, "The document");
}

#[test]
fn the_archive_runs_the_main_job_outside_the_checkout() {
    let world = World::new();
    let archive = format!("converge-{VERSION}-{}-{}.tar.gz", env::consts::OS, env::consts::ARCH);
    fs::DirBuilder::new().mode(0o700).create(world.path("share")).unwrap();
    succeed(world.command("tar").arg("-xzf").arg(dist::packages().join(archive)).arg("--strip-components=1"));
    assert_eq!(world.path("share").metadata().unwrap().mode() & 0o777, 0o700, "a private folder was opened");
    assert!(world.path("bin/converge-sim").is_file());
    assert!(world.path("share/doc/converge/LICENSE-MIT").is_file());
    for module in dist::modules() {
        let version = succeed(world.command(world.path("bin").join(&module)).arg("--version"));
        assert_eq!(version, format!("{module} {VERSION}\n"));
    }

    let path = format!("{}:{}", world.path("bin").display(), env::var("PATH").unwrap());
    assert_whole_demo(&succeed(world.command(example("demo.sh")).env("PATH", path)));
    assert_eq!(world.snapshot(), json!({"clusters": {}, "buckets": {}}));
}

#[test]
fn the_checksums_cover_both_packages_and_the_notices() {
    let packages = dist::packages();
    let output = succeed(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&packages));
    assert_eq!(output.lines().count(), 3, "{output}");
    assert_shows(&output, "THIRD-PARTY-NOTICES.txt");
    assert_shows(&fs::read_to_string(packages.join("SHA256SUMS")).unwrap(), "converge-aws-");
}
