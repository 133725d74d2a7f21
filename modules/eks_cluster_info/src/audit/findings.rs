//! The rules of an audit. They only judge what has been read.

use std::collections::BTreeMap;

use converge_eks::access::{self, Standing};
use converge_eks::names::minor;
use converge_eks::{Cluster, Lifecycle, Resource};
use eks_addon::catalogue::{Catalogue, rank};
use eks_nodegroup::releases;
use schemars::JsonSchema;
use serde::Serialize;

use super::Insight;
use super::offers::{self, Offers, Support};
use crate::contents::Contents;

/// How near the end of a version's support must be to count.
const NOTICE_DAYS: i64 = 90;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Id {
    ExtendedSupport,
    SupportEnding,
    OpenEndpoint,
    ConfigMapAuth,
    NodesBehind,
    AmiOutdated,
    AddonBehind,
    DeadEntry,
    Unhealthy,
    InsightError,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    /// The kind of finding, for scripts to branch on.
    id: Id,
    /// What it is about, as a plan names it: `cluster`, or a path such as `nodegroups/web`.
    resource: String,
    /// What is wrong, in words.
    message: String,
}

/// What one rule has found of one resource.
type Found = Option<(Id, String)>;

/// Sorted by id, and then by resource.
pub(super) fn all(
    cluster: &Cluster,
    contents: &Contents,
    standings: &BTreeMap<String, Standing>,
    insights: &[Insight],
    offers: &Offers,
) -> Vec<Finding> {
    let mut all = Vec::new();
    let mut add = |resource: String, found: &[Found]| {
        let found = found.iter().flatten().cloned();
        all.extend(found.map(|(id, message)| Finding { id, resource: resource.clone(), message }));
    };
    let (own, version) = (|| Resource::Cluster.path(), cluster.version.as_str());
    add(own(), &support(version, offers.versions.as_deref().unwrap_or_default()));
    add(own(), &[open_endpoint(cluster), config_map_auth(cluster), unhealthy(&cluster.lifecycle)]);
    add(own(), &insights.iter().map(insight_error).collect::<Vec<_>>());
    for (resource, group) in &contents.nodegroups {
        let settings = &group.settings;
        let found =
            [nodes_behind(settings, version), ami_outdated(settings, offers), unhealthy(&group.lifecycle)];
        add(resource.path(), &found);
    }
    for (resource, profile) in &contents.fargate_profiles {
        add(resource.path(), &[unhealthy(&profile.lifecycle)]);
    }
    for (resource, addon) in &contents.addons {
        let Resource::Addon(name) = resource else { continue };
        let known =
            addon.settings.version.as_deref().zip(offers.catalogues.get(name).and_then(Option::as_ref));
        let behind = known.and_then(|(installed, catalogue)| addon_behind(installed, catalogue, version));
        add(resource.path(), &[behind, unhealthy(&addon.lifecycle)]);
    }
    for (principal, standing) in standings {
        add(access::path(principal), &[dead_entry(standing)]);
    }
    all.sort_by_key(|finding| finding.id);
    all
}

pub(super) fn support(version: &str, offered: &[Support]) -> [Found; 2] {
    let Some(support) = offered.iter().find(|it| it.cluster_version == version) else {
        // EKS no longer lists a version whose support has ended.
        let is_over =
            !offered.is_empty() && offered.iter().all(|it| minor(&it.cluster_version) > minor(version));
        return [
            is_over.then(|| (Id::ExtendedSupport, format!("{version} is past even extended support"))),
            None,
        ];
    };
    let extended = format!("{version} is in extended support, which costs more");
    let kind = if support.is_standard() { "standard" } else { "extended" };
    let ending = support.end().filter(|(_, days)| *days <= NOTICE_DAYS);
    [
        (!support.is_standard()).then_some((Id::ExtendedSupport, extended)),
        ending.map(|(day, _)| (Id::SupportEnding, format!("{kind} support for {version} ends on {day}"))),
    ]
}

fn open_endpoint(cluster: &Cluster) -> Found {
    let vpc = &cluster.resources_vpc_config;
    let open =
        vpc.public_access_cidrs.iter().find(|cidr| vpc.endpoint_public_access && cidr.ends_with("/0"))?;
    Some((Id::OpenEndpoint, format!("the Kubernetes endpoint answers the whole internet ({open})")))
}

fn config_map_auth(cluster: &Cluster) -> Found {
    let mode = cluster.authentication_mode();
    let message = format!("in mode {mode}, the aws-auth ConfigMap can grant access that EKS does not show");
    (mode != "API").then_some((Id::ConfigMapAuth, message))
}

fn nodes_behind(group: &eks_nodegroup::Settings, cluster: &str) -> Found {
    let version = group.version.as_deref()?;
    (minor(version)? < minor(cluster)?)
        .then(|| (Id::NodesBehind, format!("its nodes run {version}, and the control plane {cluster}")))
}

fn ami_outdated(group: &eks_nodegroup::Settings, offers: &Offers) -> Found {
    let newest = offers.releases.get(&offers::parameter(group)?)?.as_deref()?;
    let running = group.release_version.as_deref()?;
    releases::is_older(group.ami_type(), running, newest).then(|| {
        (Id::AmiOutdated, format!("its nodes run AMI release {running}, and the newest is {newest}"))
    })
}

/// The measure is EKS's default version. Nearly every add-on is behind the latest one.
fn addon_behind(installed: &str, catalogue: &Catalogue, kubernetes: &str) -> Found {
    let default = catalogue.default_for(kubernetes)?;
    (rank(installed) < rank(default)).then(|| {
        (Id::AddonBehind, format!("it runs {installed}, and the default for {kubernetes} is {default}"))
    })
}

fn dead_entry(standing: &Standing) -> Found {
    let fate = if matches!(standing, Standing::Remade) { "deleted and made again" } else { "deleted" };
    standing.is_dead().then(|| (Id::DeadEntry, format!("it lets nobody in, since its principal was {fate}")))
}

fn unhealthy(lifecycle: &Lifecycle) -> Found {
    let is_unwell = lifecycle.has_failed() || lifecycle.is_degraded() || !lifecycle.health.issues.is_empty();
    is_unwell.then(|| (Id::Unhealthy, format!("it is {}", lifecycle.describe())))
}

fn insight_error(Insight { name, insight_status }: &Insight) -> Found {
    (insight_status.status == "ERROR")
        .then(|| (Id::InsightError, format!("{name}: {}", insight_status.reason)))
}
