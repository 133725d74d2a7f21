//! `wait_until_settled`: a reconciler that only waits.
//!
//! It reads the whole cluster once, polls just what is unsettled, and then reads the whole again,
//! since more may have been started meanwhile.

use std::convert::Infallible;

use converge_common::text::list;
use converge_common::{
    Attempt, Error, Fact, Kind, MemoryOf, Outcome, Plan, PlanOf, Progress, Reconciler, Result, Stop, Timeout,
    Wait,
};
use converge_eks::updates::{History, Update};
use converge_eks::{Eks, FAN_OUT, Issue, Lifecycle, Resource};
use futures_util::future::try_join4;
use futures_util::{StreamExt, TryStreamExt, stream};

pub struct Settling<'a>(pub &'a Eks);

/// The cluster or something in it, as it was read.
pub struct Seen {
    resource: Resource,
    lifecycle: Lifecycle,
    history: Fact<History>,
}

/// Something that is not settled yet.
pub struct Watched {
    resource: Resource,
    /// The id of its update in flight. The status may not show one, and never shows that it failed.
    update: Option<String>,
}

/// Something that has failed, in our words and AWS's.
struct Failure(String, Vec<Issue>);

impl Reconciler for Settling<'_> {
    /// The cluster's name.
    type Spec = String;
    type Observed = Vec<Seen>;
    type Need = ();
    type Write = Infallible;
    type Pending = Vec<Watched>;

    async fn observe(&self, cluster: &String, _: &MemoryOf<Self>) -> Result<Vec<Seen>> {
        let Some(own) = self.0.describe::<Lifecycle>(cluster, &Resource::Cluster).await? else {
            return Ok(Vec::new());
        };
        let mut all = if own.is_serving() { Box::pin(self.children(cluster)).await? } else { Vec::new() };
        all.insert(0, (Resource::Cluster, own));
        let with_history = stream::iter(all).map(|(resource, lifecycle)| async move {
            let has_updates =
                matches!(resource, Resource::Cluster | Resource::Nodegroup(_) | Resource::Addon(_));
            let history = if has_updates && !lifecycle.is_creating() {
                Fact::from_optional_lookup(Box::pin(self.0.history(cluster, &resource)).await)?
            } else {
                Fact::Known(History::default())
            };
            Ok(Seen { resource, lifecycle, history })
        });
        with_history.buffered(FAN_OUT).try_collect().await
    }

    /// Every observation is complete.
    async fn read(&self, _: &String, (): &(), _: &mut Vec<Seen>) -> Result<()> {
        Ok(())
    }

    fn plan(_: &String, have: &Vec<Seen>, memory: &MemoryOf<Self>) -> Result<PlanOf<Self>, Stop<()>> {
        let first = memory.observations().next().unwrap_or(have);
        let failures = have.iter().filter_map(|seen| {
            failed_status(&seen.resource, &seen.lifecycle).or_else(|| failed_since(first, seen))
        });
        if let Some(error) = name_each(failures.collect()) {
            return Err(error.into());
        }
        let mut plan = Plan::default();
        let mut watched = Vec::new();
        for Seen { resource, lifecycle, history } in have {
            let update = History::of(history, (), &mut plan.warnings)?.in_progress();
            if update.is_some() || is_unsettled(resource, lifecycle) {
                watched.push(Watched { resource: resource.clone(), update: update.map(|it| it.id.clone()) });
            } else if lifecycle.is_degraded() {
                plan.warn(format!("{resource} is {}", lifecycle.describe()));
            }
        }
        if !watched.is_empty() {
            // Of all the limits, an update's is the longest.
            plan.wait_and_replan(Wait::new(Timeout::Update, "the cluster to settle", watched));
        }
        Ok(plan)
    }

    async fn confirm(&self, _: &String, write: &Infallible, _: &Vec<Seen>) -> Result<bool> {
        match *write {}
    }

    async fn apply(&self, _: &String, write: &Infallible, _: &Attempt<'_>) -> Result<Outcome<Vec<Watched>>> {
        match *write {}
    }

    async fn poll(&self, cluster: &String, watched: &Vec<Watched>) -> Result<Progress> {
        let lookups = stream::iter(watched).map(|one| Box::pin(self.look_at(cluster, one)));
        let now: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        let (mut failures, mut unsettled) = (Vec::new(), Vec::new());
        for (Watched { resource, .. }, (lifecycle, update)) in watched.iter().zip(now) {
            let Some(lifecycle) = lifecycle else { continue };
            if let Some(update) = update.as_ref().filter(|update| update.has_failed()) {
                failures.push(failed_update(resource, update));
            } else if let Some(failure) = failed_status(resource, &lifecycle) {
                failures.push(failure);
            } else if let Some(update) = update.filter(|update| !update.is_over()) {
                unsettled.push(format!("{resource} is in {} {}", update.kind, update.id));
            } else if is_unsettled(resource, &lifecycle) {
                unsettled.push(format!("{resource} is {}", lifecycle.describe()));
            }
        }
        Ok(match name_each(failures) {
            Some(error) => Progress::Failed(error),
            None if unsettled.is_empty() => Progress::Done,
            None => Progress::Waiting(list(unsettled)),
        })
    }
}

impl Settling<'_> {
    /// Everything in the cluster that has a status.
    async fn children(&self, cluster: &str) -> Result<Vec<(Resource, Lifecycle)>> {
        let eks = self.0;
        let capabilities = async {
            match eks.capabilities(cluster).await {
                Err(error) if error.is_unimplemented() => Ok(Vec::new()),
                found => found,
            }
        };
        let lookups = try_join4(
            eks.nodegroups(cluster),
            eks.fargate_profiles(cluster),
            eks.addons(cluster),
            capabilities,
        );
        match lookups.await {
            Ok(found) => Ok(<[_; 4]>::from(found).concat()),
            Err(error) if error.kind == Kind::NotFound => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }

    async fn look_at(&self, cluster: &str, watched: &Watched) -> Result<(Option<Lifecycle>, Option<Update>)> {
        let update = match &watched.update {
            Some(id) => self.0.find_update(cluster, &watched.resource, id).await?,
            None => None,
        };
        Ok((self.0.describe(cluster, &watched.resource).await?, update))
    }
}

/// An add-on recovers once it has nodes. A node group stays DEGRADED until someone mends it.
fn is_unsettled(resource: &Resource, lifecycle: &Lifecycle) -> bool {
    lifecycle.is_busy() || (lifecycle.is_degraded() && matches!(resource, Resource::Addon(_)))
}

fn failed_status(resource: &Resource, lifecycle: &Lifecycle) -> Option<Failure> {
    let cause = format!("{resource} is in status {}", lifecycle.status);
    lifecycle.has_failed().then(|| Failure(cause, lifecycle.health.issues.clone()))
}

fn failed_update(resource: &Resource, update: &Update) -> Failure {
    let cause = format!("{} {} of {resource} ended as {:?}", update.kind, update.id, update.status);
    Failure(cause, update.errors.clone())
}

/// An update that has failed since the run's `first` look, and has not been tried again. The polls
/// miss one that starts during a wait, and the status is ACTIVE again afterwards.
fn failed_since(first: &[Seen], now: &Seen) -> Option<Failure> {
    let earlier = match first.iter().find(|seen| seen.resource == now.resource) {
        Some(seen) => seen.history.known()?.0.as_slice(),
        None => &[],
    };
    let updates = &now.history.known()?.0;
    let was_over = |update: &Update| earlier.iter().any(|it| it.id == update.id && it.is_over());
    let is_last_of_its_kind = |update: &Update| {
        updates.iter().rfind(|it| it.kind == update.kind).is_some_and(|it| it.id == update.id)
    };
    let failed = updates.iter().find(|it| it.has_failed() && !was_over(it) && is_last_of_its_kind(it))?;
    Some(failed_update(&now.resource, failed))
}

/// One error for all the failures, if there are any.
fn name_each(failures: Vec<Failure>) -> Option<Error> {
    let (causes, issues): (Vec<_>, Vec<_>) =
        failures.into_iter().map(|Failure(cause, issues)| (cause, issues)).unzip();
    (!causes.is_empty()).then(|| Issue::failure(causes.join(", and "), &issues.concat()))
}
