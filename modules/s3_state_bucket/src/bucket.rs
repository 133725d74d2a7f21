//! What is observed: the store, and the bucket's settings or its contents.

use std::collections::BTreeMap;

use aws_sdk_s3::primitives::DateTime;
use converge_common::tags::Tags;
use converge_common::{Error, aws};

use crate::encryption::Encryption;
use crate::lifecycle::Lifecycle;
use crate::state::Blockers;

/// The ownership setting that turns ACLs off.
pub const OWNER_ENFORCED: &str = "BucketOwnerEnforced";

pub struct Observed {
    pub store: Store,
    pub unsupported: Unsupported,
    pub found: Found,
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

/// `present` reads the settings and `absent` reads the contents.
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Found {
    /// No bucket. `caller` is the account that a new one would belong to, where that was asked.
    Nothing {
        caller: Option<String>,
    },
    Settings(Bucket),
    Empty,
    /// Versions or delete markers, of which `key` is the first.
    Objects {
        key: String,
        clearance: Option<Clearance>,
    },
    LiveState(Blockers),
}

/// A bucket's settings. One that the store does not implement reads as not configured.
#[derive(Clone, Default)]
pub struct Bucket {
    /// All four flags are on.
    pub public_access_block: bool,
    pub ownership: Option<String>,
    pub encryption: Option<Encryption>,
    pub versioning: bool,
    pub tags: Tags,
    pub lifecycle: Lifecycle,
    pub policy: Option<String>,
}

impl Bucket {
    /// Whether a write of `setting` would carry over something else from `other` than from this.
    pub fn merges_differently(&self, other: &Self, setting: Setting) -> bool {
        match setting {
            Setting::Encryption => self.encryption != other.encryption,
            Setting::Tags => self.tags != other.tags,
            Setting::Lifecycle => self.lifecycle != other.lifecycle,
            Setting::Policy => self.policy != other.policy,
            Setting::PublicAccessBlock | Setting::Ownership | Setting::Versioning => false,
        }
    }
}

/// The live-state guard found nothing to protect.
#[derive(Clone, Copy, Default)]
pub struct Clearance {
    /// When the newest object that it saw was written. Anything later has not been looked at.
    pub newest: Option<DateTime>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    PublicAccessBlock,
    Ownership,
    Encryption,
    Versioning,
    Tags,
    Lifecycle,
    Policy,
}

impl Setting {
    /// Completes "the store does not support ...".
    pub fn words(self) -> &'static str {
        match self {
            Self::PublicAccessBlock => "the public access block",
            Self::Ownership => "ownership controls",
            Self::Encryption => "default encryption",
            Self::Versioning => "versioning",
            Self::Tags => "bucket tags",
            Self::Lifecycle => "lifecycle rules",
            Self::Policy => "bucket policies",
        }
    }
}

/// The settings that the store does not implement, each with the answer that said so.
pub type Unsupported = BTreeMap<Setting, Error>;
