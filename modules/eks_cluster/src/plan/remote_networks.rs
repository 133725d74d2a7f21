//! Plans `remote_network_config`: the networks outside AWS that hybrid nodes and their pods are in.

use std::collections::BTreeSet;

use converge_common::{Diff, Error, Result};
use converge_eks::Cluster;
use converge_eks::cluster::{RemoteNetwork, RemoteNetworks};
use ipnet::IpNet;

use crate::spec::Spec;
use crate::write::Update;

pub(super) fn update(spec: &Spec, cluster: &Cluster, diff: &mut Diff) -> Result<Option<Update>> {
    let present = &cluster.remote_network_config;
    let have = overlaid(&Spec::default(), present);
    let wanted = overlaid(spec, present);
    if diff.manage("remote_network_config", &have, Some(&wanted)).is_none() {
        return Ok(None);
    }
    check_apart(spec, cluster.kubernetes_network_config.service_ipv4_cidr.as_deref())?;
    Ok(Some(Update::RemoteNetworks(wanted)))
}

/// `None` if the cluster is to have no remote network.
pub(super) fn for_creation(spec: &Spec) -> Result<Option<RemoteNetworks>> {
    check_apart(spec, spec.service_cidr.as_deref())?;
    Ok(spec.wants_remote_networks().then(|| overlaid(spec, &RemoteNetworks::default())))
}

/// The arguments laid over what the cluster has. An entry with no CIDR counts as no entry.
fn overlaid(spec: &Spec, have: &RemoteNetworks) -> RemoteNetworks {
    let side = |wanted: &Option<BTreeSet<String>>, have: &[RemoteNetwork]| {
        let kept = || have.iter().flat_map(|network| network.cidrs.iter().cloned()).collect();
        let cidrs = wanted.clone().unwrap_or_else(kept);
        if cidrs.is_empty() { Vec::new() } else { vec![RemoteNetwork { cidrs }] }
    };
    RemoteNetworks {
        remote_node_networks: side(&spec.remote_nodes, &have.remote_node_networks),
        remote_pod_networks: side(&spec.remote_pods, &have.remote_pod_networks),
    }
}

fn check_apart(spec: &Spec, services: Option<&str>) -> Result<()> {
    let Some(services) = services.and_then(|cidr| cidr.parse::<IpNet>().ok()) else { return Ok(()) };
    let overlaps = |cidr: &&String| {
        cidr.parse::<IpNet>().is_ok_and(|remote| remote.contains(&services) || services.contains(&remote))
    };
    match spec.remote_nodes.iter().chain(&spec.remote_pods).flatten().find(overlaps) {
        Some(cidr) => Err(Error::refused(format!(
            "`remote_network_config` lists {cidr}, which overlaps the cluster's service range {services}"
        ))),
        None => Ok(()),
    }
}
