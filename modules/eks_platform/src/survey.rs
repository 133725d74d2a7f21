//! What the cluster has, as far as the platform must know it to choose its parts.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::tags::Tags;
use converge_common::{Error, Fact, Kind, Memory, Reconciler, Result, State};
use converge_eks::access::{STANDARD, is_service_linked};
use converge_eks::child::STAND_IN_TAG;
use converge_eks::names::account;
use converge_eks::{Cluster, Described, Eks, FAN_OUT, Lifecycle, Resource, versions};
use converge_iam::{Iam, Issuer, call};
use eks_oidc_provider::ProviderReconciler;
use futures_util::future::{try_join, try_join4, try_join5};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use crate::document::{Document, List};
use crate::marks::Site;
use crate::roles::Role;

/// A node group, a Fargate profile, an add-on or a capability.
#[derive(Clone, Debug, Deserialize)]
pub struct Member {
    #[serde(flatten)]
    pub lifecycle: Lifecycle,
    #[serde(default)]
    pub tags: Tags,
    #[serde(alias = "node_role", alias = "pod_execution_role_arn", alias = "service_account_role_arn")]
    pub role_arn: Option<String>,
    #[serde(alias = "addon_version")]
    pub version: Option<String>,
    pub release_version: Option<String>,
    pub ami_type: Option<String>,
    pub subnets: Option<Vec<String>>,
    #[serde(default)]
    pub scaling_config: serde_json::Value,
    #[serde(default)]
    pub selectors: Vec<Selector>,
    #[serde(default)]
    pub pod_identity_associations: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Selector {
    #[serde(default)]
    pub namespace: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Association {
    association_id: String,
    namespace: String,
    service_account: String,
    pub owner_arn: Option<String>,
    /// This and the tags are read only for one that the document does not list.
    pub role_arn: Option<String>,
    #[serde(default)]
    pub tags: Tags,
}

impl Association {
    pub fn id(&self) -> String {
        format!("{}/{}", self.namespace, self.service_account)
    }
}

pub type Members = BTreeMap<String, Member>;

pub struct Survey {
    pub site: Site,
    /// One that is being deleted counts as none, and so does all in it.
    pub cluster: Option<Described<Cluster>>,
    /// There is one that is being deleted, and the platform has made neither it nor a role for it.
    pub is_leaving: bool,
    pub contents: Contents,
    pub roles: Vec<Role>,
    /// Who is about to create the cluster.
    pub creator: Option<String>,
    /// The version that it will get from EKS, if the document names none.
    pub default_version: Option<String>,
    pub has_others_karpenter: bool,
}

#[derive(Default)]
pub struct Contents {
    pub nodegroups: Members,
    pub profiles: Members,
    pub addons: Members,
    // Each of the rest is read only for a document that has a use for it.
    pub capabilities: Members,
    pub identity_providers: Vec<String>,
    pub associations: Vec<Association>,
    /// The principals of the entries for people and workloads that the document does not list.
    pub other_entries: Vec<String>,
    /// The URL and the tags of the cluster's OIDC provider.
    pub providers: Vec<(String, Tags)>,
}

impl Survey {
    /// Two round trips: the lists, and what they name.
    pub async fn take(eks: &Eks, document: &Document) -> Result<Self> {
        let name = document.name();
        let contents = Contents::read(eks, document).boxed_local().map(Ok::<_, Error>);
        let karpenter = async {
            Ok(document.params.karpenter.is_some() && Box::pin(has_others_karpenter(eks, name)).await?)
        };
        let (cluster, contents, roles, has_others_karpenter) =
            try_join4(eks.find_cluster(name), contents, Role::list(eks, name), karpenter).await?;
        let is_leaving = cluster.as_ref().is_some_and(|cluster| cluster.lifecycle.is_deleting());
        // A destroy removes the roles only after the cluster, when this run would have counted on them.
        let is_ours = cluster.as_ref().is_some_and(|it| site(eks, name, &it.arn).has_marked(&it.tags));
        if is_leaving && (is_ours || !roles.is_empty()) {
            return Err(Error::refused(
                "the cluster is being deleted, and a destroy goes on to remove what the platform made for it; \
                 run this again once the cluster has gone and any destroy has finished",
            ));
        }
        let cluster = cluster.filter(|_| !is_leaving);
        let (contents, creator) = match cluster {
            Some(_) => (contents?, None),
            None => (Contents::default(), Some(eks.aws.caller().await?.arn)),
        };
        let default_version = match (&cluster, &document.params.version) {
            // It only lets the plan foresee what EKS would refuse at no cost.
            (None, None) => {
                Fact::from_optional_lookup(Box::pin(versions::default(eks)).await)?.known().cloned().flatten()
            }
            _ => None,
        };
        let arn = cluster.as_ref().map(|cluster| &cluster.arn).or(creator.as_ref());
        Ok(Self {
            site: site(eks, name, arn.map_or("", String::as_str)),
            cluster,
            is_leaving,
            contents,
            roles,
            creator,
            default_version,
            has_others_karpenter,
        })
    }

    /// Whether the platform has made the cluster, or is about to.
    pub fn is_ours(&self) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| self.site.has_marked(&cluster.tags))
    }

    pub fn members(&self, list: List) -> &Members {
        match list {
            List::Nodegroups => &self.contents.nodegroups,
            List::FargateProfiles => &self.contents.profiles,
            List::Addons => &self.contents.addons,
            _ => &self.contents.capabilities,
        }
    }

    /// The member of this name, or else its stand-in, which holds its settings during a replacement.
    pub fn find(&self, list: List, name: &str) -> Option<&Member> {
        let members = self.members(list);
        let stand_in = || members.values().find(|it| it.stands_in_for() == Some(name));
        members.get(name).filter(|it| !it.lifecycle.is_deleting()).or_else(stand_in)
    }
}

/// `arn` is any in the platform's account.
pub fn site(eks: &Eks, cluster: &str, arn: &str) -> Site {
    let account = account(arn).unwrap_or_default().to_owned();
    Site { region: eks.aws.region().to_owned(), account, cluster: cluster.to_owned() }
}

impl Member {
    pub fn stands_in_for(&self) -> Option<&str> {
        self.tags.get(STAND_IN_TAG).map(String::as_str)
    }
}

impl Contents {
    async fn read(eks: &Eks, document: &Document) -> Result<Self> {
        let (name, has) = (document.name(), |list| document.has(list));
        let gives_roles =
            has(List::ServiceAccounts) || has(List::Addons) || document.params.karpenter.is_some();
        let members = try_join4(
            when(true, eks.nodegroups(name)),
            when(true, eks.fargate_profiles(name)),
            when(true, eks.addons(name)),
            when(has(List::Capabilities) || has(List::AccessEntries), eks.capabilities(name)),
        );
        let (
            (nodegroups, profiles, addons, capabilities),
            identity_providers,
            associations,
            other_entries,
            providers,
        ) = try_join5(
            members,
            when(has(List::IdentityProviders), eks_identity_provider::find_all(eks, name)),
            when(gives_roles || has(List::Associations), associations(eks, document)),
            when(has(List::AccessEntries), other_entries(eks, document)),
            when(gives_roles || has(List::FargateProfiles), providers(eks, name, State::Present)),
        )
        .await?;
        let by_name = |all: Vec<(Resource, Member)>| {
            let name = |it: Resource| it.path().split_once('/').unwrap_or_default().1.to_owned();
            all.into_iter().map(|(resource, member)| (name(resource), member)).collect()
        };
        Ok(Self {
            nodegroups: by_name(nodegroups),
            profiles: by_name(profiles),
            addons: by_name(addons),
            capabilities: by_name(capabilities),
            identity_providers: identity_providers.into_iter().map(|it| it.value.name).collect(),
            associations,
            other_entries,
            providers,
        })
    }
}

/// What a listing finds, if it is wanted. A region without the call has nothing.
async fn when<T>(is_wanted: bool, listing: impl Future<Output = Result<Vec<T>>>) -> Result<Vec<T>> {
    if !is_wanted {
        return Ok(Vec::new());
    }
    match Box::pin(listing).await {
        Err(error) if error.is_unimplemented() => Ok(Vec::new()),
        // The cluster has been made between this read and the one that found it.
        Err(error) if error.kind == Kind::NotFound => Ok(Vec::new()),
        found => found,
    }
}

/// The cluster's OIDC provider. With `absent`, also those that earlier clusters of this name have left.
pub async fn providers(eks: &Eks, cluster: &str, state: State) -> Result<Vec<(String, Tags)>> {
    let spec = eks_oidc_provider::Spec {
        state: State::Present,
        cluster: Some(cluster.to_owned()),
        issuer: None,
        tags: Default::default(),
    };
    let mut found = ProviderReconciler(eks).observe(&spec, &Memory::default()).await?.providers;
    if state == State::Absent {
        found.extend(eks_oidc_provider::search(eks, cluster).await?.providers);
    }
    Ok(found.into_iter().filter_map(|it| Some((Issuer::of_provider(&it.arn)?.url(), it.tags))).collect())
}

async fn associations(eks: &Eks, document: &Document) -> Result<Vec<Association>> {
    let request = eks.sdk.list_pod_identity_associations().cluster_name(document.name());
    let send = |token| request.clone().set_next_token(token).send();
    let all: Vec<Association> = eks.list("ListPodIdentityAssociations", "associations", send).await?;
    let request = eks.sdk.describe_pod_identity_association().cluster_name(document.name());
    let lookups = stream::iter(all).map(async |it| {
        if it.owner_arn.is_some() || document.lists(List::Associations, &it.id()) {
            return Ok(Some(it));
        }
        let send = || request.clone().association_id(&it.association_id).send();
        Box::pin(eks.find("DescribePodIdentityAssociation", "association", send)).await
    });
    let found: Vec<Option<Association>> = lookups.buffered(4 * FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn other_entries(eks: &Eks, document: &Document) -> Result<Vec<String>> {
    let mut principals: BTreeSet<String> = match eks.principals(document.name()).await {
        Err(error) if error.says("authentication mode") => return Ok(Vec::new()),
        listed => listed?,
    };
    principals.retain(|it| {
        let is_spoken_for =
            document.lists(List::AccessEntries, it) || document.is_unmanaged(&List::AccessEntries.path(it));
        !is_spoken_for && !is_service_linked(it)
    });
    let lookups = stream::iter(principals).map(async |principal| {
        let found = Box::pin(eks.find_access_entry(document.name(), &principal, false)).await?;
        Ok::<_, Error>(found.filter(|found| found.entry.kind == STANDARD).map(|_| principal))
    });
    let found: Vec<Option<String>> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// Whether eks_karpenter set Karpenter up as a task of its own. The platform then leaves its mark off it.
pub async fn has_others_karpenter(eks: &Eks, cluster: &str) -> Result<bool> {
    let site = site(eks, cluster, "");
    let is_others = async |role: String| {
        let Some(reply) = Iam(&eks.aws).find(&call("GetRole").param("RoleName", role)).await? else {
            return Ok(false);
        };
        Ok::<_, Error>(!site.has_marked(&converge_iam::tags::read(reply.get("Role").unwrap_or(&reply))?))
    };
    let [one, other] = eks_karpenter::controller_roles(&site.region, cluster);
    let (one, other) = try_join(is_others(one), is_others(other)).await?;
    Ok(one || other)
}
