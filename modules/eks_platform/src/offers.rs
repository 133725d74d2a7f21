//! What EKS says of an add-on that is not installed yet: where it runs, and which policies it needs.

use std::collections::BTreeMap;

use converge_common::{Error, Result};
use converge_eks::{Eks, FAN_OUT};
use eks_addon::catalogue::Catalogue;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

#[derive(Clone, Debug, Default)]
pub struct Offer {
    /// What a cluster at the running version gets.
    pub default_version: Option<String>,
    pub namespace: Option<String>,
    pub accounts: Vec<Account>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Account {
    pub service_account: String,
    #[serde(default)]
    pub recommended_managed_policies: Vec<String>,
}

/// The offers of these add-ons. One that EKS does not know is empty, and its own part says so.
pub async fn read(
    eks: &Eks,
    addons: Vec<String>,
    kubernetes: Option<&str>,
) -> Result<BTreeMap<String, Offer>> {
    let lookups = stream::iter(addons).map(async |addon| {
        let offer = match Box::pin(offer(eks, &addon, kubernetes)).await {
            Err(error) if error.is_unimplemented() => Offer::default(),
            offer => offer?,
        };
        Ok::<_, Error>((addon, offer))
    });
    lookups.buffered(FAN_OUT).try_collect().await
}

async fn offer(eks: &Eks, addon: &str, kubernetes: Option<&str>) -> Result<Offer> {
    #[derive(Deserialize)]
    struct Configuration {
        #[serde(default)]
        pod_identity_configuration: Vec<Account>,
    }
    let catalogue = Catalogue::read(eks, addon).await?;
    let default = kubernetes.and_then(|kubernetes| catalogue.default_for(kubernetes));
    let Some(version) = default.or(catalogue.newest()) else { return Ok(Offer::default()) };
    let send = || eks.sdk.describe_addon_configuration().addon_name(addon).addon_version(version).send();
    let Configuration { pod_identity_configuration: mut accounts } =
        eks.read("DescribeAddonConfiguration", send).await?;
    accounts.retain(|account| !account.recommended_managed_policies.is_empty());
    Ok(Offer {
        default_version: default.map(str::to_owned),
        namespace: catalogue.default_namespace.clone(),
        accounts,
    })
}
