//! The EKS resources that have a status, and what is common to describing them.

use std::fmt;

use converge_common::{Error, Kind, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Eks, FAN_OUT};

/// A cluster, or something in it by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Cluster,
    FargateProfile(String),
    Nodegroup(String),
    Addon(String),
    Capability(String),
}

impl fmt::Display for Resource {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cluster => write!(out, "the cluster"),
            Self::FargateProfile(name) => write!(out, "Fargate profile {name}"),
            Self::Nodegroup(name) => write!(out, "node group {name}"),
            Self::Addon(name) => write!(out, "add-on {name}"),
            Self::Capability(name) => write!(out, "capability {name}"),
        }
    }
}

/// The members that every such resource has. Flatten it into a resource's own type.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub status: String,
    pub health: Health,
    /// Tells a resource from its successor of the same name.
    pub created_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Health {
    pub issues: Vec<Issue>,
}

/// A health issue, or one of a failed update's errors.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Issue {
    #[serde(alias = "error_code")]
    pub code: String,
    #[serde(alias = "error_message")]
    pub message: String,
    pub resource_ids: Vec<String>,
}

impl fmt::Display for Issue {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.resource_ids.as_slice() {
            [] => write!(out, "{}: {}", self.code, self.message),
            ids => write!(out, "{} ({}): {}", self.code, ids.join(", "), self.message),
        }
    }
}

impl Issue {
    /// AWS's reasons on one line.
    pub fn join(issues: &[Issue]) -> String {
        issues.iter().map(Issue::to_string).collect::<Vec<_>>().join("; ")
    }

    /// A `resource_failed` error that ends with AWS's reasons.
    pub fn failure(cause: impl Into<String>, issues: &[Issue]) -> Error {
        let mut error = Error::new(Kind::ResourceFailed, cause).with_message(Self::join(issues));
        error.code = issues.first().map(|issue| issue.code.clone());
        error
    }
}

impl Standing {
    pub fn is_active(&self) -> bool {
        self.status == "ACTIVE"
    }

    pub fn is_deleting(&self) -> bool {
        self.status == "DELETING"
    }

    pub fn is_degraded(&self) -> bool {
        self.status == "DEGRADED"
    }

    pub fn has_failed(&self) -> bool {
        self.status.ends_with("FAILED")
    }

    /// EKS is at work on it. A status that we do not know counts as work, never as success.
    pub fn is_busy(&self) -> bool {
        !self.is_active() && !self.has_failed() && !self.is_degraded()
    }

    /// The status with its health issues, for progress and timeouts.
    pub fn describe(&self) -> String {
        match self.health.issues.as_slice() {
            [] => self.status.clone(),
            issues => format!("{}, {}", self.status, Issue::join(issues)),
        }
    }

    /// The error for finding `who` in this status. `remedy` may be empty.
    pub fn failure(&self, who: impl fmt::Display, remedy: &str) -> Error {
        let error = Issue::failure(format!("{who} is in status {}", self.status), &self.health.issues);
        if remedy.is_empty() { error } else { error.with_hint(remedy) }
    }
}

impl Eks {
    /// Describes a resource as `T`. `None` means that it, or its cluster, does not exist.
    pub async fn describe<T: DeserializeOwned>(
        &self,
        cluster: &str,
        resource: &Resource,
    ) -> Result<Option<T>> {
        let sdk = &self.sdk;
        match resource {
            Resource::Cluster => {
                self.find("DescribeCluster", "cluster", || sdk.describe_cluster().name(cluster).send()).await
            }
            Resource::FargateProfile(name) => {
                let send =
                    || sdk.describe_fargate_profile().cluster_name(cluster).fargate_profile_name(name).send();
                self.find("DescribeFargateProfile", "fargate_profile", send).await
            }
            Resource::Nodegroup(name) => {
                let send = || sdk.describe_nodegroup().cluster_name(cluster).nodegroup_name(name).send();
                self.find("DescribeNodegroup", "nodegroup", send).await
            }
            Resource::Addon(name) => {
                let send = || sdk.describe_addon().cluster_name(cluster).addon_name(name).send();
                self.find("DescribeAddon", "addon", send).await
            }
            Resource::Capability(name) => {
                let send = || sdk.describe_capability().cluster_name(cluster).capability_name(name).send();
                self.find("DescribeCapability", "capability", send).await
            }
        }
    }

    /// The standing of each of these that still exists.
    pub async fn standings(
        &self,
        cluster: &str,
        resources: Vec<Resource>,
    ) -> Result<Vec<(Resource, Standing)>> {
        let lookups = stream::iter(resources).map(|resource| async move {
            Ok::<_, Error>(self.describe(cluster, &resource).await?.map(|standing| (resource, standing)))
        });
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}
