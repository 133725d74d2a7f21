//! Reads the cluster, and then only what its differences from the arguments call for.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Kind, Result, Retry, State};
use converge_eks::access::{self, Home};
use converge_eks::ec2::{self, Subnet};
use converge_eks::fargate::Line;
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Eks, Resource, Standing, or_unknown};
use futures_util::future::{try_join, try_join3};
use serde::Deserialize;

use crate::plan;
use crate::want::Want;

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub cluster: Option<Described<Cluster>>,
    pub network: Network,
    pub access: access::Seen,
    /// The versions that EKS offers, with whether each is in standard support.
    pub versions: BTreeMap<String, bool>,
    pub history: History,
    /// What would block a delete.
    pub children: Vec<(Resource, Standing)>,
    /// The children whose delete EKS has accepted from this run.
    pub dismissed: BTreeSet<Resource>,
    pub line: Line,
}

#[derive(Clone, Debug, Default)]
pub struct Network {
    /// The wanted and the present subnets, if they were looked up.
    pub subnets: Option<Vec<Subnet>>,
    /// Where group names were looked up.
    pub vpc: Option<String>,
    pub group_ids: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OfferedVersion {
    cluster_version: String,
    /// The older spelling of `version_status`.
    status: String,
    version_status: Option<String>,
}

#[derive(Deserialize)]
struct Capability {
    capability_name: String,
}

pub async fn observe(eks: &Eks, want: &Want) -> Result<Observed> {
    let mut have = Observed { cluster: eks.find_cluster(&want.name).await?, ..Observed::default() };
    let staying = have.cluster.as_deref().filter(|cluster| !cluster.standing.is_deleting());
    match (want.state, staying) {
        (State::Absent, None) => {}
        (State::Absent, Some(cluster)) => {
            have.line = eks.fargate_line(&cluster.arn);
            have.children = match children(eks, &want.name).await {
                Err(error) if error.kind == Kind::NotFound => return Err(error.with_retry(Retry::Lag)),
                other => other?,
            };
        }
        (State::Present, Some(cluster)) if cluster.standing.has_failed() => {}
        (State::Present, cluster) => {
            (have.network, have.access, have.versions) = try_join3(
                network(eks, want, cluster),
                entries(eks, want, cluster),
                versions(eks, want, cluster),
            )
            .await?;
            if cluster.is_some_and(|cluster| plan::may_update(want, cluster, &have)) {
                have.history = eks.history(&want.name, &Resource::Cluster).await;
            }
        }
    }
    Ok(have)
}

async fn network(eks: &Eks, want: &Want, cluster: Option<&Cluster>) -> Result<Network> {
    let names = want.group_names();
    let present = cluster.map(|cluster| &cluster.resources_vpc_config);
    let mut network =
        Network { vpc: present.and_then(|present| present.vpc_id.clone()), ..Network::default() };

    let wanted = want.subnets.as_ref().map(|subnets| subnets.to_set());
    let moves = present.zip(wanted.as_ref()).is_some_and(|(present, wanted)| present.subnet_ids != *wanted);
    let all: BTreeSet<&String> =
        wanted.iter().chain(present.map(|present| &present.subnet_ids)).flatten().collect();
    if !names.is_empty() && network.vpc.is_none() && !all.is_empty() {
        let subnets = ec2::subnets(&eks.aws, all).await?;
        network.vpc = subnets.first().map(|subnet| subnet.vpc.clone());
        network.subnets = Some(subnets);
    } else if moves {
        network.subnets = or_unknown(ec2::subnets(&eks.aws, all).await);
    }

    if let Some(vpc) = network.vpc.as_deref().filter(|_| !names.is_empty()) {
        network.group_ids = ec2::groups_named(&eks.aws, vpc, &names).await?.into_iter().collect();
    }
    Ok(network)
}

async fn entries(eks: &Eks, want: &Want, cluster: Option<&Cluster>) -> Result<access::Seen> {
    let home = match cluster {
        None => Home::Later { caller_becomes_admin: want.creator_is_admin },
        Some(cluster) if plan::takes_access_entries(cluster) => Home::Ready,
        Some(_) => Home::Later { caller_becomes_admin: false },
    };
    eks.observe_access(&want.name, &want.access_entries, home).await.map_err(|error| {
        // The cluster has only just shown a mode that takes them, or has only just gone.
        let lags = error.says("authentication mode") || error.kind == Kind::NotFound;
        if lags { error.with_retry(Retry::Lag) } else { error }
    })
}

async fn versions(eks: &Eks, want: &Want, cluster: Option<&Cluster>) -> Result<BTreeMap<String, bool>> {
    let Some(cluster) = cluster else { return Ok(BTreeMap::new()) };
    let send = |token| eks.sdk.describe_cluster_versions().set_next_token(token).send();
    let lookup = eks.list::<OfferedVersion, _>("DescribeClusterVersions", "cluster_versions", send);
    let offered = if plan::upgrades(want, cluster) {
        lookup.await?
    } else if want.support_type.as_deref().is_some_and(|wanted| wanted != plan::support_type(cluster)) {
        or_unknown(lookup.await).unwrap_or_default()
    } else {
        Vec::new()
    };
    let standing = |offer: OfferedVersion| {
        let status = offer.version_status.unwrap_or(offer.status).to_lowercase();
        (status != "unsupported").then(|| (offer.cluster_version, status.starts_with("standard")))
    };
    Ok(offered.into_iter().filter_map(standing).collect())
}

async fn children(eks: &Eks, cluster: &str) -> Result<Vec<(Resource, Standing)>> {
    let nodegroups = async {
        let send = |token| eks.sdk.list_nodegroups().cluster_name(cluster).set_next_token(token).send();
        let names: Vec<String> = eks.list("ListNodegroups", "nodegroups", send).await?;
        eks.standings(cluster, names.into_iter().map(Resource::Nodegroup).collect()).await
    };
    let capabilities = async {
        let send = |token| eks.sdk.list_capabilities().cluster_name(cluster).set_next_token(token).send();
        let found: Option<Vec<Capability>> =
            or_unknown(eks.list("ListCapabilities", "capabilities", send).await);
        let resources = found.into_iter().flatten().map(|found| Resource::Capability(found.capability_name));
        eks.standings(cluster, resources.collect()).await
    };
    let ((nodegroups, capabilities), profiles) =
        try_join(try_join(nodegroups, capabilities), eks.fargate_profiles(cluster)).await?;
    let mut children = [nodegroups, capabilities, profiles].concat();
    children.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(children)
}
