//! The versions that EKS offers of an add-on, and which of them a `version` argument means.

use converge_common::text::{list, quote};
use converge_common::{Error, Kind, Result};
use converge_eks::names::minor;
use converge_eks::{Cluster, Eks, cluster};
use serde::Deserialize;

/// How many versions a message offers instead of one that does not exist.
const SUGGESTIONS: usize = 5;

/// What a `version` argument asks for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version<'a> {
    Exact(&'a str),
    Default,
    Latest,
}

impl<'a> Version<'a> {
    pub fn of(argument: &'a str) -> Self {
        match argument.to_ascii_lowercase().as_str() {
            "default" => Self::Default,
            "latest" => Self::Latest,
            _ => Self::Exact(argument),
        }
    }

    pub fn exact(self) -> Option<&'a str> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Default | Self::Latest => None,
        }
    }
}

/// Every version of one add-on, newest first.
#[derive(Clone, Debug, Deserialize)]
pub struct Catalogue(Vec<Release>);

#[derive(Deserialize)]
struct Offer {
    addon_name: String,
    addon_versions: Vec<Release>,
}

#[derive(Clone, Debug, Deserialize)]
struct Release {
    addon_version: String,
    #[serde(default)]
    compatibilities: Vec<Compatibility>,
}

#[derive(Clone, Debug, Deserialize)]
struct Compatibility {
    cluster_version: String,
    #[serde(default)]
    default_version: bool,
}

impl Release {
    fn on(&self, cluster: &Cluster) -> Option<&Compatibility> {
        self.compatibilities.iter().find(|fit| fit.cluster_version == cluster.version)
    }

    fn fits_after_upgrade(&self, cluster: &Cluster) -> bool {
        self.compatibilities.iter().any(|fit| minor(&fit.cluster_version) > minor(&cluster.version))
    }
}

/// What the catalogue says of the wanted version.
pub enum Choice {
    /// `None` leaves the choice to EKS.
    Offered(Option<String>),
    /// It is offered only to a newer cluster.
    AfterUpgrade(Error),
}

impl Catalogue {
    /// Asks for every Kubernetes version, which tells a typo from a version that an upgrade brings.
    pub async fn read(eks: &Eks, name: &str) -> Result<Self> {
        let send = |token| eks.sdk.describe_addon_versions().addon_name(name).set_next_token(token).send();
        let offers: Vec<Offer> = eks.list("DescribeAddonVersions", "addons", send).await?;
        let ours = offers.into_iter().filter(|offer| offer.addon_name == name);
        let mut releases: Vec<Release> = ours.flat_map(|offer| offer.addon_versions).collect();
        releases.sort_by_cached_key(|release| std::cmp::Reverse(rank(&release.addon_version)));
        Ok(Self(releases))
    }

    pub fn choose(
        &self,
        name: &str,
        version: Option<Version<'_>>,
        cluster: Option<&Cluster>,
    ) -> Result<Choice> {
        let not_found = |cause: String| Error::new(Kind::NotFound, cause);
        let mut candidates: Vec<&Release> = self.0.iter().collect();
        if candidates.is_empty() {
            return Err(not_found(format!("EKS offers no add-on named {}", quote(name))));
        }
        let exact = version.and_then(Version::exact);
        candidates.retain(|release| exact.is_none_or(|exact| release.addon_version == exact));
        let what = exact.map_or("it".to_owned(), |exact| format!("version {}", quote(exact)));
        let Some(cluster) = cluster else {
            return match candidates.is_empty() {
                true => Err(not_found(format!("EKS does not offer {what}"))),
                false => Ok(Choice::Offered(exact.map(str::to_owned))),
            };
        };

        let wants_default = version == Some(Version::Default);
        let suits = |fit: &Compatibility| fit.default_version || !wants_default;
        if let Some(release) = candidates.iter().find(|release| release.on(cluster).is_some_and(suits)) {
            return Ok(Choice::Offered(version.map(|_| release.addon_version.clone())));
        }
        let fitting = candidates.iter().any(|release| release.on(cluster).is_some());
        if !fitting && candidates.iter().any(|release| release.fits_after_upgrade(cluster)) {
            return Ok(Choice::AfterUpgrade(cluster::needs_upgrade(cluster, &what)));
        }
        let offered = self.0.iter().filter(|release| release.on(cluster).is_some());
        let newest = list(offered.take(SUGGESTIONS).map(|release| &release.addon_version));
        let (what, kubernetes) = (if fitting { "a default version" } else { &what }, &cluster.version);
        Err(not_found(format!("EKS does not offer {what} for Kubernetes {kubernetes} (newest: {newest})")))
    }
}

/// Orders versions such as `v1.11.4-eksbuild.10` by their numbers, since as text 9 follows 10.
pub fn rank(version: &str) -> Vec<u64> {
    version.split(|letter: char| !letter.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
