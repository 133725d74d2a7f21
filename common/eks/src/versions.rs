//! The Kubernetes versions that EKS offers.

use std::collections::BTreeMap;

use converge_common::{Error, Result};
use serde::Deserialize;

use crate::Eks;
use crate::names::minor;

/// Each version, with whether it is in standard support.
pub async fn offered(eks: &Eks) -> Result<BTreeMap<String, bool>> {
    #[derive(Deserialize)]
    struct Offer {
        cluster_version: String,
        version_status: Option<String>,
        /// The older name of `version_status`.
        status: Option<String>,
    }
    let send = |token| eks.sdk.describe_cluster_versions().set_next_token(token).send();
    let offers: Vec<Offer> = eks.list("DescribeClusterVersions", "cluster_versions", send).await?;
    let support = |offer: Offer| {
        let status = offer.version_status.or(offer.status).unwrap_or_default().to_lowercase();
        (status != "unsupported").then(|| (offer.cluster_version, status.starts_with("standard")))
    };
    Ok(offers.into_iter().filter_map(support).collect())
}

/// The version that a new cluster gets if it names none.
pub async fn default(eks: &Eks) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Offer {
        cluster_version: String,
    }
    let send = |token| eks.sdk.describe_cluster_versions().default_only(true).set_next_token(token).send();
    let offers: Vec<Offer> = eks.list("DescribeClusterVersions", "cluster_versions", send).await?;
    Ok(offers.into_iter().next().map(|offer| offer.cluster_version))
}

/// The refusal of a `version` that is none of the `offered` ones.
pub fn not_offered(wanted: &str, offered: &BTreeMap<String, bool>) -> Error {
    let newest = offered.keys().max_by_key(|version| minor(version));
    let newest = newest.map(|newest| format!("; the newest is {newest}")).unwrap_or_default();
    Error::refused(format!("`version` is {wanted}, which EKS does not offer{newest}"))
}
