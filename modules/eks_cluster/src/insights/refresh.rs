//! Has EKS work out a cluster's insights afresh. That changes no resource, so it is no action.

use converge_common::{Error, Kind, Progress, Result, Run, Timeout};
use converge_eks::Eks;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// EKS shows only the latest refresh, and gives it no id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Refresh {
    status: String,
    message: String,
    started_at: Option<String>,
}

pub async fn refresh_insights(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    let earlier = Refresh::latest(eks, cluster).await?;
    let poll = async || earlier.poll_next(eks, cluster).await;
    run.wait_until(Timeout::Operation, "the cluster's insights to be refreshed", poll).await.map(drop)
}

impl Refresh {
    async fn latest(eks: &Eks, cluster: &str) -> Result<Self> {
        let send = || eks.sdk.describe_insights_refresh().cluster_name(cluster).send();
        match eks.read("DescribeInsightsRefresh", send).await {
            Err(error) if error.kind == Kind::NotFound => Ok(Self::default()),
            latest => latest,
        }
    }

    /// Starts the refresh after this one, and follows it. This one does not count even if it is still
    /// under way, since it may have looked at the cluster before its last change.
    async fn poll_next(&self, eks: &Eks, cluster: &str) -> Result<Progress> {
        let mut latest = Self::latest(eks, cluster).await?;
        if latest.started_at == self.started_at && latest.status != "IN_PROGRESS" {
            let start = || eks.sdk.start_insights_refresh().cluster_name(cluster).send();
            if let Err(error) = eks.read::<IgnoredAny, _>("StartInsightsRefresh", start).await {
                return Ok(Progress::Failed(error));
            }
            latest = Self::latest(eks, cluster).await?;
        }
        Ok(if latest.started_at == self.started_at || latest.status == "IN_PROGRESS" {
            Progress::Waiting("IN_PROGRESS".to_owned())
        } else if latest.status == "FAILED" {
            let error = Error::new(Kind::ResourceFailed, "the refresh ended as FAILED");
            Progress::Failed(error.with_operation("DescribeInsightsRefresh").with_message(latest.message))
        } else {
            Progress::Done
        })
    }
}
