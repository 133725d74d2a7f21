//! Reading, writing and deleting a bucket's settings, with S3's conflicts and lagging reads.

use super::xml::document;
use super::{
    Bucket, Cx, Handler, invalid_argument, lifecycle, not_implemented, payload, policy, refusal, rules,
};
use crate::timing::Op;
use crate::wire::{Refusal, Reply, Result, require};

/// Checks a write, and gives the document that reads then return; none leaves the setting unconfigured.
type Check = fn(&Bucket, &[u8]) -> Result<Option<String>>;

/// What a read gives while a setting is not configured.
enum Unset {
    /// 404 with this code.
    Error(&'static str),
    /// A document with this root and content.
    Document(&'static str, &'static str),
}

struct Setting {
    query: &'static str,
    get: &'static str,
    put: Option<(&'static str, Check)>,
    delete: Option<&'static str>,
    unset: Unset,
}

const fn read_only(query: &'static str, get: &'static str, unset: Unset) -> Setting {
    Setting { query, get, put: None, delete: None, unset }
}

const SETTINGS: [Setting; 12] = [
    Setting {
        query: "versioning",
        get: "GetBucketVersioning",
        put: Some(("PutBucketVersioning", rules::versioning)),
        delete: None,
        unset: Unset::Document("VersioningConfiguration", ""),
    },
    Setting {
        query: "encryption",
        get: "GetBucketEncryption",
        put: Some(("PutBucketEncryption", rules::encryption)),
        delete: Some("DeleteBucketEncryption"),
        unset: Unset::Error("ServerSideEncryptionConfigurationNotFoundError"),
    },
    Setting {
        query: "publicAccessBlock",
        get: "GetPublicAccessBlock",
        put: Some(("PutPublicAccessBlock", rules::public_access)),
        delete: Some("DeletePublicAccessBlock"),
        unset: Unset::Error("NoSuchPublicAccessBlockConfiguration"),
    },
    Setting {
        query: "ownershipControls",
        get: "GetBucketOwnershipControls",
        put: Some(("PutBucketOwnershipControls", rules::ownership)),
        delete: Some("DeleteBucketOwnershipControls"),
        unset: Unset::Error("OwnershipControlsNotFoundError"),
    },
    Setting {
        query: "policy",
        get: "GetBucketPolicy",
        put: Some(("PutBucketPolicy", policy::check)),
        delete: Some("DeleteBucketPolicy"),
        unset: Unset::Error("NoSuchBucketPolicy"),
    },
    Setting {
        query: "lifecycle",
        get: "GetBucketLifecycleConfiguration",
        put: Some(("PutBucketLifecycleConfiguration", lifecycle::check)),
        delete: Some("DeleteBucketLifecycle"),
        unset: Unset::Error("NoSuchLifecycleConfiguration"),
    },
    Setting {
        query: "tagging",
        get: "GetBucketTagging",
        put: Some(("PutBucketTagging", rules::tagging)),
        delete: Some("DeleteBucketTagging"),
        unset: Unset::Error("NoSuchTagSet"),
    },
    Setting {
        query: "abac",
        get: "GetBucketAbac",
        put: Some(("PutBucketAbac", rules::abac)),
        delete: None,
        unset: Unset::Document("AbacStatus", "<Status>Disabled</Status>"),
    },
    read_only(
        "requestPayment",
        "GetBucketRequestPayment",
        Unset::Document("RequestPaymentConfiguration", "<Payer>BucketOwner</Payer>"),
    ),
    read_only(
        "accelerate",
        "GetBucketAccelerateConfiguration",
        Unset::Document("AccelerateConfiguration", ""),
    ),
    read_only(
        "object-lock",
        "GetObjectLockConfiguration",
        Unset::Error("ObjectLockConfigurationNotFoundError"),
    ),
    read_only(
        "inventory",
        "ListBucketInventoryConfigurations",
        Unset::Document("ListInventoryConfigurationsResult", "<IsTruncated>false</IsTruncated>"),
    ),
];

const TRANSITION_MINIMUM: &str = "x-amz-transition-default-minimum-object-size";
const USUAL_MINIMUM: &str = "all_storage_classes_128K";

pub(super) fn route(method: &str, query: &str) -> Option<(&'static str, Handler)> {
    let setting = SETTINGS.iter().find(|setting| setting.query == query)?;
    match method {
        "GET" => Some((setting.get, get)),
        "PUT" => Some((setting.put?.0, put)),
        "DELETE" => Some((setting.delete?, delete)),
        _ => None,
    }
}

fn asked_for(cx: &Cx) -> Result<&'static Setting> {
    let setting = SETTINGS.iter().find(|setting| cx.request.param(setting.query).is_some());
    let setting = setting.ok_or_else(not_implemented)?;
    // The simulator knows this call, and refuses it as the store that it stands in for would.
    match cx.state.s3.unsupported.contains(setting.query) {
        true => Err(Refusal { unknown: false, ..not_implemented() }),
        false => Ok(setting),
    }
}

fn get(cx: &mut Cx) -> Result<Reply> {
    let Setting { query, unset, .. } = asked_for(cx)?;
    let lags = cx.stale || cx.spell(Op::BucketFlicker, query).is_some_and(|met| met % 2 == 1);
    let bucket = cx.bucket()?;
    let value = match bucket.previous.get(*query).filter(|_| lags) {
        Some(old) => old.as_ref(),
        None if cx.stale && bucket.is_new => return Err(cx.no_bucket()),
        None => bucket.settings.get(*query),
    };
    match (value, unset) {
        (Some(policy), _) if *query == "policy" => Ok(Reply::new(200, "application/json", policy.clone())),
        (Some(rules), _) if *query == "lifecycle" => Ok(Reply::xml(rules)
            .with(TRANSITION_MINIMUM, bucket.transition_minimum.as_deref().unwrap_or(USUAL_MINIMUM))),
        (Some(xml), _) => Ok(Reply::xml(xml)),
        (None, Unset::Document(root, content)) => Ok(Reply::xml(document(root, content))),
        (None, Unset::Error(code)) => {
            let message = format!("The bucket has no {query} configuration");
            Err(Refusal::new(404, code, message).detail("BucketName", cx.name.as_str()))
        }
    }
}

fn store(cx: &mut Cx, query: &str, value: Option<String>, status: u16) -> Result<Reply> {
    cx.require_quiet()?;
    let direct = cx.request.direct;
    let bucket = cx.bucket_mut()?;
    let old = bucket.set(query, value);
    if direct {
        bucket.previous.remove(query);
    } else {
        bucket.previous.insert(query.into(), old);
    }
    cx.open_spell(Op::BucketFlicker, query);
    Ok(cx.busy(Reply::empty(status)))
}

fn put(cx: &mut Cx) -> Result<Reply> {
    let setting = asked_for(cx)?;
    let (_, check) = setting.put.ok_or_else(not_implemented)?;
    let value = check(cx.bucket()?, &payload::checksummed(cx.request)?)?;
    let minimum = cx.request.header(TRANSITION_MINIMUM).unwrap_or(USUAL_MINIMUM);
    require!(
        [USUAL_MINIMUM, "varies_by_storage_class"].contains(&minimum),
        invalid_argument,
        "Invalid TransitionDefaultMinimumObjectSize found: {minimum}"
    );
    let status = if matches!(setting.query, "policy" | "tagging") { 204 } else { 200 };
    let reply = store(cx, setting.query, value, status)?;
    if setting.query == "lifecycle" {
        cx.bucket_mut()?.transition_minimum = Some(minimum.into());
    }
    Ok(reply)
}

fn delete(cx: &mut Cx) -> Result<Reply> {
    let query = asked_for(cx)?.query;
    if query == "tagging" {
        let bucket = cx.bucket()?;
        rules::require_no_abac(bucket)?;
        require!(
            !bucket.tags().keys().any(|key| key.starts_with("aws:")),
            refusal(400, "InvalidTag"),
            "System tags cannot be removed by requester"
        );
    }
    // AWS has no unencrypted buckets any more.
    let value = (query == "encryption" && !cx.state.s3.compatible).then(rules::default_encryption);
    store(cx, query, value, 204)
}
