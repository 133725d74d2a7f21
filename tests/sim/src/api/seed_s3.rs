//! Seeding and inspecting S3 in process: the same strict handlers, with no log, faults, checksums or lag.

use std::cmp::Reverse;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::Sim;
use crate::network::OTHER_ACCOUNT;
use crate::s3::{self, Bucket};
use crate::wire::{Refusal, Reply, Service, encode};

/// Any S3 call.
impl Sim {
    /// Makes a path-style call: `sim.try_s3("PUT", "/b/?policy", &[], policy.to_string())`.
    pub fn try_s3(
        &self,
        method: &str,
        uri: &str,
        headers: &[(&str, &str)],
        body: impl AsRef<[u8]>,
    ) -> Result<Reply, Refusal> {
        let header = |(name, value): &(&str, &str)| {
            Some((HeaderName::try_from(*name).ok()?, HeaderValue::try_from(*value).ok()?))
        };
        let headers = headers.iter().map(header).collect::<Option<HeaderMap>>();
        let headers = headers.ok_or(Refusal::new(400, "BadRequest", "A header is not valid HTTP"))?;
        self.state().handle(
            &self.request(Service::S3, method, uri, headers, Bytes::copy_from_slice(body.as_ref())),
            false,
        )
    }

    /// [`Sim::try_s3`] for a call that needs no header and must succeed.
    #[track_caller]
    pub fn s3(&self, method: &str, uri: &str, body: impl AsRef<[u8]>) -> Reply {
        match self.try_s3(method, uri, &[], body) {
            Ok(reply) => reply,
            Err(refusal) => panic!("the simulator refused {method} {uri}: {refusal}"),
        }
    }
}

/// Shortcuts. For another region or partition, go through [`Sim::in_region`].
impl Sim {
    /// A bucket as AWS makes one today: public access blocked, owner enforced, SSE-S3, not versioned.
    #[track_caller]
    pub fn create_bucket(&self, name: &str) {
        let body = match self.region.as_str() {
            "us-east-1" => String::new(),
            region => format!(
                "<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint></CreateBucketConfiguration>"
            ),
        };
        self.s3("PUT", &format!("/{name}"), body);
    }

    /// [`Sim::create_bucket`] with versioning enabled.
    #[track_caller]
    pub fn versioned_bucket(&self, name: &str) {
        self.create_bucket(name);
        let enabled = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
        self.s3("PUT", &format!("/{name}?versioning"), enabled);
    }

    /// A bucket from before 2023: no public access block and no ownership controls.
    #[track_caller]
    pub fn old_bucket(&self, name: &str) {
        self.create_bucket(name);
        self.force_bucket_setting(name, "publicAccessBlock", None);
        self.force_bucket_setting(name, "ownershipControls", None);
    }

    /// A bucket of [`OTHER_ACCOUNT`]'s.
    #[track_caller]
    pub fn foreign_bucket(&self, name: &str) {
        self.create_bucket(name);
        self.with_bucket(name, |bucket| bucket.owner = OTHER_ACCOUNT.into());
    }

    /// Gives a bucket to [`OTHER_ACCOUNT`], which lets everyone go on using it.
    #[track_caller]
    pub fn give_bucket_away(&self, name: &str) {
        self.with_bucket(name, |bucket| (bucket.owner, bucket.lets_others_in) = (OTHER_ACCOUNT.into(), true));
    }

    /// Writes an object under any key, however odd, and returns its version id.
    #[track_caller]
    pub fn put_object(&self, bucket: &str, key: &str, body: impl AsRef<[u8]>) -> String {
        let reply = self.s3("PUT", &format!("/{bucket}/{}", encode(key)), body);
        reply.header("x-amz-version-id").unwrap_or("null").into()
    }

    /// A plain DeleteObject, which in a versioned bucket adds a marker.
    #[track_caller]
    pub fn delete_object(&self, bucket: &str, key: &str) {
        self.s3("DELETE", &format!("/{bucket}/{}", encode(key)), "");
    }

    /// Adds `count` small versions under `objects/00000000` and up, `per_key` to a key. With `markers`, each
    /// key's last one is a delete marker. More than one to a key needs a versioned bucket.
    #[track_caller]
    pub fn seed_versions(&self, bucket: &str, count: usize, per_key: usize, markers: bool) {
        let now = self.state().epoch();
        self.with_bucket(bucket, |bucket| bucket.seed(count, per_key, markers, now));
    }
}

/// Looking.
impl Sim {
    /// A bucket's `region`, `owner`, `tags` (a map), `policy` (parsed), `transitionMinimum`, and each other
    /// configured setting under its query name, its XML as JSON with text leaves:
    /// `["versioning"]["Status"]`, `["lifecycle"]["Rule"][0]["ID"]`, `["publicAccessBlock"]["BlockPublicAcls"]`.
    pub fn bucket(&self, name: &str) -> Option<Value> {
        self.state().s3.buckets.get(&s3::bucket_key(&self.region, name)).map(Bucket::describe)
    }

    /// Every version and marker as `{key, id, marker, etag}`, by key and newest first.
    #[track_caller]
    pub fn object_versions(&self, bucket: &str) -> Vec<Value> {
        self.with_bucket(bucket, |bucket| bucket.describe_versions())
    }

    /// How many versions and markers a bucket holds.
    #[track_caller]
    pub fn version_count(&self, bucket: &str) -> usize {
        self.with_bucket(bucket, |bucket| bucket.versions.len())
    }

    /// The current content of a key.
    #[track_caller]
    pub fn object(&self, bucket: &str, key: &str) -> Option<Vec<u8>> {
        self.with_bucket(bucket, |bucket| Some(bucket.latest(key)?.1.body.as_ref()?.to_vec()))
    }

    #[track_caller]
    fn with_bucket<T>(&self, name: &str, act: impl FnOnce(&mut Bucket) -> T) -> T {
        let mut state = self.state();
        let Some(bucket) = state.s3.buckets.get_mut(&s3::bucket_key(&self.region, name)) else {
            panic!("the simulator has no bucket {name}")
        };
        act(bucket)
    }
}

/// What only AWS, an administrator or another store can do.
impl Sim {
    /// Stores or removes a setting, by its query name, with no check and no rewriting: a policy that names a
    /// deleted role, or versioning with `<MfaDelete>Enabled</MfaDelete>`.
    #[track_caller]
    pub fn force_bucket_setting(&self, bucket: &str, setting: &str, document: Option<&str>) {
        self.with_bucket(bucket, |bucket| bucket.set(setting, document.map(String::from)));
    }

    /// Tags a bucket with no check, as CloudFormation does with its `aws:` tags.
    #[track_caller]
    pub fn add_bucket_system_tag(&self, bucket: &str, key: &str, value: &str) {
        self.with_bucket(bucket, |bucket| {
            let mut tags = bucket.tags();
            tags.insert(key.into(), value.into());
            bucket.set("tagging", s3::tagging_document(tags.into_iter().collect()));
        });
    }

    /// Gives another account a grant in the bucket's ACL, which rules out `BucketOwnerEnforced`.
    #[track_caller]
    pub fn add_acl_grant(&self, bucket: &str) {
        self.with_bucket(bucket, |bucket| bucket.has_other_grantees = true);
    }

    /// Turns attribute-based access control on, after which tags cannot be written.
    #[track_caller]
    pub fn enable_abac(&self, bucket: &str) {
        self.s3("PUT", &format!("/{bucket}?abac"), "<AbacStatus><Status>Enabled</Status></AbacStatus>");
    }

    /// Turns Object Lock on, and puts a legal hold on every present version of a key.
    #[track_caller]
    pub fn lock_object(&self, bucket: &str, key: &str) {
        let enabled = "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled></ObjectLockConfiguration>";
        self.with_bucket(bucket, |bucket| {
            bucket.set("object-lock", Some(enabled.into()));
            for (_, version) in
                bucket.versions.range_mut((key.to_owned(), Reverse(u64::MAX))..=(key.to_owned(), Reverse(0)))
            {
                version.locked = version.body.is_some();
            }
        });
    }

    /// Fails the next `times` deletions of a key's versions with `AccessDenied` or `InternalError`.
    /// In DeleteObjects that is an `Error` entry inside a 200.
    #[track_caller]
    pub fn fail_deletes(&self, bucket: &str, key: &str, code: &str, times: usize) {
        self.with_bucket(bucket, |bucket| bucket.failing_deletes.insert(key.into(), (code.into(), times)));
    }

    /// Refuses a CreateBucket that carries tags, as for a caller without `s3:TagResource`.
    pub fn deny_tags_on_create(&self) {
        self.state().s3.deny_tags_on_create = true;
    }

    /// Behaves as a store such as MinIO: the public access block, ownership controls and encryption answer
    /// NotImplemented, and tags in CreateBucket are ignored.
    pub fn be_compatible_store(&self) {
        self.state().s3.compatible = true;
        self.set_unsupported(&["publicAccessBlock", "ownershipControls", "encryption"]);
    }

    /// Exactly these settings, by their query names, answer NotImplemented to reads and writes.
    pub fn set_unsupported(&self, settings: &[&str]) {
        self.state().s3.unsupported = settings.iter().map(|setting| setting.to_string()).collect();
    }
}
