//! The documents of `playbooks-examples/`, and the drift check.

use std::fs;
use std::path::PathBuf;

use converge_e2e::network::partition;
use converge_e2e::{World, binary, json, workspace_root};

use super::{ADOPTED, adopted_world, assert_shows, exits, instant_world};

fn example(path: &str) -> PathBuf {
    workspace_root().join("playbooks-examples").join(path)
}

/// Makes two tests of each document, and one that no document is left out.
macro_rules! in_both_partitions {
    ($($document:ident),+) => {
        $(mod $document {
            #[test]
            fn commercial_region() {
                super::lives(stringify!($document), "us-east-1");
            }

            #[test]
            fn govcloud() {
                super::lives(stringify!($document), "us-gov-west-1");
            }
        })+

        #[test]
        fn every_document_is_run_and_the_largest_has_forty_lines_at_most() {
            assert_eq!(fs::read_dir(example("documents")).unwrap().count(), [$(stringify!($document)),+].len());
            assert!(fs::read_to_string(example("documents/production.yml")).unwrap().lines().count() <= 40);
        }
    };
}

in_both_partitions!(auto_mode, demo, fargate_only, minimal, production);

/// Allows only what the module's `--iam-policy` prints.
fn restrict(world: &World, flags: &str) {
    world.enforce(None);
    world.set_policy(&exits(world, &format!("eks_platform {flags}"), 0).result);
}

/// The simulator's plain http:// endpoint earns a state bucket a warning that AWS's would not.
fn warns(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("Warning") && !line.contains("plain http://"))
}

/// Plan, apply, plan again, export and destroy.
fn lives(document: &str, region: &str) {
    let world = instant_world().moved_to(region);
    let text = fs::read_to_string(example(&format!("documents/{}.yml", document.replace('_', "-")))).unwrap();
    let text = text.replace("arn:aws:", &format!("arn:{}:", partition(region)));
    let name = text.lines().find_map(|line| line.strip_prefix("name: ")).unwrap();
    world.write("it.yml", &text);

    restrict(&world, "--iam-policy read");
    let plan = exits(&world, "plan it.yml --detailed-exitcode", 3).assert_no_write().stdout;
    assert!(plan.lines().count() <= 80 && !warns(&plan), "{plan}");
    restrict(&world, "--iam-policy");
    let applied = exits(&world, "apply it.yml --yes", 0);
    assert!(!warns(&applied.stdout) && world.is_idle(), "{applied}");
    assert_eq!(world.cluster(name).unwrap()["status"], "ACTIVE");
    exits(&world, "plan it.yml --detailed-exitcode", 0);

    world.enforce(None);
    let export = exits(&world, &format!("export {name}"), 0);
    assert_eq!(export.stderr, "");
    for key in ["launch_settings:", "log_retention_days: 90", "karpenter:"] {
        assert!(!text.contains(key) || export.stdout.contains(key), "{key} is missing\n{export}");
    }
    world.write("exported.yml", export.stdout);
    exits(&world, "plan exported.yml --detailed-exitcode", 0);

    restrict(&world, "--iam-policy");
    if text.contains("deletion_protection: true") {
        assert_shows(
            &exits(&world, "destroy it.yml --yes", 1).assert_no_write().stderr,
            &["deletion protection"],
        );
        world.write("it.yml", text.replace("deletion_protection: true", "deletion_protection: false"));
    }
    exits(&world, "destroy it.yml --yes", 0);
    exits(&world, "destroy it.yml --detailed-exitcode", 0);
    let left = world.snapshot();
    // Spot's service-linked role is the whole account's.
    let mut roles = left["roles"].as_object().into_iter().flatten();
    assert!(
        left["clusters"] == json!({}) && roles.all(|(arn, _)| arn.contains("/aws-service-role/")),
        "{left}"
    );
    assert_eq!(left["buckets"].as_object().unwrap().len(), usize::from(text.contains("state_bucket")));
}

#[test]
fn the_drift_check_tells_drift_from_failure_and_writes_nothing() {
    let world = adopted_world();
    world.write("wanted files/same.yml", ADOPTED.replace("{pool: web}", "{}"));
    world.write("broken.yml", "name: prod\nnodegroup: []\n");
    let path = format!("{}:/usr/bin:/bin", binary("converge").parent().unwrap().display());
    let check = |files: &[&str]| {
        let output = world.command(example("drift.sh")).env("PATH", &path).args(files).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };

    assert_eq!(check(&["wanted files/same.yml"]), (0, String::new()));
    let (status, output) = check(&["prod.yml", "wanted files/same.yml"]);
    assert!(status == 3 && output.contains("labels.pool"), "{output}");
    let (status, output) = check(&["broken.yml", "prod.yml"]);
    assert!(status == 1 && output.contains("broken.yml:2"), "{output}");
    assert_eq!(check(&[]).0, 2);
    assert_eq!(world.writes(), [""; 0]);
}
