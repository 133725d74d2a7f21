//! The EKS resources that have a status, and what is common to describing them.

use std::collections::BTreeSet;
use std::fmt;

use converge_common::{Error, Result, reads};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::parse;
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

impl Resource {
    /// Its name among the reads that parts share.
    pub fn key(&self, cluster: &str) -> String {
        format!("{cluster}/{}", self.path())
    }

    /// The call that describes it, and the reply's member.
    fn description(&self) -> (&'static str, &'static str) {
        match self {
            Self::Cluster => ("DescribeCluster", "cluster"),
            Self::FargateProfile(_) => ("DescribeFargateProfile", "fargate_profile"),
            Self::Nodegroup(_) => ("DescribeNodegroup", "nodegroup"),
            Self::Addon(_) => ("DescribeAddon", "addon"),
            Self::Capability(_) => ("DescribeCapability", "capability"),
        }
    }

    /// Its name in a plan.
    pub fn path(&self) -> String {
        match self {
            Self::Cluster => "cluster".to_owned(),
            Self::FargateProfile(name) => format!("fargate_profiles/{name}"),
            Self::Nodegroup(name) => format!("nodegroups/{name}"),
            Self::Addon(name) => format!("addons/{name}"),
            Self::Capability(name) => format!("capabilities/{name}"),
        }
    }
}

impl Eks {
    /// Describes a resource as `T`. `None` means that it, or its cluster, does not exist.
    pub async fn describe<T: DeserializeOwned>(
        &self,
        cluster: &str,
        resource: &Resource,
    ) -> Result<Option<T>> {
        let (operation, member) = resource.description();
        let found =
            reads::shared(&resource.key(cluster), Box::pin(self.ask_about(cluster, resource))).await?;
        found.map(|found| parse(operation, &format!("`{member}`"), found)).transpose()
    }

    async fn ask_about(&self, cluster: &str, resource: &Resource) -> Result<Option<Value>> {
        let (sdk, (operation, member)) = (&self.sdk, resource.description());
        match resource {
            Resource::Cluster => {
                self.find(operation, member, || sdk.describe_cluster().name(cluster).send()).await
            }
            Resource::FargateProfile(name) => {
                let send =
                    || sdk.describe_fargate_profile().cluster_name(cluster).fargate_profile_name(name).send();
                self.find(operation, member, send).await
            }
            Resource::Nodegroup(name) => {
                let send = || sdk.describe_nodegroup().cluster_name(cluster).nodegroup_name(name).send();
                self.find(operation, member, send).await
            }
            Resource::Addon(name) => {
                let send = || sdk.describe_addon().cluster_name(cluster).addon_name(name).send();
                self.find(operation, member, send).await
            }
            Resource::Capability(name) => {
                let send = || sdk.describe_capability().cluster_name(cluster).capability_name(name).send();
                self.find(operation, member, send).await
            }
        }
    }

    /// Describes each of these that still exists as `T`.
    pub async fn describe_all<T: DeserializeOwned>(
        &self,
        cluster: &str,
        resources: impl IntoIterator<Item = Resource>,
    ) -> Result<Vec<(Resource, T)>> {
        let lookups = stream::iter(resources).map(|resource| async move {
            Ok::<_, Error>(Box::pin(self.describe(cluster, &resource)).await?.map(|found| (resource, found)))
        });
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Describes every node group of a cluster as `T`.
    pub async fn nodegroups<T: DeserializeOwned>(&self, cluster: &str) -> Result<Vec<(Resource, T)>> {
        let send = |token| self.sdk.list_nodegroups().cluster_name(cluster).set_next_token(token).send();
        let mut names =
            BTreeSet::from_iter(self.list::<String, _>("ListNodegroups", "nodegroups", send).await?);
        names.extend(reads::will_be_made(&Resource::Nodegroup(String::new()).key(cluster)));
        self.describe_all(cluster, names.into_iter().map(Resource::Nodegroup)).await
    }

    /// Describes every Fargate profile of a cluster as `T`.
    pub async fn fargate_profiles<T: DeserializeOwned>(&self, cluster: &str) -> Result<Vec<(Resource, T)>> {
        let send =
            |token| self.sdk.list_fargate_profiles().cluster_name(cluster).set_next_token(token).send();
        let names = self.list("ListFargateProfiles", "fargate_profile_names", send).await?;
        self.describe_all(cluster, BTreeSet::from_iter(names).into_iter().map(Resource::FargateProfile)).await
    }

    /// Describes every add-on of a cluster as `T`.
    pub async fn addons<T: DeserializeOwned>(&self, cluster: &str) -> Result<Vec<(Resource, T)>> {
        let send = |token| self.sdk.list_addons().cluster_name(cluster).set_next_token(token).send();
        let mut names = self.list("ListAddons", "addons", send).await?;
        names.extend(reads::will_be_made(&Resource::Addon(String::new()).key(cluster)));
        self.describe_all(cluster, BTreeSet::from_iter(names).into_iter().map(Resource::Addon)).await
    }

    /// Describes every capability of a cluster as `T`. A region without the call, such as GovCloud's, has none.
    pub async fn capabilities<T: DeserializeOwned>(&self, cluster: &str) -> Result<Vec<(Resource, T)>> {
        #[derive(serde::Deserialize)]
        struct Summary {
            capability_name: String,
        }
        let send = |token| self.sdk.list_capabilities().cluster_name(cluster).set_next_token(token).send();
        let listed: Vec<Summary> = match self.list("ListCapabilities", "capabilities", send).await {
            Err(error) if error.is_unimplemented() => Vec::new(),
            listed => listed?,
        };
        let names = listed.into_iter().map(|found| found.capability_name);
        self.describe_all(cluster, names.map(Resource::Capability)).await
    }
}
