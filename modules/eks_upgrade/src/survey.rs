//! Reads a cluster and all that an upgrade moves or depends on, once nothing in it is in flight.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::time::Instant;

use converge_common::{Error, Fact, Kind, Plan, Result, Retry, Run};
use converge_eks::child::{Child, MOVING_TAG, STAND_IN_TAG};
use converge_eks::names::minor;
use converge_eks::{Cluster, Described, Eks, FAN_OUT, Lifecycle, Pending, Resource, cluster, wait_out};
use eks_addon::catalogue::{Catalogue, rank};
use eks_cluster::insights::{self, Insight};
use eks_cluster::replacement::{Groups, Lull};
use futures_util::future::join5;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use crate::inside::await_drains;
use crate::params::Spec;

/// The version of the control plane, of each node group and of each add-on.
pub type Versions = BTreeMap<Resource, String>;
type Addons = BTreeMap<Resource, Described<Child<eks_addon::Settings>>>;
type Catalogues = BTreeMap<Resource, Fact<Catalogue>>;

pub struct Survey {
    pub cluster: Described<Cluster>,
    pub nodegroups: BTreeMap<Resource, Described<Child<eks_nodegroup::Settings>>>,
    pub addons: Addons,
    pub catalogues: Catalogues,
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

    fn groups(&self) -> Groups {
        Groups::of(self.nodegroups.iter().map(|(group, it)| (group, &it.lifecycle, &it.tags)))
    }

    /// Whether the control plane or a node group is to move.
    fn has_version_ahead(&self, spec: &Spec) -> bool {
        let target = minor(spec.version_after(&self.cluster.version));
        let following = self.nodegroups.iter().filter(|(group, _)| !spec.skipped.contains(group));
        let mut versions =
            following.filter_map(|(_, it)| it.settings.version.as_ref()).chain([&self.cluster.version]);
        versions.any(|version| minor(version) < target)
    }

    /// Whether another run may be draining a group while this one has versions to move.
    fn may_be_draining(&self, spec: &Spec) -> bool {
        let mut tags = self.nodegroups.values().flat_map(|group| group.tags.keys());
        self.has_version_ahead(spec) && tags.any(|key| key == STAND_IN_TAG || key == MOVING_TAG)
    }

    /// What has to be waited for. That includes a skipped node group, since its version limits the control plane's.
    fn busy(&self, spec: &Spec) -> Vec<(&Resource, &Lifecycle)> {
        let matters = |resource: &Resource| match resource {
            Resource::Addon(_) => !spec.skipped.contains(resource),
            other => !matches!(other, Resource::FargateProfile(_)),
        };
        self.lifecycles().filter(|(resource, lifecycle)| matters(resource) && lifecycle.is_busy()).collect()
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

/// What a run has done and seen so far, which its next survey is held against.
#[derive(Default)]
pub struct Trail {
    /// Where it has moved things.
    pub reached: Versions,
    /// The control plane's minor, if the last thing that the run did was to refresh the insights.
    pub just_refreshed_at: Option<u32>,
    groups: Option<Groups>,
}

impl Trail {
    fn require_shown(&self, survey: &Survey) -> Result<()> {
        require_reached(&self.reached, &survey.versions())?;
        let running = minor(&survey.cluster.version).filter(|it| Some(*it) == self.just_refreshed_at);
        match survey.insights.known().zip(running) {
            Some((listed, running)) => insights::require_current(listed, running),
            None => Ok(()),
        }
    }
}

/// Surveys the cluster once nothing in it is in flight, and it shows all that is on the `trail`.
/// Check mode does not wait, and gets `None` for a cluster that an earlier task is still to create.
pub async fn take(run: &Run<'_>, eks: &Eks, spec: &Spec, trail: &mut Trail) -> Result<Option<Survey>> {
    loop {
        let reads = async || {
            let survey = read(eks, spec).boxed_local().await?;
            if let Some(idle) = survey.as_ref().filter(|it| it.busy(spec).is_empty()) {
                trail.require_shown(idle)?;
            }
            Ok(survey)
        };
        let Some(survey) = run.read_through_lag(reads).await? else {
            let mut plan = Plan::<Infallible, Pending> { implies_change: true, ..Plan::default() };
            cluster::require(&spec.name, None, &mut plan)?;
            if !run.is_check() {
                return plan.missing.map_or(Ok(None), Err);
            }
            run.record_plan(&plan);
            return Ok(None);
        };
        let busy = survey.busy(spec);
        for (resource, lifecycle) in &busy {
            if run.is_check() {
                run.warn(format!("{resource} is {}, so what follows that may differ", lifecycle.status));
            }
            let wait = resource.until_settled(lifecycle);
            let poll = async || eks.poll(&spec.name, &wait.pending).await;
            wait_out(run, wait.timeout, &wait.what, lifecycle.describe(), poll).await?;
        }
        let before = trail.groups.replace(survey.groups());
        let is_lull = survey.has_version_ahead(spec) && survey.groups().may_be_between_steps(before.as_ref());
        if run.is_check() {
            return Ok(Some(survey));
        }
        if busy.is_empty() && !is_lull {
            if !(spec.use_kubernetes
                && survey.may_be_draining(spec)
                && await_drains(run, eks, &survey).await?)
            {
                return Ok(Some(survey));
            }
            continue;
        }
        if busy.is_empty() {
            let lull = Lull::until(Instant::now() + spec.lull);
            run.wait_until(lull.timeout, &lull.what, async || Ok(lull.pending.poll())).await?;
        }
    }
}

/// Three round trips: the lists, what they name, and the add-ons' catalogues. `None` is a cluster that
/// does not exist, or is being deleted.
async fn read(eks: &Eks, spec: &Spec) -> Result<Option<Survey>> {
    let name = &spec.name;
    let (cluster, nodegroups, addons, profiles, mut listed) = join5(
        cluster_and_offers(eks, spec).boxed_local(),
        Box::pin(eks.nodegroups(name)),
        addons_and_catalogues(eks, name).boxed_local(),
        Box::pin(eks.fargate_profiles(name)),
        Box::pin(insights::list(eks, name)),
    )
    .await;
    let Some((cluster, offered)) = cluster?.filter(|(cluster, _)| !cluster.lifecycle.is_deleting()) else {
        return Ok(None);
    };
    let (addons, catalogues) = addons.map_err(as_lag)?;
    if let Ok(all) = &mut listed
        && !offered.is_empty()
        && let Err(error) = Box::pin(insights::add_resources(eks, name, all)).await
    {
        listed = Err(error);
    }
    Ok(Some(Survey {
        nodegroups: nodegroups.map_err(as_lag)?.into_iter().collect(),
        addons,
        catalogues,
        profiles: profiles.map_err(as_lag)?,
        insights: Fact::from_optional_lookup(listed).map_err(as_lag)?,
        cluster,
        offered,
    }))
}

async fn cluster_and_offers(
    eks: &Eks,
    spec: &Spec,
) -> Result<Option<(Described<Cluster>, BTreeMap<String, bool>)>> {
    let Some(cluster) = eks.find_cluster(&spec.name).await? else { return Ok(None) };
    let moves = spec.version.as_deref().and_then(minor) > minor(&cluster.version);
    let offered = if moves { converge_eks::versions::offered(eks).await? } else { BTreeMap::new() };
    Ok(Some((cluster, offered)))
}

async fn addons_and_catalogues(eks: &Eks, cluster: &str) -> Result<(Addons, Catalogues)> {
    let addons = Addons::from_iter(eks.addons(cluster).await?);
    let read = async |addon: Resource| {
        let catalogue = Fact::from_lookup(Box::pin(Catalogue::read(eks, name_of(&addon))).await)?;
        Ok::<_, Error>((addon, catalogue))
    };
    let catalogues = stream::iter(addons.keys().cloned()).map(read).buffered(FAN_OUT).try_collect().await?;
    Ok((addons, catalogues))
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
