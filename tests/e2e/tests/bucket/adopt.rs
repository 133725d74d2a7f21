//! Buckets that somebody else made: what is raised, what survives, what is no drift, and the diff.

use converge_e2e::network::KMS_KEY;
use converge_e2e::{Value, World, json};

use crate::bucket::fixtures::*;

const KEY_ID: &str = "11111111-2222-3333-4444-555555555555";
const BUCKET_KEY: &str = "<BucketKeyEnabled>true</BucketKeyEnabled>";

fn diff(world: &World, extra: Value) -> Value {
    let plan = world.module(MODULE).args(args(extra.clone())).check().diff().run().assert_changed();
    let real = world.module(MODULE).args(args(extra)).diff().run().assert_changed();
    assert_eq!(plan["diff"], real["diff"]);
    real["diff"].clone()
}

#[test]
fn an_old_bucket_is_raised_and_keeps_what_is_not_ours() {
    let world = World::new();
    world.old_bucket(NAME);
    set(
        &world,
        "versioning",
        "<VersioningConfiguration><Status>Suspended</Status></VersioningConfiguration>",
    );
    set_encryption(&world, "aws:kms", Some(KMS_KEY), BUCKET_KEY);
    set_tags(&world, &[("Stale", "x")]);
    world.add_bucket_system_tag(NAME, "aws:cloudformation:stack-name", "state");
    set_policy(&world, reader_statement("Readers"));
    let archive = "<Rule><ID>a &amp; b</ID><Filter><And><Prefix>old/</Prefix><Tag><Key>k</Key><Value>v</Value></Tag></And>\
                   </Filter><Status>Disabled</Status><Transition><Days>30</Days><StorageClass>GLACIER</StorageClass>\
                   </Transition></Rule>";
    let minimum = [("x-amz-transition-default-minimum-object-size", "varies_by_storage_class")];
    let document = format!("<LifecycleConfiguration>{archive}</LifecycleConfiguration>");
    world.try_s3("PUT", &format!("/{NAME}?lifecycle"), &minimum, document).unwrap();
    let (before, their_rule) = (stored(&world), rules(&world).remove(0));

    let wanted =
        args(json!({"tags": {"Team": "platform"}, "purge_tags": true, "noncurrent_version_days": 30}));
    let adopted = world.converges_as_planned(MODULE, wanted);
    assert_eq!(adopted.writes(), [&ALL_WRITES[1..3], &ALL_WRITES[4..]].concat());
    assert_eq!(adopted["backend"]["kms_key_id"], KMS_KEY);
    let after = stored(&world);
    assert_eq!(after["encryption"], before["encryption"]);
    assert_eq!(after["tags"], json!({"Team": "platform", "aws:cloudformation:stack-name": "state"}));
    assert_eq!(after["policy"]["Id"], "Theirs");
    assert_eq!(statements(&world)[0], reader_statement("Readers"));
    assert_eq!(sids(&world), ["Readers", SID]);
    assert_eq!((&rules(&world)[0], &rules(&world)[1]["ID"]), (&their_rule, &json!(RULE)));
    assert_eq!(after["transitionMinimum"], "varies_by_storage_class");

    let without_ours =
        args(json!({"enforce_tls": false, "noncurrent_version_days": 0, "tags": {}, "purge_tags": true}));
    world.converges_as_planned(MODULE, without_ours);
    assert_eq!((statements(&world), rules(&world)), (vec![reader_statement("Readers")], vec![their_rule]));
    assert_eq!(stored(&world)["tags"], json!({"aws:cloudformation:stack-name": "state"}));
}

#[test]
fn removing_the_last_of_a_setting_deletes_it() {
    let world = with_bucket();
    set_tags(&world, &[("Team", "platform")]);
    set_rules(&world, &rule(RULE, "<Filter/>", 30));
    let bare =
        args(json!({"enforce_tls": false, "noncurrent_version_days": 0, "tags": {}, "purge_tags": true}));
    let removed = world.converges_as_planned(MODULE, bare);
    assert_eq!(removed.writes(), ["DeleteBucketTagging", "DeleteBucketLifecycle", "DeleteBucketPolicy"]);
    assert_eq!(removed["enforce_tls"], false);
}

#[test]
fn a_legacy_rule_keeps_its_prefix() {
    let world = with_bucket();
    set_rules(&world, &rule("logs", "<Prefix>logs/</Prefix>", 1));
    world.converges_as_planned(MODULE, args(json!({"noncurrent_version_days": 30})));
    assert_eq!(rules(&world)[0]["Filter"], json!({"Prefix": "logs/"}));
}

#[test]
fn a_new_key_keeps_the_rest_of_the_encryption_rule() {
    let world = with_bucket();
    let unblocked = "<BlockedEncryptionTypes><EncryptionType>NONE</EncryptionType></BlockedEncryptionTypes>";
    set_encryption(&world, "aws:kms:dsse", Some("alias/old"), unblocked);
    let mut expected = encryption(&world);
    expected["ApplyServerSideEncryptionByDefault"]["KMSMasterKeyID"] = KMS_KEY.into();
    expected["BucketKeyEnabled"] = "false".into();
    let changed = world.converges_as_planned(MODULE, args(json!({"kms_key_id": KMS_KEY})));
    assert_eq!(encryption(&world), expected);
    assert_eq!(changed["backend"]["encrypt"], false, "the client's header would lower it to one layer");
}

#[test]
fn the_same_encryption_spelt_otherwise_is_no_drift() {
    for (algorithm, key, rest, extra) in [
        ("aws:kms", Some(KEY_ID), "", json!({"kms_key_id": KMS_KEY})),
        ("aws:kms", Some(KMS_KEY), "", json!({"kms_key_id": KEY_ID, "bucket_key_enabled": false})),
        ("aws:kms", Some("alias/state"), BUCKET_KEY, json!({"kms_key_id": "alias/state"})),
        ("aws:kms", Some(KMS_KEY), BUCKET_KEY, json!({"kms_key_id": ""})),
        ("aws:kms", None, "", json!({"kms_key_id": "alias/aws/s3"})),
        ("AES256", None, BUCKET_KEY, json!({"bucket_key_enabled": false})),
        ("AES256", None, "", json!({"bucket_key_enabled": true})),
    ] {
        let world = with_bucket();
        set_encryption(&world, algorithm, key, rest);
        let outcome = world.unchanged(MODULE, args(extra));
        let in_use = (algorithm == "aws:kms").then(|| key.unwrap_or("alias/aws/s3"));
        assert_eq!(outcome["backend"].get("kms_key_id").and_then(Value::as_str), in_use);
    }
}

#[test]
fn the_same_policy_rules_and_tags_spelt_otherwise_are_no_drift() {
    let world = with_bucket();
    let terragrunt = json!({
        "Sid": "EnforcedTLS", "Effect": "Deny", "Principal": {"AWS": ["*"]}, "Action": ["s3:*"],
        "Resource": [format!("{ARN}/*"), ARN], "Condition": {"Bool": {"aws:securetransport": false}},
    });
    set_policy(&world, json!([reader_statement(""), terragrunt]));
    set_tags(&world, &[("b", "2"), ("a", "1")]);
    world.add_bucket_system_tag(NAME, "aws:cloudformation:stack-name", "state");
    for whole_bucket in ["<Filter/>", "<Filter><Prefix/></Filter>", "<Prefix/>"] {
        set_rules(&world, &(rule(RULE, whole_bucket, 30) + &rule("theirs", whole_bucket, 400)));
        world.unchanged(MODULE, args(json!({"noncurrent_version_days": 30, "tags": {"a": 1, "b": 2}})));
    }
    assert_eq!(world.unchanged(MODULE, args(json!({"enforce_tls": false})))["enforce_tls"], true);
}

#[test]
fn what_is_omitted_is_left_alone_and_still_reported() {
    let world = with_bucket();
    world.force_bucket_setting(NAME, "publicAccessBlock", None);
    set_tags(&world, &[("Team", "platform")]);
    set_rules(&world, &rule(RULE, "<Filter/>", 30));
    let outcome = world.unchanged(MODULE, args(json!({"block_public_access": false})));
    assert_eq!(outcome["block_public_access"], false);
    assert_eq!(outcome["tags"], json!({"Team": "platform"}));
    assert_eq!(outcome["noncurrent_version_days"], 30);
}

#[test]
fn the_diff_shows_only_what_differs() {
    let world = World::new();
    world.create_bucket(NAME);
    set_tags(&world, &[("Same", "x"), ("Team", "old"), ("Stale", "x")]);
    let extra = json!({"kms_key_id": KMS_KEY, "noncurrent_version_days": 30, "tags": {"Same": "x", "Team": "new"}, "purge_tags": true});
    let before = json!({"encryption": "AES256", "versioning": false, "enforce_tls": false, "tags": {"Team": "old", "Stale": "x"}});
    let after = json!({
        "encryption": "aws:kms", "kms_key_id": KMS_KEY, "versioning": true, "enforce_tls": true,
        "noncurrent_version_days": 30, "tags": {"Team": "new"},
    });
    assert_eq!(diff(&world, extra), json!({"before": before, "after": after}));
    let deletion = json!({"before": {"state": "present"}, "after": {"state": "absent"}});
    assert_eq!(diff(&world, json!({"state": "absent"})), deletion);
    let creation = diff(&world, json!({}));
    assert_eq!(
        (&creation["before"], &creation["after"]["versioning"]),
        (&json!({"state": "absent"}), &json!(true))
    );
}

#[test]
fn our_statement_and_rule_are_mended_after_an_edit() {
    let world = with_bucket();
    let mut weakened = tls_statement(SID, ARN);
    weakened["Action"] = "s3:PutObject".into();
    set_policy(&world, json!([weakened, tls_statement("Theirs", ARN)]));
    set_rules(&world, &rule(RULE, "<Filter/><Expiration><Days>7</Days></Expiration>", 30));
    let diff = diff(&world, json!({"noncurrent_version_days": 30}));
    assert_eq!(diff["before"]["policy_statement"]["Action"], "s3:PutObject");
    assert_eq!(diff["before"]["lifecycle_rule"], "edited");
    assert_eq!(statements(&world)[0]["Action"], "s3:*");
    assert_eq!(rules(&world)[0].get("Expiration"), None);
}

#[test]
fn what_cannot_fit_is_refused_before_the_first_write() {
    let world = World::new();
    world.old_bucket(NAME);
    let mut long = reader_statement("Long");
    long["Resource"] = format!("{ARN}/{}", "x".repeat(20_200)).into();
    set_policy(&world, long);
    world.refuses(MODULE, args(json!({})), "refused").assert_msg("`enforce_tls: false`");

    set_rules(&world, &(0..1000).map(|n| rule(&n.to_string(), "<Filter/>", 9)).collect::<String>());
    let expiring = args(json!({"enforce_tls": false, "noncurrent_version_days": 30}));
    world.refuses(MODULE, expiring, "refused").assert_msg("`noncurrent_version_days`");
}

#[test]
fn a_public_statement_is_refused_before_the_first_write_and_never_dropped() {
    let world = World::new();
    world.old_bucket(NAME);
    let mut public = reader_statement("Website");
    public["Principal"] = "*".into();
    set_policy(&world, public);
    world.refuses(MODULE, args(json!({})), "refused").assert_msg("\"Website\"");
    world.converges_as_planned(MODULE, args(json!({"block_public_access": false})));
    assert_eq!(sids(&world), ["Website", SID]);
}

#[test]
fn a_refusal_by_s3_is_explained_and_drops_nothing() {
    fn with_principal(world: &World, principal: Value) {
        let mut statement = reader_statement("Theirs");
        statement["Principal"] = principal;
        statement["Condition"] = json!({"Bool": {"aws:SecureTransport": "true"}});
        world.force_bucket_setting(NAME, "policy", Some(&json!({"Statement": [statement]}).to_string()));
    }
    fn explains(seed: impl Fn(&World), extra: Value, kind: &str, says: &str) {
        let world = with_bucket();
        seed(&world);
        let before = world.snapshot();
        let failed = world.run(MODULE, args(extra)).failure(kind).assert_msg(says);
        assert!(!failed.changed() && world.snapshot() == before, "{failed}");
    }
    let granted = |world: &World| {
        world.force_bucket_setting(NAME, "ownershipControls", None);
        world.add_acl_grant(NAME);
    };
    explains(granted, json!({}), "aws", "ACL grants access");
    explains(|world| world.enable_abac(NAME), json!({"tags": {"a": "b"}}), "aws", "S3 Control");
    explains(|world| with_principal(world, json!({"AWS": "AROAGONE"})), json!({}), "aws", "no longer exists");
    explains(
        |world| with_principal(world, json!("*")),
        json!({}),
        "access_denied",
        "makes the bucket public",
    );
}

#[test]
fn others_tags_stay_and_a_masked_one_can_be_given_back() {
    let world = with_bucket();
    set_tags(&world, &[("Backup", "daily"), ("Proxy", "http://u:their-secret@proxy")]);
    let run = world.converges(MODULE, args(json!({"tags": {"Team": "a"}})));
    assert!(!run.stdout.contains("their-secret"), "{run}");
    world.converges(MODULE, args(json!({"tags": converge_e2e::merged(&run["tags"], json!({"Team": "b"}))})));
    assert_eq!(
        stored(&world)["tags"],
        json!({"Backup": "daily", "Proxy": "http://u:their-secret@proxy", "Team": "b"})
    );
}
