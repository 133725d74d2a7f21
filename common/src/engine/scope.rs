//! What the reads of a run with many parts have in common: their pace, and while the parts are only
//! planned, their replies.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::pace::Pace;
use crate::Result;

type Replies = RefCell<HashMap<String, Rc<OnceCell<Option<Value>>>>>;

#[derive(Clone, Default)]
pub(super) struct Scope {
    pub part: Option<Rc<str>>,
    pub pace: Arc<Pace>,
    /// Replies are shared only while nothing is being written.
    pub replies: Option<Rc<Replies>>,
    /// See [`crate::Part::foreseeing`].
    pub foreseen: BTreeMap<String, Value>,
}

tokio::task_local! {
    static SCOPE: Scope;
}

impl Scope {
    pub fn current() -> Self {
        SCOPE.try_with(Clone::clone).unwrap_or_default()
    }

    pub fn sharing_replies(self) -> Self {
        Self { replies: Some(self.replies.unwrap_or_default()), ..self }
    }

    pub fn around<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        SCOPE.scope(self, work)
    }
}

/// The name of the part that is at work, for its progress.
pub(crate) fn current_part() -> Option<Rc<str>> {
    SCOPE.try_with(|scope| scope.part.clone()).ok().flatten()
}

pub(super) fn pace() -> Option<Arc<Pace>> {
    SCOPE.try_with(|scope| scope.pace.clone()).ok()
}

fn replies() -> Option<Rc<Replies>> {
    SCOPE.try_with(|scope| scope.replies.clone()).ok().flatten()
}

/// Reads have disagreed, so the next ones must reach AWS.
pub(super) fn forget_replies() {
    if let Some(replies) = replies() {
        replies.take();
    }
}

/// Runs `planning`, which writes nothing. Each of its [`shared`] reads is made once.
pub fn sharing<F: Future>(planning: F) -> impl Future<Output = F::Output> {
    Scope::current().sharing_replies().around(planning)
}

/// Whether an earlier part will have removed the resource `key` by the turn of the one being planned.
pub fn will_be_gone(key: &str) -> bool {
    SCOPE.try_with(|scope| scope.foreseen.get(key).is_some_and(Value::is_null)).unwrap_or_default()
}

/// Describes the resource `key` by `read`. Parts that are being planned share one reply, and each sees
/// it as earlier parts will leave it.
pub async fn shared(key: &str, read: impl Future<Output = Result<Option<Value>>>) -> Result<Option<Value>> {
    let Some(replies) = replies() else { return read.await };
    if will_be_gone(key) {
        return Ok(None);
    }
    let reply = replies.borrow_mut().entry(key.to_owned()).or_default().clone();
    let mut found = reply.get_or_try_init(|| read).await?.clone();
    let foreseen = SCOPE.with(|scope| scope.foreseen.get(key).cloned());
    if let (Some(Value::Object(found)), Some(Value::Object(changes))) = (&mut found, foreseen) {
        found.extend(changes);
    }
    Ok(found)
}
