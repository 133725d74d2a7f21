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

/// The member of a description that tells its incarnation. What is foreseen with it is made anew.
pub const CREATED_AT: &str = "created_at";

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

/// Runs many reads, which are spaced out once AWS throttles one.
pub fn paced<F: Future>(reading: F) -> impl Future<Output = F::Output> {
    Scope::current().around(reading)
}

/// Runs `planning`, which writes nothing. Each of its [`shared`] reads is made once.
pub fn sharing<F: Future>(planning: F) -> impl Future<Output = F::Output> {
    Scope::current().sharing_replies().around(planning)
}

/// As [`crate::Part::foreseeing`], for what is known only once other parts are planned.
pub fn foreseeing<F: Future>(changes: BTreeMap<String, Value>, work: F) -> impl Future<Output = F::Output> {
    let mut scope = Scope::current();
    if scope.replies.is_some() {
        scope.foreseen.extend(changes);
    }
    scope.around(work)
}

/// What follows `start` in the keys of the resources that earlier parts will have made.
pub fn will_be_made(start: &str) -> Vec<String> {
    let made = |scope: &Scope| {
        let whole = scope.foreseen.iter().filter(|(_, changes)| changes.get(CREATED_AT).is_some());
        whole.filter_map(|(key, _)| key.strip_prefix(start).map(str::to_owned)).collect()
    };
    SCOPE.try_with(made).unwrap_or_default()
}

/// Whether the resource `key` will have gone by the turn of the part being planned. A null that is foreseen
/// for `NAME/` stands for every key that starts so and is not foreseen itself.
pub fn will_be_gone(key: &str) -> bool {
    let folder = key.split_inclusive('/').next().unwrap_or(key);
    let is_null =
        |scope: &Scope| scope.foreseen.get(key).or(scope.foreseen.get(folder)).is_some_and(Value::is_null);
    SCOPE.try_with(is_null).unwrap_or_default()
}

/// Describes the resource `key` by `read`. Parts that are being planned share one reply, and each sees
/// it as earlier parts will leave it.
pub async fn shared(key: &str, read: impl Future<Output = Result<Option<Value>>>) -> Result<Option<Value>> {
    let Some(replies) = replies() else { return read.await };
    if will_be_gone(key) {
        return Ok(None);
    }
    let foreseen = SCOPE.with(|scope| scope.foreseen.get(key).cloned());
    if foreseen.as_ref().is_some_and(|it| it.get(CREATED_AT).is_some()) {
        return Ok(foreseen);
    }
    let reply = replies.borrow_mut().entry(key.to_owned()).or_default().clone();
    let mut found = reply.get_or_try_init(|| read).await?.clone();
    if let (Some(Value::Object(found)), Some(Value::Object(changes))) = (&mut found, foreseen) {
        found.extend(changes);
    }
    Ok(found)
}
