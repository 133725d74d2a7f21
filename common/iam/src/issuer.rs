//! A cluster's OpenID Connect issuer, which signs the tokens of its service accounts.

use converge_common::{Error, Kind, Plan, Result};
use converge_eks::{Cluster, Described, Pending, cluster};

/// The audience of the tokens that pods present to STS.
pub const AUDIENCE: &str = "sts.amazonaws.com";

/// An issuer's URL without `https://`, as IAM spells it in ARNs and condition keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Issuer(String);

impl Issuer {
    pub fn new(url: &str) -> Self {
        Self(url.trim_start_matches("https://").to_owned())
    }

    /// A cluster has none until it is nearly created.
    pub fn of(cluster: &Described<Cluster>) -> Option<Self> {
        let url = cluster.fields.get("identity")?["oidc"]["issuer"].as_str()?;
        (!url.is_empty()).then(|| Self::new(url))
    }

    /// Stands in a plan for the issuer of a cluster that is not there yet. It is never sent to AWS,
    /// since such a plan either waits and is made again, or is only printed.
    pub fn unknown() -> Self {
        Self("(known after apply)".to_owned())
    }

    /// Whether it is the issuer of an EKS cluster in this region, going by its host.
    pub fn is_in(&self, region: &str) -> bool {
        ["oidc.eks", "oidc-eks"].iter().any(|host| self.0.starts_with(&format!("{host}.{region}.")))
    }

    /// The issuer that a provider's ARN names.
    pub fn of_provider(arn: &str) -> Option<Self> {
        arn.split_once(":oidc-provider/").map(|(_, issuer)| Self::new(issuer))
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.0)
    }

    pub fn provider_arn(&self, partition: &str, account: &str) -> String {
        format!("arn:{partition}:iam::{account}:oidc-provider/{}", self.0)
    }

    /// The condition key for a claim of this issuer's tokens, such as `sub`.
    pub fn key(&self, claim: &str) -> String {
        format!("{}:{claim}", self.0)
    }
}

/// Opens a plan that needs the issuer of cluster `name`. With `None`, the plan now waits for the
/// cluster or reports it as missing. An update is not waited for, since it never changes the issuer.
pub fn require<W, P: From<Pending>>(
    name: &str,
    found: Option<&Described<Cluster>>,
    plan: &mut Plan<W, P>,
) -> Result<Option<Issuer>> {
    let Some(serving) = found.filter(|cluster| cluster.lifecycle.is_serving()) else {
        cluster::require(name, found.map(|cluster| &cluster.value), plan)?;
        if plan.missing.is_some() || !plan.steps.is_empty() {
            plan.implies_wait = true;
            return Ok(None);
        }
        return found.and_then(Issuer::of).map(Some).ok_or_else(|| no_issuer(name));
    };
    Issuer::of(serving).map(Some).ok_or_else(|| no_issuer(name))
}

fn no_issuer(cluster: &str) -> Error {
    Error::new(Kind::NotFound, format!("cluster {cluster} has no OIDC issuer"))
}
