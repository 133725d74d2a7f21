//! "Who uses this?": the roles and launch templates that a cluster and its parts depend on.
//!
//! Every guard of something that may be in use asks here, and so does whatever orders a teardown.

use std::collections::BTreeSet;

use converge_common::text::{count, list};
use converge_common::{Error, Kind, Result, Wait, reads};
use futures_util::future::{try_join, try_join5};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use crate::access::same_identity;
use crate::cluster::ComputeConfig;
use crate::{Eks, FAN_OUT, Incarnation, Lifecycle, Pending, Resource};

/// Each cluster's lookups fan out too, so only a few clusters are read side by side.
const CLUSTERS_AT_ONCE: usize = 3;
/// How many users a message names.
const MOST_NAMED: usize = 10;

/// A way to depend on a role or a template.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    ControlPlane,
    AutoMode,
    Nodegroup,
    FargateProfile,
    /// An add-on's service account, through IRSA.
    Addon,
    /// An association's role, or its target role.
    PodIdentity,
    Capability,
    LaunchTemplate,
    /// The role that Karpenter gives its nodes.
    Karpenter,
}

impl Via {
    /// The users in EKS whose role gets into Kubernetes by its access entry. See also [`Eks::karpenter_nodes`].
    pub const ENTRY: &[Self] = &[Self::AutoMode, Self::Nodegroup, Self::FargateProfile, Self::Capability];
    pub const ROLE: &[Self] = &[
        Self::ControlPlane,
        Self::AutoMode,
        Self::Nodegroup,
        Self::FargateProfile,
        Self::Addon,
        Self::PodIdentity,
        Self::Capability,
    ];
}

#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    /// A role's ARN, or a template's id.
    pub used: String,
    pub via: Via,
    pub cluster: String,
    /// The user, as messages name it.
    pub user: String,
    /// The user's name in a plan.
    pub path: String,
    /// What is being deleted and takes this use with it: the user, or else its owner or its cluster.
    pub ends_with: Option<(Resource, Incarnation)>,
}

impl Use {
    /// EKS keeps a role's ARN as it was given, perhaps without its path or in another letter case.
    pub fn is_of(&self, used: &str) -> bool {
        same_identity(&self.used, used)
    }
}

/// The users, for a message. A long list is cut short.
pub fn naming<'a>(uses: impl IntoIterator<Item = &'a Use>) -> String {
    let mut names: Vec<String> = uses.into_iter().map(|it| it.user.clone()).collect();
    names.dedup();
    if names.len() > MOST_NAMED {
        let rest = names.split_off(MOST_NAMED).len();
        names.push(count(rest, "other"));
    }
    list(names)
}

/// The guard of `what`, which has these uses. It refuses while any user lives on. Otherwise it gives
/// the deletions to wait for, each with its cluster, since EKS may need `what` to clean up.
pub fn guard<'a>(
    what: &str,
    uses: impl IntoIterator<Item = &'a Use>,
    remedy: &str,
) -> Result<Vec<(String, Wait<Pending>)>> {
    let (mut staying, mut waits) = (Vec::new(), Vec::new());
    for it in uses {
        match &it.ends_with {
            None => staying.push(it),
            Some((resource, incarnation)) => {
                let wait = (it.cluster.clone(), resource.until_deleted(incarnation));
                if !waits.contains(&wait) {
                    waits.push(wait);
                }
            }
        }
    }
    if staying.is_empty() {
        return Ok(waits);
    }
    Err(Error::refused(format!("{what} is in use by {}; {remedy}", naming(staying))))
}

/// A cluster or one of its parts, with only what it depends on.
#[derive(Deserialize)]
struct Part {
    #[serde(flatten)]
    lifecycle: Lifecycle,
    #[serde(alias = "node_role", alias = "pod_execution_role_arn", alias = "service_account_role_arn")]
    role_arn: Option<String>,
    #[serde(default)]
    compute_config: ComputeConfig,
    launch_template: Option<Template>,
    addon_arn: Option<String>,
}

#[derive(Deserialize)]
struct Template {
    id: Option<String>,
}

#[derive(Deserialize)]
struct Association {
    namespace: String,
    service_account: String,
    role_arn: Option<String>,
    target_role_arn: Option<String>,
    owner_arn: Option<String>,
}

impl Part {
    fn ending(&self, resource: &Resource) -> Option<(Resource, Incarnation)> {
        self.lifecycle.is_deleting().then(|| (resource.clone(), self.lifecycle.incarnation.clone()))
    }
}

/// What a listing finds, if it is wanted. A cluster that has gone has nothing, and nor has a region
/// without the call.
async fn listed<T>(is_wanted: bool, listing: impl Future<Output = Result<Vec<T>>>) -> Result<Vec<T>> {
    if !is_wanted {
        return Ok(Vec::new());
    }
    match Box::pin(listing).await {
        Err(error) if error.kind == Kind::NotFound || error.is_unimplemented() => Ok(Vec::new()),
        found => found,
    }
}

impl Eks {
    pub async fn cluster_names(&self) -> Result<BTreeSet<String>> {
        let send = |token| self.sdk.list_clusters().set_next_token(token).send();
        Ok(BTreeSet::from_iter(self.list::<String, _>("ListClusters", "clusters", send).await?))
    }

    /// Who in any cluster of the region uses this role or template in one of these ways.
    pub async fn uses_of(&self, used: &str, ways: &[Via]) -> Result<Vec<Use>> {
        let lookups = stream::iter(self.cluster_names().await?).map(async |cluster| {
            let uses = Box::pin(self.uses_in(&cluster, ways)).await?;
            Ok::<Vec<Use>, Error>(uses.into_iter().filter(|it| it.is_of(used)).collect())
        });
        lookups.buffered(CLUSTERS_AT_ONCE).try_concat().await
    }

    /// All that one cluster and its parts use in these ways. The cluster comes last, as in a teardown.
    pub async fn uses_in(&self, cluster: &str, ways: &[Via]) -> Result<Vec<Use>> {
        let wants = |way| ways.contains(&way);
        let parts = try_join5(
            listed(wants(Via::Nodegroup) || wants(Via::LaunchTemplate), self.nodegroups::<Part>(cluster)),
            listed(wants(Via::FargateProfile), self.fargate_profiles::<Part>(cluster)),
            listed(wants(Via::Addon) || wants(Via::PodIdentity), self.addons::<Part>(cluster)),
            listed(wants(Via::Capability), self.capabilities::<Part>(cluster)),
            listed(wants(Via::PodIdentity), self.roles_of_associations(cluster)),
        );
        let (itself, (groups, profiles, addons, capabilities, associations)) =
            try_join(Box::pin(self.describe::<Part>(cluster, &Resource::Cluster)), parts).await?;
        let Some(itself) = itself else { return Ok(Vec::new()) };

        let (mut uses, cluster_ends) = (Vec::new(), itself.ending(&Resource::Cluster));
        let mut add = |via, used: &Option<String>, user: &str, path: String, ends_with: Option<_>| {
            let Some(used) = used.clone().filter(|used| wants(via) && !used.is_empty()) else { return };
            if reads::will_be_gone(&format!("{cluster}/{path}")) {
                return;
            }
            let user = match via {
                Via::ControlPlane => format!("cluster {cluster}"),
                _ => format!("{user} of cluster {cluster}"),
            };
            let ends_with = ends_with.or_else(|| cluster_ends.clone());
            uses.push(Use { used, via, cluster: cluster.to_owned(), user, path, ends_with });
        };
        for (via, parts) in [
            (Via::Nodegroup, &groups),
            (Via::FargateProfile, &profiles),
            (Via::Addon, &addons),
            (Via::Capability, &capabilities),
        ] {
            for (resource, part) in parts {
                let template = part.launch_template.as_ref().and_then(|template| template.id.clone());
                for (via, used) in [(via, &part.role_arn), (Via::LaunchTemplate, &template)] {
                    add(via, used, &resource.to_string(), resource.path(), part.ending(resource));
                }
            }
        }
        for Association { namespace, service_account, role_arn, target_role_arn, owner_arn } in associations {
            let owner = addons.iter().find(|(_, addon)| owner_arn.is_some() && addon.addon_arn == owner_arn);
            let user = format!("pod identity association {namespace}/{service_account}");
            for role in [role_arn, target_role_arn] {
                let path = format!("pod_identity_associations/{namespace}/{service_account}");
                let ends_with = owner.and_then(|(resource, addon)| addon.ending(resource));
                add(Via::PodIdentity, &role, &user, path, ends_with);
            }
        }
        add(Via::AutoMode, &itself.compute_config.node_role_arn, "Auto Mode", Resource::Cluster.path(), None);
        add(Via::ControlPlane, &itself.role_arn, "", Resource::Cluster.path(), None);
        Ok(uses)
    }

    /// A listing has no roles, so each association is described.
    async fn roles_of_associations(&self, cluster: &str) -> Result<Vec<Association>> {
        #[derive(Deserialize)]
        struct Summary {
            association_id: String,
        }
        let request = self.sdk.list_pod_identity_associations().cluster_name(cluster);
        let send = |token| request.clone().set_next_token(token).send();
        let all: Vec<Summary> = self.list("ListPodIdentityAssociations", "associations", send).await?;
        let request = self.sdk.describe_pod_identity_association().cluster_name(cluster);
        let lookups = stream::iter(all).map(async |summary| {
            let send = || request.clone().association_id(&summary.association_id).send();
            Box::pin(self.find("DescribePodIdentityAssociation", "association", send)).await
        });
        let found: Vec<Option<Association>> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }
}
