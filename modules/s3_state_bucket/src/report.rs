//! The bucket's fields in the result.

use converge_common::tags::Tags;
use converge_common::{Fields, fields};
use schemars::JsonSchema;
use serde_json::json;

use crate::bucket::Bucket;
use crate::observed::{Found, Observed, Store};
use crate::params::Spec;
use crate::policy;

/// Documents the result. With `absent`, only `name`, `arn` and `region` are returned.
#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
pub struct Returns {
    /// The bucket's name.
    name: String,
    /// The bucket's ARN.
    arn: String,
    /// The bucket's region.
    region: String,
    /// All of its tags, `aws:` tags included.
    tags: Option<Tags>,
    /// Whether versioning is enabled.
    versioning: Option<bool>,
    /// The default encryption's algorithm: `AES256`, `aws:kms` or `aws:kms:dsse`. Null if there is none.
    encryption: Option<String>,
    /// The KMS key, as it was written to the bucket.
    kms_key_id: Option<String>,
    /// Whether an S3 bucket key is in use.
    bucket_key_enabled: Option<bool>,
    /// The ownership setting, normally `BucketOwnerEnforced`. Null if there is none.
    object_ownership: Option<String>,
    /// Whether all four public access block settings are on.
    block_public_access: Option<bool>,
    /// Whether the policy denies requests without TLS, by this module's statement or another.
    enforce_tls: Option<bool>,
    /// The days after which this module's rule deletes an old version. Null without that rule.
    noncurrent_version_days: Option<i32>,
    /// How many old versions that rule keeps whatever their age.
    noncurrent_versions_kept: Option<i32>,
    /// Settings for the `s3` backend of Terraform or OpenTofu 1.10 or later. Add a `key`.
    backend: Option<Backend>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "only its schema is used")]
struct Backend {
    /// The bucket's name.
    bucket: String,
    /// The bucket's region.
    region: String,
    /// Whether the client asks for encryption. False on a store without default encryption, and
    /// with `aws:kms:dsse`, which the client's request would lower to one layer.
    encrypt: bool,
    /// Always true: the lock is an object in the bucket.
    use_lockfile: bool,
    /// Only with a KMS key. Without it, `encrypt` would override the bucket's key with SSE-S3.
    #[schemars(extend("x-omit-null" = true))]
    kms_key_id: Option<String>,
}

pub fn report(spec: &Spec, have: &Observed) -> Fields {
    match &have.found {
        Found::Settings(bucket) => whole(spec, &have.store, bucket, settings(spec, &have.store, bucket)),
        _ => identity(spec, &have.store),
    }
}

/// The fields of a bucket that is still to be created with these settings.
pub fn predict(spec: &Spec, store: &Store, bucket: &Bucket) -> Fields {
    whole(spec, store, bucket, promised(spec, store, bucket))
}

/// The settings, under their names in the result.
pub fn settings(spec: &Spec, store: &Store, bucket: &Bucket) -> Fields {
    let (encryption, expiry) = (&bucket.encryption, bucket.lifecycle.expiry());
    fields::of(json!({
        "block_public_access": bucket.blocks_public_access(),
        "object_ownership": bucket.object_ownership(),
        "encryption": encryption.algorithm(),
        "kms_key_id": encryption.key(),
        "bucket_key_enabled": encryption.bucket_key(),
        "versioning": bucket.versioning,
        "tags": bucket.tags,
        "noncurrent_version_days": expiry.map(|expiry| expiry.days),
        "noncurrent_versions_kept": expiry.and_then(|expiry| expiry.kept),
        "enforce_tls": policy::enforces_tls(bucket.policy.as_deref(), &store.arn(&spec.name)),
    }))
}

/// The settings of a new bucket that the arguments determine. A store shows only when it is asked
/// whether it implements one, so with `skip_unsupported` no protection but versioning is certain.
pub fn promised(spec: &Spec, store: &Store, bucket: &Bucket) -> Fields {
    let mut settings = settings(spec, store, bucket);
    settings.retain(|name, _| match name.as_str() {
        "versioning" | "tags" => true,
        "block_public_access" if !spec.block_public_access => false,
        _ => !spec.skip_unsupported,
    });
    settings
}

fn identity(spec: &Spec, store: &Store) -> Fields {
    fields::of(json!({"name": spec.name, "arn": store.arn(&spec.name), "region": store.region}))
}

fn whole(spec: &Spec, store: &Store, bucket: &Bucket, settings: Fields) -> Fields {
    let encryption = &bucket.encryption;
    let mut backend = json!({
        "bucket": spec.name,
        "region": store.region,
        "encrypt": encryption.algorithm().is_some() && !encryption.is_dual_layer(),
        "use_lockfile": true,
    });
    if let Some(key) = encryption.key_in_use() {
        backend["kms_key_id"] = key.into();
    }
    let mut fields = identity(spec, store);
    fields.extend(settings);
    fields.insert("backend".to_owned(), backend);
    fields
}
