//! `eks_cluster_info`: describes EKS clusters and what they hold, exports one as Ansible tasks, or
//! waits until one has settled. It only reads.

mod allowance;
mod contents;
mod export;
mod params;
mod permissions;
mod settle;

use std::collections::BTreeSet;

use converge_common::permissions::Permission;
use converge_common::{Error, Fields, Kind, Module, Report, Result, Run};
use converge_eks::permissions::DESCRIBE_CLUSTER;
use converge_eks::{Described, Eks, FAN_OUT, Resource};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;

use crate::allowance::Allowance;
use crate::contents::Contents;
use crate::params::{Part, Spec};

pub struct ClusterInfo;

converge_common::entry_point!(ClusterInfo);

impl Module for ClusterInfo {
    const NAME: &'static str = "eks_cluster_info";
    const IGNORES: &'static [&'static str] = &["state", "tags", "purge_tags", "wait"];
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, permissions::OWN];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params)?;
        run.set_subject(
            "cluster",
            match &spec.name {
                Some(name) => format!("EKS cluster {name}"),
                None => "The region's EKS clusters".to_owned(),
            },
        );
        let eks = Eks::new(run.connect().await?)?;

        if let Some(name) = spec.name.as_ref().filter(|_| spec.wait_until_settled) {
            settle::wait(run, &eks, name).boxed_local().await?;
        }
        let parts = spec.parts_to_read();
        let found = if parts.is_empty() {
            describe(&eks, &spec).await?
        } else {
            describe_with_contents(&eks, &spec, &parts, run).await?
        };
        if let Some(name) = spec.name.as_ref().filter(|_| found.clusters.is_empty()) {
            run.warn(format!("cluster {name} does not exist"));
        }

        let mut fields = Fields::from_iter([("clusters".to_owned(), found.clusters.into())]);
        if spec.export {
            fields.insert("tasks".to_owned(), found.tasks.into());
        }
        Ok(Report::from(fields).exporting(&["tasks"]))
    }
}

#[derive(Default)]
struct Found {
    clusters: Vec<Fields>,
    tasks: Vec<Fields>,
}

/// The clusters alone. Nothing is required of their descriptions, so any that EKS gives is passed on.
async fn describe(eks: &Eks, spec: &Spec) -> Result<Found> {
    let find = async |name: &str| eks.describe::<Described<IgnoredAny>>(name, &Resource::Cluster).await;
    let clusters = clusters(eks, spec, &Allowance::default(), find).await?;
    Ok(Found { clusters: clusters.into_iter().map(|it| it.report()).collect(), ..Found::default() })
}

/// One cluster after another, since the lookups within each already use all of [`FAN_OUT`].
async fn describe_with_contents(
    eks: &Eks,
    spec: &Spec,
    parts: &BTreeSet<Part>,
    run: &Run<'_>,
) -> Result<Found> {
    let (mut found, allowance) = (Found::default(), Allowance::default());
    for cluster in clusters(eks, spec, &allowance, async |name| eks.find_cluster(name).await).await? {
        let Some(contents) =
            unless_gone(Contents::read(eks, &cluster, parts, &allowance).boxed_local().await)?
        else {
            continue;
        };
        if spec.export {
            let Some(unmanaged) = unless_gone(export::Unmanaged::read(eks, &cluster.name).await)? else {
                continue;
            };
            let standings = export::standings(eks, &cluster, &contents, &unmanaged).boxed_local().await?;
            let export = export::of(&cluster, &contents, &unmanaged, &standings, &allowance)?;
            let withdrawn = Box::pin(export::withdrawn_addons(eks, &cluster, &contents)).await?;
            export.warnings.into_iter().chain(withdrawn).for_each(|warning| run.warn(warning));
            found.tasks = export.tasks;
        }
        let mut fields = cluster.report();
        fields.extend(contents.report(&spec.include));
        found.clusters.push(fields);
    }
    Ok(found)
}

/// The cluster that the task names, or all of the region's, sorted by name.
async fn clusters<T>(
    eks: &Eks,
    spec: &Spec,
    allowance: &Allowance,
    find: impl AsyncFn(&str) -> Result<Option<Described<T>>>,
) -> Result<Vec<Described<T>>> {
    let send = |token| eks.sdk.list_clusters().set_next_token(token).send();
    let names = match &spec.name {
        Some(name) => vec![name.clone()],
        None => eks.list("ListClusters", "clusters", send).await?,
    };
    // A name can be on two pages if the list changes between them, or be gone by its turn.
    let names = BTreeSet::from_iter(names);
    let lookups = stream::iter(&names).map(async |name| {
        Box::pin(find(name)).await?.map(|it| allowance.spend(&it.fields).map(|()| it)).transpose()
    });
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// `None` if the cluster was deleted while its contents were read.
fn unless_gone<T>(lookup: Result<T, Error>) -> Result<Option<T>> {
    match lookup {
        Err(error) if error.kind == Kind::NotFound => Ok(None),
        lookup => lookup.map(Some),
    }
}
