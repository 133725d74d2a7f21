//! A bucket's settings.

use converge_common::tags::Tags;

use crate::encryption::Encryption;
use crate::lifecycle::Lifecycle;
use crate::xml::{self, Editable, Xml};

/// The ownership setting that turns ACLs off.
const OWNER_ENFORCED: &str = "BucketOwnerEnforced";
const OWNERSHIP: &str = "Rule/ObjectOwnership";
const PUBLIC_ACCESS_FLAGS: [&str; 4] =
    ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"];

/// A setting that is not configured, or that the store does not implement, is an empty document.
#[derive(Clone, PartialEq)]
pub struct Bucket {
    pub public_access_block: Xml,
    pub ownership: Xml,
    pub encryption: Encryption,
    pub versioning: bool,
    pub tags: Tags,
    pub lifecycle: Lifecycle,
    pub policy: Option<String>,
}

impl Default for Bucket {
    fn default() -> Self {
        Self {
            public_access_block: xml::root("PublicAccessBlockConfiguration"),
            ownership: xml::root("OwnershipControls"),
            encryption: Encryption::default(),
            versioning: false,
            tags: Tags::new(),
            lifecycle: Lifecycle::default(),
            policy: None,
        }
    }
}

impl Bucket {
    pub fn blocks_public_access(&self) -> bool {
        PUBLIC_ACCESS_FLAGS.iter().all(|flag| self.public_access_block.is_true(flag))
    }

    /// Its public access block, with all four flags on.
    pub fn with_public_access_blocked(&self) -> Xml {
        let mut block = self.public_access_block.clone();
        PUBLIC_ACCESS_FLAGS.iter().for_each(|flag| block.set(flag, true));
        block
    }

    pub fn object_ownership(&self) -> Option<&str> {
        self.ownership.value(OWNERSHIP)
    }

    pub fn is_owner_enforced(&self) -> bool {
        self.object_ownership() == Some(OWNER_ENFORCED)
    }

    /// Its ownership controls, with ACLs turned off.
    pub fn with_owner_enforced(&self) -> Xml {
        let mut ownership = self.ownership.clone();
        ownership.set(OWNERSHIP, OWNER_ENFORCED);
        ownership
    }

    /// Makes a setting not configured.
    pub fn reset(&mut self, setting: Setting) {
        let bare = Self::default();
        match setting {
            Setting::PublicAccessBlock => self.public_access_block = bare.public_access_block,
            Setting::Ownership => self.ownership = bare.ownership,
            Setting::Encryption => self.encryption = bare.encryption,
            Setting::Versioning => self.versioning = bare.versioning,
            Setting::Tags => self.tags = bare.tags,
            Setting::Lifecycle => self.lifecycle = bare.lifecycle,
            Setting::Policy => self.policy = bare.policy,
        }
    }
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
    /// Versioning is first, so that an error which every read gets is reported for a call that every store has.
    pub const ALL: [Self; 7] = [
        Self::Versioning,
        Self::PublicAccessBlock,
        Self::Ownership,
        Self::Encryption,
        Self::Tags,
        Self::Lifecycle,
        Self::Policy,
    ];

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
