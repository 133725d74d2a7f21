//! `wait_until_settled`.
//!
//! It reads the whole cluster once, polls just what is unsettled, and then reads the whole again,
//! since more may have been started meanwhile.

use converge_common::text::list;
use converge_common::{Error, Fact, Kind, Progress, Result, Run, Timeout};
use converge_eks::updates::{History, SHORT_HISTORY, Update};
use converge_eks::{Eks, FAN_OUT, Issue, Lifecycle, Resource, wait_out};
use futures_util::future::try_join4;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

/// The longest history that is described for a node group or an add-on that looks idle. A cluster can
/// have dozens of those, and all that their histories add is an update of the last few seconds.
const IDLE_HISTORY: usize = 2;

/// The cluster or something in it, as it was read.
#[derive(Clone)]
struct Seen {
    resource: Resource,
    lifecycle: Lifecycle,
    history: Fact<History>,
    /// How many updates from before the run may be described. It stays the same, so that histories compare.
    depth: usize,
}

/// Something that is not settled yet.
struct Watched {
    resource: Resource,
    /// The id of its update in flight. The status may not show one, and never shows that it failed.
    update: Option<String>,
}

/// Something that has failed, in our words and AWS's.
struct Failure(String, Vec<Issue>);

pub async fn wait(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    let mut first: Option<Vec<Seen>> = None;
    loop {
        let all = look(eks, cluster, first.as_deref()).await?;
        let first = first.get_or_insert_with(|| all.clone());
        let failures = all.iter().filter_map(|seen| {
            failed_status(&seen.resource, &seen.lifecycle).or_else(|| failed_since(first, seen))
        });
        if let Some(error) = name_each(failures.collect()) {
            return Err(error);
        }
        let (mut watched, mut statuses, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for Seen { resource, lifecycle, history, .. } in &all {
            let update = History::of(history, (), &mut warnings).ok().and_then(History::in_progress);
            if let Some(status) = unsettled(resource, lifecycle, update) {
                watched.push(Watched { resource: resource.clone(), update: update.map(|it| it.id.clone()) });
                statuses.push(status);
            } else if lifecycle.is_degraded() {
                warnings.push(format!("{resource} is {}", lifecycle.describe()));
            }
        }
        if !watched.is_empty() {
            // Of all the limits, an update's is the longest.
            let poll = async || poll(eks, cluster, &watched).await;
            wait_out(run, Timeout::Update, "the cluster to settle", list(statuses), poll).await?;
        }
        if watched.is_empty() || run.is_check() {
            warnings.into_iter().for_each(|warning| run.warn(warning));
            return Ok(());
        }
    }
}

/// The cluster, and everything in it that has a status.
async fn look(eks: &Eks, cluster: &str, first: Option<&[Seen]>) -> Result<Vec<Seen>> {
    let Some(own) = eks.find_cluster_as::<Lifecycle>(cluster).await? else {
        return Ok(Vec::new());
    };
    let mut all = if own.is_serving() { children(eks, cluster).boxed_local().await? } else { Vec::new() };
    all.insert(0, (Resource::Cluster, own));
    let with_history = stream::iter(all).map(|(resource, lifecycle)| async move {
        let has_updates = matches!(resource, Resource::Cluster | Resource::Nodegroup(_) | Resource::Addon(_));
        let depth = match first {
            Some(first) => first.iter().find(|it| it.resource == resource).map_or(usize::MAX, |it| it.depth),
            // Only the update itself will tell whether it has failed, so it has to be found.
            None if lifecycle.is_updating() => usize::MAX,
            None if resource == Resource::Cluster => SHORT_HISTORY,
            None => IDLE_HISTORY,
        };
        let history = if has_updates && !lifecycle.is_creating() {
            Fact::from_optional_lookup(Box::pin(eks.history_within(cluster, &resource, depth)).await)?
        } else {
            Fact::Known(History::default())
        };
        Ok(Seen { resource, lifecycle, history, depth })
    });
    with_history.buffered(FAN_OUT).try_collect().await
}

async fn children(eks: &Eks, cluster: &str) -> Result<Vec<(Resource, Lifecycle)>> {
    let (groups, profiles) = (eks.nodegroups(cluster), eks.fargate_profiles(cluster));
    match try_join4(groups, profiles, eks.addons(cluster), eks.capabilities(cluster)).await {
        Err(error) if error.kind == Kind::NotFound => Ok(Vec::new()),
        found => Ok(<[_; 4]>::from(found?).concat()),
    }
}

async fn poll(eks: &Eks, cluster: &str, watched: &[Watched]) -> Result<Progress> {
    let lookups = stream::iter(watched).map(|one| Box::pin(look_at(eks, cluster, one)));
    let now: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    let (mut failures, mut statuses) = (Vec::new(), Vec::new());
    for (Watched { resource, .. }, (lifecycle, update)) in watched.iter().zip(now) {
        let Some(lifecycle) = lifecycle else { continue };
        let failed = update.as_ref().filter(|it| it.has_failed()).map(|it| failed_update(resource, it));
        failures.extend(failed.or_else(|| failed_status(resource, &lifecycle)));
        statuses.extend(unsettled(resource, &lifecycle, update.as_ref()));
    }
    Ok(match name_each(failures) {
        Some(error) => Progress::Failed(error),
        None if statuses.is_empty() => Progress::Done,
        None => Progress::Waiting(list(statuses)),
    })
}

async fn look_at(eks: &Eks, cluster: &str, watched: &Watched) -> Result<(Option<Lifecycle>, Option<Update>)> {
    let update = match &watched.update {
        Some(id) => eks.find_update(cluster, &watched.resource, id).await?,
        None => None,
    };
    Ok((eks.describe(cluster, &watched.resource).await?, update))
}

/// What `resource` is still doing, if anything.
fn unsettled(resource: &Resource, lifecycle: &Lifecycle, update: Option<&Update>) -> Option<String> {
    if let Some(update) = update.filter(|update| !update.is_over()) {
        return Some(format!("{resource} is in {} {}", update.kind, update.id));
    }
    // An add-on recovers once it has nodes. A node group stays DEGRADED until someone mends it.
    let may_recover = lifecycle.is_degraded() && matches!(resource, Resource::Addon(_));
    (lifecycle.is_busy() || may_recover).then(|| format!("{resource} is {}", lifecycle.describe()))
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
