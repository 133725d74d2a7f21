//! The writes, each with every decision made.

use converge_common::Action;
use converge_common::tags::Tags;

use crate::bucket::{Clearance, Setting};
use crate::encryption::Encryption;
use crate::lifecycle::Lifecycle;

pub struct Write {
    pub request: Request,
    /// Drawn from the arguments alone, so that a lagging read plans the same action again and the
    /// engine knows it for one already made.
    pub summary: String,
}

pub enum Request {
    Create(Option<Tags>),
    BlockPublicAccess,
    EnforceOwnership,
    Encrypt(Encryption),
    EnableVersioning,
    PutTags(Tags),
    DeleteTags,
    PutLifecycle(Lifecycle),
    DeleteLifecycle,
    PutPolicy(String),
    DeletePolicy,
    /// With no clearance, state is discarded too.
    Empty(Option<Clearance>),
    Delete,
}

impl Request {
    /// AWS's name for the call, and the setting that it writes.
    fn describe(&self) -> (&'static str, Option<Setting>) {
        match self {
            Self::Create(_) => ("CreateBucket", None),
            Self::BlockPublicAccess => ("PutPublicAccessBlock", Some(Setting::PublicAccessBlock)),
            Self::EnforceOwnership => ("PutBucketOwnershipControls", Some(Setting::Ownership)),
            Self::Encrypt(_) => ("PutBucketEncryption", Some(Setting::Encryption)),
            Self::EnableVersioning => ("PutBucketVersioning", Some(Setting::Versioning)),
            Self::PutTags(_) => ("PutBucketTagging", Some(Setting::Tags)),
            Self::DeleteTags => ("DeleteBucketTagging", Some(Setting::Tags)),
            Self::PutLifecycle(_) => ("PutBucketLifecycleConfiguration", Some(Setting::Lifecycle)),
            Self::DeleteLifecycle => ("DeleteBucketLifecycle", Some(Setting::Lifecycle)),
            Self::PutPolicy(_) => ("PutBucketPolicy", Some(Setting::Policy)),
            Self::DeletePolicy => ("DeleteBucketPolicy", Some(Setting::Policy)),
            Self::Empty(_) => ("DeleteObjects", None),
            Self::Delete => ("DeleteBucket", None),
        }
    }
}

impl Write {
    pub fn new(request: Request, summary: impl Into<String>) -> Self {
        Self { request, summary: summary.into() }
    }

    pub fn operation(&self) -> &'static str {
        self.request.describe().0
    }

    pub fn setting(&self) -> Option<Setting> {
        self.request.describe().1
    }
}

impl converge_common::Write for Write {
    fn action(&self) -> Action {
        Action::new(self.operation(), &self.summary)
    }

    fn may_repeat(&self) -> bool {
        matches!(self.request, Request::Empty(_))
    }
}
