//! The Fargate line: a cluster creates or deletes one profile at a time.
//!
//! Runs on one machine take turns on a lock. Across machines a run simply asks, and when EKS turns
//! it away it watches the profile that is ahead. Looking at every profile first would not spare it
//! that case, and would make a crowd's requests grow with the square of its size.

use converge_common::{Applied, Clock, Progress, Result, Retry, Watch};
use serde_json::Value;

use crate::{Eks, Pending, Resource, Standing};

/// One cluster's line, on one endpoint.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(pub String);

/// What became of a profile's create or delete, which if accepted is followed by `watch`.
pub fn outcome(reply: Result<Value>, watch: Watch<Pending>) -> Result<Applied<Pending>> {
    match reply {
        Ok(_) => Ok(Applied::Started(watch)),
        Err(error) if error.retry == Retry::Conflict => {
            let ahead = error.message.as_deref().and_then(profile_ahead).map(str::to_owned);
            Ok(Applied::Blocked(
                Watch::new(Clock::Line, "its turn in line", Pending::FargateLine(ahead)),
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

impl Eks {
    pub fn fargate_line(&self, cluster_arn: &str) -> Line {
        Line(format!("fargate {} {cluster_arn}", self.endpoint))
    }

    pub async fn fargate_profiles(&self, cluster: &str) -> Result<Vec<(Resource, Standing)>> {
        let send =
            |token| self.sdk.list_fargate_profiles().cluster_name(cluster).set_next_token(token).send();
        let names: Vec<String> = self.list("ListFargateProfiles", "fargate_profile_names", send).await?;
        self.standings(cluster, names.into_iter().map(Resource::FargateProfile).collect()).await
    }

    pub(crate) async fn poll_fargate_line(&self, cluster: &str, ahead: Option<&str>) -> Result<Progress> {
        let profiles = match ahead {
            Some(name) => self.standings(cluster, vec![Resource::FargateProfile(name.to_owned())]).await?,
            None => self.fargate_profiles(cluster).await?,
        };
        Ok(match profiles.iter().find(|(_, standing)| standing.is_busy()) {
            Some((profile, standing)) => Progress::Waiting(format!("{profile} is {}", standing.status)),
            None => Progress::Done,
        })
    }
}
