//! A ready-made [`Write`], which saves a small resource from defining its own.

use crate::{Action, Effect, Recurrence, Write};

#[derive(Clone, Debug, PartialEq)]
pub struct Request<B> {
    pub action: Action,
    /// The id of what it is aimed at. With the operation, this is the write's key.
    pub target: String,
    /// What the reconciler sends.
    pub body: B,
    pub has_token: bool,
}

impl<B: Clone + PartialEq> Write for Request<B> {
    type Key = (&'static str, String);

    fn key(&self) -> Self::Key {
        (self.action.operation, self.target.clone())
    }

    fn action(&self) -> Action {
        self.action.clone()
    }

    fn has_token(&self) -> bool {
        self.has_token
    }

    fn recurrence(&self) -> Recurrence {
        if self.action.effect == Effect::Delete { Recurrence::Lag } else { Recurrence::LagOrRival }
    }
}
