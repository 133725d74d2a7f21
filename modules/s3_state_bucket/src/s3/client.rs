//! The client, and what S3's errors mean.

use aws_sdk_s3::Client;
use aws_sdk_s3::error::BuildError;
use converge_common::aws::Aws;
use converge_common::{Error, Kind, Result, Retry};

use super::interceptors::ContentMd5;
use super::owner::Owner;
use crate::observed::Store;
use crate::params::Spec;

pub const NO_BUCKET: &str = "NoSuchBucket";

pub struct S3 {
    pub store: Store,
    pub(super) aws: Aws,
    pub(super) client: Client,
    /// What replaces AWS's own endpoint, if anything.
    pub(super) endpoint: Option<String>,
    pub(super) name: String,
    pub(super) owner: Owner,
}

impl S3 {
    pub fn new(aws: Aws, spec: &Spec) -> Result<Self> {
        let endpoint = aws.custom_endpoint("S3")?;
        let mut config = aws_sdk_s3::config::Builder::from(&aws.config_for("S3")?);
        if endpoint.is_some() {
            // Other stores seldom have a host name for each bucket.
            config = config.force_path_style(true).interceptor(ContentMd5);
        }
        let plain_http = endpoint.as_ref().is_some_and(|url| url.to_lowercase().starts_with("http:"));
        Ok(Self {
            store: Store { region: aws.region().to_owned(), plain_http },
            client: Client::from_conf(config.build()),
            aws,
            endpoint,
            name: spec.name.clone(),
            owner: Owner::new(spec.owner.clone()),
        })
    }

    /// Whether the error says that the store does not implement the call.
    pub fn lacks(&self, error: &Error) -> bool {
        // From AWS itself, MethodNotAllowed means a caller outside the owner's account.
        let from_another_store = error.is("MethodNotAllowed") || error.is("UnsupportedArgument");
        error.status == Some(501)
            || error.is("NotImplemented")
            || error.is("XNotImplemented")
            || (from_another_store && self.endpoint.is_some())
    }

    /// Gives a failed read its meaning.
    pub async fn explain_read<T>(&self, outcome: Result<T>) -> Result<T> {
        match outcome {
            // Before the owner is settled, the error is STS's.
            Err(error) if self.owner.is_settled() => Err(self.explain(error).await),
            value => value,
        }
    }

    async fn explain(&self, error: Error) -> Error {
        let misdirected = error.status == Some(301)
            || error.is("AuthorizationHeaderMalformed")
            || error.is("IllegalLocationConstraintException");
        if misdirected {
            let here = &self.store.region;
            let Some(there) = self.find_region().await.filter(|there| there != here) else {
                return error.with_hint(&format!("the bucket seems to be in another region than {here}"));
            };
            let cause = format!(
                "it is in {there}, not {here}, and a bucket cannot move (set `region: {there}`, or choose another `name`)"
            );
            return error.within(&cause).with_kind(Kind::Immutable);
        }
        match error.code.as_deref() {
            Some("AccessDenied") if self.owner.is_named => error
                .with_hint("a permission is missing, or the bucket's owner is not `expected_bucket_owner`"),
            Some("AccessDenied") => {
                error.with_hint("a permission is missing, or another account has this name; to use that account's bucket, name it in `expected_bucket_owner`")
            }
            Some(NO_BUCKET | "TemporaryRedirect") => error.with_retry(Retry::Lag),
            Some("OperationAborted") => error.with_retry(Retry::Conflict),
            _ => error,
        }
    }

    /// HeadBucket names the region in a header, whatever its status.
    async fn find_region(&self) -> Option<String> {
        match request!(self, head_bucket).send().await {
            Ok(reply) => reply.bucket_region,
            Err(error) => error.raw_response()?.headers().get("x-amz-bucket-region").map(str::to_owned),
        }
    }
}

/// Gives a failed write its meaning: whether to plan and try again, or else the way forward.
pub fn explain_write(error: Error) -> Error {
    let operation = error.operation.clone().unwrap_or_default();
    let hint = match (operation.as_str(), error.code.as_deref().unwrap_or_default()) {
        ("CreateBucket", "OperationAborted") => {
            let hint = "a name that was deleted recently can take hours to become free";
            return error.with_hint(hint).with_retry(Retry::Conflict);
        }
        (_, "OperationAborted") => return error.with_retry(Retry::Conflict),
        // Each contradicts what was just read, so reading again settles it.
        (_, NO_BUCKET | "TemporaryRedirect" | "BucketAlreadyOwnedByYou" | "BucketNotEmpty") => {
            return error.with_retry(Retry::Lag);
        }
        (_, "BucketAlreadyExists") => "another account has this name; choose another `name`",
        (_, "InvalidBucketAclWithObjectOwnership") => {
            "the bucket's ACL grants access to others; move those grants to its policy and reset the ACL"
        }
        ("PutBucketTagging" | "DeleteBucketTagging", "BadRequest") => {
            "a bucket with ABAC enabled is tagged through S3 Control; leave `tags` out"
        }
        ("PutBucketPolicy", "MalformedPolicy") if error.says("principal") => {
            "another statement names a principal that no longer exists; mend or remove that statement"
        }
        ("PutBucketPolicy", "AccessDenied") if error.says("BlockPublicPolicy") => {
            "another statement makes the bucket public; remove that statement"
        }
        _ => return error,
    };
    error.with_hint(hint)
}

/// The SDK's builders fail only when a required member was not set.
pub(super) fn built<T>(value: Result<T, BuildError>) -> Result<T> {
    value.map_err(|error| Error::internal(error.to_string()))
}
