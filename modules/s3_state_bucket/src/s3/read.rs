//! Reads the bucket's settings: all in one round trip, or one of them again.

use aws_sdk_s3::types::BucketVersioningStatus;
use converge_common::aws::SdkResultExt;
use converge_common::tags::Tags;
use converge_common::{Error, Kind, Result, Retry, retry};
use futures_util::future::join_all;

use super::client::{NO_BUCKET, S3};
use super::interceptors::KeepBody;
use crate::bucket::{Bucket, Setting};
use crate::encryption::Encryption;
use crate::lifecycle::Lifecycle;
use crate::observed::Unsupported;
use crate::xml::Xml;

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

/// One setting's value, as a reply gives it.
enum Answer {
    PublicAccessBlock(Xml),
    Ownership(Xml),
    Encryption(Encryption),
    Versioning(bool),
    Tags(Tags),
    Lifecycle(Lifecycle),
    Policy(Option<String>),
}

impl Answer {
    fn store_in(self, bucket: &mut Bucket) {
        match self {
            Self::PublicAccessBlock(block) => bucket.public_access_block = block,
            Self::Ownership(ownership) => bucket.ownership = ownership,
            Self::Encryption(encryption) => bucket.encryption = encryption,
            Self::Versioning(enabled) => bucket.versioning = enabled,
            Self::Tags(tags) => bucket.tags = tags,
            Self::Lifecycle(lifecycle) => bucket.lifecycle = lifecycle,
            Self::Policy(policy) => bucket.policy = policy,
        }
    }
}

impl S3 {
    /// Also notes in `unsupported` what the store does not implement, which it may say even while
    /// the bucket does not exist.
    pub async fn find_bucket(&self, unsupported: &mut Unsupported) -> Result<Option<Bucket>> {
        // While STS is asked for the default owner, the other reads go ahead without it. The read of
        // versioning waits and names the owner, and its refusal discards what they found.
        let read = |setting| async move {
            if setting == Setting::Versioning {
                self.find_owner().await?;
            }
            retry::read(move || self.get(setting)).await
        };
        let answers = join_all(Setting::ALL.map(read)).await;
        let (mut bucket, mut exists, mut missing) = (Bucket::default(), false, None);
        for (setting, answer) in Setting::ALL.into_iter().zip(answers) {
            exists |= answer.is_ok();
            match answer {
                Ok(answer) => answer.store_in(&mut bucket),
                Err(error) if !self.owner.is_settled() => return Err(error),
                Err(error) if error.is(NO_BUCKET) => missing = Some(error),
                Err(error) if is_not_configured(&error) => {}
                Err(error) if self.lacks(&error) => drop(unsupported.insert(setting, error)),
                Err(error) => return Err(error),
            }
        }
        match missing {
            // It has just been created or deleted, and S3's servers do not agree yet.
            Some(error) if exists => Err(error),
            Some(_) => Ok(None),
            None => Ok(Some(bucket)),
        }
    }

    /// Brings one setting of `bucket` up to date.
    pub async fn read_again(&self, setting: Setting, bucket: &mut Bucket) -> Result<()> {
        match retry::read(|| self.get(setting)).await {
            Ok(answer) => answer.store_in(bucket),
            Err(error) if is_not_configured(&error) => bucket.reset(setting),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn get(&self, setting: Setting) -> Result<Answer> {
        let body = KeepBody::default();
        macro_rules! get {
            ($call:ident, $operation:literal) => {
                Box::pin(request!(self, $call).customize().interceptor(body.clone()).send())
                    .await
                    .during($operation)?
            };
        }
        let document = || {
            str::from_utf8(body.bytes()).ok().and_then(Xml::parse).ok_or_else(|| {
                let cause = format!("the reply with {} could not be read", setting.words());
                Error::new(Kind::Aws, cause).with_retry(Retry::Unsure)
            })
        };
        Ok(match setting {
            Setting::PublicAccessBlock => {
                get!(get_public_access_block, "GetPublicAccessBlock");
                Answer::PublicAccessBlock(document()?)
            }
            Setting::Ownership => {
                get!(get_bucket_ownership_controls, "GetBucketOwnershipControls");
                Answer::Ownership(document()?)
            }
            Setting::Encryption => {
                get!(get_bucket_encryption, "GetBucketEncryption");
                Answer::Encryption(Encryption(document()?))
            }
            Setting::Versioning => {
                let status = get!(get_bucket_versioning, "GetBucketVersioning").status;
                Answer::Versioning(status == Some(BucketVersioningStatus::Enabled))
            }
            Setting::Tags => {
                let tags = get!(get_bucket_tagging, "GetBucketTagging").tag_set;
                Answer::Tags(tags.into_iter().map(|tag| (tag.key, tag.value)).collect())
            }
            Setting::Lifecycle => {
                let reply = get!(get_bucket_lifecycle_configuration, "GetBucketLifecycleConfiguration");
                let minimum_size =
                    reply.transition_default_minimum_object_size.map(|size| size.as_str().to_owned());
                Answer::Lifecycle(Lifecycle { document: document()?, minimum_size })
            }
            Setting::Policy => {
                let policy = get!(get_bucket_policy, "GetBucketPolicy").policy;
                Answer::Policy(policy.filter(|policy| !policy.trim().is_empty()))
            }
        })
    }
}

fn is_not_configured(error: &Error) -> bool {
    NOT_CONFIGURED.iter().any(|code| error.is(code))
}
