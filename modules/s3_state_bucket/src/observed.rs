//! What is observed: the store, and the bucket's settings or its contents.

use std::collections::BTreeMap;

use converge_common::{Error, Fact, aws};

use crate::bucket::{Bucket, Setting};
use crate::contents::{Size, Verdict};

#[derive(Clone)]
pub struct Observed {
    pub store: Store,
    pub unsupported: Unsupported,
    pub found: Found,
    /// The account that S3 has confirmed as the owner. There is none on a store without STS.
    pub owner: Option<String>,
    /// The account that a new bucket would belong to.
    pub caller: Fact<String>,
    /// The incarnation that this run saw first, which is the only one that it may delete.
    pub target: Option<Incarnation>,
}

/// The facts that only some plans need.
#[derive(Debug, PartialEq)]
pub enum Need {
    Caller,
    Incarnation,
    Verdict,
    Size,
}

/// Where requests go.
#[derive(Clone)]
pub struct Store {
    pub region: String,
    pub plain_http: bool,
}

impl Store {
    pub fn arn(&self, bucket: &str) -> String {
        format!("arn:{}:s3:::{bucket}", aws::partition(&self.region))
    }
}

/// The settings that the store does not implement, each with the answer that said so.
pub type Unsupported = BTreeMap<Setting, Error>;

/// `present` reads the settings and `absent` reads the contents.
#[derive(Clone)]
pub enum Found {
    Nothing,
    Settings(Box<Bucket>),
    Contents(Contents),
}

#[derive(Clone, Default)]
pub struct Contents {
    /// The first key that has a version or a delete marker.
    pub first_key: Option<String>,
    pub incarnation: Fact<Incarnation>,
    /// What the live-state guard found.
    pub verdict: Fact<Verdict>,
    pub size: Fact<Size>,
}

/// Tells a bucket from a later one of the same name. S3 gives buckets no id, so this is all there is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Incarnation {
    /// The creation date in ListBuckets, in milliseconds.
    Created(i64),
    /// The caller's account does not list it, as when it has just been made or deleted.
    Unlisted,
    /// There is no date to read: the bucket is another account's, or the store gives none.
    Undated,
}
