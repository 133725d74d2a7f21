//! Arguments, starting states and ways of looking that the bucket's tests share.

use std::time::Duration;

use converge_e2e::{Fault, Outcome, Value, World, json, merged};

pub const MODULE: &str = "s3_state_bucket";
pub const NAME: &str = "acme-state";
pub const ARN: &str = "arn:aws:s3:::acme-state";
pub const SID: &str = "ConvergeDenyInsecureTransport";
pub const RULE: &str = "converge-expire-old-versions";

pub const LIVE_STATE: &str = r#"{"version": 4, "lineage": "6f1c", "resources": [{"type": "aws_vpc"}]}"#;
pub const EMPTY_STATE: &str = r#"{"version": 4, "lineage": "6f1c", "resources": []}"#;

/// Every write to a bucket that has no setting yet, in the promised order.
pub const ALL_WRITES: [&str; 8] = [
    "CreateBucket",
    "PutPublicAccessBlock",
    "PutBucketOwnershipControls",
    "PutBucketEncryption",
    "PutBucketVersioning",
    "PutBucketTagging",
    "PutBucketLifecycleConfiguration",
    "PutBucketPolicy",
];

/// The simulator speaks plain HTTP, where the TLS statement is written only on request.
pub fn args(extra: Value) -> Value {
    merged(json!({"name": NAME, "enforce_tls": true}), extra)
}

pub fn absent() -> Value {
    args(json!({"state": "absent"}))
}

pub fn force() -> Value {
    args(json!({"state": "absent", "force": true}))
}

/// A world whose bucket is as `args(json!({}))` wants it.
pub fn with_bucket() -> World {
    let world = World::new();
    world.versioned_bucket(NAME);
    set_policy(&world, json!([tls_statement(SID, ARN)]));
    world
}

pub fn tls_statement(sid: &str, arn: &str) -> Value {
    json!({
        "Sid": sid, "Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": [arn, format!("{arn}/*")],
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    })
}

/// Somebody else's statement, spelt as S3 stores it.
pub fn reader_statement(sid: &str) -> Value {
    json!({
        "Sid": sid, "Effect": "Allow", "Principal": {"AWS": "arn:aws:iam::210987654321:root"},
        "Action": "s3:GetObject", "Resource": format!("{ARN}/\"quoted\" <é>/*"),
    })
}

pub fn set(world: &World, setting: &str, document: &str) {
    world.s3("PUT", &format!("/{NAME}?{setting}"), document);
}

pub fn set_policy(world: &World, statements: Value) {
    set(
        world,
        "policy",
        &json!({"Version": "2012-10-17", "Id": "Theirs", "Statement": statements}).to_string(),
    );
}

pub fn set_rules(world: &World, rules: &str) {
    set(world, "lifecycle", &format!("<LifecycleConfiguration>{rules}</LifecycleConfiguration>"));
}

/// A rule that expires old versions. `scope` is its `Filter` or `Prefix`, and any other action.
pub fn rule(id: &str, scope: &str, days: u32) -> String {
    format!(
        "<Rule><ID>{id}</ID>{scope}<Status>Enabled</Status><NoncurrentVersionExpiration>\
         <NoncurrentDays>{days}</NoncurrentDays></NoncurrentVersionExpiration></Rule>"
    )
}

/// `rest` follows the default inside the rule.
pub fn set_encryption(world: &World, algorithm: &str, key: Option<&str>, rest: &str) {
    let key = key.map(|key| format!("<KMSMasterKeyID>{key}</KMSMasterKeyID>")).unwrap_or_default();
    let document = format!(
        "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>{algorithm}\
         </SSEAlgorithm>{key}</ApplyServerSideEncryptionByDefault>{rest}</Rule></ServerSideEncryptionConfiguration>"
    );
    set(world, "encryption", &document);
}

pub fn set_tags(world: &World, tags: &[(&str, &str)]) {
    let tags = tags.iter().map(|(key, value)| format!("<Tag><Key>{key}</Key><Value>{value}</Value></Tag>"));
    set(world, "tagging", &format!("<Tagging><TagSet>{}</TagSet></Tagging>", tags.collect::<String>()));
}

/// The bucket as the simulator holds it.
#[track_caller]
pub fn stored(world: &World) -> Value {
    world.bucket(NAME).expect("the bucket exists")
}

/// The items of a list, or a single item, or nothing.
pub fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.clone(),
        Value::Null => vec![],
        one => vec![one.clone()],
    }
}

pub fn statements(world: &World) -> Vec<Value> {
    items(&stored(world)["policy"]["Statement"])
}

pub fn sids(world: &World) -> Vec<Value> {
    statements(world).iter().map(|statement| statement["Sid"].clone()).collect()
}

pub fn rules(world: &World) -> Vec<Value> {
    items(&stored(world)["lifecycle"]["Rule"])
}

pub fn encryption(world: &World) -> Value {
    items(&stored(world)["encryption"]["Rule"]).pop().unwrap_or_default()
}

/// Lets the clock pass a whole second, which is the resolution of S3's dates.
pub fn next_second() {
    std::thread::sleep(Duration::from_millis(1050));
}

/// Runs the module with `write` throttled, and has a `rival` act after the first try.
pub fn while_throttled(world: &World, write: &str, args: Value, rival: impl FnOnce()) -> Outcome {
    let throttle = world.inject(Fault::Throttle.on(write).always());
    let mut running = world.module(MODULE).args(args).spawn();
    throttle.wait_for_hit();
    rival();
    // One try may have been under way already. The one after it follows the rival's write.
    let hits = throttle.hits();
    world.wait_until("two more tries", || throttle.hits() >= hits + 2 || !running.is_running());
    world.clear_faults();
    running.wait()
}
