//! Stores other than AWS: simulated ones, and the real moto and MinIO.

use converge_e2e::network::KMS_KEY;
use converge_e2e::programs::{self, MINIO_ACCESS_KEY, MINIO_SECRET_KEY, Server};
use converge_e2e::{Fault, Outcome, Value, World, json, merged};

use crate::bucket::fixtures::*;

fn lenient() -> Value {
    args(json!({"skip_unsupported": true, "tags": {"Team": "platform"}, "noncurrent_version_days": 30}))
}

/// A world whose programs reach `server` instead of the simulator.
pub fn reaching(server: &Server) -> World {
    let mut world = World::new();
    world.set_env("AWS_ENDPOINT_URL", server.url());
    world.set_env("AWS_ACCESS_KEY_ID", MINIO_ACCESS_KEY);
    world.set_env("AWS_SECRET_ACCESS_KEY", MINIO_SECRET_KEY);
    world
}

#[track_caller]
fn assert_skips_are_not_reported_as_applied(outcome: Outcome) {
    let expected = json!({
        "versioning": true, "tags": {"Team": "platform"}, "noncurrent_version_days": 30, "converged": true,
        "block_public_access": false, "object_ownership": null, "encryption": null, "enforce_tls": false,
        "backend": {"bucket": NAME, "region": "us-east-1", "encrypt": false, "use_lockfile": true},
    });
    assert_eq!(merged(&outcome.result, expected), outcome.result);
    let skipped = ["public access block", "ownership controls", "default encryption", "`enforce_tls`"];
    skipped.into_iter().fold(outcome, Outcome::assert_warning);
}

const LENIENT_WRITES: [&str; 4] =
    ["CreateBucket", "PutBucketVersioning", "PutBucketTagging", "PutBucketLifecycleConfiguration"];

#[test]
fn what_a_store_lacks_is_a_failure_or_else_a_warning() {
    let world = World::new();
    world.be_compatible_store();
    let created = world.converges(MODULE, lenient());
    assert_eq!((created.operations(), created.writes()), (LENIENT_WRITES.into(), LENIENT_WRITES.into()));
    assert_skips_are_not_reported_as_applied(created);
    assert_skips_are_not_reported_as_applied(world.unchanged(MODULE, lenient()));
    world.refuses(MODULE, args(json!({})), "aws").assert_msg("`skip_unsupported: true`");
}

#[test]
fn a_write_that_the_store_turns_down_is_no_change_and_not_in_the_diff() {
    for (status, code) in [(501, "XNotImplemented"), (405, "MethodNotAllowed"), (400, "UnsupportedArgument")]
    {
        let world = with_bucket();
        world.force_bucket_setting(NAME, "publicAccessBlock", None);
        world.inject(Fault::error(status, code, "No KMS").on("PutBucketEncryption").always());
        let keyed = args(json!({"kms_key_id": KMS_KEY, "skip_unsupported": true}));

        let first = world.module(MODULE).args(&keyed).diff().run().assert_changed().assert_warning(KMS_KEY);
        assert_eq!(first.operations(), ["PutPublicAccessBlock"]);
        assert_eq!(first["diff"]["after"], json!({"block_public_access": true}));
        assert!(first["kms_key_id"].is_null() && first["backend"].get("kms_key_id").is_none(), "{first}");
        assert!(!world.run(MODULE, &keyed).success().changed());
        world
            .run(MODULE, args(json!({"kms_key_id": KMS_KEY})))
            .failure("aws")
            .assert_msg("`skip_unsupported");
    }
}

#[test]
fn versioning_is_never_skipped() {
    let world = World::new();
    world.old_bucket(NAME);
    world.set_unsupported(&["versioning"]);
    world.refuses(MODULE, lenient(), "aws").assert_msg("never skipped");
}

#[test]
fn a_missing_setting_that_is_not_asked_for_is_no_fault() {
    let world = with_bucket();
    world.set_unsupported(&["lifecycle", "tagging", "publicAccessBlock"]);
    assert!(world.unchanged(MODULE, args(json!({"block_public_access": false}))).warnings().is_empty());
}

#[test]
fn a_write_to_another_store_carries_content_md5() {
    let created = World::new().run(MODULE, args(json!({}))).assert_changed();
    let put = created.calls.iter().find(|call| call.operation == "PutBucketVersioning").unwrap();
    assert_eq!(put.headers["content-md5"].as_str().map(str::len), Some(24));
}

/// Runs Python with `s3`, a boto3 client, and `Bucket`. Returns what it prints, as JSON.
fn boto(world: &World, script: &str) -> Option<Value> {
    let script = format!("import boto3, json\ns3 = boto3.client('s3')\nBucket = '{NAME}'\n{script}");
    let output = world.command(programs::python_with_boto()?).args(["-c", &script]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap_or_default())
}

/// Fills the bucket through boto3, past one page, and has the module empty and delete it.
fn fill_and_delete(world: &World) {
    let script = r#"
for key in ["a b+c%20d", "<&>'", "état/🪣", " padded ", "a\ttab", "prod.tfstate"] * 2:
    s3.put_object(Bucket=Bucket, Key=key, Body=b'{"lineage": "6f1c", "resources": []}')
s3.delete_objects(Bucket=Bucket, Delete={"Objects": [{"Key": f"many/{n}"} for n in range(1000)]})
"#;
    if boto(world, script).is_some() {
        world.run(MODULE, absent()).failure("refused");
    }
    world.converges(MODULE, force());
}

#[test]
fn moto_agrees_on_the_wire_format() {
    let Some(moto) = programs::moto() else { return };
    let world = reaching(&moto);
    let wanted = args(json!({
        "region": "eu-west-1", "kms_key_id": KMS_KEY.replace("us-east-1", "eu-west-1"), "bucket_key_enabled": true,
        "tags": {"Team": "platform"}, "noncurrent_version_days": 30,
    }));
    assert_eq!(world.converges(MODULE, &wanted).operations(), ALL_WRITES);
    let script = "print(json.dumps([json.loads(s3.get_bucket_policy(Bucket=Bucket)['Policy'])['Statement'], \
                  s3.get_bucket_lifecycle_configuration(Bucket=Bucket)['Rules']]))";
    if let Some(seen) = boto(&world, script) {
        let rule = json!({
            "ID": RULE, "Status": "Enabled", "Filter": {"Prefix": ""},
            "NoncurrentVersionExpiration": {"NoncurrentDays": 30},
        });
        assert_eq!(seen, json!([[tls_statement(SID, ARN)], [rule]]));
    }
    // moto holds object calls to the TLS statement.
    let opened = world.converges(MODULE, merged(wanted, json!({"enforce_tls": false})));
    assert_eq!(opened.operations(), ["DeleteBucketPolicy"]);
    fill_and_delete(&world);
}

#[test]
fn minio_converges_with_skip_unsupported_and_fails_clearly_without() {
    let Some(minio) = programs::minio() else { return };
    let world = reaching(&minio);
    let failed = world.run(MODULE, args(json!({}))).failure("aws").assert_msg("`skip_unsupported: true`");
    assert!(!failed.changed(), "{failed}");

    let created = world.converges(MODULE, lenient());
    assert_eq!(created.operations(), LENIENT_WRITES);
    assert_skips_are_not_reported_as_applied(created);
    fill_and_delete(&world);
}
