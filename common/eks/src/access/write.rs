//! The writes to access entries.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{Action, Effect, Recurrence, Write};

use super::entry::{path, policy_name};
use crate::Incarnation;
use crate::tags::{TagKey, TagWrite};

/// A write to one principal's entry.
#[derive(Clone, Debug, PartialEq)]
pub struct AccessWrite {
    pub principal: String,
    pub edit: Edit,
    /// Set if the write takes something away. Such writes take turns in this queue, so that two runs
    /// cannot each take away what the other counts on.
    pub revocation: Option<String>,
    /// It is a step in making a dead entry anew.
    pub replaces: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Create {
        kind: Option<String>,
        username: Option<String>,
        groups: BTreeSet<String>,
        tags: Tags,
    },
    /// Always both: EKS resets whichever is left out.
    Update {
        username: String,
        groups: BTreeSet<String>,
    },
    Associate {
        policy: String,
        namespaces: BTreeSet<String>,
        /// The entry's unwanted policies, which are revoked afterwards. They are not sent. If a grant
        /// is planned again with others here, a rival has been at work, and no read is lagging.
        displaces: BTreeSet<String>,
    },
    Disassociate {
        policy: String,
    },
    Delete(Incarnation),
    Tags(TagWrite),
}

#[derive(Clone, Debug, PartialEq)]
pub enum EditKey {
    Create,
    Update,
    Associate(String),
    Disassociate(String),
    Delete(Incarnation),
    Tags(TagKey),
}

impl Write for AccessWrite {
    type Key = (String, EditKey);

    fn key(&self) -> Self::Key {
        let edit = match &self.edit {
            Edit::Create { .. } => EditKey::Create,
            Edit::Update { .. } => EditKey::Update,
            Edit::Associate { policy, .. } => EditKey::Associate(policy.clone()),
            Edit::Disassociate { policy } => EditKey::Disassociate(policy.clone()),
            Edit::Delete(incarnation) => EditKey::Delete(incarnation.clone()),
            Edit::Tags(write) => EditKey::Tags(write.key()),
        };
        (self.principal.clone(), edit)
    }

    fn action(&self) -> Action {
        let principal = &self.principal;
        let action = match &self.edit {
            Edit::Create { .. } => Action::new(
                Effect::Create,
                "CreateAccessEntry",
                format!("create the access entry of {principal}"),
            ),
            Edit::Update { .. } => Action::new(
                Effect::Update,
                "UpdateAccessEntry",
                format!("set the username and groups of {principal}"),
            ),
            Edit::Associate { policy, namespaces, .. } => {
                let scope =
                    if namespaces.is_empty() { "the whole cluster".to_owned() } else { list(namespaces) };
                let summary = format!("grant {} on {scope} to {principal}", policy_name(policy));
                Action::new(Effect::Update, "AssociateAccessPolicy", summary)
            }
            Edit::Disassociate { policy } => Action::new(
                Effect::Update,
                "DisassociateAccessPolicy",
                format!("revoke {} from {principal}", policy_name(policy)),
            ),
            Edit::Delete(incarnation) => Action::new(
                Effect::Delete,
                "DeleteAccessEntry",
                format!("delete the {}access entry of {principal}", if self.replaces { "dead " } else { "" }),
            )
            .aimed_at(&incarnation.0),
            Edit::Tags(write) => write.action(),
        };
        let effect = if self.replaces { Effect::Replace } else { action.effect };
        Action { effect, ..action.on(path(principal)) }
    }

    fn has_token(&self) -> bool {
        matches!(self.edit, Edit::Create { .. } | Edit::Update { .. })
    }

    fn recurrence(&self) -> Recurrence {
        if matches!(self.edit, Edit::Delete(_)) { Recurrence::Lag } else { Recurrence::LagOrRival }
    }

    fn queue(&self) -> Option<String> {
        self.revocation.clone()
    }
}
