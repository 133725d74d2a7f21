//! Real OpenTofu, configured from the module's `backend` result.

use std::path::Path;

use converge_e2e::{Value, World, json, programs};

use crate::bucket::fixtures::*;
use crate::bucket::stores::reaching;

const KEY: &str = "prod/terraform.tfstate";
/// OpenTofu accepts only a key whose id is a well-formed UUID.
const KMS_KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/0b7e4c1a-52d9-4f36-8a70-c3d1e9f25b48";

#[track_caller]
fn tofu(world: &World, program: &Path, words: &[&str]) {
    let output = world.command(program).args(words).args(["-input=false", "-no-color"]).output().unwrap();
    let said = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "tofu {words:?}:\n{}", String::from_utf8_lossy(&said));
}

/// `force` is refused after the apply, and succeeds after the destroy.
fn apply_and_destroy(world: &World, program: &Path, bucket: Value) {
    let created = world.run(MODULE, bucket).assert_changed();
    let mut backend = created["backend"].as_object().unwrap().clone();
    backend.insert("key".into(), KEY.into());
    for option in ["use_path_style", "skip_credentials_validation", "skip_requesting_account_id"] {
        backend.insert(option.into(), true.into());
    }
    let lines: Vec<String> = backend.iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    world.write("state.tfbackend", lines.concat());
    world.write("main.tf", "terraform {\n  backend \"s3\" {}\n}\nresource \"terraform_data\" \"one\" {}\n");

    tofu(world, program, &["init", "-backend-config=state.tfbackend"]);
    tofu(world, program, &["apply", "-auto-approve"]);
    world.refuses(MODULE, force(), "refused").assert_msg(KEY).assert_msg("lists resources");
    tofu(world, program, &["destroy", "-auto-approve"]);
    world.refuses(MODULE, absent(), "refused");
    world.converges(MODULE, force());
}

#[test]
fn opentofu_locks_its_state_and_uses_the_buckets_key() {
    let Some(program) = programs::tofu() else { return };
    let world = World::new();
    apply_and_destroy(&world, &program, args(json!({"kms_key_id": KMS_KEY})));
    let puts = world.calls_to("PutObject");
    let to = |key: String| puts.iter().find(move |put| put.target == format!("{NAME}/{key}")).unwrap();
    assert_eq!(to(format!("{KEY}.tflock")).headers["if-none-match"], "*");
    assert_eq!(to(KEY.into()).headers["x-amz-server-side-encryption-aws-kms-key-id"], KMS_KEY);
    assert_eq!(world.bucket(NAME), None);
}

#[test]
fn opentofu_keeps_its_state_in_minio() {
    let (Some(program), Some(minio)) = (programs::tofu(), programs::minio()) else { return };
    apply_and_destroy(&reaching(&minio), &program, args(json!({"skip_unsupported": true})));
}
