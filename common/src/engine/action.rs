//! A write, as a result or a plan lists it.

use schemars::JsonSchema;
use serde::Serialize;

/// What a write does to its resource, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Create,
    Update,
    Roll,
    Replace,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Action {
    /// AWS's name for the call.
    pub operation: &'static str,
    /// What the call does, in words.
    pub summary: String,
    /// What it is done to, such as `nodegroups/web`.
    pub resource: String,
    /// What becomes of that. `roll` swaps a group's nodes for new ones. Every step of a replacement has `replace`.
    pub effect: Effect,
    /// For a delete: what tells its resource from a later one of the same name.
    #[serde(skip)]
    pub incarnation: Option<String>,
}

impl Action {
    /// An action on the task's own resource, whose path the journal fills in.
    pub fn new(effect: Effect, operation: &'static str, summary: impl Into<String>) -> Self {
        Self { operation, summary: summary.into(), resource: String::new(), effect, incarnation: None }
    }

    /// The same action on another resource, as when a cluster's delete takes a node group with it.
    pub fn on(self, resource: impl Into<String>) -> Self {
        Self { resource: resource.into(), ..self }
    }

    /// The same delete, which a person's approval covers only for this incarnation.
    pub fn aimed_at(self, incarnation: impl Into<String>) -> Self {
        Self { incarnation: Some(incarnation.into()), ..self }
    }
}

impl Effect {
    pub(crate) fn verb(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Roll => "roll",
            Self::Replace => "replace",
            Self::Delete => "delete",
        }
    }

    pub(crate) fn participle(self) -> &'static str {
        match self {
            Self::Create => "created",
            Self::Update => "updated",
            Self::Roll => "rolled",
            Self::Replace => "replaced",
            Self::Delete => "deleted",
        }
    }
}
