//! What others write to the bucket's settings survives, whenever they write it and whatever it holds.

use converge_e2e::network::KMS_KEY;
use converge_e2e::{Fault, World, json};

use crate::bucket::fixtures::*;

#[test]
fn a_statement_added_while_our_write_is_throttled_stays() {
    let world = World::new();
    world.versioned_bucket(NAME);
    let rival = || set_policy(&world, reader_statement("Theirs"));
    while_throttled(&world, "PutBucketPolicy", args(json!({})), rival).assert_changed();
    assert_eq!(sids(&world), ["Theirs", SID]);

    let world = with_bucket();
    let rival = || set_policy(&world, json!([tls_statement(SID, ARN), reader_statement("Theirs")]));
    while_throttled(&world, "DeleteBucketPolicy", args(json!({"enforce_tls": false})), rival)
        .assert_changed();
    assert_eq!(sids(&world), ["Theirs"]);
}

#[test]
fn a_rule_added_while_our_write_is_throttled_stays() {
    let ours = rule(RULE, "<Filter/>", 30);
    for (write, days, left) in [("PutBucketLifecycleConfiguration", 60, 2), ("DeleteBucketLifecycle", 0, 1)] {
        let world = with_bucket();
        set_rules(&world, &ours);
        let rival = || set_rules(&world, &(rule("theirs", "<Filter/>", 7) + &ours));
        while_throttled(&world, write, args(json!({"noncurrent_version_days": days})), rival)
            .assert_changed();
        assert_eq!((&rules(&world)[0]["ID"], rules(&world).len()), (&json!("theirs"), left));
    }
}

#[test]
fn a_tag_added_while_our_write_is_throttled_stays() {
    let world = with_bucket();
    let wanted = args(json!({"tags": {"Ours": "x"}, "purge_tags": false}));
    while_throttled(&world, "PutBucketTagging", wanted, || set_tags(&world, &[("Theirs", "x")]))
        .assert_changed();
    assert_eq!(stored(&world)["tags"], json!({"Ours": "x", "Theirs": "x"}));
}

#[test]
fn a_key_changed_while_our_write_is_throttled_stays() {
    let world = with_bucket();
    set_encryption(&world, "aws:kms", Some("alias/old"), "");
    let rival = || set_encryption(&world, "aws:kms", Some("alias/new"), "");
    while_throttled(&world, "PutBucketEncryption", args(json!({"bucket_key_enabled": true})), rival)
        .assert_changed();
    assert_eq!(encryption(&world)["ApplyServerSideEncryptionByDefault"]["KMSMasterKeyID"], "alias/new");
    assert_eq!(encryption(&world)["BucketKeyEnabled"], "true");
}

#[test]
fn a_throttled_write_reads_only_its_own_setting_again() {
    let world = World::new();
    world.versioned_bucket(NAME);
    world.inject(Fault::Throttle.on("PutBucketPolicy").times(2));
    let run = world.run(MODULE, args(json!({}))).assert_changed();
    let tries = ["GetBucketPolicy", "PutBucketPolicy"].repeat(3);
    assert!(run.requests().windows(tries.len()).any(|window| window == tries), "{run}");
}

#[test]
fn an_encryption_rule_without_a_default_keeps_its_members() {
    let world = with_bucket();
    let document = "<ServerSideEncryptionConfiguration><Rule><BucketKeyEnabled>true</BucketKeyEnabled>\
                    <BlockedEncryptionTypes><EncryptionType>NONE</EncryptionType></BlockedEncryptionTypes>\
                    </Rule></ServerSideEncryptionConfiguration>";
    world.force_bucket_setting(NAME, "encryption", Some(document));
    let run = world.module(MODULE).args(args(json!({"kms_key_id": KMS_KEY}))).diff().run().assert_changed();
    assert_eq!(run["diff"], json!({"before": {}, "after": {"encryption": "aws:kms", "kms_key_id": KMS_KEY}}));
    assert_eq!(encryption(&world)["BucketKeyEnabled"], "true");
    assert_eq!(encryption(&world)["BlockedEncryptionTypes"]["EncryptionType"], "NONE");
}

/// The simulator knows no such member either, so the test looks at the request.
#[test]
fn a_member_that_the_sdk_does_not_know_is_sent_back() {
    let future = "<Future><Depth>a &amp; b</Depth></Future>";
    let rule = format!("<Rule>{future}</Rule>");
    let their_rule = crate::bucket::fixtures::rule("theirs", &format!("<Filter>{future}</Filter>"), 7);
    for (setting, root, content, write) in [
        ("encryption", "ServerSideEncryptionConfiguration", rule.as_str(), "PutBucketEncryption"),
        ("lifecycle", "LifecycleConfiguration", &their_rule, "PutBucketLifecycleConfiguration"),
        (
            "ownershipControls",
            "OwnershipControls",
            &rule.replace("<Rule>", OBJECT_WRITER),
            "PutBucketOwnershipControls",
        ),
        ("publicAccessBlock", "PublicAccessBlockConfiguration", future, "PutPublicAccessBlock"),
    ] {
        let world = with_bucket();
        world.force_bucket_setting(NAME, setting, Some(&format!("<{root}>{content}</{root}>")));
        world.inject(Fault::Deny.on(write));
        world.run(MODULE, args(json!({"noncurrent_version_days": 30}))).failure("access_denied");
        let sent = &world.calls_to(write)[0].body;
        assert!(sent.as_str().is_some_and(|body| body.contains(future)), "{sent}");
    }
}

const OBJECT_WRITER: &str = "<Rule><ObjectOwnership>ObjectWriter</ObjectOwnership>";

#[test]
fn a_deny_that_exempts_aws_services_counts_as_ours() {
    let world = with_bucket();
    let mut theirs = tls_statement("RestrictToTLSRequestsOnly", ARN);
    theirs["Condition"]["Bool"]["aws:PrincipalIsAWSService"] = "false".into();
    set_policy(&world, theirs);
    assert_eq!(world.unchanged(MODULE, args(json!({})))["enforce_tls"], true);
}

#[test]
fn a_writer_that_keeps_undoing_ours_is_named() {
    let world = World::new();
    world.versioned_bucket(NAME);
    let undos = [1, 2, 3].map(|nth| world.inject(Fault::HangAfter.on("PutBucketPolicy").nth(nth)));
    let running = world.module(MODULE).args(args(json!({"wait_timeout": 1}))).spawn();
    for (round, undo) in undos.iter().enumerate() {
        undo.wait_for_hit();
        set_policy(&world, reader_statement(&format!("Theirs{round}")));
        undo.release();
    }
    running.wait().failure("aws").assert_msg("another writer keeps changing it");
    assert_eq!(sids(&world), ["Theirs2"]);
}
