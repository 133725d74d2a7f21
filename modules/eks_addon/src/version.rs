//! Decides which version an add-on gets, and which it passes through on the way.

use converge_common::Error;
use converge_eks::child::{Need::Own, Planned};
use converge_eks::{Status, cluster};

use crate::catalogue::{Catalogue, Choice, Version, rank};
use crate::settings::{Addon, Cx, Need, Plan, Settings};

/// The add-on that EKS updates by one of its own minors at most.
const MOVES_BY_MINORS: &str = "vpc-cni";

pub fn catalogue_if_permitted<'a>(cx: &Cx<'a>, plan: &mut Plan) -> Planned<Addon, Option<&'a Catalogue>> {
    let check = "the add-on's name and version";
    let fact = &cx.have.facts.catalogue;
    let found = match is_installed_again(cx) {
        true => Some(fact.require(Own(Need::Catalogue))?),
        false => fact.if_permitted(Own(Need::Catalogue), "eks", check, &mut plan.warnings)?,
    };
    Ok(found.filter(|catalogue| catalogue.is_published))
}

/// A failed add-on is deleted before EKS judges the new one, so no check of that may be skipped.
pub fn is_installed_again(cx: &Cx<'_>) -> bool {
    cx.have.live().is_some_and(|live| live.lifecycle.status == Status::CreateFailed)
}

/// The arguments with the version and the secrets that they stand for, given what the add-on has.
pub fn resolve(cx: &Cx<'_>, have: Option<&Settings>, plan: &mut Plan) -> Planned<Addon, Settings> {
    let (given, there) = (&cx.spec.settings, have.and_then(|have| have.configuration.as_ref()));
    let configuration = given.configuration.as_ref().map(|it| it.unmasked(there)).transpose()?;
    let wanted = &Settings { configuration, ..given.clone() };
    let installed = have.and_then(|have| have.version.as_deref());
    let version = wanted.version.as_deref().map(Version::of);
    let exact = version.and_then(Version::exact);
    if installed.is_some() && (version.is_none() || exact == installed) {
        return Ok(wanted.clone());
    }
    let holds_back = |version: &str| {
        !cx.spec.options.allow_downgrade && installed.is_some_and(|installed| rank(version) < rank(installed))
    };
    match (version, installed) {
        (Some(Version::Minimum(floor)), Some(installed)) if rank(installed) >= rank(floor) => {
            return Ok(Settings { version: Some(installed.to_owned()), ..wanted.clone() });
        }
        (Some(Version::Exact(exact)), Some(installed)) if holds_back(exact) => {
            let cause = format!(
                "it runs {installed}, and going back to {exact} needs `allow_downgrade: true`; \
                 `version: \">={exact}\"` leaves a newer one as it is"
            );
            return Err(Error::refused(cause).into());
        }
        _ => {}
    }
    let follows_cluster = version.is_some() && exact.is_none();
    let catalogue = match follows_cluster {
        true => Some(cx.have.facts.catalogue.require(Own(Need::Catalogue))?),
        false => catalogue_if_permitted(cx, plan)?,
    };
    let Some(catalogue) = catalogue else { return Ok(wanted.clone()) };

    let cluster = cx.cluster()?;
    let choice = match catalogue.choose(&cx.spec.name, version, cluster)? {
        Choice::Offered(Some(lower)) if holds_back(&lower) => Choice::Offered(installed.map(str::to_owned)),
        choice => choice,
    };
    let version = match choice {
        Choice::Offered(chosen)
            if follows_cluster && chosen.as_deref() == installed && installed.is_some() =>
        {
            // What `default` or `latest` means is known only once the cluster is still.
            let steps = plan.steps.len();
            cluster::wait_if_busy(cluster, plan);
            plan.implies_wait |= plan.steps.len() > steps;
            chosen
        }
        Choice::Offered(chosen) => {
            if version.is_some() {
                cx.await_cluster_upgrade(plan)?;
            }
            chosen
        }
        Choice::AfterUpgrade(error) => {
            if !cx.await_cluster_upgrade(plan)? && !cluster.is_some_and(|cluster| cluster.lifecycle.is_busy())
            {
                plan.missing = Some(error);
            }
            exact.map(str::to_owned)
        }
    };
    Ok(Settings { version, ..wanted.clone() })
}

/// The versions that the add-on has to pass through.
pub fn steps_between(cx: &Cx<'_>, from: &str, to: &str) -> Planned<Addon, Vec<String>> {
    let minor = |version| rank(version).get(1).copied().unwrap_or_default();
    if cx.spec.name != MOVES_BY_MINORS || minor(from).abs_diff(minor(to)) < 2 {
        return Ok(Vec::new());
    }
    // EKS may not refuse a longer jump, which can break the cluster's network.
    let catalogue = cx.have.facts.catalogue.require(Own(Need::Catalogue))?;
    // If the cluster is still to be upgraded, the real steps are chosen after that.
    let kubernetes = cx.cluster()?.map(|cluster| cluster.version.as_str());
    Ok(catalogue.steps_between(from, to, kubernetes.filter(|it| catalogue.offered(it).contains(&to)))?)
}
