//! Deleting a cluster or something in it. A delete is aimed at one incarnation, never at a name.

use converge_common::{Action, Effect, Outcome, Plan, Result};

use crate::{Eks, Incarnation, Lifecycle, Pending, Resource, fargate_queue};

#[derive(Clone, Debug, PartialEq)]
pub struct Deletion {
    pub resource: Resource,
    pub incarnation: Incarnation,
    /// For an add-on: leave its software running.
    pub preserve: bool,
    /// See [`fargate_queue`].
    pub queue: Option<String>,
}

impl Deletion {
    pub fn new(resource: Resource, lifecycle: &Lifecycle, queue: Option<String>) -> Self {
        Self { resource, incarnation: lifecycle.incarnation.clone(), preserve: false, queue }
    }

    pub fn key(&self) -> (Resource, Incarnation) {
        (self.resource.clone(), self.incarnation.clone())
    }

    pub fn action(&self) -> Action {
        let (operation, rest) = match self.resource {
            Resource::Cluster => ("DeleteCluster", ""),
            Resource::FargateProfile(_) => ("DeleteFargateProfile", ""),
            Resource::Nodegroup(_) => ("DeleteNodegroup", " and its nodes"),
            Resource::Addon(_) => {
                ("DeleteAddon", if self.preserve { ", leaving its software running" } else { "" })
            }
            Resource::Capability(_) => ("DeleteCapability", ""),
        };
        Action::new(Effect::Delete, operation, format!("delete {}{rest}", self.resource))
            .on(self.resource.path())
            .aimed_at(&self.incarnation.0)
    }
}

/// What a run that wants a resource gone may do with the one that holds its name now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Delete,
    /// It is being deleted already. A read that shows another status lags, or the wait reports it.
    Await,
    /// It is a later resource of the same name.
    Spare,
}

/// Judges `now` by the `first` sighting of its name in this run, if there was an earlier one.
pub fn judge(first: Option<&Lifecycle>, now: &Lifecycle) -> Verdict {
    let first = first.unwrap_or(now);
    if first.incarnation != now.incarnation {
        Verdict::Spare
    } else if first.is_deleting() || now.is_deleting() {
        Verdict::Await
    } else {
        Verdict::Delete
    }
}

/// Ends the plan for `absent` when `what` is gone and somebody has made another of its name.
pub fn spare_successor<W, P>(what: impl std::fmt::Display, plan: &mut Plan<W, P>) {
    plan.warn(format!("{what} is gone, and another writer has made a new one of the same name, which stays"));
    plan.unconverged = true;
}

impl Eks {
    pub async fn delete(&self, cluster: &str, deletion: &Deletion) -> Result<Outcome<Pending>> {
        let (sdk, operation, resource) = (&self.sdk, deletion.action().operation, &deletion.resource);
        let reply = match resource {
            Resource::Cluster => self.write(operation, sdk.delete_cluster().name(cluster).send()).await,
            Resource::FargateProfile(name) => {
                let request = sdk.delete_fargate_profile().cluster_name(cluster).fargate_profile_name(name);
                self.write(operation, request.send()).await
            }
            Resource::Nodegroup(name) => {
                self.write(
                    operation,
                    sdk.delete_nodegroup().cluster_name(cluster).nodegroup_name(name).send(),
                )
                .await
            }
            Resource::Addon(name) => {
                let request = sdk.delete_addon().cluster_name(cluster).addon_name(name);
                self.write(operation, request.preserve(deletion.preserve).send()).await
            }
            Resource::Capability(name) => {
                self.write(
                    operation,
                    sdk.delete_capability().cluster_name(cluster).capability_name(name).send(),
                )
                .await
            }
        };
        fargate_queue::outcome(resource, reply, resource.until_deleted(&deletion.incarnation))
    }
}
