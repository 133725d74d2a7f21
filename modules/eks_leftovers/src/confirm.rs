//! The reads straight before a write. Each asks only about what the write rests on, so that a run's cost
//! grows with what it deletes, and not with that times the size of the VPC.

use converge_common::{Result, Retry};
use converge_eks::FAN_OUT;
use futures_util::future::{try_join, try_join3};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::inventory::{Holder, Inventory, Kind, Target};
use crate::ownership;
use crate::params::Spec;
use crate::read::Reader;
use crate::write::{Removal, revocations};

/// Whether the leftover is still the cluster's alone, and still free to go.
pub async fn is_still_due(reader: Reader<'_>, spec: &Spec, write: &Removal) -> Result<bool> {
    let (cluster, target) = (&spec.cluster, write.target());
    let is_ours = async || Ok(ownership::by_tags(cluster, &reader.tags_of(target).await?).is_cluster());
    Ok(match target.kind {
        Kind::Instance => {
            let found = reader.instances(Some(("instance-id", &target.id))).await?;
            let mut found = found.iter().filter(|one| one.target == *target && !one.is_shutting_down);
            found.any(|instance| ownership::of_instance(cluster, instance).is_cluster())
        }
        Kind::LoadBalancer if target.is_classic() => {
            let (is_ours, found) = try_join(is_ours(), reader.classic_balancers(Some(&target.id))).await?;
            is_ours && found.iter().any(|balancer| balancer.target == *target)
        }
        // AWS itself refuses to delete one that has become protected or used.
        Kind::LoadBalancer | Kind::TargetGroup => is_ours().await?,
        Kind::NetworkInterface => is_interface_due(reader, cluster, target).await?,
        Kind::SecurityGroup => is_group_due(reader, spec, write).await?,
    })
}

async fn is_interface_due(reader: Reader<'_>, cluster: &str, target: &Target) -> Result<bool> {
    let found = reader.interfaces(Some(("network-interface-id", &target.id))).await?;
    let Some(interface) = found.iter().find(|one| one.target == *target && one.holder == Holder::Nothing)
    else {
        return Ok(false);
    };
    // The plan has seen whose node it was made for, and that does not change.
    let mut all = Inventory::default();
    if !interface.groups.is_empty() && !ownership::by_tags(cluster, &interface.tags).is_cluster() {
        all.groups = reader.groups_with_ids(&interface.groups).await?;
    }
    Ok(ownership::of_interface(cluster, interface, &all).is_cluster())
}

async fn is_group_due(reader: Reader<'_>, spec: &Spec, write: &Removal) -> Result<bool> {
    let target = write.target();
    let ids = std::slice::from_ref(&target.id);
    let is_unhindered = async {
        // A revocation names its rules, and EC2 refuses it if they are gone.
        if write.deleted().is_none() {
            return Ok(reader.associations_of(ids).await?.is_empty());
        }
        let naming = |egress| reader.groups_naming(&target.id, egress, None);
        let (by_ingress, by_egress) = try_join(naming(false), naming(true)).await?;
        Ok(revocations(target, by_ingress.iter().chain(&by_egress)).is_empty())
    };
    let (groups, users, is_unhindered) =
        try_join3(reader.groups_with_ids(ids), reader.uses_of(ids), is_unhindered).await?;
    let is_ours = groups.iter().any(|group| group.target == *target && spec.owner_of(group).is_cluster());
    Ok(is_ours && users.is_empty() && is_unhindered)
}

/// Rules are revoked only so that their group can go. So before the first is, EC2 is asked whether IAM
/// allows the other revocations and the delete.
pub async fn check_the_rest_is_allowed(
    reader: Reader<'_>,
    spec: &Spec,
    write: &Removal,
    all: &Inventory,
) -> Result<()> {
    let group = write.target();
    if write.deleted().is_some() {
        return Ok(());
    }
    // The cluster's groups go in the order of their ids, and an earlier one has likely taken its rules with it.
    let holders = all.groups.iter().filter(|holder| {
        matches!(write, Removal::Revoke { holder: id, .. } if holder.target.id >= *id)
            || holder.target.id > group.id
            || !spec.owner_of(holder).is_cluster()
    });
    let mut due = revocations(group, holders).into_iter();
    if due.next().as_ref() != Some(write) {
        return Ok(());
    }
    let rest = due.chain([Removal::Delete(group.clone())]);
    stream::iter(rest).map(|later| dry_run(reader, later)).buffered(FAN_OUT).try_collect().await
}

async fn dry_run(reader: Reader<'_>, write: Removal) -> Result<()> {
    match reader.aws.read(&write.request().param("DryRun", true)).await {
        // EC2 says yes with the error `DryRunOperation`. Any refusal but a denial is for the real call to meet.
        Err(error) if error.kind != converge_common::Kind::Aws || error.retry != Retry::Never => {
            Err(error.within(&format!("{} stays, with the rules that name it", write.target())))
        }
        _ => Ok(()),
    }
}
