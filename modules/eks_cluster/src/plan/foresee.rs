//! The cluster as it will be once the update in flight has succeeded, by that update's parameters.
//!
//! A real run waits for the update and reads the cluster again, so this decides no write. It lets
//! check mode list the writes that would follow.

use converge_common::fields;
use converge_eks::Cluster;
use converge_eks::cluster::Logging;
use converge_eks::updates::UpdateParam;
use serde::de::DeserializeOwned;

/// `None` if there is a parameter that is not understood.
pub(super) fn cluster_after(cluster: &Cluster, params: &[UpdateParam]) -> Option<Cluster> {
    let mut after = cluster.clone();
    for UpdateParam { kind, value } in params {
        let vpc = &mut after.resources_vpc_config;
        match kind.as_str() {
            "Version" => after.version.clone_from(value),
            "EndpointPublicAccess" => vpc.endpoint_public_access = parsed(value)?,
            "EndpointPrivateAccess" => vpc.endpoint_private_access = parsed(value)?,
            "PublicAccessCidrs" => vpc.public_access_cidrs = parsed(value)?,
            "AuthenticationMode" => after.access_config.authentication_mode = parsed(value)?,
            "DeletionProtection" => after.deletion_protection = parsed(value)?,
            "ZonalShiftConfig" => after.zonal_shift_config = parsed(value)?,
            "UpgradePolicy" => after.upgrade_policy = parsed(value)?,
            "RemoteNetworkConfig" => after.remote_network_config = parsed(value)?,
            "UpdatedTier" => after.control_plane_scaling_config.tier = Some(value.clone()),
            "ClusterLogging" => {
                // A type that the update does not name keeps its state.
                let named = parsed::<Logging>(value)?.cluster_logging;
                let groups = &mut after.logging.cluster_logging;
                for group in groups.iter_mut() {
                    group.types.retain(|log| !named.iter().any(|named| named.types.contains(log)));
                }
                groups.extend(named);
            }
            "PlatformVersion" | "PreviousTier" => {}
            _ => return None,
        }
    }
    Some(after).filter(|_| !params.is_empty())
}

/// Most values are JSON inside the text.
fn parsed<T: DeserializeOwned>(value: &str) -> Option<T> {
    serde_json::from_value(fields::from_wire(serde_json::from_str(value).ok()?)).ok()
}
