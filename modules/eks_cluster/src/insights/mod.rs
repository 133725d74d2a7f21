//! Upgrade-readiness insights: what EKS found at its last refresh, however the cluster has changed since.
//!
//! EKS does not enforce them, so `eks_cluster` and `eks_upgrade` both do, by the rules here.

mod readiness;
mod refresh;

use converge_common::{Error, Kind, Result, Retry};
use converge_eks::names::minor;
use converge_eks::{Described, Eks};
use futures_util::future::try_join_all;
pub use readiness::{Moves, Readiness, Upgrade};
pub use refresh::Refresh;
use serde::Deserialize;

pub const KUBELET_SKEW: &str = "Kubelet version skew";
pub const KUBE_PROXY_SKEW: &str = "kube-proxy version skew";
/// It is at `ERROR` while an add-on has a version that the next minor does not offer.
pub const ADDON_COMPATIBILITY: &str = "EKS add-on version compatibility";

#[derive(Clone, Debug, Deserialize)]
pub struct Insight {
    id: String,
    name: String,
    category: String,
    kubernetes_version: Option<String>,
    #[serde(default)]
    insight_status: Finding,
    /// A listing has none. [`add_resources`] reads them.
    #[serde(default)]
    resources: Vec<Affected>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Finding {
    status: String,
    reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Affected {
    arn: Option<String>,
    kubernetes_resource_uri: Option<String>,
    insight_status: Finding,
}

impl Insight {
    fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    fn status(&self) -> &str {
        &self.insight_status.status
    }

    /// The minor that it judges the readiness for, in a cluster that runs the minor `running`.
    fn judges(&self, running: u32) -> u32 {
        self.kubernetes_version.as_deref().and_then(minor).unwrap_or(running + 1)
    }

    fn is_about_skew(&self) -> bool {
        self.is(KUBELET_SKEW) || self.is(KUBE_PROXY_SKEW)
    }

    /// Whether it is about things that an upgrade can move itself.
    fn is_about_versions(&self) -> bool {
        self.is_about_skew() || self.is(ADDON_COMPATIBILITY)
    }

    fn affected(&self) -> impl Iterator<Item = &Affected> {
        self.resources.iter().filter(|it| it.insight_status.status != "PASSING")
    }
}

/// The cluster's upgrade-readiness insights, by name.
pub async fn list(eks: &Eks, cluster: &str) -> Result<Vec<Described<Insight>>> {
    let send = |token| eks.sdk.list_insights().cluster_name(cluster).set_next_token(token).send();
    let mut insights: Vec<Described<Insight>> = eks.list("ListInsights", "insights", send).await?;
    insights.retain(|insight| insight.category == "UPGRADE_READINESS");
    insights.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(insights)
}

/// Reads what each finding is about, where the run's own moves may settle it.
pub async fn add_resources(eks: &Eks, cluster: &str, insights: &mut [Described<Insight>]) -> Result<()> {
    let findings = insights.iter_mut().filter(|it| matches!(it.status(), "ERROR" | "WARNING"));
    let lookups = findings.filter(|it| it.is_about_versions()).map(async |insight| {
        let request = eks.sdk.describe_insight().cluster_name(cluster).id(&insight.id);
        if let Some(whole) = eks.find("DescribeInsight", "insight", || request.clone().send()).await? {
            insight.value = whole;
        }
        Ok(())
    });
    try_join_all(lookups).await.map(drop)
}

/// Whether they are from before the control plane reached the minor `running`.
fn are_outdated(insights: &[Described<Insight>], running: u32) -> bool {
    insights.iter().any(|it| it.is_about_versions() && it.judges(running) <= running)
}

/// For insights that were read after a refresh, whose findings can take a moment to show.
pub fn require_current(insights: &[Described<Insight>], running: u32) -> Result<()> {
    if !are_outdated(insights, running) {
        return Ok(());
    }
    let cause = format!("after a refresh, its insights still judge a version before 1.{}", running + 1);
    Err(Error::new(Kind::Aws, cause).with_operation("ListInsights").with_retry(Retry::Lag))
}

/// For a failure to read or refresh the insights. `argument` is the one that does without them.
pub fn unknown_readiness(error: Error, argument: &str) -> Error {
    error
        .within("its readiness for the next minor is not known")
        .with_hint(&format!("`{argument}` does without"))
}
