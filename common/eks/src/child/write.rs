//! The writes that a plan for something in a cluster can hold.

use converge_common::tags::Tags;
use converge_common::{Action, Effect, Recurrence, Timeout, Write, fields};
use converge_kube::Change;
use serde::Serialize;
use serde_json::{Value, json};

use crate::access::AccessWrite;
use crate::deletion::Deletion;
use crate::tags::{TagKey, TagWrite};
use crate::{Incarnation, Resource};

/// A change that EKS makes in place.
pub trait InPlaceUpdate: Write {
    /// Its type, as DescribeUpdate names it.
    fn kind(&self) -> &'static str;

    /// The name of the resource that it changes.
    fn name(&self) -> &str;

    fn timeout(&self) -> Timeout {
        Timeout::Update
    }
}

impl InPlaceUpdate for std::convert::Infallible {
    fn kind(&self) -> &'static str {
        match *self {}
    }

    fn name(&self) -> &str {
        match *self {}
    }
}

/// `S` is a kind's settings, and `U` its update.
#[derive(Clone, Debug, PartialEq)]
pub enum ChildWrite<S, U> {
    Create(Box<Creation<S>>),
    Update(U),
    Tags(TagWrite),
    /// A replacement's delete carries the successor, whose settings are on record nowhere else once
    /// the delete is sent.
    Delete(Deletion, Option<Box<Creation<S>>>),
    /// Any further step of a replacement: the stand-in's delete, or catching up before a delete.
    Replacing(Box<Self>),
    /// The delete of the role's dead access entry, which EKS then makes anew.
    DeadEntry(AccessWrite),
    /// A write to Kubernetes, which moves its pods.
    Pods(Box<Change>),
}

impl<S, U> ChildWrite<S, U> {
    pub(super) fn replacing(self) -> Self {
        Self::Replacing(Box::new(self))
    }

    pub(super) fn in_kubernetes(&self) -> Option<&Change> {
        match self {
            Self::Pods(change) => Some(change),
            Self::Replacing(write) => write.in_kubernetes(),
            _ => None,
        }
    }

    pub(super) fn is_delete(&self) -> bool {
        matches!(self, Self::Delete(..)) || matches!(self, Self::Replacing(write) if write.is_delete())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Creation<S> {
    pub resource: Resource,
    pub name: String,
    pub settings: S,
    pub tags: Tags,
    pub(super) operation: &'static str,
    /// It is a step of a replacement.
    pub(super) replaces: bool,
    /// It puts a predecessor's settings back.
    pub(super) restores: bool,
    /// Something else is deleted once this is ACTIVE, so DEGRADED will not do.
    pub(super) must_be_healthy: bool,
    pub(super) queue: Option<String>,
}

impl<S: Serialize> Creation<S> {
    /// The name, settings and tags as a task's arguments, without what is left to EKS.
    pub fn arguments(&self) -> Value {
        let mut arguments = fields::of(json!({"name": self.name}));
        arguments.extend(fields::of(json!(self.settings)));
        arguments.insert("tags".to_owned(), json!((!self.tags.is_empty()).then_some(&self.tags)));
        arguments.retain(|_, value| !value.is_null());
        arguments.into()
    }
}

#[derive(PartialEq)]
pub enum ChildKey<U> {
    Create { resource: Resource, restores: bool },
    Update(U),
    Tags(TagKey),
    Delete((Resource, Incarnation)),
    DeadEntry(<AccessWrite as Write>::Key),
    Pods(<Change as Write>::Key),
}

impl<S: Clone + PartialEq, U: Write> Write for ChildWrite<S, U> {
    type Key = ChildKey<U::Key>;

    fn key(&self) -> Self::Key {
        match self {
            Self::Create(new) => ChildKey::Create { resource: new.resource.clone(), restores: new.restores },
            Self::Update(update) => ChildKey::Update(update.key()),
            Self::Tags(write) => ChildKey::Tags(write.key()),
            Self::Delete(deletion, _) => ChildKey::Delete(deletion.key()),
            Self::Replacing(write) => write.key(),
            Self::DeadEntry(write) => ChildKey::DeadEntry(write.key()),
            Self::Pods(change) => ChildKey::Pods(change.key()),
        }
    }

    fn action(&self) -> Action {
        // Every step of a replacement belongs to the task's own resource, whose path the journal fills in.
        let as_step = |action: Action| Action::new(Effect::Replace, action.operation, action.summary);
        match self {
            Self::Create(new) => {
                let how = if new.restores { " again as it was" } else { "" };
                let effect = if new.replaces { Effect::Replace } else { Effect::Create };
                Action::new(effect, new.operation, format!("create {}{how}", new.resource))
            }
            Self::Update(update) => update.action(),
            Self::Tags(write) => write.action(),
            Self::DeadEntry(write) => write.action(),
            Self::Pods(change) => change.action(),
            Self::Delete(deletion, None) => deletion.action(),
            Self::Delete(deletion, Some(_)) => as_step(deletion.action()),
            Self::Replacing(write) => as_step(write.action()),
        }
    }

    fn has_token(&self) -> bool {
        match self {
            Self::Replacing(write) => write.has_token(),
            write => matches!(write, Self::Create(_) | Self::Update(_)),
        }
    }

    fn recurrence(&self) -> Recurrence {
        match self {
            Self::Update(update) => update.recurrence(),
            Self::Delete(..) | Self::DeadEntry(_) => Recurrence::Lag,
            Self::Pods(change) => change.recurrence(),
            Self::Replacing(write) => write.recurrence(),
            Self::Create(_) | Self::Tags(_) => Recurrence::LagOrRival,
        }
    }

    fn queue(&self) -> Option<String> {
        match self {
            Self::Create(new) => new.queue.clone(),
            Self::Delete(deletion, _) => deletion.queue.clone(),
            Self::Replacing(write) => write.queue(),
            Self::DeadEntry(write) => write.queue(),
            Self::Update(_) | Self::Tags(_) | Self::Pods(_) => None,
        }
    }
}
