//! A node's user data, in the form that its AMI family reads.
//!
//! It holds the user's own text, the kubelet's settings and, for an AMI of the user's own, what a node needs
//! to join. EKS adds the last to the other AMIs itself. Each form marks what is ours, so that it can be read
//! back apart from the user's text.

mod bottlerocket;
mod kubelet;
mod mime;
mod windows;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use converge_common::{Error, Fields, Result};
use converge_eks::Cluster;

use super::family::Family;
use super::settings::LaunchSettings;

/// EC2's limit.
const LARGEST: usize = 16 * 1024;
/// Room for what EKS adds, most of which is the cluster's certificate.
const ADDED_BY_EKS: usize = 3 * 1024;
/// Starts the comment in which TOML and PowerShell record what is ours, as JSON.
const MARK: &str = "# converge: ";

/// The user's text, if any, and the kubelet's settings.
type Contents = (Option<String>, Fields);

/// How a node finds its cluster. All is empty while the cluster is still to be created.
#[derive(Default)]
struct Join {
    name: String,
    endpoint: String,
    certificate: String,
    service_cidr: String,
}

impl Join {
    fn of(cluster: &Cluster) -> Self {
        let network = &cluster.kubernetes_network_config;
        Self {
            name: cluster.name.clone(),
            endpoint: cluster.endpoint.clone().unwrap_or_default(),
            certificate: cluster.certificate_authority.data.clone().unwrap_or_default(),
            service_cidr: network
                .service_ipv6_cidr
                .clone()
                .or(network.service_ipv4_cidr.clone())
                .unwrap_or_default(),
        }
    }

    /// EKS gives CoreDNS the tenth address of the services' range.
    fn dns_address(&self) -> String {
        match self.service_cidr.split('/').next().and_then(|first| first.parse().ok()) {
            Some(IpAddr::V4(first)) => Ipv4Addr::from_bits(first.to_bits() | 10).to_string(),
            Some(IpAddr::V6(first)) => Ipv6Addr::from_bits(first.to_bits() | 10).to_string(),
            None => String::new(),
        }
    }
}

pub fn write(settings: &LaunchSettings, family: Family, cluster: Option<&Cluster>) -> Result<Option<String>> {
    let text = settings.user_data.as_deref().filter(|text| !text.trim().is_empty());
    let kubelet = settings.kubelet.clone().unwrap_or_default();
    let join = settings.ami_id.as_ref().map(|_| cluster.map(Join::of).unwrap_or_default());
    if text.is_none() && kubelet.is_empty() && join.is_none() {
        return Ok(None);
    }
    // What we add for a node to join wins over the user's text, and what EKS adds may not.
    let cluster = cluster.filter(|_| join.is_none());
    let whole = match family {
        Family::Al2 | Family::Al2023 => mime::write(text, &kubelet, join.as_ref(), family, cluster)?,
        Family::Bottlerocket => bottlerocket::write(text, &kubelet, join.as_ref(), cluster)?,
        Family::Windows => windows::write(text, &kubelet, join.as_ref())?,
    };
    // Such as TOML of comments alone.
    if join.is_none() && read(&whole, family) == Contents::default() {
        return Ok(None);
    }
    let most = if join.is_some() { LARGEST } else { LARGEST - ADDED_BY_EKS };
    if whole.len() > most {
        return Err(Error::refused(format!(
            "`launch_settings.user_data` and `kubelet` make {} bytes of user data, and there is room for {most}",
            whole.len()
        )));
    }
    Ok(Some(whole))
}

/// What [`write`] was given. User data in any other form is all the user's text.
pub fn read(whole: &str, family: Family) -> Contents {
    let contents = match family {
        Family::Al2 | Family::Al2023 => mime::read(whole),
        Family::Bottlerocket => bottlerocket::read(whole),
        Family::Windows => windows::read(whole),
    };
    contents.unwrap_or_else(|| (Some(whole.to_owned()), Fields::new()))
}

/// Refuses text that was copied from another cluster, or from an earlier one of this name.
fn check_cluster(cluster: Option<&Cluster>, name: Option<&str>, endpoint: Option<&str>) -> Result<()> {
    let Some(cluster) = cluster else { return Ok(()) };
    // An address that is not EKS's may be a proxy's.
    let endpoints = endpoint.filter(|it| it.contains(".eks")).zip(cluster.endpoint.as_deref());
    if name.is_some_and(|name| name != cluster.name)
        || endpoints.is_some_and(|(given, own)| !given.trim_end_matches('/').eq_ignore_ascii_case(own))
    {
        return Err(unfit(
            "names another cluster or its endpoint, so no node would join this one; leave those out, since EKS \
             supplies them",
        ));
    }
    Ok(())
}

/// A refusal of the user's text, which may hold secrets and is never quoted.
fn unfit(fault: &str) -> Error {
    Error::refused(format!("`launch_settings.user_data` {fault}"))
}
