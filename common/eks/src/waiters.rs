//! What EKS modules wait for, and what each poll makes of what it sees.

use converge_common::{Clock, Error, Kind, Progress, Result, Retry, Watch};

use crate::{Eks, Resource, Standing};

/// A cluster's name can stay taken for a moment after the first "not found".
const CLUSTER_GONE_READS: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    /// A creation of ours, which must end ACTIVE.
    Active(Resource),
    /// Work that was under way already. However it ends, the next plan deals with that.
    Settled(Resource),
    /// A deletion of the resource that was created at the given time.
    Gone(Resource, Option<String>),
    /// An update. It is a failure only if it is ours.
    Update { of: Resource, id: String, ours: bool },
    /// The cluster's one Fargate operation, by this profile if EKS has named it.
    FargateLine(Option<String>),
}

impl Resource {
    pub fn until_active(&self) -> Watch<Pending> {
        Watch::new(Clock::Operation, format!("{self} to become ACTIVE"), Pending::Active(self.clone()))
    }

    /// Waits out the work that `standing` shows.
    pub fn until_settled(&self, standing: &Standing) -> Watch<Pending> {
        let clock = if standing.status == "UPDATING" { Clock::Update } else { Clock::Operation };
        Watch::new(clock, format!("{self} to finish {}", standing.status), Pending::Settled(self.clone()))
    }

    pub fn until_gone(&self, standing: &Standing) -> Watch<Pending> {
        let pending = Pending::Gone(self.clone(), standing.created_at.clone());
        let reads = if *self == Self::Cluster { CLUSTER_GONE_READS } else { 1 };
        Watch::new(Clock::Operation, format!("{self} to be deleted"), pending).confirmed(reads)
    }
}

impl Eks {
    pub async fn poll(&self, cluster: &str, pending: &Pending) -> Result<Progress> {
        match pending {
            Pending::Active(resource) => {
                let seen = self.standing_doubting(cluster, resource, Standing::is_deleting).await?;
                created(resource, seen)
            }
            Pending::Settled(resource) => Ok(match self.describe::<Standing>(cluster, resource).await? {
                Some(standing) if standing.is_busy() => Progress::Waiting(standing.describe()),
                _ => Progress::Done,
            }),
            Pending::Gone(resource, created_at) => {
                let seen = self.standing_doubting(cluster, resource, delete_failed).await?;
                Ok(deleted(resource, created_at.as_deref(), seen))
            }
            Pending::Update { of, id, ours } => self.poll_update(cluster, of, id, *ours).await,
            Pending::FargateLine(ahead) => self.poll_fargate_line(cluster, ahead.as_deref()).await,
        }
    }

    /// Reads once more when it sees a status that may be left over from before our write.
    async fn standing_doubting(
        &self,
        cluster: &str,
        resource: &Resource,
        doubtful: fn(&Standing) -> bool,
    ) -> Result<Option<Standing>> {
        match self.describe(cluster, resource).await? {
            Some(standing) if doubtful(&standing) => self.describe(cluster, resource).await,
            seen => Ok(seen),
        }
    }
}

fn delete_failed(standing: &Standing) -> bool {
    standing.status == "DELETE_FAILED"
}

fn created(resource: &Resource, seen: Option<Standing>) -> Result<Progress> {
    let Some(standing) = seen else {
        return Err(
            Error::new(Kind::NotFound, format!("EKS does not show {resource}")).with_retry(Retry::Lag)
        );
    };
    // An add-on recovers once it has nodes. A node group stays DEGRADED until someone mends it.
    let stuck = standing.is_degraded() && matches!(resource, Resource::Nodegroup(_));
    Ok(if standing.is_active() {
        Progress::Done
    } else if standing.has_failed() || stuck {
        Progress::Failed(standing.failure(resource, ""))
    } else if standing.is_deleting() {
        Progress::Failed(standing.failure(resource, "someone is deleting it"))
    } else {
        Progress::Waiting(standing.describe())
    })
}

fn deleted(resource: &Resource, created_at: Option<&str>, seen: Option<Standing>) -> Progress {
    match seen {
        None => Progress::Done,
        // Someone has already made it anew.
        Some(standing) if standing.created_at.as_deref() != created_at => Progress::Done,
        Some(standing) if delete_failed(&standing) => Progress::Failed(standing.failure(resource, "")),
        Some(standing) => Progress::Waiting(standing.describe()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn standing(status: &str, created_at: &str) -> Option<Standing> {
        Some(Standing { status: status.into(), created_at: Some(created_at.into()), ..Standing::default() })
    }

    #[test]
    fn an_unknown_status_is_waited_on_by_name() {
        let progress = created(&Resource::Cluster, standing("HIBERNATING", "t1"));
        assert!(matches!(progress, Ok(Progress::Waiting(status)) if status == "HIBERNATING"));
    }

    #[test]
    fn a_delete_sits_out_a_stale_active_but_not_a_successor() {
        let seen = |created_at| deleted(&Resource::Cluster, Some("t1"), standing("ACTIVE", created_at));
        assert!(matches!(seen("t1"), Progress::Waiting(_)));
        assert!(matches!(seen("t2"), Progress::Done));
    }
}
