//! What a cluster's writes cost, in the words of a plan.

use std::collections::BTreeSet;

use converge_common::Diff;
use converge_common::text::{count, list};
use converge_eks::cluster::{RemoteNetworks, VpcConfig};
use converge_eks::{Cluster, Resource};

use super::lockout::uncovered;
use crate::observed::{Child, Observed};
use crate::write::{Creation, Update};

const OPEN_TO_ALL: &str = "opens the Kubernetes endpoint to all";
const FOR_GOOD: &str = "cannot be undone";

pub(super) fn of_creation(creation: &Creation, have: &Observed, diff: &mut Diff) {
    if creation.endpoint_public_access != Some(false)
        && creation.public_access_cidrs.as_ref().is_none_or(is_everyone)
    {
        diff.cost(OPEN_TO_ALL);
    }
    if let Some(version) = &creation.version {
        of_version(version, have, diff);
    }
    if let Some(tier) = creation.control_plane_scaling_config.as_ref().and_then(|it| it.tier.as_ref()) {
        of_tier(tier, diff);
    }
}

pub(super) fn of_update(update: &Update, cluster: &Cluster, have: &Observed, diff: &mut Diff) {
    let (vpc, compute) = (&cluster.resources_vpc_config, &cluster.compute_config);
    match update {
        Update::Upgrade(version) => {
            diff.cost("can be rolled back only by one minor version, within 7 days");
            of_version(version, have, diff);
        }
        Update::Rollback(version) => of_version(version, have, diff),
        Update::Encryption(_) => diff.cost(FOR_GOOD),
        Update::AuthenticationMode(mode) => {
            diff.cost(FOR_GOOD);
            if *mode == "API" && have.aws_auth.known().is_none() {
                diff.cost("shuts out all who are only in the aws-auth ConfigMap");
            }
        }
        Update::EndpointAccess { public, private, cidrs } => {
            of_endpoint(vpc, *public, *private, cidrs.as_ref(), diff)
        }
        Update::SecurityGroups(groups) => {
            of_losing(
                vpc.security_group_ids.difference(&groups.to_set()),
                "shuts out what is let in only by",
                diff,
            );
        }
        Update::Logging(types) => {
            of_losing(cluster.enabled_logs().difference(types), "stops the logs of", diff)
        }
        Update::RemoteNetworks(networks) => {
            let (before, after) = (all_cidrs(&cluster.remote_network_config), all_cidrs(networks));
            of_losing(uncovered(&before, &after), "cuts off any hybrid nodes and pods in", diff);
        }
        Update::AutoMode(mode) if !mode.enabled => diff.cost("ends Auto Mode's nodes and load balancers"),
        Update::AutoMode(mode) if compute.enabled => {
            of_losing(compute.node_pools.difference(&mode.node_pools), "ends Auto Mode's nodes in", diff);
        }
        Update::DeletionProtection(false) => diff.cost("lets the cluster be deleted"),
        Update::SupportType(support) if support == "STANDARD" => {
            diff.cost("lets EKS upgrade the cluster when standard support ends");
        }
        Update::SupportType(_) => diff.cost("pays for extended support when standard support ends"),
        Update::ScalingTier(tier) => of_tier(tier, diff),
        Update::Subnets(_)
        | Update::AutoMode(_)
        | Update::DeletionProtection(true)
        | Update::ZonalShift(_) => {}
    }
}

/// `children` are those that a cascade deletes. Each has a block of its own.
pub(super) fn of_deletion(cluster: &Cluster, children: &[&(Resource, Child)], diff: &mut Diff) {
    for (resource, child) in children {
        let own = diff.of(resource.path());
        own.delete();
        match (resource, child.scaling_config.desired_size) {
            (Resource::FargateProfile(_), _) => own.cost("stops the pods that run on it"),
            (_, 0) => {}
            (_, nodes) => own.cost(format!("ends {}", count(nodes, "node"))),
        }
    }
    diff.cost("erases every Kubernetes object, add-on and access entry in it");
    if cluster.compute_config.enabled {
        diff.cost("ends Auto Mode's nodes and load balancers");
    }
    diff.cost(FOR_GOOD);
}

fn of_endpoint(
    vpc: &VpcConfig,
    public: bool,
    private: bool,
    cidrs: Option<&BTreeSet<String>>,
    diff: &mut Diff,
) {
    let was_open = vpc.endpoint_public_access && is_everyone(&vpc.public_access_cidrs);
    if public && !was_open && cidrs.is_none_or(is_everyone) {
        diff.cost(OPEN_TO_ALL);
    }
    match cidrs {
        _ if !vpc.endpoint_public_access => {}
        _ if !public => diff.cost("shuts out callers from the internet"),
        Some(cidrs) if !uncovered(&vpc.public_access_cidrs, cidrs).is_empty() => {
            diff.cost(format!("shuts out callers from the internet but for {}", list(cidrs)));
        }
        _ => {}
    }
    if !private && cidrs.is_some_and(|cidrs| !is_everyone(cidrs)) {
        diff.cost("cuts off any nodes whose public address is not in `public_access_cidrs`");
    } else if !private && vpc.endpoint_private_access {
        diff.cost("cuts off any nodes that have no route to the internet");
    }
}

fn of_version(version: &str, have: &Observed, diff: &mut Diff) {
    if have.versions.known().is_some_and(|offered| offered.get(version) == Some(&false)) {
        diff.cost(format!("pays for extended support on {version}"));
    }
}

fn of_tier(tier: &str, diff: &mut Diff) {
    if tier != "standard" {
        diff.cost(format!("pays for a provisioned control plane of {tier}"));
    }
}

fn of_losing<'a>(lost: impl IntoIterator<Item = &'a String>, words: &str, diff: &mut Diff) {
    let lost: Vec<_> = lost.into_iter().collect();
    if !lost.is_empty() {
        diff.cost(format!("{words} {}", list(lost)));
    }
}

/// Whether the networks add up to all addresses of either family.
fn is_everyone(cidrs: &BTreeSet<String>) -> bool {
    let all = BTreeSet::from(["0.0.0.0/0".to_owned(), "::/0".to_owned()]);
    uncovered(&all, cidrs).len() < all.len()
}

fn all_cidrs(networks: &RemoteNetworks) -> BTreeSet<String> {
    let both = networks.remote_node_networks.iter().chain(&networks.remote_pod_networks);
    both.flat_map(|network| network.cidrs.iter().cloned()).collect()
}
