//! The `aws-auth` ConfigMap, which is only ever read, and the access entries that stand for its rows.

mod entry;
mod rows;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::Aws;
use converge_common::{Error, Fact, Outcome, Result};
use converge_eks::access::Access;
use converge_eks::names::account;
use converge_eks::{Cluster, Eks, FAN_OUT};
use converge_iam::Iam;
use converge_kube::Type;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

pub use entry::{ADMIN_POLICY, admin_policy, entry_for, is_group_of_nodes};
pub use rows::{AwsAuth, Row};

/// An entry takes the place of its row at once, and gets its policy only by a second call. So an admin's entry has
/// this tag between the two, and the run after a kill can tell it from an entry that is meant to have no policy.
pub const UNFINISHED_TAG: (&str, &str) = ("converge:migrating", "cluster-admin");

/// A cluster with no such ConfigMap has no rows.
pub async fn read(eks: &Eks, cluster: &Cluster) -> Result<AwsAuth> {
    #[derive(Deserialize)]
    struct ConfigMap {
        data: Option<BTreeMap<String, String>>,
    }
    let name = Type::CONFIG_MAP.named("kube-system", "aws-auth");
    let found = eks.kube(cluster)?.get::<ConfigMap>(&name).await?;
    Ok(AwsAuth::parse(&found.and_then(|map| map.data).unwrap_or_default()))
}

/// The ARN that IAM has for each of these rows' principals, with its path. One that does not exist is left out.
pub async fn resolve(
    aws: &Aws,
    cluster: &Cluster,
    arns: &BTreeSet<String>,
) -> Result<BTreeMap<String, String>> {
    let lookups = stream::iter(arns).map(async |arn| {
        let kind = if arn.contains(":role/") { "Role" } else { "User" };
        // Another account's principal cannot be looked up, and a namesake in this one is somebody else.
        if arn.ends_with(":root") || account(arn) != account(&cluster.arn) {
            return Ok(Some((arn.clone(), arn.clone())));
        }
        let name = arn.rsplit('/').next().unwrap_or_default();
        let query = converge_iam::call(&format!("Get{kind}")).param(&format!("{kind}Name"), name);
        let Some(reply) = Box::pin(Iam(aws).find(&query)).await? else { return Ok(None) };
        Ok::<_, Error>(Some((arn.clone(), reply.required(&format!("{kind}/Arn"))?.to_owned())))
    });
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Adds these principals' entries to `have`, each with its policies and its standing.
pub async fn read_entries(
    eks: &Eks,
    cluster: &str,
    principals: &BTreeSet<String>,
    have: &mut Access,
) -> Result<Fact<()>> {
    let lookups = stream::iter(principals).map(async |principal| {
        let found = Box::pin(eks.find_access_entry(cluster, principal, true)).await?;
        Ok::<_, Error>(found.map(|found| (principal.clone(), found)))
    });
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    let found: BTreeMap<_, _> = found.into_iter().flatten().collect();
    have.standings.extend(Box::pin(eks.standings(&found)).await?);
    have.found.extend(found);
    Ok(Fact::Known(()))
}

/// Takes [`UNFINISHED_TAG`] off an entry.
pub async fn finish<P>(eks: &Eks, cluster: &str, principal: &str) -> Result<Outcome<P>> {
    let Some(found) = eks.find_access_entry(cluster, principal, false).await? else {
        return Ok(Outcome::Skipped(None));
    };
    let request =
        eks.sdk.untag_resource().resource_arn(&found.entry.access_entry_arn).tag_keys(UNFINISHED_TAG.0);
    eks.write("UntagResource", request.send()).await.map(|_| Outcome::Done)
}
