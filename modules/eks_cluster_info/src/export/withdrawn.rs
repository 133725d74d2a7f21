//! Finds add-ons for which EKS offers neither the installed version nor a later one.

use converge_common::{Error, Fact, Result};
use converge_eks::{Cluster, Eks, FAN_OUT, Resource};
use eks_addon::catalogue::{Catalogue, rank};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::contents::Contents;

/// A warning for each add-on whose exported task could not make it again.
pub async fn withdrawn_addons(eks: &Eks, cluster: &Cluster, contents: &Contents) -> Result<Vec<String>> {
    let installed = contents.addons.iter().filter_map(|(resource, addon)| {
        let Resource::Addon(name) = resource else { return None };
        Some((name, addon.settings.version.as_deref()?))
    });
    let lookups = stream::iter(installed).map(|(name, version)| async move {
        // Without the call there is no catalogue, which is not one that offers nothing.
        let catalogue = Fact::from_optional_lookup(Box::pin(Catalogue::read(eks, name)).await.map(Some))?;
        Ok::<_, Error>((name, version, catalogue))
    });
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;

    let (kubernetes, mut warnings) = (&cluster.version, Vec::new());
    for (name, version, catalogue) in found {
        let catalogue = catalogue.if_permitted((), "eks", "the add-ons' versions", &mut warnings);
        if catalogue
            .ok()
            .flatten()
            .and_then(Option::as_ref)
            .is_some_and(|it| it.offered(kubernetes).into_iter().all(|offered| rank(offered) < rank(version)))
        {
            warnings.push(format!(
                "the exported task cannot make add-on {name} again, since EKS does not offer {version} or later for {kubernetes}"
            ));
        }
    }
    Ok(warnings)
}
