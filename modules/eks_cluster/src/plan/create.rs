//! The plan for a cluster that does not exist.

use converge_common::{Error, Result};
use converge_eks::lifecycle::Lacking;

use super::{Plan, access_writes, check_mode_suits, group_ids, settings};
use crate::observe::Observed;
use crate::want::Want;
use crate::write::{AutoMode, ClusterWrite, Creation};

pub(super) fn plan(want: &Want, have: &Observed, plan: &mut Plan) -> Result<()> {
    if want.role.is_none() || want.subnets.is_none() {
        let lacking =
            Lacking::among(&[("role_arn", want.role.is_some()), ("subnets", want.subnets.is_some())]);
        *plan = lacking.instead_of_creation(std::mem::take(plan))?;
        return Ok(());
    }

    let mut creation = creation(want)?;
    creation.security_groups = group_ids(want, &have.network, &mut plan.missing);
    check_mode_suits(want, &creation.authentication_mode)?;
    plan.diff.create(&creation);
    plan.write(ClusterWrite::Create(Box::new(creation)));
    access_writes(want, have, &mut plan.diff)?.into_iter().for_each(|write| plan.write(write));
    Ok(())
}

/// The cluster that the arguments describe, but for its security groups, which may need a lookup.
fn creation(want: &Want) -> Result<Creation> {
    let public = want.public_access.unwrap_or(true);
    settings::check_reachable(public, want.private_access.unwrap_or(false))?;
    let auto_mode = Some(settings::auto_mode(want, &AutoMode::default())?).filter(|mode| mode.enabled);
    if auto_mode.is_some() && want.bootstrap_addons == Some(true) {
        return Err(Error::refused(
            "`bootstrap_self_managed_addons` must be false to create a cluster with `auto_mode`",
        ));
    }
    Ok(Creation {
        name: want.name.clone(),
        version: want.version.clone(),
        role_arn: want.role.clone().unwrap_or_default(),
        subnets: want.subnets.clone().unwrap_or_default(),
        security_groups: None,
        endpoint_public_access: want.public_access,
        endpoint_private_access: want.private_access,
        public_access_cidrs: want.cidrs.clone().filter(|_| public),
        logging: want.logging.clone(),
        kms_key_arn: want.kms_key.clone(),
        ip_family: want.ip_family.clone(),
        service_ipv4_cidr: want.service_cidr.clone(),
        bootstrap_self_managed_addons: if auto_mode.is_some() { Some(false) } else { want.bootstrap_addons },
        authentication_mode: want
            .authentication_mode
            .clone()
            .unwrap_or_else(|| "API_AND_CONFIG_MAP".to_owned()),
        bootstrap_cluster_creator_admin_permissions: want.creator_is_admin,
        support_type: want.support_type.clone(),
        deletion_protection: want.deletion_protection,
        zonal_shift: want.zonal_shift,
        auto_mode,
        tags: want.tags.for_creation(),
    })
}
