//! `audit`: who administers a cluster, and what about it needs attention.

mod findings;
mod offers;
#[cfg(test)]
mod tests;

use converge_common::{Fields, Result, Run, fields};
use converge_eks::access::{Standing, is_admin};
use converge_eks::{Cluster, Eks};
pub use findings::Finding;
use futures_util::future::try_join3;
pub use offers::Offers;
use serde::Deserialize;
use serde_json::json;

use crate::contents::Contents;

/// An insight as EKS lists it, which is all that an audit needs.
#[derive(Deserialize)]
struct Insight {
    name: String,
    #[serde(default)]
    insight_status: InsightStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InsightStatus {
    status: String,
    reason: String,
}

/// The cluster's `admins` and `findings`. `offers` is kept from one cluster of a region to the next.
pub async fn of(
    eks: &Eks,
    cluster: &Cluster,
    contents: &Contents,
    offers: &mut Offers,
    run: &Run<'_>,
) -> Result<Fields> {
    let entries = || contents.access_entries.iter().map(|(principal, found)| (principal, found));
    let (standings, insights, ()) = try_join3(
        Box::pin(eks.standings(entries())),
        Box::pin(insights(eks, cluster)),
        Box::pin(offers.complete(eks, contents, run)),
    )
    .await?;
    for standing in standings.values() {
        if let Standing::Hidden(denial) = standing {
            let operation = denial.operation.as_deref().unwrap_or("GetRole");
            run.warn(format!(
                "the audit may take dead entries for live ones, since iam:{operation} is denied"
            ));
        }
    }
    let admins: Vec<_> = entries()
        .filter(|(_, found)| found.policies.known().is_some_and(is_admin))
        .map(|(principal, _)| principal)
        .filter(|principal| !standings.get(*principal).is_some_and(Standing::is_dead))
        .collect();
    let findings = findings::all(cluster, contents, &standings, &insights, offers);
    Ok(fields::of(json!({"admins": admins, "findings": findings})))
}

async fn insights(eks: &Eks, cluster: &Cluster) -> Result<Vec<Insight>> {
    if !cluster.lifecycle.is_serving() {
        return Ok(Vec::new());
    }
    let send = |token| eks.sdk.list_insights().cluster_name(&cluster.name).set_next_token(token).send();
    match eks.list("ListInsights", "insights", send).await {
        Err(error) if error.is_unimplemented() => Ok(Vec::new()),
        listed => listed,
    }
}
