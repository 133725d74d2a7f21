//! The requests that create and update a cluster.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{
    BlockStorage, ComputeConfigRequest, ControlPlaneScalingConfig, CreateAccessConfigRequest,
    ElasticLoadBalancing, EncryptionConfig, KubernetesNetworkConfigRequest, LogSetup, Logging, Provider,
    RemoteNetworkConfigRequest, RemoteNodeNetwork, RemotePodNetwork, StorageConfigRequest,
    UpdateAccessConfigRequest, UpgradePolicyRequest, VpcConfigRequest, ZonalShiftConfigRequest,
};
use converge_common::Result;
use converge_eks::cluster::{RemoteNetwork, RemoteNetworks};
use converge_eks::{Eks, tags};
use serde_json::Value;

use crate::params::LOG_TYPES;
use crate::spec::Spec;
use crate::write::{AutoMode, Creation, Update};

pub async fn create(eks: &Eks, creation: &Creation, token: &str) -> Result<Value> {
    let vpc = VpcConfigRequest::builder()
        .set_subnet_ids(Some(creation.subnets.to_vec()))
        .set_security_group_ids(creation.security_groups.as_ref().map(|groups| groups.to_vec()))
        .set_endpoint_public_access(creation.endpoint_public_access)
        .set_endpoint_private_access(creation.endpoint_private_access)
        .set_public_access_cidrs(creation.public_access_cidrs.clone().map(Vec::from_iter));
    let access = CreateAccessConfigRequest::builder()
        .authentication_mode(creation.authentication_mode.as_str().into())
        .bootstrap_cluster_creator_admin_permissions(creation.bootstrap_cluster_creator_admin_permissions);
    let auto_mode = creation.auto_mode.as_ref();
    let network = KubernetesNetworkConfigRequest::builder()
        .set_ip_family(creation.ip_family.as_deref().map(Into::into))
        .set_service_ipv4_cidr(creation.service_ipv4_cidr.clone())
        .set_elastic_load_balancing(auto_mode.map(load_balancing))
        .build();
    let tier = creation.control_plane_scaling_config.as_ref().and_then(|config| config.tier.as_deref());
    let request = eks
        .sdk
        .create_cluster()
        .name(&creation.name)
        .role_arn(&creation.role_arn)
        .set_version(creation.version.clone())
        .resources_vpc_config(vpc.build())
        .access_config(access.build())
        .set_kubernetes_network_config(
            Some(network).filter(|network| *network != KubernetesNetworkConfigRequest::builder().build()),
        )
        .set_logging(creation.logging.as_ref().filter(|types| !types.is_empty()).map(logging))
        .set_encryption_config(creation.kms_key_arn.as_deref().map(|key| vec![encryption(key)]))
        .set_bootstrap_self_managed_addons(creation.bootstrap_self_managed_addons)
        .set_upgrade_policy(creation.support_type.as_deref().map(upgrade_policy))
        .set_deletion_protection(creation.deletion_protection)
        .set_zonal_shift_config(creation.zonal_shift.map(zonal_shift))
        .set_compute_config(auto_mode.map(compute))
        .set_storage_config(auto_mode.map(storage))
        .set_remote_network_config(creation.remote_network_config.as_ref().map(remote_networks))
        .set_control_plane_scaling_config(tier.map(scaling))
        .set_tags(creation.tags.as_ref().and_then(tags::for_request))
        .client_request_token(token);
    eks.write("CreateCluster", request.send()).await
}

pub async fn update(eks: &Eks, spec: &Spec, update: &Update, token: &str) -> Result<Value> {
    let (name, operation) = (&spec.name, update.action().operation);
    let config = eks.sdk.update_cluster_config().name(name).client_request_token(token);
    let vpc = VpcConfigRequest::builder();
    let request = match update {
        Update::Upgrade(version) | Update::Rollback(version) => {
            let request = eks.sdk.update_cluster_version().name(name).version(version);
            let request = request.set_force(spec.force_update_version.then_some(true));
            return eks.write(operation, request.client_request_token(token).send()).await;
        }
        Update::Encryption(key) => {
            let request =
                eks.sdk.associate_encryption_config().cluster_name(name).encryption_config(encryption(key));
            return eks.write(operation, request.client_request_token(token).send()).await;
        }
        Update::Subnets(subnets) => {
            config.resources_vpc_config(vpc.set_subnet_ids(Some(subnets.to_vec())).build())
        }
        Update::SecurityGroups(groups) => {
            config.resources_vpc_config(vpc.set_security_group_ids(Some(groups.to_vec())).build())
        }
        Update::EndpointAccess { public, private, cidrs } => {
            let flags = vpc.endpoint_public_access(*public).endpoint_private_access(*private);
            config.resources_vpc_config(
                flags.set_public_access_cidrs(cidrs.clone().map(Vec::from_iter)).build(),
            )
        }
        Update::Logging(types) => config.logging(logging(types)),
        Update::AuthenticationMode(mode) => config
            .access_config(UpdateAccessConfigRequest::builder().authentication_mode((*mode).into()).build()),
        Update::SupportType(support) => config.upgrade_policy(upgrade_policy(support)),
        Update::DeletionProtection(enabled) => config.deletion_protection(*enabled),
        Update::ZonalShift(enabled) => config.zonal_shift_config(zonal_shift(*enabled)),
        Update::RemoteNetworks(networks) => config.remote_network_config(remote_networks(networks)),
        Update::ScalingTier(tier) => config.control_plane_scaling_config(scaling(tier)),
        // All three parts go in every call, even to change only the pools.
        Update::AutoMode(mode) => {
            let network =
                KubernetesNetworkConfigRequest::builder().elastic_load_balancing(load_balancing(mode));
            config
                .compute_config(compute(mode))
                .storage_config(storage(mode))
                .kubernetes_network_config(network.build())
        }
    };
    eks.write(operation, request.send()).await
}

/// Names all five types, since one that is left out may keep its state.
fn logging(enabled: &BTreeSet<String>) -> Logging {
    let group = |on: bool| {
        let types: Vec<_> =
            LOG_TYPES.into_iter().filter(|log| enabled.contains(*log) == on).map(Into::into).collect();
        (!types.is_empty()).then(|| LogSetup::builder().set_types(Some(types)).enabled(on).build())
    };
    Logging::builder()
        .set_cluster_logging(Some([true, false].into_iter().filter_map(group).collect()))
        .build()
}

#[allow(deprecated, reason = "`resources` has no effect from 1.28, and older clusters need it")]
fn encryption(key: &str) -> EncryptionConfig {
    EncryptionConfig::builder()
        .resources("secrets")
        .provider(Provider::builder().key_arn(key).build())
        .build()
}

fn upgrade_policy(support: &str) -> UpgradePolicyRequest {
    UpgradePolicyRequest::builder().support_type(support.into()).build()
}

fn zonal_shift(enabled: bool) -> ZonalShiftConfigRequest {
    ZonalShiftConfigRequest::builder().enabled(enabled).build()
}

/// Always both lists: two empty ones are how the configuration is removed.
fn remote_networks(networks: &RemoteNetworks) -> RemoteNetworkConfigRequest {
    let cidrs = |network: &RemoteNetwork| Some(network.cidrs.iter().cloned().collect());
    let nodes = |network| RemoteNodeNetwork::builder().set_cidrs(cidrs(network)).build();
    let pods = |network| RemotePodNetwork::builder().set_cidrs(cidrs(network)).build();
    RemoteNetworkConfigRequest::builder()
        .set_remote_node_networks(Some(networks.remote_node_networks.iter().map(nodes).collect()))
        .set_remote_pod_networks(Some(networks.remote_pod_networks.iter().map(pods).collect()))
        .build()
}

fn scaling(tier: &str) -> ControlPlaneScalingConfig {
    ControlPlaneScalingConfig::builder().tier(tier.into()).build()
}

fn compute(mode: &AutoMode) -> ComputeConfigRequest {
    let pools = mode.enabled.then(|| mode.node_pools.iter().cloned().collect());
    let compute = ComputeConfigRequest::builder().enabled(mode.enabled);
    compute.set_node_pools(pools).set_node_role_arn(mode.node_role_arn.clone()).build()
}

fn storage(mode: &AutoMode) -> StorageConfigRequest {
    StorageConfigRequest::builder()
        .block_storage(BlockStorage::builder().enabled(mode.enabled).build())
        .build()
}

fn load_balancing(mode: &AutoMode) -> ElasticLoadBalancing {
    ElasticLoadBalancing::builder().enabled(mode.enabled).build()
}
