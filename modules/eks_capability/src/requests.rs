//! A capability's configuration, in the SDK's types.

use std::collections::BTreeSet;

use aws_sdk_eks::types as sdk;
use converge_common::Result;
use converge_eks::built;

use crate::settings::{ArgoCd, Identity, RoleMapping, Settings};

fn listed(set: &Option<BTreeSet<String>>) -> Option<Vec<String>> {
    set.clone().map(Vec::from_iter)
}

/// `None` for no mappings, since an empty list says nothing.
fn role_mappings(all: Option<&[RoleMapping]>) -> Result<Option<Vec<sdk::ArgoCdRoleMapping>>> {
    let identity =
        |it: &Identity| sdk::SsoIdentity::builder().id(&it.id).r#type(it.kind.as_str().into()).build();
    let mapping = |it: &RoleMapping| {
        let identities = it.identities.iter().map(identity).collect::<Result<_, _>>()?;
        sdk::ArgoCdRoleMapping::builder()
            .role(it.role.as_str().into())
            .set_identities(Some(identities))
            .build()
    };
    all.filter(|all| !all.is_empty()).map(|all| built(all.iter().map(mapping).collect())).transpose()
}

fn network_access(argo_cd: &ArgoCd) -> Option<sdk::ArgoCdNetworkAccessConfigRequest> {
    let ids = listed(&argo_cd.network_access.as_ref()?.vpce_ids)?;
    Some(sdk::ArgoCdNetworkAccessConfigRequest::builder().set_vpce_ids(Some(ids)).build())
}

pub fn creation(settings: &Settings) -> Result<Option<sdk::CapabilityConfigurationRequest>> {
    let mut request = sdk::CapabilityConfigurationRequest::builder();
    if let Some(argo_cd) = settings.argo_cd() {
        let center = argo_cd.aws_idc.as_ref().map(|it| {
            let center = sdk::ArgoCdAwsIdcConfigRequest::builder().idc_instance_arn(&it.idc_instance_arn);
            built(center.set_idc_region(it.idc_region.clone()).build())
        });
        let config = sdk::ArgoCdConfigRequest::builder()
            .set_namespace(argo_cd.namespace.clone())
            .set_aws_idc(center.transpose()?)
            .set_rbac_role_mappings(role_mappings(argo_cd.rbac_role_mappings.as_deref())?)
            .set_network_access(network_access(argo_cd))
            .set_endpoint_prefix(argo_cd.endpoint_prefix.clone());
        request = request.argo_cd(config.build());
    } else if let Some(ack) = settings.ack() {
        let config = sdk::AckConfigRequest::builder()
            .set_enable_cross_namespace(ack.enable_cross_namespace)
            .set_disabled_services(listed(&ack.disabled_services));
        request = request.ack(config.build());
    } else {
        return Ok(None);
    }
    Ok(Some(request.build()))
}

pub fn update(changes: &Settings) -> Result<Option<sdk::UpdateCapabilityConfiguration>> {
    let mut request = sdk::UpdateCapabilityConfiguration::builder();
    if let Some(argo_cd) = changes.argo_cd() {
        let added = role_mappings(argo_cd.rbac_role_mappings.as_deref())?;
        let added = added.map(|added| {
            sdk::UpdateRoleMappings::builder().set_add_or_update_role_mappings(Some(added)).build()
        });
        let network = network_access(argo_cd);
        if added.is_none() && network.is_none() {
            return Ok(None);
        }
        let config = sdk::UpdateArgoCdConfig::builder().set_rbac_role_mappings(added);
        request = request.argo_cd(config.set_network_access(network).build());
    } else if let Some(ack) = changes.ack() {
        let config = sdk::UpdateAckConfig::builder()
            .set_enable_cross_namespace(ack.enable_cross_namespace)
            .set_disabled_services(listed(&ack.disabled_services));
        request = request.ack(config.build());
    } else {
        return Ok(None);
    }
    Ok(Some(request.build()))
}

pub fn revocation(lost: &[RoleMapping]) -> Result<sdk::UpdateCapabilityConfiguration> {
    let removed = sdk::UpdateRoleMappings::builder().set_remove_role_mappings(role_mappings(Some(lost))?);
    let config = sdk::UpdateArgoCdConfig::builder().rbac_role_mappings(removed.build());
    Ok(sdk::UpdateCapabilityConfiguration::builder().argo_cd(config.build()).build())
}
