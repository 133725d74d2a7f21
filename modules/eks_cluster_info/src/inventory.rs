//! Reads the clusters of one region, with all that the task asks about each.

use std::collections::BTreeSet;

use converge_common::{Error, Fields, Kind, Result, Run};
use converge_eks::{Described, Eks, FAN_OUT, Resource};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::de::IgnoredAny;

use crate::allowance::Allowance;
use crate::audit;
use crate::contents::Contents;
use crate::export::{self, Export};
use crate::params::{Part, Spec};

#[derive(Default)]
pub struct Inventory {
    pub clusters: Vec<Fields>,
    pub export: Export,
}

impl Inventory {
    pub async fn read(eks: &Eks, spec: &Spec, allowance: &Allowance, run: &Run<'_>) -> Result<Self> {
        let mut found = if spec.parts_to_read().is_empty() {
            describe(eks, spec, allowance).await?
        } else {
            describe_with_contents(eks, spec, allowance, run).await?
        };
        if spec.audit || spec.regions.is_some() {
            for cluster in &mut found.clusters {
                cluster.insert("region".to_owned(), eks.aws.region().into());
            }
        }
        Ok(found)
    }
}

/// The clusters alone. Nothing is required of their descriptions, so any that EKS gives is passed on.
async fn describe(eks: &Eks, spec: &Spec, allowance: &Allowance) -> Result<Inventory> {
    let find = async |name: &str| eks.describe::<Described<IgnoredAny>>(name, &Resource::Cluster).await;
    let clusters = clusters(eks, spec, allowance, find).await?;
    Ok(Inventory { clusters: clusters.into_iter().map(|it| it.report()).collect(), ..Inventory::default() })
}

/// One cluster after another, since the lookups within each already use all of [`FAN_OUT`].
async fn describe_with_contents(
    eks: &Eks,
    spec: &Spec,
    allowance: &Allowance,
    run: &Run<'_>,
) -> Result<Inventory> {
    let (mut found, parts, mut offers) =
        (Inventory::default(), spec.parts_to_read(), audit::Offers::default());
    for cluster in clusters(eks, spec, allowance, async |name| eks.find_cluster(name).await).await? {
        // What only an audit reads is dropped before the next cluster, so it does not add up.
        let passing = Allowance::default();
        let for_contents = if spec.include.is_empty() && !spec.export { &passing } else { allowance };
        let Some(mut contents) =
            unless_gone(Contents::read(eks, &cluster, &parts, for_contents).boxed_local().await)?
        else {
            continue;
        };
        if spec.export || spec.include.contains(&Part::Nodegroups) {
            contents.read_launches(eks, &cluster).boxed_local().await?;
        }
        let mut fields = cluster.report();
        if spec.audit {
            let audit = audit::of(eks, &cluster, &contents, &mut offers, run).boxed_local().await;
            let Some(audit) = unless_gone(audit)? else { continue };
            allowance.spend(&audit)?;
            fields.extend(audit);
        }
        if spec.export {
            let outside = export::Outside::read(eks, &cluster.name).boxed_local().await?;
            let standings = export::standings(eks, &cluster, &contents, &outside).boxed_local().await?;
            found.export = export::of(&cluster, &contents, &outside, &standings, allowance)?;
            let withdrawn = Box::pin(export::withdrawn_addons(eks, &cluster, &contents)).await?;
            found.export.warnings.drain(..).chain(withdrawn).for_each(|warning| run.warn(warning));
        }
        fields.extend(contents.report(&spec.include)?);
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
