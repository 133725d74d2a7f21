//! Has EKS work out a cluster's insights afresh. That changes no resource, so it is no action.

use converge_common::{Error, Kind, Progress, Result, Timeout, Wait};
use converge_eks::Eks;
use serde::Deserialize;
use serde::de::IgnoredAny;

/// EKS shows only the latest refresh, and gives it no id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Refresh {
    status: String,
    message: String,
    started_at: Option<String>,
}

impl Refresh {
    /// The default stands for none.
    pub async fn latest(eks: &Eks, cluster: &str) -> Result<Self> {
        let send = || eks.sdk.describe_insights_refresh().cluster_name(cluster).send();
        match eks.read("DescribeInsightsRefresh", send).await {
            Err(error) if error.kind == Kind::NotFound || error.is_unimplemented() => Ok(Self::default()),
            latest => latest,
        }
    }

    /// The wait for the refresh after this one. This one does not count even if it is still under way,
    /// since it may have looked at the cluster before its last change.
    pub fn until_next(self) -> Wait<Self> {
        Wait::new(Timeout::Operation, "the cluster's insights to be refreshed", self)
    }

    /// Starts the refresh after this one unless it has begun, and says how far it is.
    pub async fn poll_next(&self, eks: &Eks, cluster: &str) -> Result<Progress> {
        let mut latest = Self::latest(eks, cluster).await?;
        if latest.started_at == self.started_at && latest.status != "IN_PROGRESS" {
            let start = || eks.sdk.start_insights_refresh().cluster_name(cluster).send();
            if let Err(error) = eks.read::<IgnoredAny, _>("StartInsightsRefresh", start).await {
                return not_started(eks, cluster, error).await;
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

/// EKS answers 400 while its own scheduled refresh runs, and 404 for a new cluster's first quarter of an hour.
async fn not_started(eks: &Eks, cluster: &str, error: Error) -> Result<Progress> {
    if error.is_unimplemented() {
        return Ok(Progress::Done);
    }
    let is_early = match error.kind {
        Kind::NotFound => eks.find_parent(cluster).await?.is_some(),
        kind => kind == Kind::Aws && error.status == Some(400),
    };
    Ok(if is_early { Progress::Waiting(error.to_string()) } else { Progress::Failed(error) })
}
