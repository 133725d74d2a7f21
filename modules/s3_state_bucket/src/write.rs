//! The writes, each with every decision made.

use std::convert::Infallible;
use std::rc::Rc;

use converge_common::tags::Tags;
use converge_common::{Action, Effect, Recurrence};

use crate::bucket::Setting;
use crate::contents::Clearance;
use crate::encryption::Encryption;
use crate::lifecycle::Lifecycle;
use crate::observed::Incarnation;
use crate::xml::Xml;

pub type Plan = converge_common::Plan<Write, Infallible>;

#[derive(Clone, PartialEq)]
pub struct Write {
    pub request: Request,
    pub summary: String,
}

/// What a write is aimed at.
#[derive(PartialEq)]
pub enum Key {
    Create,
    Setting(Setting),
    Empty(Incarnation),
    Delete(Incarnation),
}

#[derive(Clone, PartialEq)]
pub enum Request {
    Create(Option<Tags>),
    BlockPublicAccess(Xml),
    EnforceOwnership(Xml),
    Encrypt(Encryption),
    EnableVersioning,
    PutTags(Tags),
    DeleteTags,
    PutLifecycle(Lifecycle),
    DeleteLifecycle,
    PutPolicy(String),
    DeletePolicy,
    /// With no clearance, state is discarded too.
    Empty(Incarnation, Option<Rc<Clearance>>),
    Delete(Incarnation),
}

impl Request {
    /// AWS's name for the call, and what it is aimed at.
    fn describe(&self) -> (&'static str, Key) {
        match self {
            Self::Create(_) => ("CreateBucket", Key::Create),
            Self::BlockPublicAccess(_) => ("PutPublicAccessBlock", Key::Setting(Setting::PublicAccessBlock)),
            Self::EnforceOwnership(_) => ("PutBucketOwnershipControls", Key::Setting(Setting::Ownership)),
            Self::Encrypt(_) => ("PutBucketEncryption", Key::Setting(Setting::Encryption)),
            Self::EnableVersioning => ("PutBucketVersioning", Key::Setting(Setting::Versioning)),
            Self::PutTags(_) => ("PutBucketTagging", Key::Setting(Setting::Tags)),
            Self::DeleteTags => ("DeleteBucketTagging", Key::Setting(Setting::Tags)),
            Self::PutLifecycle(_) => ("PutBucketLifecycleConfiguration", Key::Setting(Setting::Lifecycle)),
            Self::DeleteLifecycle => ("DeleteBucketLifecycle", Key::Setting(Setting::Lifecycle)),
            Self::PutPolicy(_) => ("PutBucketPolicy", Key::Setting(Setting::Policy)),
            Self::DeletePolicy => ("DeleteBucketPolicy", Key::Setting(Setting::Policy)),
            Self::Empty(target, _) => ("DeleteObjects", Key::Empty(*target)),
            Self::Delete(target) => ("DeleteBucket", Key::Delete(*target)),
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
        match self.request.describe().1 {
            Key::Setting(setting) => Some(setting),
            Key::Create | Key::Empty(_) | Key::Delete(_) => None,
        }
    }
}

impl converge_common::Write for Write {
    type Key = Key;

    fn key(&self) -> Key {
        self.request.describe().1
    }

    fn action(&self) -> Action {
        let effect = match self.request {
            Request::Create(_) => Effect::Create,
            Request::Empty(..) | Request::Delete(_) => Effect::Delete,
            _ => Effect::Update,
        };
        Action::new(effect, self.operation(), &self.summary)
    }

    fn recurrence(&self) -> Recurrence {
        match self.request {
            Request::Empty(..) => Recurrence::Expected,
            Request::Delete(_) => Recurrence::Lag,
            _ => Recurrence::LagOrRival,
        }
    }
}
