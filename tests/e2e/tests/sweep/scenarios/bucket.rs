//! The state bucket.

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

use super::{OPS, Scenario, nothing};

pub const MODULE: &str = "s3_state_bucket";
pub const LIVE_STATE: &str = r#"{"version": 4, "lineage": "a", "resources": [{"mode": "managed", "type": "aws_vpc", "name": "main", "instances": [{}]}]}"#;
const EMPTY_STATE: &str = r#"{"version": 4, "lineage": "a", "resources": []}"#;
pub const NAME: &str = "acme-state";

/// A bucket from before 2023, with a statement, a rule and a state of its owner's.
fn theirs(world: &World) {
    world.old_bucket(NAME);
    world.put_object(NAME, "app.tfstate", LIVE_STATE);
    let statement = json!({
        "Sid": "Theirs", "Effect": "Allow", "Principal": {"AWS": OPS}, "Action": "s3:GetObject",
        "Resource": format!("arn:aws:s3:::{NAME}/*"),
    });
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]});
    world.s3("PUT", &format!("/{NAME}?policy"), policy.to_string());
    let rule = "<LifecycleConfiguration><Rule><ID>theirs</ID><Filter><Prefix>logs/</Prefix></Filter>\
        <Status>Enabled</Status><Expiration><Days>7</Days></Expiration></Rule></LifecycleConfiguration>";
    world.s3("PUT", &format!("/{NAME}?lifecycle"), rule);
}

/// A bucket that needs no change under `enforce_tls: false`.
fn fit(world: &World) {
    world.versioned_bucket(NAME);
}

/// Several pages of versions, in which the state once was live and the lock once was held.
fn used(world: &World) {
    fit(world);
    world.put_object(NAME, "app.tfstate", LIVE_STATE);
    world.put_object(NAME, "app.tfstate", EMPTY_STATE);
    world.put_object(NAME, "app.tfstate.tflock", r#"{"ID": "1", "Operation": "OperationTypeApply"}"#);
    world.delete_object(NAME, "app.tfstate.tflock");
    world.put_object(NAME, "old.tfstate", EMPTY_STATE);
    world.delete_object(NAME, "old.tfstate");
    world.put_object(NAME, "notes\u{1}", "a key that XML cannot carry");
    world.set_page_size(3);
}

fn live(world: &World) {
    used(world);
    world.put_object(NAME, "net.tfstate", LIVE_STATE);
}

fn deleted_by_accident(world: &World) {
    live(world);
    world.delete_object(NAME, "net.tfstate");
}

fn expiring(world: &World) {
    fit(world);
    let rule = "<LifecycleConfiguration><Rule><ID>tidy</ID><Filter/><Status>Enabled</Status>\
        <Expiration><Days>30</Days></Expiration></Rule></LifecycleConfiguration>";
    world.s3("PUT", &format!("/{NAME}?lifecycle"), rule);
}

fn anothers(world: &World) {
    fit(world);
    world.give_bucket_away(NAME);
}

pub fn bucket() -> Vec<Scenario> {
    let of = |name, seed: fn(&World), args: Value| {
        Scenario::new(MODULE, name, seed, merged(json!({"name": NAME, "enforce_tls": true}), args))
    };
    let named = &[format!("bucket/{NAME}")];
    let all = json!({"kms_key_id": KMS_KEY, "tags": {"a": "1"}, "noncurrent_version_days": 30});
    let forced = |discard| json!({"state": "absent", "force": true, "discard_state": discard});
    let (versioning, policy, emptied) =
        ("PutBucketVersioning", "PutBucketPolicy", &["DeleteObjects", "DeleteBucket"]);
    vec![
        of("create", nothing, json!({"tags": {"a": "1"}, "expected_bucket_owner": ACCOUNT}))
            .writes(named, &["CreateBucket", versioning, policy]),
        of("no-op", fit, json!({"enforce_tls": false})),
        of("adopt", theirs, all).writes(
            named,
            &[
                "PutPublicAccessBlock",
                "PutBucketOwnershipControls",
                "PutBucketEncryption",
                versioning,
                "PutBucketTagging",
                "PutBucketLifecycleConfiguration",
                policy,
            ],
        ),
        of("delete", fit, json!({"state": "absent"})).writes(named, &["DeleteBucket"]),
        of("force", used, forced(false)).writes(named, emptied),
        of("discard state", live, forced(true)).writes(named, emptied),
        of("guard of objects", used, json!({"state": "absent"})).refused("refused"),
        of("guard of live state", live, forced(false)).refused("refused"),
        of("guard of deleted state", deleted_by_accident, forced(false)).refused("refused"),
        of("guard of an expiring rule", expiring, json!({})).refused("refused"),
        of("guard of a far key", fit, json!({"kms_key_id": KMS_KEY.replace(REGION, "eu-west-1")}))
            .refused("refused"),
        of("guard of another account's", anothers, json!({})).refused("access_denied"),
        of("guard of the owner", nothing, json!({"expected_bucket_owner": OTHER_ACCOUNT})).refused("refused"),
    ]
}
