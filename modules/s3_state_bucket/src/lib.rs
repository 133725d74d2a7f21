//! An S3 bucket fit to hold Terraform or OpenTofu state.
//!
//! `plan` and the merges beside it are pure; everything that talks to S3 is under `s3`.

mod abridged;
mod bucket;
mod contents;
mod encryption;
pub mod lifecycle;
mod observed;
mod params;
mod plan;
pub mod policy;
mod reconciler;
mod report;
mod s3;
pub mod state;
mod write;
pub mod xml;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run};

pub use crate::params::{Params, Spec};
use crate::reconciler::BucketReconciler;

const BUCKETS: &[&str] = &["arn:*:s3:::*"];
const OBJECTS: &[&str] = &["arn:*:s3:::*/*"];

/// The module.
pub struct StateBucket;

converge_common::entry_point!(StateBucket);

impl Module for StateBucket {
    const NAME: &'static str = "s3_state_bucket";
    const PERMISSIONS: &'static [&'static [Permission]] = &[&[
        Permission::read(
            "ReadSettings",
            &[
                "s3:GetBucketOwnershipControls",
                "s3:GetBucketPolicy",
                "s3:GetBucketPublicAccessBlock",
                "s3:GetBucketTagging",
                "s3:GetBucketVersioning",
                "s3:GetEncryptionConfiguration",
                "s3:GetLifecycleConfiguration",
            ],
            BUCKETS,
        ),
        Permission::write("CreateTheBucket", &["s3:CreateBucket"], BUCKETS),
        Permission::asked_by_aws("ToTagAtCreation", &["s3:TagResource"], BUCKETS),
        Permission::write(
            "ChangeSettings",
            &[
                "s3:DeleteBucketPolicy",
                "s3:PutBucketOwnershipControls",
                "s3:PutBucketPolicy",
                "s3:PutBucketPublicAccessBlock",
                "s3:PutBucketTagging",
                "s3:PutBucketVersioning",
                "s3:PutEncryptionConfiguration",
                "s3:PutLifecycleConfiguration",
            ],
            BUCKETS,
        ),
        Permission::read("ListContentsBeforeDeleting", &["s3:ListBucketVersions"], BUCKETS),
        Permission::read("TellTheBucketFromItsSuccessor", &["s3:ListAllMyBuckets"], &["*"]),
        Permission::read("LookForLiveState", &["s3:GetObject", "s3:GetObjectVersion"], OBJECTS),
        Permission::asked_by_aws("ToReadEncryptedObjects", &["kms:Decrypt"], &["arn:*:kms:*:*:key/*"]),
        Permission::write("EmptyTheBucket", &["s3:DeleteObjectVersion"], OBJECTS),
        Permission::write("DeleteTheBucket", &["s3:DeleteBucket"], BUCKETS),
    ]];

    type Params = Params;
    type Returns = report::Returns;

    async fn run(params: Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params, run.common())?;
        run.set_subject("state_bucket", format!("S3 bucket {}", spec.name));
        let reconciler = BucketReconciler(s3::S3::new(run.connect().await?, &spec)?);
        let have = run.converge(&reconciler, &spec).await?.observed;
        Ok(match plan::expected(&spec, &have) {
            Some(bucket) => Report::predicted::<Self>(report::predict(&spec, &have.store, &bucket), &[]),
            None => report::report(&spec, &have).into(),
        })
    }
}
