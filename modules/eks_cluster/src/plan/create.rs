//! The plan for a cluster that does not exist.

use converge_common::{Error, Result};
use converge_eks::Resource;
use converge_eks::cluster::ControlPlaneScaling;
use converge_eks::creation::MissingArguments;

use super::migration::Migration;
use super::types::{Memory, Plan, Planned};
use super::{access, costs, network, remote_networks, settings, version};
use crate::log_group;
use crate::observed::Observed;
use crate::spec::Spec;
use crate::write::{AutoMode, ClusterWrite, Creation};

pub(super) fn plan(spec: &Spec, have: &Observed, memory: &Memory, plan: &mut Plan) -> Planned<()> {
    if let Some(leaving) = &have.cluster {
        plan.wait(Resource::Cluster.until_deleted(&leaving.lifecycle.incarnation));
    }
    if let Some(missing) =
        MissingArguments::among(&[("role_arn", spec.role.is_some()), ("subnets", spec.subnets.is_some())])
    {
        return Ok(missing.instead_of_creation(format!("cluster {}", spec.name), plan)?);
    }

    let mut creation = creation(spec)?;
    creation.version = version::for_creation(spec, have, plan)?;
    network::check_new_subnets(&creation.subnets, have, plan)?;
    creation.security_groups = network::group_ids(spec, have, plan)?;
    access::check_mode_suits(spec, &creation.authentication_mode)?;
    access::check_caller_can_enter(spec, have, memory, &creation.authentication_mode)?;
    plan.diff.create(&creation);
    costs::of_creation(&creation, have, &mut plan.diff);
    log_group::writes(spec.log_retention_days, have.log_group.as_ref(), plan)
        .into_iter()
        .for_each(|write| plan.write(write));
    plan.write(ClusterWrite::Create(Box::new(creation)));
    access::writes(spec, have, &Migration::default(), memory, plan)?
        .into_iter()
        .for_each(|write| plan.write(write));
    Ok(())
}

/// The cluster that the arguments describe, but for its version and security groups, which need lookups.
fn creation(spec: &Spec) -> Result<Creation> {
    let public = spec.public_access.unwrap_or(true);
    settings::check_reachable(public, spec.private_access.unwrap_or(false))?;
    spec.kms_key.as_deref().map(settings::check_key_is_an_arn).transpose()?;
    let auto_mode = Some(settings::auto_mode(spec, &AutoMode::default())?).filter(|mode| mode.enabled);
    if auto_mode.is_some() && spec.bootstrap_addons == Some(true) {
        return Err(Error::refused(
            "`bootstrap_self_managed_addons` must be false to create a cluster with `auto_mode`",
        ));
    }
    Ok(Creation {
        name: spec.name.clone(),
        version: None,
        role_arn: spec.role.clone().unwrap_or_default(),
        subnets: spec.subnets.clone().unwrap_or_default(),
        security_groups: None,
        endpoint_public_access: spec.public_access,
        endpoint_private_access: spec.private_access,
        public_access_cidrs: spec.cidrs.clone().filter(|_| public),
        logging: spec.logging.clone(),
        kms_key_arn: spec.kms_key.clone(),
        ip_family: spec.ip_family.clone(),
        service_ipv4_cidr: spec.service_cidr.clone(),
        bootstrap_self_managed_addons: if auto_mode.is_some() { Some(false) } else { spec.bootstrap_addons },
        authentication_mode: spec
            .authentication_mode
            .clone()
            .unwrap_or_else(|| "API_AND_CONFIG_MAP".to_owned()),
        bootstrap_cluster_creator_admin_permissions: spec.creator_is_admin,
        support_type: spec.support_type.clone(),
        deletion_protection: spec.deletion_protection,
        zonal_shift: spec.zonal_shift,
        auto_mode,
        remote_network_config: remote_networks::for_creation(spec)?,
        control_plane_scaling_config: spec
            .scaling_tier
            .clone()
            .map(|tier| ControlPlaneScaling { tier: Some(tier) }),
        tags: spec.tags.for_creation()?,
    })
}
