//! What each poll makes of what it sees.

use converge_common::{Error, Kind, Progress, Result, Retry, Run, Timeout};
use futures_util::FutureExt;

use crate::{Eks, Incarnation, Lifecycle, Pending, Resource, Status};

/// Waits for work that a read has just `seen`. That read counts as the first poll, so a caller that
/// reads again afterwards cannot spin if reads and polls disagree. Check mode does not wait.
pub async fn wait_out(
    run: &Run<'_>,
    timeout: Timeout,
    what: &str,
    seen: String,
    poll: impl AsyncFn() -> Result<Progress>,
) -> Result<()> {
    let mut seen = Some(seen);
    let condition = async || match seen.take() {
        Some(status) => Ok(Progress::Waiting(status)),
        None => poll().await,
    };
    run.wait_until(timeout, what, condition).boxed_local().await.map(drop)
}

impl Eks {
    pub async fn poll(&self, cluster: &str, pending: &Pending) -> Result<Progress> {
        match pending {
            Pending::Created(resource) | Pending::Healthy(resource) => {
                let seen = self.describe_twice_if(cluster, resource, Lifecycle::is_deleting).await?;
                created(resource, seen, matches!(pending, Pending::Healthy(_)))
            }
            Pending::Settled(resource) => Ok(match self.describe::<Lifecycle>(cluster, resource).await? {
                Some(lifecycle) if lifecycle.is_busy() => Progress::Waiting(lifecycle.describe()),
                _ => Progress::Done,
            }),
            Pending::Deleted(resource, incarnation) => {
                let seen = self.describe_twice_if(cluster, resource, delete_failed).await?;
                Ok(deleted(resource, incarnation, seen))
            }
            Pending::Update { of, id, ours } => self.poll_update(cluster, of, id, *ours).await,
            Pending::UpdateVisible { of, id } => match self.describe::<Lifecycle>(cluster, of).await? {
                Some(lifecycle) if !lifecycle.is_updating() => {
                    match self.poll_update(cluster, of, id, true).await {
                        // An emulator that cannot describe updates has made this one at once.
                        Err(error) if error.is_unimplemented() => Ok(Progress::Done),
                        progress => progress,
                    }
                }
                _ => Ok(Progress::Done),
            },
            Pending::FargateQueue(ahead) => self.poll_fargate_queue(cluster, ahead.as_deref()).await,
            Pending::Pods(awaited) => Box::pin(self.kube_of(cluster)).await?.poll(awaited).await,
        }
    }

    /// Reads once more when it sees a status that may be left over from before our write.
    async fn describe_twice_if(
        &self,
        cluster: &str,
        resource: &Resource,
        may_be_stale: fn(&Lifecycle) -> bool,
    ) -> Result<Option<Lifecycle>> {
        match self.describe(cluster, resource).await? {
            Some(lifecycle) if may_be_stale(&lifecycle) => self.describe(cluster, resource).await,
            seen => Ok(seen),
        }
    }
}

fn delete_failed(lifecycle: &Lifecycle) -> bool {
    lifecycle.status == Status::DeleteFailed
}

fn created(resource: &Resource, seen: Option<Lifecycle>, must_be_healthy: bool) -> Result<Progress> {
    let Some(lifecycle) = seen else {
        return Err(
            Error::new(Kind::NotFound, format!("EKS does not show {resource}")).with_retry(Retry::Lag)
        );
    };
    // An add-on recovers once it has nodes. A node group stays DEGRADED until someone mends it.
    let stays_degraded = lifecycle.is_degraded() && matches!(resource, Resource::Nodegroup(_));
    Ok(if lifecycle.is_active() || (stays_degraded && !must_be_healthy) {
        Progress::Done
    } else if lifecycle.has_failed() || stays_degraded {
        Progress::Failed(lifecycle.failure(resource, ""))
    } else if lifecycle.is_deleting() {
        Progress::Failed(lifecycle.failure(resource, "another writer is deleting it"))
    } else {
        Progress::Waiting(lifecycle.describe())
    })
}

fn deleted(resource: &Resource, incarnation: &Incarnation, seen: Option<Lifecycle>) -> Progress {
    match seen.filter(|lifecycle| lifecycle.incarnation == *incarnation) {
        None => Progress::Done,
        Some(lifecycle) if delete_failed(&lifecycle) => Progress::Failed(lifecycle.failure(resource, "")),
        Some(lifecycle) => Progress::Waiting(lifecycle.describe()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::parse;

    fn lifecycle(status: &str, created_at: &str) -> Option<Lifecycle> {
        Some(parse(json!({"status": status, "created_at": created_at})))
    }

    #[test]
    fn a_creation_is_done_waiting_or_failed_by_its_status() {
        let (group, addon) = (Resource::Nodegroup("a".into()), Resource::Addon("a".into()));
        for (resource, status, must_be_healthy, expected) in [
            (&group, "ACTIVE", true, "Done"),
            (&group, "CREATING", false, "Waiting(\"CREATING\")"),
            (&group, "HIBERNATING", false, "Waiting(\"HIBERNATING\")"),
            (&group, "DEGRADED", false, "Done"),
            (&group, "DEGRADED", true, "Failed"),
            (&addon, "DEGRADED", false, "Waiting"),
            (&group, "CREATE_FAILED", false, "Failed"),
            (&group, "DELETING", false, "Failed"),
        ] {
            let progress = created(resource, lifecycle(status, "t1"), must_be_healthy).unwrap();
            assert!(format!("{progress:?}").starts_with(expected), "{resource} {status}: {progress:?}");
        }
        assert_eq!(created(&group, None, false).unwrap_err().retry, Retry::Lag);
    }

    #[test]
    fn a_delete_sits_out_a_stale_active_but_not_a_successor() {
        let seen =
            |created_at| deleted(&Resource::Cluster, &parse(json!("t1")), lifecycle("ACTIVE", created_at));
        assert!(matches!(seen("t1"), Progress::Waiting(_)));
        assert!(matches!(seen("t2"), Progress::Done));
    }
}
