//! The Fargate queue: a cluster creates or deletes one profile at a time.
//!
//! Runs on one machine take turns on a lock. Across machines a run simply asks, and when EKS turns
//! it away it watches the profile that is ahead. Looking at every profile first would not spare it
//! that case, and would make a crowd's requests grow with the square of its size.

use converge_common::{Outcome, Progress, Result, Retry, Timeout, Wait};

use crate::{Cluster, Eks, Lifecycle, Pending, Resource};

/// What became of the create or the delete of `resource`, which if accepted is followed by `wait`.
pub fn outcome<T>(resource: &Resource, reply: Result<T>, wait: Wait<Pending>) -> Result<Outcome<Pending>> {
    match reply {
        Ok(_) => Ok(Outcome::Started(wait)),
        Err(error) if error.retry == Retry::Conflict && matches!(resource, Resource::FargateProfile(_)) => {
            let ahead = error.message.as_deref().and_then(profile_ahead).map(str::to_owned);
            Ok(Outcome::Blocked(
                Wait::new(Timeout::Queue, "its turn in line", Pending::FargateQueue(ahead)),
                error,
            ))
        }
        Err(error) => Err(error),
    }
}

/// The profile that a refusal names. The words are not promised, so this is only a short cut.
fn profile_ahead(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("currently has Fargate profile ")?;
    Some(rest.split_once(" in status ")?.0)
}

/// The queue that the creates and deletes of `resource` take turns in, if any. `endpoint` is EKS's.
pub fn queue_of(resource: &Resource, endpoint: &str, cluster: &Cluster) -> Option<String> {
    matches!(resource, Resource::FargateProfile(_)).then(|| format!("fargate {endpoint} {}", cluster.arn))
}

impl Eks {
    pub(crate) async fn poll_fargate_queue(&self, cluster: &str, ahead: Option<&str>) -> Result<Progress> {
        let profiles: Vec<(Resource, Lifecycle)> = match ahead {
            Some(name) => self.describe_all(cluster, [Resource::FargateProfile(name.to_owned())]).await?,
            None => self.fargate_profiles(cluster).await?,
        };
        Ok(match profiles.iter().find(|(_, lifecycle)| lifecycle.is_busy()) {
            Some((profile, lifecycle)) => Progress::Waiting(format!("{profile} is {}", lifecycle.status)),
            None => Progress::Done,
        })
    }
}
