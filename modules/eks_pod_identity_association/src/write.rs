//! The writes to an association.

use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{Action, Effect, Recurrence, Write};
use converge_eks::tags::{TagKey, TagWrite};

use crate::settings::Settings;

#[derive(Clone, Debug, PartialEq)]
pub enum AssociationWrite {
    Create {
        title: String,
        settings: Settings,
        tags: Tags,
    },
    /// EKS does not say what becomes of an omitted member, and losing the policy would widen the pods'
    /// access. So what was set elsewhere is sent back as it is.
    Update {
        title: String,
        id: String,
        /// An empty target role or policy removes it.
        settings: Settings,
        /// The arguments that differ.
        about: Vec<&'static str>,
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
            Self::Create { title, settings, .. } => {
                let role = &settings.role_arn;
                Action::new(
                    Effect::Create,
                    "CreatePodIdentityAssociation",
                    format!("create {title} with role {role}"),
                )
            }
            Self::Update { title, about, .. } => Action::new(
                Effect::Update,
                "UpdatePodIdentityAssociation",
                format!("set {} of {title}", list(about)),
            ),
            Self::Delete { title, .. } => {
                Action::new(Effect::Delete, "DeletePodIdentityAssociation", format!("delete {title}"))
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
