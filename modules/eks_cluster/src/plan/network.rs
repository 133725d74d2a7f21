//! Plans the control plane's subnets and security groups, which need lookups in EC2.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::{list, quote};
use converge_common::{Error, Kind};
use converge_eks::cluster::VpcConfig;
use converge_eks::names::Unordered;

use super::types::{Plan, Planned};
use crate::observed::{Need, Observed};
use crate::spec::Spec;
use crate::write::Update;

/// Foresees what EKS would say of a new cluster's subnets.
pub(super) fn check_new_subnets(ids: &[String], have: &Observed, plan: &mut Plan) -> Planned<()> {
    let Some(found) = have.subnets.if_permitted(Need::Subnets, "ec2", "`subnets`", &mut plan.warnings)?
    else {
        return Ok(());
    };
    let missing: Vec<_> = ids.iter().filter(|id| !found.iter().any(|subnet| subnet.id == **id)).collect();
    let vpcs: BTreeSet<_> = found.iter().map(|subnet| &subnet.vpc).collect();
    let zones: BTreeSet<_> = found.iter().map(|subnet| &subnet.zone).collect();
    if vpcs.len() > 1 {
        return Err(Error::refused(format!("`subnets` must be in one VPC, and are in {}", list(vpcs))).into());
    }
    if zones.len() + missing.len() < 2 {
        let zone = zones.first().map_or("one", |zone| zone.as_str());
        return Err(Error::refused(format!(
            "`subnets` must be in at least two zones, and are all in {zone}"
        ))
        .into());
    }
    // EC2 can be slow to show a subnet that an earlier task has just made, so EKS has the last word.
    if !missing.is_empty() {
        plan.warn(format!("`subnets` lists {}, which EC2 does not have yet", list(missing)));
    }
    Ok(())
}

pub(super) fn subnets(
    spec: &Spec,
    vpc: &VpcConfig,
    have: &Observed,
    plan: &mut Plan,
) -> Planned<Option<Update>> {
    let Some(subnets) = &spec.subnets else { return Ok(None) };
    let wanted = subnets.to_set();
    if plan.diff.manage("subnets", &vpc.subnet_ids, Some(&wanted)).is_none() {
        return Ok(None);
    }
    if let Some(known) =
        have.subnets.if_permitted(Need::Subnets, "ec2", "the new `subnets`", &mut plan.warnings)?
    {
        let find = |id: &String| known.iter().find(|subnet| subnet.id == *id);
        let places = |ids: &BTreeSet<String>| -> Option<BTreeSet<String>> {
            ids.iter().map(|id| find(id).map(|subnet| format!("{} of {}", subnet.zone, subnet.vpc))).collect()
        };
        match (places(&vpc.subnet_ids), places(&wanted)) {
            (_, None) => {
                let unknown = list(wanted.iter().filter(|id| find(id).is_none()));
                plan.missing = Some(Error::new(
                    Kind::NotFound,
                    format!("`subnets` lists {unknown}, which EC2 does not have"),
                ));
            }
            (Some(have), Some(places)) if have != places => {
                let remedy = format!("they must be in exactly {}, and are in {}", list(have), list(places));
                return Err(Error::immutable("subnets", &vpc.subnet_ids, &wanted, &remedy).into());
            }
            _ => {}
        }
    }
    Ok(Some(Update::Subnets(subnets.clone())))
}

/// The wanted security groups as ids. One that is not found keeps its name, and is noted as missing.
pub(super) fn group_ids(spec: &Spec, have: &Observed, plan: &mut Plan) -> Planned<Option<Unordered<String>>> {
    let names = spec.group_names();
    if names.is_empty() {
        return Ok(spec.groups.clone());
    }
    if have.vpc().is_none() {
        have.subnets.require(Need::Subnets)?;
    }
    let ids = match have.vpc() {
        Some(vpc) => have.group_ids.require(Need::GroupIds { vpc: vpc.clone() })?,
        None => &BTreeMap::new(),
    };
    let unknown: Vec<_> = names.into_iter().filter(|name| !ids.contains_key(*name)).map(quote).collect();
    if !unknown.is_empty() {
        let names = list(unknown);
        let cause = match have.vpc() {
            Some(vpc) => format!("`security_groups` names {names}, which {vpc} does not have"),
            None => {
                format!("`security_groups` names {names}, but none of `subnets` exists to tell the VPC by")
            }
        };
        plan.missing = Some(Error::new(Kind::NotFound, cause));
    }
    let id = |group: &String| ids.get(group).unwrap_or(group).clone();
    Ok(spec.groups.as_ref().map(|groups| Unordered::new(groups.iter().map(id))))
}
