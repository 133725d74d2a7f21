//! Upgrade-readiness insights: what EKS found at its last refresh, however the cluster has changed since.

use converge_common::{Error, Result};
use converge_eks::names::minor;
use converge_eks::{Described, Eks};
use futures_util::future::try_join_all;
use serde::Deserialize;

/// It is at `ERROR` while an add-on has a version that the next minor does not offer.
pub const ADDON_COMPATIBILITY: &str = "EKS add-on version compatibility";
/// The insights about things that an upgrade moves itself.
const ABOUT_VERSIONS: [&str; 3] = ["Kubelet version skew", "kube-proxy version skew", ADDON_COMPATIBILITY];

#[derive(Clone, Debug, Deserialize)]
pub struct Insight {
    id: String,
    pub name: String,
    category: String,
    kubernetes_version: Option<String>,
    #[serde(default)]
    pub insight_status: Finding,
    /// A listing has none. They are read where they can excuse an error.
    #[serde(default)]
    resources: Vec<Affected>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Finding {
    pub status: String,
    pub reason: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Affected {
    arn: Option<String>,
    kubernetes_resource_uri: Option<String>,
    insight_status: Finding,
}

impl Insight {
    pub fn is_error(&self) -> bool {
        self.insight_status.status == "ERROR"
    }

    /// The minor that it judges the cluster's readiness for.
    pub fn minor(&self) -> Option<u32> {
        minor(self.kubernetes_version.as_deref()?)
    }

    pub fn is_about_versions(&self) -> bool {
        ABOUT_VERSIONS.iter().any(|name| name.eq_ignore_ascii_case(&self.name))
    }

    /// Whether it lists resources, and moving those that `is_moved` knows by ARN settles it.
    pub fn is_settled_by(&self, is_moved: impl Fn(&str) -> bool) -> bool {
        let mut affected = self.affected().peekable();
        self.is_about_versions()
            && affected.peek().is_some()
            && affected.all(|it| it.arn.as_deref().is_some_and(&is_moved))
    }

    /// The ARN or Kubernetes URI of each resource that it lists and that is not moved.
    pub fn left_unmoved(&self, is_moved: impl Fn(&str) -> bool) -> Vec<&str> {
        let names =
            self.affected().filter_map(|it| it.arn.as_deref().or(it.kubernetes_resource_uri.as_deref()));
        names.filter(|name| !is_moved(name)).collect()
    }

    fn affected(&self) -> impl Iterator<Item = &Affected> {
        self.resources.iter().filter(|it| it.insight_status.status != "PASSING")
    }
}

/// The cluster's upgrade-readiness insights, by name.
pub async fn read(eks: &Eks, cluster: &str) -> Result<Vec<Described<Insight>>> {
    let send = |token| eks.sdk.list_insights().cluster_name(cluster).set_next_token(token).send();
    let mut insights: Vec<Described<Insight>> = eks.list("ListInsights", "insights", send).await?;
    insights.retain(|insight| insight.category == "UPGRADE_READINESS");
    insights.sort_by(|a, b| a.name.cmp(&b.name));

    let excusable = insights.iter_mut().filter(|insight| insight.is_error() && insight.is_about_versions());
    try_join_all(excusable.map(async |insight| {
        let request = eks.sdk.describe_insight().cluster_name(cluster).id(&insight.id);
        let whole: Option<Insight> =
            eks.find("DescribeInsight", "insight", || request.clone().send()).await?;
        if let Some(whole) = whole {
            insight.value = whole;
        }
        Ok::<_, Error>(())
    }))
    .await?;
    Ok(insights)
}
