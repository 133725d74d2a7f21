//! Sends one write.

use std::convert::Infallible;

use aws_sdk_s3::types::{
    BucketLifecycleConfiguration, BucketNamespace, BucketVersioningStatus, CreateBucketConfiguration,
    ObjectOwnership, OwnershipControls, OwnershipControlsRule, PublicAccessBlockConfiguration,
    ServerSideEncryptionByDefault, ServerSideEncryptionConfiguration, ServerSideEncryptionRule, Tag, Tagging,
    VersioningConfiguration,
};
use converge_common::aws::SdkResultExt;
use converge_common::tags::Tags;
use converge_common::{Applied, Attempt, Kind, Result};

use super::{S3, built};
use crate::encryption::Encryption;
use crate::write::{Request, Write};

impl S3 {
    /// Every write is read back before the next: S3 aborts one that overlaps another on the same
    /// bucket, even for a different setting.
    pub async fn send(&self, write: &Write, attempt: &Attempt<'_>) -> Result<Applied<Infallible>> {
        macro_rules! send {
            ($call:ident $(.$member:ident($value:expr))*) => {{
                request!(self, $call)$(.$member($value))*.send().await.during(write.operation())?;
            }};
        }
        match &write.request {
            Request::Create(tags) => self.create(tags.as_ref()).await?,
            Request::BlockPublicAccess => {
                let block = PublicAccessBlockConfiguration::builder()
                    .block_public_acls(true)
                    .ignore_public_acls(true)
                    .block_public_policy(true)
                    .restrict_public_buckets(true);
                send!(put_public_access_block.public_access_block_configuration(block.build()))
            }
            Request::EnforceOwnership => {
                let rule =
                    OwnershipControlsRule::builder().object_ownership(ObjectOwnership::BucketOwnerEnforced);
                let controls = built(OwnershipControls::builder().rules(built(rule.build())?).build())?;
                send!(put_bucket_ownership_controls.ownership_controls(controls))
            }
            Request::Encrypt(encryption) => {
                send!(put_bucket_encryption.server_side_encryption_configuration(configuration(encryption)?))
            }
            Request::EnableVersioning => {
                let enabled = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled);
                send!(put_bucket_versioning.versioning_configuration(enabled.build()))
            }
            Request::PutTags(tags) => {
                let tagging = built(Tagging::builder().set_tag_set(Some(tag_set(tags)?)).build())?;
                send!(put_bucket_tagging.tagging(tagging))
            }
            Request::DeleteTags => send!(delete_bucket_tagging),
            Request::PutLifecycle(lifecycle) => {
                let rules = BucketLifecycleConfiguration::builder().set_rules(Some(lifecycle.rules.clone()));
                send!(
                    put_bucket_lifecycle_configuration
                        .lifecycle_configuration(built(rules.build())?)
                        .set_transition_default_minimum_object_size(lifecycle.minimum_size.clone())
                )
            }
            Request::DeleteLifecycle => send!(delete_bucket_lifecycle),
            Request::PutPolicy(document) => send!(put_bucket_policy.policy(document)),
            Request::DeletePolicy => send!(delete_bucket_policy),
            Request::Empty(clearance) => {
                if self.empty(*clearance, attempt).await? == 0 {
                    return Ok(Applied::Skipped);
                }
            }
            Request::Delete => send!(delete_bucket),
        }
        Ok(Applied::ReadBack)
    }

    /// Some organisations demand tags at creation. That takes a permission of its own, and other
    /// stores may not know the element, so a refusal leaves the tags to their own write.
    async fn create(&self, tags: Option<&Tags>) -> Result<()> {
        let Some(tags) = tags else { return self.create_with(None).await };
        match self.create_with(Some(tag_set(tags)?)).await {
            Err(error)
                if error.kind == Kind::AccessDenied || error.is("MalformedXML") || self.lacks(&error) =>
            {
                self.create_with(None).await
            }
            outcome => outcome,
        }
    }

    async fn create_with(&self, tags: Option<Vec<Tag>>) -> Result<()> {
        let region = self.store.region.as_str();
        // us-east-1 refuses to be named.
        let location = (region != "us-east-1").then(|| region.into());
        let configuration = (location.is_some() || tags.is_some()).then(|| {
            CreateBucketConfiguration::builder().set_location_constraint(location).set_tags(tags).build()
        });
        let namespace = is_account_regional(&self.name, region).then_some(BucketNamespace::AccountRegional);
        let request = self.client.create_bucket().bucket(&self.name).set_bucket_namespace(namespace);
        request.set_create_bucket_configuration(configuration).send().await.during("CreateBucket").map(drop)
    }
}

/// Whether the name is `PREFIX-ACCOUNT-REGION-an`.
fn is_account_regional(name: &str, region: &str) -> bool {
    let account = name.strip_suffix(&format!("-{region}-an")).and_then(|rest| rest.rsplit_once('-'));
    account.is_some_and(|(_, id)| id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_digit()))
}

fn configuration(encryption: &Encryption) -> Result<ServerSideEncryptionConfiguration> {
    let default = ServerSideEncryptionByDefault::builder()
        .sse_algorithm(encryption.algorithm.as_str().into())
        .set_kms_master_key_id(encryption.key.clone());
    let rule = ServerSideEncryptionRule::builder()
        .apply_server_side_encryption_by_default(built(default.build())?)
        .set_bucket_key_enabled(encryption.uses_kms().then_some(encryption.bucket_key))
        .set_blocked_encryption_types(encryption.blocked.clone());
    built(ServerSideEncryptionConfiguration::builder().rules(rule.build()).build())
}

fn tag_set(tags: &Tags) -> Result<Vec<Tag>> {
    tags.iter().map(|(key, value)| built(Tag::builder().key(key).value(value).build())).collect()
}
