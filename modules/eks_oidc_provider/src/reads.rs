//! The requests that find a provider, and the cluster that it is for.

use converge_common::aws::partition;
use converge_common::{Error, Result, State};
use converge_eks::names::account;
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Eks, FAN_OUT, Resource};
use converge_iam::{Iam, Issuer, call};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::observed::{CLUSTER_TAG, Observed, Provider};
use crate::params::Spec;

/// Those of these providers that exist.
pub async fn providers(eks: &Eks, arns: &[String]) -> Result<Vec<Provider>> {
    let lookups = stream::iter(arns).map(async |arn| {
        let query = call("GetOpenIDConnectProvider").param("OpenIDConnectProviderArn", arn);
        Iam(&eks.aws).find(&query).await?.map(|reply| Provider::read(arn, &reply)).transpose()
    });
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// While there is an issuer, the provider's ARN follows from that and the account.
pub async fn observe(eks: &Eks, spec: &Spec) -> Result<Observed> {
    let mut have = Observed::default();
    if let Some(name) = &spec.cluster {
        have.cluster = eks.find_cluster(name).await?;
    }
    let (cluster, is_absent) = (have.cluster.as_ref(), spec.state == State::Absent);
    match (cluster.and_then(Issuer::of).or(spec.issuer.clone().filter(|_| is_absent)), &spec.cluster) {
        (Some(issuer), _) => {
            let account = match cluster.and_then(|cluster| account(&cluster.arn)) {
                Some(account) => account.to_owned(),
                None => eks.aws.caller().await?.account,
            };
            have.arns = vec![issuer.provider_arn(partition(eks.aws.region()), &account)];
            have.providers = providers(eks, &have.arns).await?;
        }
        (None, Some(name)) if is_absent => {
            have = Observed { cluster: have.cluster, ..search(eks, name).await? };
        }
        (None, _) => {}
    }
    Ok(have)
}

/// Finds by their tag the providers that deleted clusters of this name have left.
pub async fn search(eks: &Eks, name: &str) -> Result<Observed> {
    let mut have = Observed::default();
    let (region, query) = (eks.aws.region(), call("ListOpenIDConnectProviders"));
    let mut arns = Iam(&eks.aws).list(&query, "OpenIDConnectProviderList", "Arn").await?.unwrap_or_default();
    arns.retain(|arn| Issuer::of_provider(arn).is_some_and(|issuer| issuer.is_in(region)));
    let mut found = providers(eks, &arns).await?;
    found.retain(|provider| {
        let account = account(&provider.arn).unwrap_or_default();
        let cluster_arn = format!("arn:{}:eks:{region}:{account}:cluster/{name}", partition(region));
        provider.tags.get(CLUSTER_TAG).is_none_or(|tagged| *tagged == cluster_arn)
    });
    if found.is_empty() {
        return Ok(have);
    }
    // The clusters are read last, so that a new one of this name, whose provider has the same tag, shows.
    let live = live_issuers(eks).await?;
    for provider in found {
        let issuer = Issuer::of_provider(&provider.arn);
        let Some(issuer) = issuer.filter(|issuer| !live.iter().any(|(_, it)| it == issuer)) else { continue };
        if provider.tags.contains_key(CLUSTER_TAG) {
            have.arns.push(provider.arn.clone());
            have.providers.push(provider);
        } else {
            have.untagged.push(issuer.url());
        }
    }
    Ok(have)
}

/// The name and issuer of each cluster in the region.
async fn live_issuers(eks: &Eks) -> Result<Vec<(String, Issuer)>> {
    let lookups = stream::iter(eks.cluster_names().await?).map(async |name| {
        let cluster: Option<Value> = Box::pin(eks.describe(&name, &Resource::Cluster)).await?;
        let url = cluster.as_ref().and_then(|cluster| cluster["identity"]["oidc"]["issuer"].as_str());
        Ok::<_, Error>(url.map(|url| (name, Issuer::new(url))))
    });
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// The live cluster whose issuer this is. A `url` can be that of any cluster.
pub async fn owner(eks: &Eks, spec: &Spec, issuer: &Issuer) -> Result<Option<(Cluster, History)>> {
    if let Some(name) = &spec.cluster
        && let Some(owner) = cluster_with(eks, name, issuer).await?
    {
        return Ok(Some(owner));
    }
    if spec.issuer.is_none() {
        return Ok(None);
    }
    if !issuer.is_in(eks.aws.region()) {
        return Err(Error::refused(
            "`url` is of another region, where its cluster may be live and protected; give that `region`",
        ));
    }
    match live_issuers(eks).await?.into_iter().find(|(_, it)| it == issuer) {
        Some((name, _)) => cluster_with(eks, &name, issuer).await,
        None => Ok(None),
    }
}

/// The updates are read first, so that one that ends between the two reads shows in the cluster.
pub async fn cluster_with(eks: &Eks, name: &str, issuer: &Issuer) -> Result<Option<(Cluster, History)>> {
    let history = match eks.history(name, &Resource::Cluster).await {
        Err(error) if error.is_unimplemented() => History::default(),
        history => history?,
    };
    let is_it =
        |it: &Described<Cluster>| Issuer::of(it).as_ref() == Some(issuer) && !it.lifecycle.is_deleting();
    Ok(eks.find_cluster(name).await?.filter(is_it).map(|cluster| (cluster.value, history)))
}
