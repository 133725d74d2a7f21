//! Has EKS work out a cluster's insights afresh. That changes no resource, so it is no action.

use std::convert::Infallible;

use converge_common::{
    Attempt, Error, Kind, MemoryOf, Outcome, Plan, PlanOf, Progress, Reconciler, Result, Run, Stop, Timeout,
    Wait, retry,
};
use converge_eks::Eks;
use serde::Deserialize;

/// EKS shows only the latest refresh, and gives it no id.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Refresh {
    status: String,
    message: String,
    started_at: Option<String>,
    ended_at: Option<String>,
}

/// Waits until a refresh is over. Its spec is one that was over already, which does not count.
struct Watcher<'a> {
    eks: &'a Eks,
    cluster: &'a str,
}

pub async fn refresh_insights(run: &Run<'_>, eks: &Eks, cluster: &str) -> Result<()> {
    let (run, watcher) = (run.part("cluster", "the cluster"), Watcher { eks, cluster });
    // One that is under way may have looked at the cluster before its last change.
    let earlier = run.converge(&watcher, &None).await?.observed;
    let start = || eks.sdk.start_insights_refresh().cluster_name(cluster).send();
    retry::read(|| eks.write("StartInsightsRefresh", start())).await?;
    let latest = run.converge(&watcher, &Some(Refresh::clone(&earlier))).await?.observed;
    if latest.status == "FAILED" {
        let error = Error::new(Kind::ResourceFailed, "the refresh ended as FAILED");
        return Err(error.with_operation("DescribeInsightsRefresh").with_message(&latest.message));
    }
    Ok(())
}

impl Refresh {
    fn is_over(&self, earlier: Option<&Self>) -> bool {
        self.status != "IN_PROGRESS" && Some(self) != earlier
    }
}

impl Watcher<'_> {
    async fn latest(&self) -> Result<Refresh> {
        let send = || self.eks.sdk.describe_insights_refresh().cluster_name(self.cluster).send();
        // Its members are at the top of the reply, which only `write` returns whole.
        match retry::read(|| self.eks.write("DescribeInsightsRefresh", send())).await {
            Err(error) if error.kind == Kind::NotFound => Ok(Refresh::default()),
            reply => Ok(Refresh::deserialize(reply?).unwrap_or_default()),
        }
    }
}

impl Reconciler for Watcher<'_> {
    type Spec = Option<Refresh>;
    type Observed = Refresh;
    type Need = Infallible;
    type Write = Infallible;
    type Pending = ();

    async fn observe(&self, _: &Self::Spec, _: &MemoryOf<Self>) -> Result<Refresh> {
        self.latest().await
    }

    async fn read(&self, _: &Self::Spec, need: &Infallible, _: &mut Refresh) -> Result<()> {
        match *need {}
    }

    fn plan(
        earlier: &Self::Spec,
        have: &Refresh,
        _: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<Infallible>> {
        let mut plan = Plan::default();
        if !have.is_over(earlier.as_ref()) {
            plan.wait(Wait::new(Timeout::Operation, "the cluster's insights to be refreshed", ()));
        }
        Ok(plan)
    }

    async fn confirm(&self, _: &Self::Spec, write: &Infallible, _: &Refresh) -> Result<bool> {
        match *write {}
    }

    async fn apply(&self, _: &Self::Spec, write: &Infallible, _: &Attempt<'_>) -> Result<Outcome<()>> {
        match *write {}
    }

    async fn poll(&self, earlier: &Self::Spec, (): &()) -> Result<Progress> {
        let latest = self.latest().await?;
        Ok(if latest.is_over(earlier.as_ref()) { Progress::Done } else { Progress::Waiting(latest.status) })
    }
}
