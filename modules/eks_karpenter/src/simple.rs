//! One reconciler for the module's own small resources, which have no facts to look up and nothing to wait for.

use std::convert::Infallible;
use std::marker::PhantomData;

use converge_common::tags::{Change, naming};
use converge_common::{
    Action, Attempt, Effect, Error, MemoryOf, Outcome, Part, Progress, Reconciler, Request, Result, Run,
    Stop, fields,
};
use converge_eks::Eks;
use serde_json::json;

/// The field of a part's result that names what it has written to or will. A read may still show those as they were.
pub const TARGETS: &str = "targets";

pub type Plan<Body> = converge_common::Plan<Request<Body>, Infallible>;

/// A resource as it is wanted.
pub trait Simple: Sized {
    type Observed;
    type Body: Clone + PartialEq;

    /// Its name in a plan.
    fn path(&self) -> String;
    async fn observe(&self, eks: &Eks) -> Result<Self::Observed>;
    fn plan(&self, have: &Self::Observed) -> Result<Plan<Self::Body>>;
    async fn apply(&self, eks: &Eks, write: &Request<Self::Body>) -> Result<Outcome<Infallible>>;

    fn part<'a>(self, eks: &'a Eks) -> Part<'a>
    where
        Self: 'a,
    {
        Part::new(self.path(), async move |run, _| {
            let end = run.converge(&SimpleReconciler(eks, PhantomData), &self).await?;
            let writes = end.memory.sent().map(|record| &record.write).chain(end.remaining.writes());
            let targets: Vec<&String> = writes.map(|write| &write.target).collect();
            Ok(fields::of(json!({TARGETS: targets})).into())
        })
    }
}

/// In check mode: a real run would fail with `error`, unless an earlier task mends it.
pub fn record_missing(run: &Run<'_>, error: Error) {
    run.record_plan(&Plan::<()> { missing: Some(error), ..Plan::default() });
}

pub fn request<B>(action: Action, target: impl Into<String>, body: B) -> Request<B> {
    Request { action, target: target.into(), body, has_token: false }
}

/// The writes for a change of tags, each given as its operation and body. Removals come first, so that the
/// count never passes the limit on the way.
pub fn retag<B>(change: &Change, owner: &str, [remove, set]: [(&'static str, B); 2], plan: &mut Plan<B>) {
    let mut write = |(operation, body), summary: String| {
        plan.write(request(Action::new(Effect::Update, operation, summary), "", body));
    };
    if !change.remove.is_empty() {
        write(remove, format!("remove {} from {owner}", naming(&change.remove)));
    }
    if !change.set.is_empty() {
        write(set, format!("set {} on {owner}", naming(change.set.keys())));
    }
}

struct SimpleReconciler<'a, S>(&'a Eks, PhantomData<S>);

impl<S: Simple> Reconciler for SimpleReconciler<'_, S> {
    type Spec = S;
    type Observed = S::Observed;
    type Need = Infallible;
    type Write = Request<S::Body>;
    type Pending = Infallible;

    async fn observe(&self, wanted: &S, _: &MemoryOf<Self>) -> Result<S::Observed> {
        wanted.observe(self.0).await
    }

    fn plan(wanted: &S, have: &S::Observed, _: &MemoryOf<Self>) -> Result<Plan<S::Body>, Stop<Infallible>> {
        Ok(wanted.plan(have)?)
    }

    /// Every write goes by name, and could hit what somebody else has just made or changed. So it is
    /// sent only if a fresh look leads to the very same write.
    async fn confirm(&self, wanted: &S, write: &Self::Write, _: &S::Observed) -> Result<bool> {
        let plan = wanted.plan(&wanted.observe(self.0).await?);
        Ok(plan.is_ok_and(|plan| plan.missing.is_none() && plan.writes().any(|planned| planned == write)))
    }

    async fn apply(&self, wanted: &S, write: &Self::Write, _: &Attempt<'_>) -> Result<Outcome<Infallible>> {
        wanted.apply(self.0, write).await
    }

    async fn poll(&self, _: &S, pending: &Infallible) -> Result<Progress> {
        match *pending {}
    }
}
