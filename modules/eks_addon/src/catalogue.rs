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
    /// The lowest offered version that is at least this one.
    Minimum(&'a str),
    Default,
    Latest,
}

impl<'a> Version<'a> {
    pub fn of(argument: &'a str) -> Self {
        match argument.to_ascii_lowercase().as_str() {
            "default" => Self::Default,
            "latest" => Self::Latest,
            _ => {
                argument.strip_prefix(">=").map_or(Self::Exact(argument), |floor| Self::Minimum(floor.trim()))
            }
        }
    }

    pub fn exact(self) -> Option<&'a str> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Minimum(_) | Self::Default | Self::Latest => None,
        }
    }
}

/// Every version of one add-on, newest first.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "Vec<Offer>")]
pub struct Catalogue {
    releases: Vec<Release>,
    pub default_namespace: Option<String>,
    /// It is false where the endpoint has no call for it.
    pub(crate) is_published: bool,
}

impl From<Vec<Offer>> for Catalogue {
    fn from(offers: Vec<Offer>) -> Self {
        let default_namespace = offers.iter().find_map(|offer| offer.default_namespace.clone());
        let mut releases: Vec<Release> = offers.into_iter().flat_map(|offer| offer.addon_versions).collect();
        releases.sort_by_cached_key(|release| std::cmp::Reverse(rank(&release.addon_version)));
        Self { releases, default_namespace, is_published: true }
    }
}

#[derive(Deserialize)]
struct Offer {
    addon_name: String,
    default_namespace: Option<String>,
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
    fn on(&self, kubernetes: &str) -> Option<&Compatibility> {
        self.compatibilities.iter().find(|fit| fit.cluster_version == kubernetes)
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
        let mut offers: Vec<Offer> = eks.list("DescribeAddonVersions", "addons", send).await?;
        offers.retain(|offer| offer.addon_name == name);
        Ok(offers.into())
    }

    /// The versions for a Kubernetes version, newest first.
    pub fn offered(&self, kubernetes: &str) -> Vec<&str> {
        let offered = self.releases.iter().filter(|release| release.on(kubernetes).is_some());
        offered.map(|release| release.addon_version.as_str()).collect()
    }

    /// The highest version, for whichever Kubernetes version.
    pub fn newest(&self) -> Option<&str> {
        self.releases.first().map(|release| release.addon_version.as_str())
    }

    pub fn default_for(&self, kubernetes: &str) -> Option<&str> {
        let is_default = |release: &&Release| release.on(kubernetes).is_some_and(|fit| fit.default_version);
        self.releases.iter().find(is_default).map(|release| release.addon_version.as_str())
    }

    /// The newest version of each of the add-on's own minors between `from` and `to`, in the order
    /// of travel. Without `kubernetes`, a version for any will do.
    pub fn steps_between(&self, from: &str, to: &str, kubernetes: Option<&str>) -> Result<Vec<String>> {
        let (&[major, first, ..], &[to_major, last, ..]) = (rank(from).as_slice(), rank(to).as_slice())
        else {
            return Ok(Vec::new());
        };
        if major != to_major {
            return Ok(Vec::new());
        }
        let newest_of = |own: u64| {
            let suits = |release: &&Release| {
                rank(&release.addon_version).starts_with(&[major, own])
                    && kubernetes.is_none_or(|kubernetes| release.on(kubernetes).is_some())
            };
            self.releases.iter().find(suits).map(|release| release.addon_version.clone()).ok_or_else(|| {
                let cluster = kubernetes.map(|it| format!(" for Kubernetes {it}")).unwrap_or_default();
                Error::refused(format!(
                    "it moves from {from} to {to} one minor at a time, and EKS offers no v{major}.{own}{cluster}; \
                     remove the add-on with `state: absent` and `preserve: true`, then install it with \
                     `resolve_conflicts: OVERWRITE`"
                ))
            })
        };
        let mut steps = (first.min(last) + 1..first.max(last)).map(newest_of).collect::<Result<Vec<_>>>()?;
        if last < first {
            steps.reverse();
        }
        Ok(steps)
    }

    pub fn choose(
        &self,
        name: &str,
        version: Option<Version<'_>>,
        cluster: Option<&Cluster>,
    ) -> Result<Choice> {
        let not_found = |cause: String| Error::new(Kind::NotFound, cause);
        let mut candidates: Vec<&Release> = self.releases.iter().collect();
        if candidates.is_empty() {
            return Err(not_found(format!("EKS offers no add-on named {}", quote(name))));
        }
        let exact = version.and_then(Version::exact);
        candidates.retain(|release| exact.is_none_or(|exact| release.addon_version == exact));
        let mut what = exact.map_or("it".to_owned(), |exact| format!("version {}", quote(exact)));
        if let Some(Version::Minimum(floor)) = version {
            candidates.retain(|release| rank(&release.addon_version) >= rank(floor));
            candidates.reverse();
            what = format!("version {} or later", quote(floor));
        }
        let Some(cluster) = cluster else {
            return match candidates.is_empty() {
                true => Err(not_found(format!("EKS does not offer {what}"))),
                false => Ok(Choice::Offered(exact.map(str::to_owned))),
            };
        };

        let wants_default = version == Some(Version::Default);
        let suits = |fit: &Compatibility| fit.default_version || !wants_default;
        if let Some(release) =
            candidates.iter().find(|release| release.on(&cluster.version).is_some_and(suits))
        {
            return Ok(Choice::Offered(version.map(|_| release.addon_version.clone())));
        }
        let fitting = candidates.iter().any(|release| release.on(&cluster.version).is_some());
        if !fitting && candidates.iter().any(|release| release.fits_after_upgrade(cluster)) {
            return Ok(Choice::AfterUpgrade(cluster::needs_upgrade(cluster, &what)));
        }
        let newest = list(self.offered(&cluster.version).into_iter().take(SUGGESTIONS));
        let (what, kubernetes) = (if fitting { "a default version" } else { &what }, &cluster.version);
        Err(not_found(format!("EKS does not offer {what} for Kubernetes {kubernetes} (newest: {newest})")))
    }
}

/// Orders versions such as `v1.11.4-eksbuild.10` by their numbers, since as text 9 follows 10.
pub fn rank(version: &str) -> Vec<u64> {
    version.split(|letter: char| !letter.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
}
