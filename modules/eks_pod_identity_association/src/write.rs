//! An association as EKS describes it, and the writes to one.

use converge_common::tags::Tags;
use converge_common::{Action, Fields, Recurrence, Write};
use converge_eks::tags::{TagKey, TagWrite};
use serde::Deserialize;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Association {
    /// A new association of the same service account has another.
    pub association_id: String,
    pub association_arn: String,
    pub owner_arn: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(default)]
    pub tags: Tags,
}

/// What an update can change.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Settings {
    pub role_arn: String,
    pub target_role_arn: Option<String>,
    pub disable_session_tags: Option<bool>,
    pub policy: Option<String>,
    /// The SDK cannot send this one.
    pub workload_identity_config: Option<Fields>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AssociationWrite {
    Create {
        title: String,
        role: String,
        tags: Tags,
    },
    /// EKS does not say what becomes of an omitted member, and losing the policy would widen the pods'
    /// access. So what was set elsewhere is sent back as it is.
    Update {
        title: String,
        id: String,
        settings: Settings,
    },
    Delete {
        title: String,
        id: String,
    },
    Tags(TagWrite),
}

#[derive(PartialEq)]
pub enum Key {
    Create,
    Update(String),
    Delete(String),
    Tags(TagKey),
}

impl Write for AssociationWrite {
    type Key = Key;

    fn key(&self) -> Key {
        match self {
            Self::Create { .. } => Key::Create,
            Self::Update { id, .. } => Key::Update(id.clone()),
            Self::Delete { id, .. } => Key::Delete(id.clone()),
            Self::Tags(write) => Key::Tags(write.key()),
        }
    }

    fn action(&self) -> Action {
        match self {
            Self::Create { title, role, .. } => {
                Action::new("CreatePodIdentityAssociation", format!("create {title} with role {role}"))
            }
            Self::Update { title, settings, .. } => Action::new(
                "UpdatePodIdentityAssociation",
                format!("set the role of {title} to {}", settings.role_arn),
            ),
            Self::Delete { title, .. } => {
                Action::new("DeletePodIdentityAssociation", format!("delete {title}"))
            }
            Self::Tags(write) => write.action(),
        }
    }

    fn has_token(&self) -> bool {
        matches!(self, Self::Create { .. } | Self::Update { .. })
    }

    fn recurrence(&self) -> Recurrence {
        if matches!(self, Self::Delete { .. }) { Recurrence::Lag } else { Recurrence::LagOrRival }
    }
}
