//! The IAM permissions that each S3 call needs (S3 user guide, "Required permissions for Amazon S3 API
//! operations").

use crate::iam_policy::Permission;
use crate::network::partition;
use crate::wire::Request;

/// The action of a bucket's call, which is often not the operation's name.
fn bucket_action(operation: &str) -> &str {
    match operation {
        "HeadBucket" | "ListObjectsV2" => "ListBucket",
        "ListObjectVersions" => "ListBucketVersions",
        "GetBucketEncryption" => "GetEncryptionConfiguration",
        "PutBucketEncryption" | "DeleteBucketEncryption" => "PutEncryptionConfiguration",
        "GetPublicAccessBlock" => "GetBucketPublicAccessBlock",
        "PutPublicAccessBlock" | "DeletePublicAccessBlock" => "PutBucketPublicAccessBlock",
        "DeleteBucketOwnershipControls" => "PutBucketOwnershipControls",
        "GetBucketLifecycleConfiguration" => "GetLifecycleConfiguration",
        "PutBucketLifecycleConfiguration" | "DeleteBucketLifecycle" => "PutLifecycleConfiguration",
        "DeleteBucketTagging" => "PutBucketTagging",
        "GetBucketAccelerateConfiguration" => "GetAccelerateConfiguration",
        "GetObjectLockConfiguration" => "GetBucketObjectLockConfiguration",
        "ListBucketInventoryConfigurations" => "GetInventoryConfiguration",
        same => same,
    }
}

/// An action on a bucket, or on `BUCKET/KEY`.
pub(super) fn on(request: &Request, action: &str, target: &str) -> Permission {
    Permission::new(format!("s3:{action}"), format!("arn:{}:s3:::{target}", partition(&request.region)))
}

/// The call's own action comes first. DeleteObjects is authorized key by key, and summed up here as `BUCKET/*`.
pub(crate) fn permissions(request: &Request, operation: &str, target: &str) -> Vec<Permission> {
    let version = if request.param("versionId").is_some() { "Version" } else { "" };
    let count = |tag: &str| String::from_utf8_lossy(&request.body).matches(tag).count();
    let chosen = |actions: &[(&str, bool)], target: &str| {
        actions.iter().filter(|(_, needed)| *needed).map(|(action, _)| on(request, action, target)).collect()
    };
    match operation {
        "Unknown" => vec![],
        "ListBuckets" => vec![Permission::new("s3:ListAllMyBuckets", "*")],
        "GetObject" | "HeadObject" => vec![on(request, &format!("GetObject{version}"), target)],
        "DeleteObject" => vec![on(request, &format!("DeleteObject{version}"), target)],
        "DeleteObjects" => {
            let versions = count("<VersionId>");
            let actions =
                [("DeleteObjectVersion", versions > 0), ("DeleteObject", count("<Key>") > versions)];
            chosen(&actions, &format!("{target}/*"))
        }
        "CreateBucket" => {
            let locked = request
                .header("x-amz-bucket-object-lock-enabled")
                .is_some_and(|on| on.eq_ignore_ascii_case("true"));
            let actions = [
                ("CreateBucket", true),
                ("TagResource", count("<Tag>") > 0),
                ("PutBucketOwnershipControls", request.header("x-amz-object-ownership").is_some()),
                ("PutBucketObjectLockConfiguration", locked),
                ("PutBucketVersioning", locked),
            ];
            chosen(&actions, target)
        }
        _ => vec![on(request, bucket_action(operation), target)],
    }
}
