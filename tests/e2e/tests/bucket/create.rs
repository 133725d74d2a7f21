//! Creating a bucket, finding nothing to do, and refusing bad arguments.

use std::time::Duration;

use converge_e2e::network::{ACCOUNT, KMS_KEY, OTHER_ACCOUNT};
use converge_e2e::{Config, Fault, Op, Service, World, json, merged};

use crate::bucket::fixtures::*;

#[test]
fn on_plain_http_the_policy_is_left_as_it_is_unless_the_task_decides() {
    let (world, task) = (World::new(), json!({"name": NAME}));
    let created = world.converges(MODULE, &task).assert_warning("TLS is not enforced");
    assert_eq!(
        (created.writes(), &created["enforce_tls"]),
        (vec!["CreateBucket", "PutBucketVersioning"], &json!(false))
    );
    let kept = with_bucket().unchanged(MODULE, &task);
    assert!(kept.warnings().is_empty() && kept["enforce_tls"] == true, "{kept}");
}

#[test]
fn a_new_bucket_gets_every_protection() {
    let world = World::new();
    let created = world.converges(MODULE, args(json!({}))).assert_warning("plain http://");
    assert_eq!(created.writes(), ["CreateBucket", "PutBucketVersioning", "PutBucketPolicy"]);
    assert_eq!(created.operations(), created.writes());
    let expected = json!({
        "converged": true, "name": NAME, "arn": ARN, "region": "us-east-1", "tags": {}, "versioning": true,
        "encryption": "AES256", "kms_key_id": null, "bucket_key_enabled": false, "block_public_access": true,
        "object_ownership": "BucketOwnerEnforced", "enforce_tls": true,
        "noncurrent_version_days": null, "noncurrent_versions_kept": null,
        "backend": {"bucket": NAME, "region": "us-east-1", "encrypt": true, "use_lockfile": true},
    });
    assert_eq!(merged(&created.result, expected), created.result);
    assert_eq!(stored(&world)["versioning"]["Status"], "Enabled");
    assert_eq!(sids(&world), [SID]);
}

#[test]
fn every_setting_is_stored_and_check_mode_foretells_the_result() {
    let all = json!({
        "encryption_key_id": KMS_KEY, "bucket_key_enabled": "yes", "noncurrent_version_days": "90",
        "noncurrent_versions_kept": 5, "tags": {"costCenter": 7, "Équipe": "a/b @ c", "Empty": ""},
    });
    for extra in [json!({}), all.clone()] {
        let (world, args) = (World::new(), args(extra));
        let (plan, real) = (world.check(MODULE, &args), world.converges(MODULE, &args));
        for (name, value) in real.result.as_object().unwrap() {
            if !["actions", "msg", "converged"].contains(&name.as_str()) {
                assert_eq!(plan.result.get(name), Some(value), "{name}\n{plan}");
            }
        }
    }

    let world = World::new();
    let created = world.run(MODULE, args(all)).assert_changed();
    assert_eq!(created["backend"]["kms_key_id"], KMS_KEY);
    assert_eq!(stored(&world)["tags"], json!({"costCenter": "7", "Équipe": "a/b @ c", "Empty": ""}));
    let default = json!({"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": KMS_KEY});
    assert_eq!(encryption(&world)["ApplyServerSideEncryptionByDefault"], default);
    assert_eq!(encryption(&world)["BucketKeyEnabled"], "true");
    let ours = json!({
        "ID": RULE, "Status": "Enabled", "Filter": {"Prefix": ""},
        "NoncurrentVersionExpiration": {"NoncurrentDays": "90", "NewerNoncurrentVersions": "5"},
    });
    assert_eq!(rules(&world), [ours]);
}

/// Race 5. Writes take long enough for any two that are sent together to meet, and S3 goes on
/// refusing for a while after each.
#[test]
fn writes_go_one_at_a_time_in_order_and_outlast_operation_aborted() {
    let world = World::new();
    // A store with every setting and no defaults, so that all eight writes are needed.
    world.be_compatible_store();
    world.set_unsupported(&[]);
    world.set_duration(Op::BucketWrite, Duration::from_millis(30));
    world.set_duration(Op::BucketConflict, Duration::from_millis(200));
    // However slowly this machine runs the module, it meets one conflict.
    world.inject(Fault::error(409, "OperationAborted", "Try again.").on("PutBucketVersioning"));

    let all = args(json!({"tags": {"Team": "platform"}, "noncurrent_version_days": 30}));
    let created = world.converges_as_planned(MODULE, all);
    assert_eq!(created.writes(), ALL_WRITES);
    let writes: Vec<_> = created.calls.iter().enumerate().filter(|(_, call)| call.is_write).collect();
    assert!(writes.len() > ALL_WRITES.len(), "no write was refused\n{created}");
    for pair in writes.windows(2) {
        let ((at, earlier), (next, later)) = (pair[0], pair[1]);
        assert!(earlier.ended.is_some_and(|ended| ended <= later.started), "writes overlap\n{created}");
        let read = earlier.operation.replace("Put", "Get").replace("CreateBucket", "GetBucketVersioning");
        assert!(created.calls[at..next].iter().any(|call| call.operation == read), "no {read}\n{created}");
    }
}

#[test]
fn nothing_to_do_for_a_named_owner_is_seven_reads_sent_together() {
    let world = with_bucket();
    // No answer comes until all seven are on their way.
    let hang = world.inject(Fault::Hang.on_any().times(7));
    let running = world.module(MODULE).args(args(json!({"expected_bucket_owner": ACCOUNT}))).spawn();
    world.wait_until("seven requests at once", || hang.hits() == 7);
    hang.release();
    let outcome = running.wait().assert_unchanged();
    assert_eq!((outcome.calls.len(), outcome.warnings().len()), (7, 0), "{outcome}");
}

#[test]
fn each_partition_gets_its_own_arns() {
    for (region, partition) in
        [("eu-west-1", "aws"), ("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")]
    {
        let world = World::new();
        let created = world.converges(MODULE, args(json!({"region": region})));
        assert_eq!(created["arn"], format!("arn:{partition}:s3:::{NAME}"));
        assert_eq!(created["backend"]["region"], region);
        assert_eq!(world.in_region(region).bucket(NAME).unwrap()["region"], region);
    }
}

#[test]
fn a_name_in_the_accounts_namespace_is_created_there() {
    let (world, name) = (World::new(), format!("state-{ACCOUNT}-us-east-1-an"));
    world.converges(MODULE, json!({"name": name}));
    assert!(world.bucket(&name).is_some());
}

#[test]
fn tags_go_with_the_creation_or_else_after_it() {
    for denied in [false, true] {
        let world = World::new();
        if denied {
            world.deny_tags_on_create();
        }
        let created = world.converges(MODULE, args(json!({"tags": {"Team": "platform"}})));
        assert_eq!(created.writes().contains(&"PutBucketTagging"), denied, "{created}");
        assert_eq!(stored(&world)["tags"], json!({"Team": "platform"}));
    }
}

#[test]
fn over_https_the_tls_statement_is_written_with_no_warning() {
    let world = World::with(Config { tls: true, ..Config::fast() });
    let secure =
        args(json!({"aws_ca_bundle": world.path("ca.pem"), "enforce_tls": null, "skip_unsupported": true}));
    let created = world.converges(MODULE, secure);
    assert!(created.warnings().is_empty() && created["enforce_tls"] == true, "{created}");
}

#[test]
fn the_expected_owner_goes_with_every_request_that_takes_it() {
    let world = World::new();
    let owner = json!({"expected_bucket_owner": ACCOUNT});
    world.converges(MODULE, merged(args(json!({"noncurrent_version_days": 1})), &owner));
    world.put_object(NAME, "bell\u{7}.tfstate", EMPTY_STATE);
    world.put_object(NAME, "plain", "x");
    world.converges(MODULE, merged(force(), &owner));
    for call in world.calls().iter().filter(|call| call.service == Service::S3) {
        let sent = call.headers.get("x-amz-expected-bucket-owner").is_some_and(|id| id == ACCOUNT);
        assert_eq!(sent, !["CreateBucket", "ListBuckets"].contains(&call.operation.as_str()), "{call}");
    }
}

#[test]
fn the_wrong_account_neither_creates_nor_changes_nor_deletes() {
    let (world, owner) = (World::new(), json!({"expected_bucket_owner": OTHER_ACCOUNT}));
    world.refuses(MODULE, args(owner.clone()), "refused").assert_msg(ACCOUNT);
    world.create_bucket(NAME);
    for args in [args(owner.clone()), merged(force(), owner)] {
        world.refuses(MODULE, args, "access_denied").assert_msg("`expected_bucket_owner`");
    }
}

#[test]
fn no_bucket_is_made_for_an_owner_that_could_not_be_checked() {
    let owner = args(json!({"expected_bucket_owner": OTHER_ACCOUNT}));
    for (fault, kind) in [
        (Fault::error(403, "SignatureDoesNotMatch", "Signature expired: 20 minutes"), "credentials"),
        (Fault::error(400, "InvalidAction", "Unknown"), "aws"),
        (Fault::ProxyHtml(404), "unreachable"),
        (Fault::Deny, "access_denied"),
    ] {
        let world = World::new();
        world.inject(fault.on("GetCallerIdentity").always());
        world.refuses(MODULE, &owner, kind).assert_msg("`expected_bucket_owner`");
    }
}

#[test]
fn a_bucket_elsewhere_is_never_taken_for_absent() {
    let (foreign, far) = (World::new(), World::new());
    foreign.foreign_bucket(NAME);
    far.in_region("eu-west-1").create_bucket(NAME);
    for args in [args(json!({})), absent()] {
        foreign.refuses(MODULE, &args, "access_denied").assert_msg("another account has this name");
        far.refuses(MODULE, &args, "immutable").assert_msg("set `region: eu-west-1`");
    }
}

#[test]
fn bad_arguments_are_refused_before_any_request() {
    let world = World::new();
    let names = [
        "ab",
        "Upper",
        "under_score",
        "-edge",
        "a..b",
        "10.0.0.1",
        "xn--a",
        "a--x-s3",
        "a/b/c",
        &"a".repeat(64),
    ];
    let names = names.map(|name| (json!({"name": name}), "`name`"));
    let others = [
        (json!({"noncurrent_versions_kept": 3}), "needs `noncurrent_version_days`"),
        (json!({"noncurrent_version_days": -1}), "at least 0"),
        (json!({"noncurrent_version_days": 1, "noncurrent_versions_kept": 101}), "at most 100"),
        (json!({"expected_bucket_owner": 12345}), "12 digits"),
        (json!({"kms_key_id": "my key"}), "`kms_key_id`"),
        (json!({"tags": {"Owners": "ann,bo"}}), "\"Owners\""),
        (json!({"enforce_tsl": false}), "`enforce_tls`"),
    ];
    for (extra, says) in names.into_iter().chain(others) {
        let refused = world.run(MODULE, args(extra)).failure("invalid_input").assert_msg(says);
        assert!(refused.calls.is_empty(), "{refused}");
    }
}
