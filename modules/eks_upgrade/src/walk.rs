//! The walk: survey, check the whole route, make its first few moves, and start over.
//!
//! Nothing is stored, and each round plans from what it reads. So a run that was stopped anywhere is
//! no different from the next round.

use std::cell::RefCell;

use converge_common::{Fields, Result, Run};
use converge_eks::{Eks, Resource};
use eks_addon::Addon;
use eks_cluster::ClusterReconciler;
use eks_cluster::insights::{Readiness, Refresh};
use eks_nodegroup::Nodegroup;
use futures_util::{FutureExt, StreamExt, stream};

use crate::checks::{self, refuse_for, without_insights};
use crate::inside::{self, Inside};
use crate::mover::{Goal, Mover, Versioned, cluster_spec};
use crate::params::Spec;
use crate::rehearsal::rehearse;
use crate::route::{self, Move, Route};
use crate::survey::{self, Survey, Trail};
use crate::{report, restart};

/// What a refusal lacks if only insights stand against the upgrade.
pub const INSIGHTS: &str = "insights";

/// When the insights were last refreshed by this run.
#[derive(Clone, Copy, PartialEq)]
enum Refreshed {
    /// Never, and the control plane has not moved in this run.
    Never,
    BeforeLastHop,
    BeforePreparation,
    JustNow,
}

pub async fn upgrade(run: &Run<'_>, eks: &Eks, wanted: Spec) -> Result<Fields> {
    let mut trail = Trail::default();
    let (mut start, mut refreshed) = (None, Refreshed::Never);
    loop {
        let surveyed = survey::take(run, eks, &wanted, &mut trail).boxed_local().await?;
        let Some(survey) = surveyed.as_ref() else { return Ok(report::without_cluster(&wanted)) };
        let spec = &survey.with_stand_ins_skipped(&wanted);
        if start.is_none() && spec.restarts_fargate_pods && restart::is_owed(&survey.cluster) {
            Box::pin(restart::finish(run, eks, &spec.name)).await?;
        }
        let start = start.get_or_insert_with(|| survey.versions());

        let mut route = route::plan(spec, survey)?;
        if trail.just_refreshed_at.take().is_some_and(|minor| minor != route.from) {
            // Another writer has moved the control plane since.
            refreshed = Refreshed::BeforeLastHop;
        }
        checks::check(spec, survey, &mut route);
        let asked = Box::pin(Inside::ask(eks, spec, survey, &route)).await?;
        inside::check(spec, survey, &asked, &mut route);
        let fargate = asked.known().map(|inside| &inside.view).filter(|_| spec.restarts_fargate_pods);
        let plans = Box::pin(rehearse(eks, spec, survey, fargate, &mut route)).await?;
        if !route.hops.is_empty() {
            // Every move needs the history of updates, so a denial has to show before the first.
            match eks.history(&spec.name, &Resource::Cluster).await {
                Err(error) if !error.is_unimplemented() => return Err(error),
                _ => {}
            }
        }
        let readiness = checks::readiness(spec, survey, &route)?;
        let verdict = refuse_for(&[route.refusals.as_slice(), &readiness.refusals].concat());

        if !run.is_check() && !spec.ignores_all_insights() && needs_refresh(&route, &readiness, refreshed) {
            if let Err(error) = Box::pin(refresh_insights(run, eks, &spec.name)).await {
                return verdict.and(Err(without_insights(error)));
            }
            (refreshed, trail.just_refreshed_at) = (Refreshed::JustNow, Some(route.from));
            continue;
        }
        verdict.map_err(|error| if route.refusals.is_empty() { error.lacking(INSIGHTS) } else { error })?;
        route.warnings.iter().chain(&readiness.warnings).for_each(|warning| run.warn(warning));

        let Some(hop) = route.hops.first().filter(|_| !run.is_check()) else {
            plans.iter().for_each(|record| record(run));
            return Ok(report::of(spec, start, &route.end, survey));
        };
        // A preparation can take hours, so the control plane moves only after another round of checks.
        let moves = if hop.preparation.is_empty() { &hop.moves } else { &hop.preparation };
        let walker = Walker { run, eks, spec, survey, overrides_insights: readiness.is_overridden };
        let version = hop.version().unwrap_or(&survey.cluster.version);
        let restarts = hop.preparation.is_empty()
            && fargate.is_some_and(|view| !restart::plan(view, version, &[]).steps.is_empty());
        drop(asked);
        if restarts {
            Box::pin(restart::announce(run, eks, &spec.name)).await?;
        }
        Box::pin(walker.make(moves)).await?;
        if restarts {
            Box::pin(restart::finish(run, eks, &spec.name)).await?;
        }
        trail.reached.extend(moves.iter().map(|step| (step.resource.clone(), step.to.clone())));
        refreshed = match refreshed {
            _ if hop.preparation.is_empty() => Refreshed::BeforeLastHop,
            Refreshed::JustNow => Refreshed::BeforePreparation,
            earlier => earlier,
        };
    }
}

/// Has EKS judge the cluster's readiness afresh.
pub async fn refresh_insights(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    let wait = Refresh::latest(eks, cluster).await?.until_next();
    run.wait_until(wait.timeout, &wait.what, async || wait.pending.poll_next(eks, cluster).await)
        .await
        .map(drop)
}

/// EKS refreshes insights only once a day by itself.
fn needs_refresh(route: &Route, readiness: &Readiness, refreshed: Refreshed) -> bool {
    if !route.moves_control_plane() || !route.refusals.is_empty() {
        return false;
    }
    // An error whose cause has been mended stays on show, and EKS may hold it against the upgrade.
    let is_prepared = route.hops.first().is_some_and(|hop| hop.preparation.is_empty());
    let may_have_cleared = !readiness.refusals.is_empty() || (readiness.is_excused && is_prepared);
    match refreshed {
        Refreshed::Never => readiness.is_in_doubt() || may_have_cleared,
        Refreshed::BeforeLastHop => true,
        Refreshed::BeforePreparation => readiness.is_outdated || may_have_cleared,
        Refreshed::JustNow => false,
    }
}

struct Walker<'a> {
    run: &'a Run<'a>,
    eks: &'a Eks,
    spec: &'a Spec,
    survey: &'a Survey,
    overrides_insights: bool,
}

impl Walker<'_> {
    /// Makes the moves in order, node groups side by side as far as the task allows. After a failure
    /// no further move starts, and those under way are followed to their end.
    async fn make(&self, moves: &[Move]) -> Result<()> {
        let is_roll = |step: &Move| matches!(step.resource, Resource::Nodegroup(_));
        let failure = RefCell::new(None);
        let make_unless_failed = async |step: &Move| {
            if failure.borrow().is_some() {
                return;
            }
            let Err(error) = Box::pin(self.make_one(step)).await else { return };
            let error =
                error.within(&format!("the upgrade stopped while moving {} to {}", step.resource, step.to));
            let mut first = failure.borrow_mut();
            match *first {
                None => *first = Some(error),
                Some(_) => self.run.warn(error.to_string()),
            }
        };
        for together in moves.chunk_by(|a, b| is_roll(a) && is_roll(b)) {
            stream::iter(together).for_each_concurrent(self.spec.max_parallel, &make_unless_failed).await;
        }
        failure.take().map_or(Ok(()), Err)
    }

    async fn make_one(&self, step: &Move) -> Result<()> {
        match step.resource {
            Resource::Nodegroup(_) => self.move_child::<Nodegroup>(step).await.map_err(|error| {
                match error.is("PodEvictionFailure") {
                    true => error.with_hint("`force: true` overrides disruption budgets"),
                    false => error,
                }
            }),
            Resource::Addon(_) => self.move_child::<Addon>(step).await,
            _ => {
                let spec = cluster_spec(self.spec, &step.to, self.overrides_insights);
                let part = self.run.part(step.resource.path(), &step.resource);
                part.converge(&ClusterReconciler(self.eks), &spec).await.map(drop)
            }
        }
    }

    async fn move_child<K: Versioned>(&self, Move { resource, to }: &Move) -> Result<()> {
        let was_degraded = self.survey.addons.get(resource).is_some_and(|it| it.lifecycle.is_degraded());
        let goal = Goal::<K>::new(self.spec, resource, to, was_degraded);
        let end = self.run.part(resource.path(), resource).converge(&Mover::new(self.eks), &goal).await?;
        match end.observed.live() {
            Some(live) if end.remaining.unconverged => Err(live.lifecycle.failure("it", "")),
            _ => Ok(()),
        }
    }
}
