//! What stands against a route besides the versions on offer: health, skew and insights.

use converge_common::text::quote;
use converge_common::{Error, Fact, Result};
use converge_eks::Resource;
use converge_eks::child::STAND_IN_TAG;
use converge_eks::names::{MOST_MINORS_BEHIND, minor};
use eks_cluster::insights::{
    self, ADDON_COMPATIBILITY, KUBE_PROXY_SKEW, KUBELET_SKEW, Moves, Readiness, Upgrade,
};

use crate::params::Spec;
use crate::route::{KUBE_PROXY, Route, kubernetes};
use crate::survey::Survey;

/// Adds to the route's refusals and warnings all but those of the insights.
pub fn check(spec: &Spec, survey: &Survey, route: &mut Route) {
    check_health(spec, survey, route);
    if !route.hops.is_empty() {
        check_skipped(spec, survey, route);
        check_addons_have_nodes(survey, route);
        name_other_nodes(survey, route);
    }
}

fn check_health(spec: &Spec, survey: &Survey, route: &mut Route) {
    for (resource, lifecycle) in survey.lifecycles() {
        let found = format!("{resource} is {}", lifecycle.describe().trim_end_matches('.'));
        let is_degraded = lifecycle.is_degraded() && !spec.skipped.contains(resource);
        let remedy = match (resource, lifecycle.has_failed()) {
            (Resource::Cluster, true) => "a failed cluster can only be deleted",
            (Resource::Nodegroup(_), true) => "replace or remove it with eks_nodegroup",
            (Resource::Addon(_), true) => "mend it with eks_addon and `resolve_conflicts`, or remove it",
            (_, true) => "replace or remove it with fargate_profile",
            (Resource::Nodegroup(_), false) if is_degraded => "mend it, or add it to `skip_nodegroups`",
            (_, false) => {
                route.warnings.extend(is_degraded.then_some(found));
                continue;
            }
        };
        route.refusals.push(format!("{found}; {remedy}"));
    }
}

/// The update of an add-on whose pods have nowhere to run never ends.
fn check_addons_have_nodes(survey: &Survey, route: &mut Route) {
    for (resource, addon) in &survey.addons {
        let mut issues = addon.lifecycle.health.issues.iter();
        let is_stuck =
            issues.any(|it| it.code == "InsufficientNumberOfReplicas" && it.message.contains("unscheduled"));
        if is_stuck && route.moves().any(|step| step.resource == *resource) {
            route.refusals.push(format!(
                "{resource} has no node to run on, so its update would never end; give it nodes, or add it to `skip_addons`"
            ));
        }
    }
}

fn check_skipped(spec: &Spec, survey: &Survey, route: &mut Route) {
    let (target, hops) = (kubernetes(route.to), route.moves_control_plane());
    for resource in &spec.skipped {
        let Some(version) = route.end.get(resource) else { continue };
        let stays = format!("{resource} is skipped and stays at {version}");
        if let Some(catalogue) = survey.catalogues.get(resource) {
            let lacks =
                |at: &String| catalogue.known().is_some_and(|it| !it.offered(at).contains(&version.as_str()));
            // Today's insights judge the next minor alone, so a later hop's error has to be foreseen.
            let stop = (route.from + 2..=route.to).map(kubernetes).find(lacks);
            if let Some(stop) = stop.filter(|_| !spec.ignores_insight(ADDON_COMPATIBILITY)) {
                route.refusals.push(format!(
                    "{stays}, which EKS does not offer for Kubernetes {stop}, so insight {} would stop the \
                     upgrade there; let it move, give a lower `version`, or add the insight to `ignore_insights`",
                    quote(ADDON_COMPATIBILITY)
                ));
            } else if lacks(&target) {
                route.warnings.push(format!("{stays}, which EKS does not offer for Kubernetes {target}"));
            }
            continue;
        }
        match minor(version).map_or(0, |at| route.to.saturating_sub(at)) {
            0 => {}
            behind if hops && behind > MOST_MINORS_BEHIND => route.refusals.push(format!(
                "{stays}, more than three minors behind {target}; move it first, or give a lower `version`"
            )),
            2.. if hops => {
                route.warnings.push(format!("{stays}; EKS may stop the upgrade at a hop where it is behind"))
            }
            _ => route.warnings.push(stays),
        }
    }
}

fn name_other_nodes(survey: &Survey, route: &mut Route) {
    for (resource, group) in &survey.nodegroups {
        if let Some(real) = group.tags.get(STAND_IN_TAG) {
            route
                .warnings
                .push(format!("{resource} stands in for {real}, whose replacement is not finished"));
        }
    }
    if survey.cluster.compute_config.enabled && route.moves_control_plane() {
        route.warnings.push(
            "EKS replaces Auto Mode's nodes by itself, and this task does not wait for that".to_owned(),
        );
    }
}

/// What the insights say of the control plane's next hop.
pub fn readiness(spec: &Spec, survey: &Survey, route: &Route) -> Result<Readiness> {
    let mut readiness = Readiness::default();
    if !route.moves_control_plane() {
        // No hop is left for them to guard, so only the result lacks them.
        if let Fact::Denied(error) = &survey.insights {
            let operation = error.operation.as_deref().unwrap_or("ListInsights");
            readiness.warnings.push(format!("`insights` is null, since eks:{operation} failed: {error}"));
        }
        return Ok(readiness);
    }
    readiness.is_overridden = spec.ignores_all_insights();
    let insights = match &survey.insights {
        Fact::Known(insights) => insights,
        _ if spec.ignores_all_insights() => return Ok(readiness),
        Fact::Denied(error) => return Err(without_insights(error.clone())),
        Fact::NotRead => return Err(Error::internal("the insights were not read")),
    };
    let upgrade = Upgrade {
        from: route.from,
        to: route.to,
        moves: moves(spec, survey, route),
        ignores: &|name| spec.ignores_insight(name),
        way_past: "add it to `ignore_insights`",
    };
    let judged = Readiness::of(insights, &upgrade);
    Ok(Readiness { is_overridden: readiness.is_overridden || judged.is_overridden, ..judged })
}

/// What the run moves. The insights are judged again after a hop's preparation, before the control plane moves.
fn moves<'a>(spec: &Spec, survey: &'a Survey, route: &Route) -> Moves<'a> {
    let prepares = |is_kind: fn(&Resource) -> bool| {
        route.hops.first().is_some_and(|hop| hop.preparation.iter().any(|step| is_kind(&step.resource)))
    };
    let kube_proxy = Resource::Addon(KUBE_PROXY.to_owned());
    let kinds = [
        (KUBELET_SKEW, prepares(|it| matches!(it, Resource::Nodegroup(_)))),
        (ADDON_COMPATIBILITY, prepares(|it| matches!(it, Resource::Addon(_)))),
        (KUBE_PROXY_SKEW, route.moves().any(|step| step.resource == kube_proxy)),
    ];
    let kinds = kinds.into_iter().filter_map(|(name, is_moved)| is_moved.then_some(name)).collect();
    Moves { arns: survey.arns_but(&spec.skipped), kinds }
}

/// For a failure to read or refresh the insights.
pub fn without_insights(error: Error) -> Error {
    insights::unknown_readiness(error, "ignore_insights: all")
}

/// Every reason in one error, if there is any.
pub fn refuse_for(reasons: &[String]) -> Result<()> {
    match reasons {
        [] => Ok(()),
        [only] => Err(Error::refused(only)),
        _ => {
            let numbered: Vec<_> =
                (1..).zip(reasons).map(|(number, reason)| format!("({number}) {reason}")).collect();
            Err(Error::refused(format!(
                "it cannot be upgraded, for {} reasons: {}",
                reasons.len(),
                numbered.join("; ")
            )))
        }
    }
}
