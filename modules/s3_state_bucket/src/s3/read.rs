//! Reads the bucket's settings, all in one round trip.

use aws_sdk_s3::types::{
    BucketVersioningStatus, PublicAccessBlockConfiguration, ServerSideEncryptionConfiguration,
};
use converge_common::aws::SdkResultExt;
use converge_common::{Error, Result, retry};

use super::{NO_BUCKET, S3};
use crate::bucket::{Bucket, Setting, Unsupported};
use crate::encryption::Encryption;
use crate::lifecycle::Lifecycle;

/// The codes for a setting that is not configured. A bare 404 could as well be a missing bucket.
const NOT_CONFIGURED: [&str; 7] = [
    "NoSuchPublicAccessBlockConfiguration",
    "OwnershipControlsNotFoundError",
    "ServerSideEncryptionConfigurationNotFoundError",
    "NoSuchTagSet",
    "NoSuchTagSetError",
    "NoSuchLifecycleConfiguration",
    "NoSuchBucketPolicy",
];

impl S3 {
    /// Also notes in `unsupported` what the store does not implement, which it may say even while
    /// the bucket does not exist.
    pub async fn find_bucket(&self, unsupported: &mut Unsupported) -> Result<Option<Bucket>> {
        macro_rules! get {
            ($call:ident, $operation:literal) => {
                Box::pin(retry::read(|| async { request!(self, $call).send().await.during($operation) }))
            };
        }
        let (versioning, block, ownership, encryption, tags, lifecycle, policy) = tokio::join!(
            get!(get_bucket_versioning, "GetBucketVersioning"),
            get!(get_public_access_block, "GetPublicAccessBlock"),
            get!(get_bucket_ownership_controls, "GetBucketOwnershipControls"),
            get!(get_bucket_encryption, "GetBucketEncryption"),
            get!(get_bucket_tagging, "GetBucketTagging"),
            get!(get_bucket_lifecycle_configuration, "GetBucketLifecycleConfiguration"),
            get!(get_bucket_policy, "GetBucketPolicy"),
        );

        let mut answers = Answers { s3: self, unsupported, exists: false, missing: None };
        let versioning = answers.take(Setting::Versioning, versioning)?.and_then(|reply| reply.status);
        let block = answers.take(Setting::PublicAccessBlock, block)?;
        let ownership =
            answers.take(Setting::Ownership, ownership)?.and_then(|reply| reply.ownership_controls);
        let encryption = answers.take(Setting::Encryption, encryption)?;
        let tags = answers.take(Setting::Tags, tags)?.map(|reply| reply.tag_set).unwrap_or_default();
        let lifecycle = answers.take(Setting::Lifecycle, lifecycle)?.map(|reply| Lifecycle {
            rules: reply.rules.unwrap_or_default(),
            minimum_size: reply.transition_default_minimum_object_size,
        });
        let policy = answers.take(Setting::Policy, policy)?.and_then(|reply| reply.policy);
        match answers.missing {
            // It has just been created or deleted, and S3's servers do not agree yet.
            Some(error) if answers.exists => return Err(error),
            Some(_) => return Ok(None),
            None => {}
        }
        Ok(Some(Bucket {
            public_access_block: block.and_then(|r| r.public_access_block_configuration).is_some_and(all_on),
            ownership: ownership.and_then(|o| Some(o.rules.first()?.object_ownership.as_str().to_owned())),
            encryption: encryption
                .and_then(|reply| default_rule(reply.server_side_encryption_configuration?)),
            versioning: versioning == Some(BucketVersioningStatus::Enabled),
            tags: tags.into_iter().map(|tag| (tag.key, tag.value)).collect(),
            lifecycle: lifecycle.unwrap_or_default(),
            policy: policy.filter(|policy| !policy.trim().is_empty()),
        }))
    }
}

/// What the answers say between them about the bucket and the store.
struct Answers<'a> {
    s3: &'a S3,
    unsupported: &'a mut Unsupported,
    exists: bool,
    missing: Option<Error>,
}

impl Answers<'_> {
    fn take<T>(&mut self, setting: Setting, answer: Result<T>) -> Result<Option<T>> {
        match answer {
            Ok(reply) => {
                self.exists = true;
                return Ok(Some(reply));
            }
            Err(error) if error.is(NO_BUCKET) => self.missing = Some(error),
            Err(error) if NOT_CONFIGURED.iter().any(|code| error.is(code)) => {}
            Err(error) if self.s3.lacks(&error) => drop(self.unsupported.insert(setting, error)),
            Err(error) => return Err(error),
        }
        Ok(None)
    }
}

fn all_on(block: PublicAccessBlockConfiguration) -> bool {
    [
        block.block_public_acls,
        block.ignore_public_acls,
        block.block_public_policy,
        block.restrict_public_buckets,
    ] == [Some(true); 4]
}

fn default_rule(configuration: ServerSideEncryptionConfiguration) -> Option<Encryption> {
    let rule = configuration.rules.into_iter().next()?;
    let default = rule.apply_server_side_encryption_by_default?;
    Some(Encryption {
        algorithm: default.sse_algorithm.as_str().to_owned(),
        key: default.kms_master_key_id.filter(|key| !key.is_empty()),
        bucket_key: rule.bucket_key_enabled == Some(true),
        blocked: rule.blocked_encryption_types,
    })
}
