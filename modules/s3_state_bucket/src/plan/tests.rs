//! Tables of arguments and observations, and the plan for each.

use converge_common::{Error, Fact, Fate, Kind, Memory, Module, Stop, input};
use serde_json::{Value, json};

use super::plan;
use crate::StateBucket;
use crate::bucket::{Bucket, Setting};
use crate::contents::Verdict;
use crate::encryption::Encryption;
use crate::observed::Incarnation::{Created, Undated, Unlisted};
use crate::observed::{Contents, Found, Incarnation, Observed, Store};
use crate::params::Spec;
use crate::policy::{self, Merged};
use crate::state::{Blockers, Reason};
use crate::write::{Request, Write};

fn observed(found: Found) -> Observed {
    let store = Store { region: "eu-west-1".to_owned(), plain_http: false };
    Observed {
        store,
        unsupported: Default::default(),
        found,
        owner: Some("111111111111".to_owned()),
        caller: Fact::NotRead,
        target: None,
    }
}

/// The writes, or the fact that is asked for, or the kind of failure.
fn outline(mut arguments: Value, have: &Observed, memory: &Memory<Write, Observed>) -> String {
    arguments["name"] = "state".into();
    let given = input::parse(arguments.to_string().as_bytes(), StateBucket::SIGNATURE).unwrap();
    match plan(&Spec::new(given.params, &given.common).unwrap(), have, memory) {
        Ok(plan) if plan.unconverged => "leaves it".to_owned(),
        Ok(plan) => plan.outline().join(" "),
        Err(Stop::Needs(need)) => format!("needs {need:?}"),
        Err(Stop::Fails(error)) => format!("fails {:?}", error.kind),
    }
}

fn denied<T>() -> Fact<T> {
    Fact::Denied(Error::new(Kind::AccessDenied, "denied"))
}

fn fit() -> Bucket {
    let Ok(Merged::Put(policy)) = policy::merge(None, "arn:aws:s3:::state", true) else {
        panic!("no policy")
    };
    let bare = Bucket::default();
    Bucket {
        public_access_block: bare.with_public_access_blocked(),
        ownership: bare.with_owner_enforced(),
        encryption: Encryption::default().with(None, None),
        versioning: true,
        policy: Some(policy),
        ..bare
    }
}

#[test]
fn a_bucket_gets_the_writes_that_it_lacks_in_order() {
    let all = json!({"tags": {"a": "b"}, "noncurrent_version_days": 1});
    let tagged = Bucket { tags: [("x".to_owned(), "y".to_owned())].into(), ..fit() };
    for (arguments, bucket, expected) in [
        (json!({}), fit(), ""),
        (
            all,
            Bucket::default(),
            "PutPublicAccessBlock PutBucketOwnershipControls PutBucketEncryption PutBucketVersioning \
             PutBucketTagging PutBucketLifecycleConfiguration PutBucketPolicy",
        ),
        (
            json!({"block_public_access": false, "enforce_tls": false}),
            Bucket::default(),
            "PutBucketOwnershipControls PutBucketEncryption PutBucketVersioning",
        ),
        (json!({"kms_key_id": "alias/a"}), fit(), "PutBucketEncryption"),
        (json!({"bucket_key_enabled": true, "noncurrent_version_days": 0}), fit(), ""),
        (json!({"enforce_tls": false}), fit(), "DeleteBucketPolicy"),
        (json!({}), tagged.clone(), ""),
        (json!({"tags": {}, "purge_tags": false}), tagged.clone(), ""),
        (json!({"tags": {}, "purge_tags": true}), tagged, "DeleteBucketTagging"),
        (json!({}), Bucket { policy: Some(r#"{"Id": 1, "Id": 2}"#.to_owned()), ..fit() }, "fails Refused"),
    ] {
        let have = observed(Found::Settings(bucket.into()));
        assert_eq!(outline(arguments.clone(), &have, &Memory::default()), expected, "{arguments}");
    }
}

#[test]
fn an_unsupported_setting_is_skipped_only_on_request_and_versioning_never() {
    for (setting, skip, expected) in [
        (Setting::Tags, false, "fails Aws"),
        (Setting::Tags, true, "PutBucketVersioning"),
        (Setting::Versioning, true, "fails Aws"),
    ] {
        let mut have = observed(Found::Settings(Bucket { versioning: false, ..fit() }.into()));
        have.unsupported.insert(setting, Error::new(Kind::Aws, "not implemented"));
        let arguments = json!({"tags": {"a": "b"}, "skip_unsupported": skip});
        assert_eq!(outline(arguments, &have, &Memory::default()), expected);
    }
}

#[test]
fn a_creation_for_an_expected_owner_needs_the_caller() {
    let (owner, known) = (Some("111111111111"), |account: &str| Fact::Known(account.to_owned()));
    for (owner, caller, expected) in [
        (None, Fact::NotRead, "CreateBucket"),
        (owner, Fact::NotRead, "needs Caller"),
        (owner, denied(), "fails AccessDenied"),
        (owner, known("222222222222"), "fails Refused"),
        (owner, known("111111111111"), "CreateBucket"),
    ] {
        let have = Observed { caller, ..observed(Found::Nothing) };
        let outline = outline(json!({"expected_bucket_owner": owner}), &have, &Memory::default());
        assert!(outline.starts_with(expected), "{outline}");
    }
}

fn holding(
    filled: bool,
    target: Option<Incarnation>,
    now: Fact<Incarnation>,
    verdict: Fact<Verdict>,
) -> Observed {
    let contents = Contents {
        first_key: filled.then(|| "a".to_owned()),
        incarnation: now,
        verdict,
        size: Fact::Known(Default::default()),
    };
    Observed { target, ..observed(Found::Contents(contents)) }
}

#[test]
fn a_delete_passes_each_guard_on_a_fact_that_was_read() {
    use Fact::{Known, NotRead};
    let (first, same, later) = (Some(Created(1)), || Known(Created(1)), || Known(Created(2)));
    let clear = || Known(Verdict::Clear(Default::default()));
    let blocked = || Known(Verdict::Blocked(Blockers(vec![("a".to_owned(), Reason::Lock)])));
    let (plain, force, discard) = ((false, false), (true, false), (true, true));
    for (row, ((force, discard), have, expected)) in [
        (plain, observed(Found::Nothing), ""),
        (plain, holding(false, None, NotRead, NotRead), "needs Incarnation"),
        (plain, holding(false, None, denied(), NotRead), "fails AccessDenied"),
        (plain, holding(false, first, same(), NotRead), "DeleteBucket"),
        (plain, holding(false, Some(Unlisted), Known(Unlisted), NotRead), "DeleteBucket"),
        (plain, holding(true, None, NotRead, NotRead), "fails Refused"),
        (plain, holding(true, first, later(), NotRead), "leaves it"),
        (force, holding(true, first, same(), NotRead), "needs Verdict"),
        (force, holding(true, first, same(), blocked()), "fails Refused"),
        (force, holding(true, first, same(), clear()), "DeleteObjects DeleteBucket"),
        (force, holding(true, first, later(), clear()), "leaves it"),
        (force, holding(true, first, Known(Unlisted), clear()), "fails Aws"),
        (force, holding(true, Some(Unlisted), Known(Unlisted), clear()), "fails Aws"),
        (force, holding(true, Some(Undated), Known(Undated), clear()), "DeleteObjects DeleteBucket"),
        (discard, holding(true, first, same(), NotRead), "DeleteObjects DeleteBucket"),
        (discard, holding(true, first, later(), NotRead), "leaves it"),
    ]
    .into_iter()
    .enumerate()
    {
        let arguments = json!({"state": "absent", "force": force, "discard_state": discard});
        assert_eq!(outline(arguments, &have, &Memory::default()), expected, "row {row}");
    }
}

#[test]
fn a_bucket_that_this_run_deleted_may_linger() {
    let lingering = holding(false, Some(Created(1)), Fact::Known(Unlisted), Fact::NotRead);
    let delete = Write::new(Request::Delete(Created(1)), "");
    let memory = Memory::default().with_write(delete, lingering.clone(), Fate::Accepted);
    assert_eq!(outline(json!({"state": "absent"}), &lingering, &memory), "");
}
