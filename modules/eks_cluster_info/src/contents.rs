//! Reads what a cluster holds, and reports each thing as the module that manages it does.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Error, Fact, Fields, Result};
use converge_eks::access::{Availability, Found};
use converge_eks::child::{Child, Observed};
use converge_eks::{Cluster, Described, Eks, FAN_OUT, Resource};
use eks_capability::Capability;
use eks_identity_provider::Provider;
use futures_util::future::{try_join4, try_join5};
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use crate::allowance::Allowance;
use crate::params::Part;

/// Node groups, Fargate profiles or add-ons with settings of type `S`, sorted by name.
pub type Children<S> = Vec<(Resource, Described<Child<S>>)>;

/// A part that was not asked for is empty.
pub struct Contents {
    pub nodegroups: Children<eks_nodegroup::Settings>,
    /// The settings of the groups that run a launch template of ours. See [`Contents::read_launches`].
    pub launches: BTreeMap<Resource, eks_nodegroup::Launch>,
    pub fargate_profiles: Children<fargate_profile::Settings>,
    pub addons: Children<eks_addon::Settings>,
    /// By principal.
    pub access_entries: Vec<(String, Found)>,
    pub associations: Vec<Described<Association>>,
    /// An export goes on without these two if they are denied.
    pub capabilities: Fact<Vec<(Resource, Described<Capability>)>>,
    pub identity_providers: Fact<Vec<Described<Provider>>>,
    insights: Vec<Fields>,
}

#[derive(Deserialize)]
pub struct Association {
    association_id: String,
    pub namespace: String,
    pub service_account: String,
    /// The add-on that it belongs to.
    pub owner_arn: Option<String>,
}

impl Contents {
    pub async fn read(
        eks: &Eks,
        cluster: &Cluster,
        parts: &BTreeSet<Part>,
        allowance: &Allowance,
    ) -> Result<Self> {
        let (name, wants) = (&cluster.name, |part| parts.contains(&part));
        let has_entries = Availability::of(cluster) == Availability::Now;
        let managed = try_join5(
            read_if(wants(Part::Nodegroups), eks.nodegroups(name)),
            read_if(wants(Part::FargateProfiles), eks.fargate_profiles(name)),
            read_if(wants(Part::Addons), eks.addons(name)),
            read_if(wants(Part::AccessEntries) && has_entries, access_entries(eks, name, allowance)),
            read_if(wants(Part::PodIdentityAssociations), associations(eks, name, allowance)),
        );
        let capabilities = read_if(wants(Part::Capabilities), eks.capabilities(name));
        let providers = read_if(wants(Part::IdentityProviders), eks_identity_provider::find_all(eks, name));
        let (managed, capabilities, identity_providers, insights) = try_join4(
            managed,
            capabilities.map(Fact::from_optional_lookup),
            providers.map(Fact::from_optional_lookup),
            read_if(wants(Part::Insights), insights(eks, name, allowance)),
        )
        .await?;
        let (nodegroups, fargate_profiles, addons, access_entries, associations) = managed;
        let all = Self {
            nodegroups,
            launches: BTreeMap::new(),
            fargate_profiles,
            addons,
            access_entries,
            associations,
            capabilities,
            identity_providers,
            insights,
        };
        let mut children = (all.nodegroups.iter().map(|(_, it)| &it.fields))
            .chain(all.fargate_profiles.iter().map(|(_, it)| &it.fields))
            .chain(all.addons.iter().map(|(_, it)| &it.fields));
        children.try_for_each(|fields| allowance.spend(fields))?;
        Ok(all)
    }

    pub async fn read_launches(&mut self, eks: &Eks, cluster: &Cluster) -> Result<()> {
        let lookups = stream::iter(&self.nodegroups).map(async |(resource, group)| {
            let Resource::Nodegroup(name) = resource else { return Ok::<_, Error>(None) };
            let launch = Box::pin(eks_nodegroup::find_launch(&eks.aws, cluster, name, group)).await?;
            Ok(launch.map(|launch| (resource.clone(), launch)))
        });
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        self.launches = found.into_iter().flatten().collect();
        Ok(())
    }

    /// A list under the name of each of these parts.
    pub fn report(self, parts: &BTreeSet<Part>) -> Result<Fields> {
        let capabilities = included(self.capabilities, parts.contains(&Part::Capabilities))?;
        let providers = included(self.identity_providers, parts.contains(&Part::IdentityProviders))?;
        let group = |(resource, group)| {
            let mut fields = eks_nodegroup::report(&Observed::of(Some(group)));
            if let Some(launch) = self.launches.get(&resource) {
                launch.add_to_result(&mut fields);
            }
            fields
        };
        let lists: [(Part, &str, Value); 8] = [
            (Part::Nodegroups, "nodegroups", self.nodegroups.into_iter().map(group).collect()),
            (
                Part::FargateProfiles,
                "fargate_profiles",
                self.fargate_profiles.iter().map(|(_, profile)| profile.report()).collect(),
            ),
            (
                Part::Addons,
                "addons",
                self.addons.iter().map(|(_, addon)| eks_addon::mask_fields(addon.report())).collect(),
            ),
            (
                Part::AccessEntries,
                "access_entries",
                self.access_entries.into_iter().map(|(_, entry)| eks_access_entry::report(&entry)).collect(),
            ),
            (
                Part::PodIdentityAssociations,
                "pod_identity_associations",
                self.associations.into_iter().map(|it| it.report()).collect(),
            ),
            (Part::Capabilities, "capabilities", capabilities.iter().map(|(_, it)| it.report()).collect()),
            (
                Part::IdentityProviders,
                "identity_providers",
                providers.iter().map(Described::report).collect(),
            ),
            (Part::Insights, "insights", self.insights.into()),
        ];
        let wanted = lists.into_iter().filter(|(part, ..)| parts.contains(part));
        Ok(wanted.map(|(_, name, list)| (name.to_owned(), list)).collect())
    }
}

/// A list that was asked for by name must not look empty because it was denied.
fn included<T>(list: Fact<Vec<T>>, is_wanted: bool) -> Result<Vec<T>> {
    match list {
        Fact::Known(list) => Ok(list),
        Fact::Denied(error) if is_wanted => Err(error),
        _ => Ok(Vec::new()),
    }
}

async fn read_if<T>(wanted: bool, lookup: impl Future<Output = Result<Vec<T>>>) -> Result<Vec<T>> {
    if wanted { Box::pin(lookup).await } else { Ok(Vec::new()) }
}

/// Looks up each key once, side by side, and leaves out what has gone since it was listed.
async fn find_each<T>(
    keys: impl IntoIterator<Item = String>,
    find: impl AsyncFn(String) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    let lookups = stream::iter(BTreeSet::from_iter(keys)).map(|key| Box::pin(find(key)));
    let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

async fn access_entries(eks: &Eks, cluster: &str, allowance: &Allowance) -> Result<Vec<(String, Found)>> {
    find_each(eks.principals(cluster).await?, async |principal| {
        let Some(found) = eks.find_access_entry(cluster, &principal, true).await? else { return Ok(None) };
        allowance.spend(&eks_access_entry::report(&found))?;
        Ok(Some((principal, found)))
    })
    .await
}

async fn associations(
    eks: &Eks,
    cluster: &str,
    allowance: &Allowance,
) -> Result<Vec<Described<Association>>> {
    let request = eks.sdk.list_pod_identity_associations().cluster_name(cluster);
    let send = |token| request.clone().set_next_token(token).send();
    let listed: Vec<Association> = eks.list("ListPodIdentityAssociations", "associations", send).await?;
    let ids = listed.into_iter().map(|summary| summary.association_id);
    let mut found: Vec<Described<Association>> = find_each(ids, async |id| {
        let request = eks.sdk.describe_pod_identity_association().cluster_name(cluster).association_id(id);
        let found: Option<Described<Association>> =
            eks.find("DescribePodIdentityAssociation", "association", || request.clone().send()).await?;
        found.map(|it| allowance.spend(&it.fields).map(|()| it)).transpose()
    })
    .await?;
    found.sort_by_key(|one| (one.namespace.clone(), one.service_account.clone()));
    Ok(found)
}

async fn insights(eks: &Eks, cluster: &str, allowance: &Allowance) -> Result<Vec<Fields>> {
    #[derive(Deserialize)]
    struct Summary {
        id: String,
    }
    let send = |token| eks.sdk.list_insights().cluster_name(cluster).set_next_token(token).send();
    let listed: Vec<Summary> = eks.list("ListInsights", "insights", send).await?;
    let mut found: Vec<Fields> = find_each(listed.into_iter().map(|summary| summary.id), async |id| {
        let request = eks.sdk.describe_insight().cluster_name(cluster).id(id);
        let found: Option<Fields> = eks.find("DescribeInsight", "insight", || request.clone().send()).await?;
        found.map(|it| allowance.spend(&it).map(|()| it)).transpose()
    })
    .await?;
    found.sort_by_key(|insight| insight.get("name").and_then(Value::as_str).map(str::to_owned));
    Ok(found)
}
