//! Reads a cluster and all that an upgrade moves or depends on, once nothing in it is in flight.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use converge_common::{
    Attempt, Error, Fact, Kind, MemoryOf, Outcome, Plan, PlanOf, Progress, Reconciler, Result, Retry, Stop,
};
use converge_eks::child::{Child, STAND_IN_TAG};
use converge_eks::names::minor;
use converge_eks::{Cluster, Described, Eks, FAN_OUT, Lifecycle, Pending, Resource, cluster};
use eks_addon::catalogue::{Catalogue, rank};
use futures_util::future::join5;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::insights::{self, Insight};
use crate::params::Spec;

/// The version of the control plane, of each node group and of each add-on.
pub type Versions = BTreeMap<Resource, String>;

pub struct Survey {
    pub cluster: Described<Cluster>,
    pub nodegroups: BTreeMap<Resource, Described<Child<eks_nodegroup::Settings>>>,
    pub addons: BTreeMap<Resource, Described<Child<eks_addon::Settings>>>,
    pub catalogues: BTreeMap<Resource, Fact<Catalogue>>,
    pub profiles: Vec<(Resource, Lifecycle)>,
    pub insights: Fact<Vec<Described<Insight>>>,
    /// The Kubernetes versions that EKS offers. It is empty unless the control plane is to move.
    pub offered: BTreeMap<String, bool>,
}

impl Survey {
    pub fn versions(&self) -> Versions {
        let groups = self.nodegroups.iter().map(|(group, it)| (group, &it.settings.version));
        let addons = self.addons.iter().map(|(addon, it)| (addon, &it.settings.version));
        let children =
            groups.chain(addons).filter_map(|(child, version)| Some((child.clone(), version.clone()?)));
        children.chain([(Resource::Cluster, self.cluster.version.clone())]).collect()
    }

    pub fn lifecycles(&self) -> impl Iterator<Item = (&Resource, &Lifecycle)> {
        let groups = self.nodegroups.iter().map(|(group, it)| (group, &it.lifecycle));
        let addons = self.addons.iter().map(|(addon, it)| (addon, &it.lifecycle));
        let profiles = self.profiles.iter().map(|(profile, lifecycle)| (profile, lifecycle));
        [(&Resource::Cluster, &self.cluster.lifecycle)]
            .into_iter()
            .chain(groups)
            .chain(addons)
            .chain(profiles)
    }

    /// `spec`, skipping the stand-ins of its skipped node groups too, since those run the same pods.
    pub fn with_stand_ins_skipped(&self, spec: &Spec) -> Spec {
        let is_skipped = |real: &String| spec.skipped.contains(&Resource::Nodegroup(real.clone()));
        let stand_ins =
            self.nodegroups.iter().filter(|(_, it)| it.tags.get(STAND_IN_TAG).is_some_and(is_skipped));
        let mut widened = spec.clone();
        widened.skipped.extend(stand_ins.map(|(group, _)| group.clone()));
        widened
    }

    /// The ARNs of the node groups and add-ons that are not `skipped`.
    pub fn arns_but(&self, skipped: &BTreeSet<Resource>) -> BTreeSet<&str> {
        let groups = self.nodegroups.iter().map(|(group, it)| (group, it.arn.as_str()));
        let addons = self.addons.iter().map(|(addon, it)| (addon, it.arn.as_str()));
        groups.chain(addons).filter(|(child, _)| !skipped.contains(child)).map(|(_, arn)| arn).collect()
    }
}

/// The name of a node group or an add-on.
pub fn name_of(resource: &Resource) -> &str {
    match resource {
        Resource::Cluster => "",
        Resource::Nodegroup(name)
        | Resource::Addon(name)
        | Resource::FargateProfile(name)
        | Resource::Capability(name) => name,
    }
}

pub struct Surveyor<'a>(pub &'a Eks);

pub struct Wanted {
    pub spec: Spec,
    /// Where this run has moved things, which the survey must show.
    pub reached: Versions,
}

impl Surveyor<'_> {
    async fn cluster(&self, spec: &Spec) -> Result<Option<(Described<Cluster>, BTreeMap<String, bool>)>> {
        let Some(cluster) = self.0.find_cluster(&spec.name).await? else { return Ok(None) };
        let moves = spec.version.as_deref().and_then(minor) > minor(&cluster.version);
        let offered = if moves { eks_cluster::offered_versions(self.0).await? } else { BTreeMap::new() };
        Ok(Some((cluster, offered)))
    }

    async fn catalogues(&self, addons: Vec<Resource>) -> Result<BTreeMap<Resource, Fact<Catalogue>>> {
        let read = async |addon: Resource| {
            let catalogue = Fact::from_lookup(Box::pin(Catalogue::read(self.0, name_of(&addon))).await)?;
            Ok::<_, Error>((addon, catalogue))
        };
        stream::iter(addons).map(read).buffered(FAN_OUT).try_collect().await
    }
}

impl Reconciler for Surveyor<'_> {
    type Spec = Wanted;
    /// `None` is a cluster that does not exist, or is being deleted.
    type Observed = Option<Survey>;
    type Need = Infallible;
    type Write = Infallible;
    type Pending = Pending;

    /// Three round trips: the lists, what they name, and the add-ons' catalogues.
    async fn observe(&self, Wanted { spec, .. }: &Wanted, _: &MemoryOf<Self>) -> Result<Option<Survey>> {
        let (eks, name) = (self.0, &spec.name);
        let addons = async {
            let addons: Vec<(Resource, _)> = eks.addons(name).await?;
            let names = addons.iter().map(|(addon, _)| addon.clone()).collect();
            self.catalogues(names).await.map(|catalogues| (addons, catalogues))
        };
        let (cluster, nodegroups, addons, profiles, insights) = join5(
            Box::pin(self.cluster(spec)),
            Box::pin(eks.nodegroups(name)),
            Box::pin(addons),
            Box::pin(eks.fargate_profiles(name)),
            Box::pin(insights::read(eks, name)),
        )
        .await;
        let Some((cluster, offered)) = cluster?.filter(|(cluster, _)| !cluster.lifecycle.is_deleting())
        else {
            return Ok(None);
        };
        let (addons, catalogues) = addons.map_err(as_lag)?;
        Ok(Some(Survey {
            nodegroups: nodegroups.map_err(as_lag)?.into_iter().collect(),
            addons: addons.into_iter().collect(),
            catalogues,
            profiles: profiles.map_err(as_lag)?,
            insights: Fact::from_optional_lookup(insights).map_err(as_lag)?,
            cluster,
            offered,
        }))
    }

    async fn read(&self, _: &Wanted, need: &Infallible, _: &mut Option<Survey>) -> Result<()> {
        match *need {}
    }

    fn plan(
        wanted: &Wanted,
        have: &Option<Survey>,
        _: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<Infallible>> {
        let (spec, mut plan) = (&wanted.spec, Plan::default());
        let Some(survey) = have else {
            cluster::require(&spec.name, None, &mut plan)?;
            plan.implies_change = true;
            return Ok(plan);
        };
        // A skipped node group is waited for too, since its version limits the control plane's.
        let matters = |resource: &Resource| match resource {
            Resource::Addon(_) => !spec.skipped.contains(resource),
            other => !matches!(other, Resource::FargateProfile(_)),
        };
        for (resource, lifecycle) in
            survey.lifecycles().filter(|(it, lifecycle)| matters(it) && lifecycle.is_busy())
        {
            plan.warn(format!("{resource} is {}, so what follows that may differ", lifecycle.status));
            plan.wait(resource.until_settled(lifecycle));
        }
        if plan.steps.is_empty() {
            require_reached(&wanted.reached, &survey.versions())?;
        }
        Ok(plan)
    }

    async fn confirm(&self, _: &Wanted, write: &Infallible, _: &Option<Survey>) -> Result<bool> {
        match *write {}
    }

    async fn apply(&self, _: &Wanted, write: &Infallible, _: &Attempt<'_>) -> Result<Outcome<Pending>> {
        match *write {}
    }

    async fn poll(&self, wanted: &Wanted, pending: &Pending) -> Result<Progress> {
        self.0.poll(&wanted.spec.name, pending).await
    }
}

/// The cluster has come or gone between the reads.
fn as_lag(error: Error) -> Error {
    if error.kind == Kind::NotFound { error.with_retry(Retry::Lag) } else { error }
}

/// A read that lags must not lead to the same move twice, least of all to a second roll.
fn require_reached(reached: &Versions, shown: &Versions) -> Result<()> {
    for (resource, version) in reached {
        if let Some(shown) = shown.get(resource).filter(|shown| rank(shown) < rank(version)) {
            let cause = format!(
                "{resource} had reached {version} and shows {shown}; another writer may have moved it back"
            );
            return Err(Error::new(Kind::Aws, cause).with_retry(Retry::Lag));
        }
    }
    Ok(())
}
