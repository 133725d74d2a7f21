//! Sends one write.

use aws_sdk_s3::types::{
    BucketNamespace, BucketVersioningStatus, CreateBucketConfiguration, Tag, Tagging, VersioningConfiguration,
};
use converge_common::aws::SdkResultExt;
use converge_common::tags::Tags;
use converge_common::{Attempt, Kind, Result};

use super::client::{S3, built};
use super::interceptors::XmlBody;
use crate::write::{Request, Write};
use crate::xml::Editable;

impl S3 {
    pub async fn send(&self, write: &Write, attempt: &Attempt<'_>) -> Result<()> {
        macro_rules! send {
            ($call:ident $(.$member:ident($value:expr))*) => {{
                request!(self, $call)$(.$member($value))*.send().await.during(write.operation())?;
            }};
            ($call:ident $(.$member:ident($value:expr))*, $document:expr) => {{
                let request = request!(self, $call)$(.$member($value))*.customize();
                request.interceptor(XmlBody($document.render())).send().await.during(write.operation())?;
            }};
        }
        match &write.request {
            Request::Create(tags) => self.create(tags.as_ref()).await?,
            Request::BlockPublicAccess(block) => send!(put_public_access_block, block),
            Request::EnforceOwnership(ownership) => send!(put_bucket_ownership_controls, ownership),
            Request::Encrypt(encryption) => send!(put_bucket_encryption, encryption.0),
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
                let minimum = lifecycle.minimum_size.as_deref().map(Into::into);
                send!(
                    put_bucket_lifecycle_configuration.set_transition_default_minimum_object_size(minimum),
                    lifecycle.document
                )
            }
            Request::DeleteLifecycle => send!(delete_bucket_lifecycle),
            Request::PutPolicy(document) => send!(put_bucket_policy.policy(document)),
            Request::DeletePolicy => send!(delete_bucket_policy),
            Request::Empty(target, clearance) => self.empty(*target, clearance.as_deref(), attempt).await?,
            Request::Delete(_) => send!(delete_bucket),
        }
        Ok(())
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

fn tag_set(tags: &Tags) -> Result<Vec<Tag>> {
    tags.iter().map(|(key, value)| built(Tag::builder().key(key).value(value).build())).collect()
}
