//! Decides what moves where, and in which order.

use converge_common::text::{list, quote};
use converge_common::{Error, Fact, Kind, Result};
use converge_eks::Resource;
use converge_eks::names::minor;
use eks_addon::catalogue::rank;
use eks_cluster::insights::ADDON_COMPATIBILITY;

use crate::addon_versions::Chooser;
use crate::params::Spec;
use crate::survey::{Survey, Versions, name_of};

/// It moves last, since it must not be newer than the nodes, nor than the control plane.
pub const KUBE_PROXY: &str = "kube-proxy";

/// One resource's way to one version.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub resource: Resource,
    pub to: String,
}

/// The moves for one minor.
#[derive(Debug, Default)]
pub struct Hop {
    /// Lagging node groups, and add-ons that the next minor does not offer.
    pub preparation: Vec<Move>,
    /// The control plane, unless it stays, and then all that follows it.
    pub moves: Vec<Move>,
}

impl Hop {
    /// Where the control plane moves to, if it moves.
    pub fn version(&self) -> Option<&String> {
        self.moves.iter().find(|step| step.resource == Resource::Cluster).map(|step| &step.to)
    }
}

#[derive(Debug, Default)]
pub struct Route {
    /// The control plane's minor before and after.
    pub from: u32,
    pub to: u32,
    /// None is empty.
    pub hops: Vec<Hop>,
    /// Where everything ends.
    pub end: Versions,
    /// The reasons not to start, each with its way forward.
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
}

impl Route {
    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        self.hops.iter().flat_map(|hop| hop.preparation.iter().chain(&hop.moves))
    }

    pub fn moves_control_plane(&self) -> bool {
        self.to > self.from
    }

    /// Notes a move of `resource`, unless it is there or beyond.
    fn raise(&mut self, resource: &Resource, to: &str) -> Option<Move> {
        let at = self.end.get_mut(resource).filter(|at| rank(at) < rank(to))?;
        to.clone_into(at);
        Some(Move { resource: resource.clone(), to: to.to_owned() })
    }
}

pub fn kubernetes(minor: u32) -> String {
    format!("1.{minor}")
}

/// A route with refusals still has the moves that are possible, so that those are checked too.
pub fn plan(spec: &Spec, survey: &Survey) -> Result<Route> {
    check_skipped_exist(spec, survey)?;
    let mut route = Route { end: survey.versions(), ..Route::default() };
    (route.from, route.to) = span(spec, survey, &mut route.refusals)?;
    let groups = nodegroups(spec, survey, &mut route);
    let mut addons = addons(spec, survey)?;

    let first = if route.moves_control_plane() { route.from + 1 } else { route.from };
    for minor in first..=route.to {
        let (mut hop, next) = (Hop::default(), kubernetes(minor));
        addons.retain(|(addon, chooser)| has_version(addon, chooser, &next, &mut route));
        if route.moves_control_plane() {
            let running = kubernetes(minor - 1);
            hop.preparation.extend(
                groups.iter().filter_map(|group| route.raise(group, within_pin(spec, group, &running))),
            );
            for (addon, chooser) in &addons {
                let version = chooser.across(&route.end[*addon], &running, &next);
                hop.preparation.extend(version.and_then(|version| route.raise(addon, version)));
            }
            hop.moves.extend(route.raise(&Resource::Cluster, &next));
        }
        hop.moves
            .extend(groups.iter().filter_map(|group| route.raise(group, within_pin(spec, group, &next))));
        for (addon, chooser) in &addons {
            let version = chooser.at(&route.end[*addon], &next);
            hop.moves.extend(version.and_then(|version| route.raise(addon, version)));
        }
        route.hops.extend((!hop.moves.is_empty()).then_some(hop));
    }
    for (resource, pin) in &spec.pins {
        if !spec.skipped.contains(resource)
            && route.end.get(resource).is_some_and(|end| rank(end) < rank(pin))
        {
            let target = kubernetes(route.to);
            route
                .refusals
                .push(format!("{resource} cannot reach its `version` {pin} on Kubernetes {target}"));
        }
    }
    Ok(route)
}

fn within_pin<'a>(spec: &'a Spec, group: &Resource, version: &'a str) -> &'a str {
    spec.pins.get(group).filter(|pin| rank(pin) < rank(version)).map_or(version, String::as_str)
}

/// A misspelt name must not leave the resource that was meant unprotected.
fn check_skipped_exist(spec: &Spec, survey: &Survey) -> Result<()> {
    let exists = |it: &Resource| survey.nodegroups.contains_key(it) || survey.addons.contains_key(it);
    let unknown: Vec<_> = spec
        .skipped
        .difference(&spec.may_be_gone)
        .filter(|it| !exists(it))
        .map(Resource::to_string)
        .collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let held = list(survey.nodegroups.keys().chain(survey.addons.keys()).map(Resource::to_string));
    Err(Error::new(Kind::NotFound, format!("it has no {} to skip (it has {held})", list(unknown))))
}

/// The running minor, and the one nearest to the target that can be reached.
fn span(spec: &Spec, survey: &Survey, refusals: &mut Vec<String>) -> Result<(u32, u32)> {
    let running = &survey.cluster.version;
    let wanted = spec.version_after(running);
    let Some((from, to)) = minor(running).zip(minor(wanted)) else {
        return Err(Error::refused(format!("its version {running} cannot be compared with {wanted}")));
    };
    if to < from {
        refusals.push(format!(
            "`version` is {wanted}, below the running {running}; raise `version`, give it as a minimum with `>=`, \
             or roll back with eks_nodegroup and eks_cluster and their `allow_downgrade`"
        ));
        return Ok((from, from));
    }
    let Some(unoffered) = (from + 1..=to).find(|it| !survey.offered.contains_key(&kubernetes(*it))) else {
        return Ok((from, to));
    };
    let reachable = unoffered - 1;
    refusals.push(format!(
        "EKS does not offer Kubernetes {}; give a `version` of at most {}",
        if survey.offered.contains_key(wanted) { kubernetes(unoffered) } else { wanted.clone() },
        kubernetes(reachable)
    ));
    Ok((from, reachable))
}

/// The node groups that follow the control plane.
fn nodegroups<'a>(spec: &Spec, survey: &'a Survey, route: &mut Route) -> Vec<&'a Resource> {
    let (target, mut following) = (kubernetes(route.to), Vec::new());
    for (resource, group) in &survey.nodegroups {
        let (settings, lifecycle) = (&group.settings, &group.lifecycle);
        let is_there = settings.version.as_deref().and_then(minor) >= Some(route.to);
        if spec.skipped.contains(resource) || is_there || lifecycle.is_deleting() {
            continue;
        }
        let obstacle = match settings.has_own_ami() {
            true => Some(
                "its launch template brings its own AMI; add it to `skip_nodegroups`, and move it with \
                 eks_nodegroup and a new `launch_template.version`"
                    .to_owned(),
            ),
            false => eks_nodegroup::check_ami_exists(settings.ami_type(), &target)
                .err()
                .map(|error| format!("{error} (in eks_nodegroup), or add it to `skip_nodegroups`")),
        };
        match obstacle {
            Some(obstacle) => {
                route.refusals.push(format!("{resource} cannot follow to {target}: {obstacle}"))
            }
            None => following.push(resource),
        }
    }
    following
}

/// The add-ons that follow the control plane, in the order in which they move.
fn addons<'a>(spec: &'a Spec, survey: &'a Survey) -> Result<Vec<(&'a Resource, Chooser<'a>)>> {
    let mut following = Vec::new();
    for (resource, addon) in &survey.addons {
        if spec.skipped.contains(resource)
            || addon.lifecycle.is_deleting()
            || addon.settings.version.is_none()
        {
            continue;
        }
        match survey.catalogues.get(resource) {
            Some(Fact::Known(catalogue)) => {
                let pin = spec.pins.get(resource).map(String::as_str);
                following.push((resource, Chooser { catalogue, policy: spec.addon_version, pin }));
            }
            Some(Fact::Denied(error)) => return Err(error.clone()),
            _ => return Err(Error::internal(format!("the versions of {resource} were not read"))),
        }
    }
    following.sort_by_key(|(addon, _)| name_of(addon) == KUBE_PROXY);
    Ok(following)
}

/// Whether an add-on has anywhere to go at the Kubernetes version `next`. If not, the route says so.
fn has_version(addon: &Resource, chooser: &Chooser<'_>, next: &str, route: &mut Route) -> bool {
    let installed = &route.end[addon];
    if chooser.at(installed, next).is_some() {
        return true;
    }
    let lack = format!("EKS offers {addon} in no version for Kubernetes {next} at or above {installed}");
    match route.moves_control_plane() {
        true => route.refusals.push(format!(
            "{lack}; remove it, or add it to `skip_addons` and {} to `ignore_insights`",
            quote(ADDON_COMPATIBILITY)
        )),
        false => route.warnings.push(format!("{lack}, so it stays")),
    }
    false
}
