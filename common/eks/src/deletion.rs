//! Deleting a cluster or something in it.

use converge_common::{Action, Applied, Result};

use crate::{Eks, Pending, Resource, Standing, fargate};

impl Resource {
    /// The action that deletes it.
    pub fn deletion(&self) -> Action {
        let operation = match self {
            Self::Cluster => "DeleteCluster",
            Self::FargateProfile(_) => "DeleteFargateProfile",
            Self::Nodegroup(_) => "DeleteNodegroup",
            Self::Addon(_) => "DeleteAddon",
            Self::Capability(_) => "DeleteCapability",
        };
        Action::new(operation, format!("delete {self}"))
    }
}

impl Eks {
    /// Starts the delete of the resource that was `seen`.
    pub async fn delete(
        &self,
        cluster: &str,
        resource: &Resource,
        seen: &Standing,
    ) -> Result<Applied<Pending>> {
        let (sdk, operation, gone) = (&self.sdk, resource.deletion().operation, resource.until_gone(seen));
        match resource {
            Resource::FargateProfile(name) => {
                let request = sdk.delete_fargate_profile().cluster_name(cluster).fargate_profile_name(name);
                return fargate::outcome(self.write(operation, request.send()).await, gone);
            }
            Resource::Cluster => self.write(operation, sdk.delete_cluster().name(cluster).send()).await?,
            Resource::Nodegroup(name) => {
                self.write(
                    operation,
                    sdk.delete_nodegroup().cluster_name(cluster).nodegroup_name(name).send(),
                )
                .await?
            }
            Resource::Addon(name) => {
                self.write(operation, sdk.delete_addon().cluster_name(cluster).addon_name(name).send())
                    .await?
            }
            Resource::Capability(name) => {
                self.write(
                    operation,
                    sdk.delete_capability().cluster_name(cluster).capability_name(name).send(),
                )
                .await?
            }
        };
        Ok(Applied::Started(gone))
    }
}
