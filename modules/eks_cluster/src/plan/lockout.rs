//! Refuses a change that would take the API server from the nodes or from the last admin.

use std::collections::BTreeSet;

use converge_common::text::list;
use converge_common::{Error, Result, Retry};
use converge_eks::access::{self, AccessWrite, Availability, Edit, policy_name, same_identity};
use converge_eks::cluster::VpcConfig;
use converge_eks::uses;
use ipnet::IpNet;

use super::migration::Migration;
use super::types::{Memory, Plan, Planned};
use crate::aws_auth::ADMIN_POLICY;
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::ClusterWrite;

/// The networks of `before` that `after` does not wholly cover.
pub(super) fn uncovered<'a>(before: &'a BTreeSet<String>, after: &BTreeSet<String>) -> Vec<&'a String> {
    let after = IpNet::aggregate(&after.iter().filter_map(|cidr| cidr.parse().ok()).collect());
    let is_covered =
        |cidr: &String| cidr.parse::<IpNet>().is_ok_and(|it| after.iter().any(|net| net.contains(&it)));
    before.iter().filter(|cidr| !is_covered(cidr)).collect()
}

/// While private access is off, nodes reach the API server through the public endpoint, from addresses
/// that EKS does not show. A task that states `endpoint_private_access` has decided about them.
pub(super) fn check_narrowing(spec: &Spec, vpc: &VpcConfig) -> Result<()> {
    let is_only_way_in = spec.private_access.is_none() && !vpc.endpoint_private_access;
    let Some(wanted) = spec.cidrs.as_ref().filter(|_| is_only_way_in) else { return Ok(()) };
    match uncovered(&vpc.public_access_cidrs, wanted).as_slice() {
        [] => Ok(()),
        dropped => Err(Error::refused(format!(
            "`public_access_cidrs` no longer covers {}, and with private access off that can cut the nodes off \
             from the API server; set `endpoint_private_access: true`, or set it to false if the list has the \
             addresses that the nodes come from",
            list(dropped)
        ))),
    }
}

/// Mode API stops the aws-auth ConfigMap from working, for good. `writes` are those to entries that come first.
pub(super) fn check_api_mode(
    spec: &Spec,
    have: &Observed,
    migration: &Migration,
    writes: &[ClusterWrite],
    memory: &Memory,
    plan: &mut Plan,
) -> Planned<()> {
    check_nodes_have_entries(spec, have, migration)?;
    if writes.iter().any(|write| grants_admin(write, have)) {
        return Ok(());
    }
    if have.access.availability != Availability::Now {
        plan.warn(
            "no cluster admin is listed in `access_entries`, so the run stops before the step to API unless EKS \
             then shows one, such as the cluster's creator",
        );
        return Ok(());
    }
    if !have.access.admins.require(Need::Access(access::Need::Admins))?.is_empty() {
        return Ok(());
    }
    let refusal = Error::refused(format!(
        "in `authentication_mode: API` it would have no cluster admin, and there is no way back; list one in \
         `access_entries`, with {ADMIN_POLICY}"
    ));
    let may_lag = memory.accepted().any(|record| grants_admin(&record.write, have));
    Err(if may_lag { refusal.with_retry(Retry::Lag) } else { refusal }.into())
}

fn grants_admin(write: &ClusterWrite, have: &Observed) -> bool {
    let ClusterWrite::Access(AccessWrite {
        principal, edit: Edit::Associate { policy, namespaces, .. }, ..
    }) = write
    else {
        return false;
    };
    policy_name(policy) == ADMIN_POLICY && namespaces.is_empty() && !have.access.is_deleted(principal)
}

fn check_nodes_have_entries(spec: &Spec, have: &Observed, migration: &Migration) -> Planned<()> {
    let mut users: Vec<_> = have.access.uses.require(Need::Access(access::Need::Uses))?.iter().collect();
    users.retain(|it| {
        it.ends_with.is_none()
            && !migration.lets_in(&it.used)
            && !spec.access_entries.iter().any(|entry| it.is_of(&entry.principal))
    });
    let mut remedy = "list their roles in `access_entries`, each with its `type`".to_owned();
    if have.access.availability != Availability::Now {
        remedy += ", set `migrate_aws_auth: true`, or move to API_AND_CONFIG_MAP first and see which entries EKS makes";
    } else if !users.is_empty() {
        let principals = have.access.principals.require(Need::Access(access::Need::Principals))?;
        users.retain(|it| !principals.iter().any(|principal| same_identity(principal, &it.used)));
    }
    if users.is_empty() {
        return Ok(());
    }
    let users = uses::naming(users);
    Err(Error::refused(format!(
        "in `authentication_mode: API` no access entry would let in {users}; {remedy}"
    ))
    .into())
}
