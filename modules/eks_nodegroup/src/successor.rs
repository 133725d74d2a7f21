//! The checks of a replacement. A plain creation leaves these to EKS, but here its refusal would come
//! only once the old group is gone.

use aws_sdk_eks::types::{AmiTypes, CapacityTypes};
use converge_common::text::quote;
use converge_common::{Error, Kind, Result};
use converge_eks::child::Need::Own;
use converge_eks::ec2;
use converge_eks::names::account;

use crate::facts::Need;
use crate::group::{Cx, Plan, Planned};
use crate::policies::WarmPool;
use crate::releases;
use crate::settings::Settings;

const MOST_INSTANCE_TYPES: usize = 20;
const RESERVED_LABELS: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];

pub fn check(cx: &Cx<'_>, new: &Settings, old: &Settings, plan: &mut Plan) -> Planned<()> {
    check_values(new, old)?;
    check_labels(new, old)?;
    let cluster = cx.cluster()?;
    if cluster.is_some_and(|cluster| new.node_role.as_deref().and_then(account) != account(&cluster.arn)) {
        return Err(Error::refused("`node_role` is not in the cluster's account").into());
    }
    if plan.missing.is_some() {
        return Ok(());
    }

    let facts = &cx.have.facts;
    if let Some(vpc) = cluster.and_then(|cluster| cluster.resources_vpc_config.vpc_id.as_ref()) {
        let ids: Vec<String> = new.subnets.iter().flatten().cloned().collect();
        let need = Own(Need::Subnets(ids.clone()));
        let found = facts.subnets.if_permitted(need, "ec2", "whether `subnets` exist", &mut plan.warnings)?;
        if let Some(cause) = found.and_then(|found| ec2::not_in_vpc(&ids, found, vpc)) {
            plan.missing = Some(Error::new(Kind::NotFound, cause));
        }
    }
    if let Some(types) = &new.instance_types {
        let need = Own(Need::InstanceTypes(types.clone()));
        let answer =
            facts.instance_types.if_permitted(need, "ec2", "`instance_types`", &mut plan.warnings)?;
        if let Some(types) = answer.and_then(|answer| unless_missing(answer, plan)) {
            check_architecture(types, new.ami_type.as_deref())?;
        }
    }
    let access = new.remote_access.clone().unwrap_or_default();
    let lookups = [
        (&facts.key_pair, access.ec2_ssh_key.map(Need::KeyPair), "the SSH key"),
        (&facts.security_groups, access.source_sg.map(Need::SecurityGroups), "the SSH security groups"),
    ];
    for (fact, need, what) in lookups {
        if let Some(need) = need
            && let Some(answer) = fact.if_permitted(Own(need), "ec2", what, &mut plan.warnings)?
        {
            unless_missing(answer, plan);
        }
    }
    Ok(())
}

/// What EC2 has found. If it does not exist, an earlier task may still make it, so the plan is only marked.
pub fn unless_missing<'a, T>(answer: &'a Result<T>, plan: &mut Plan) -> Option<&'a T> {
    if plan.missing.is_none() {
        plan.missing = answer.as_ref().err().cloned();
    }
    answer.as_ref().ok()
}

fn check_architecture(types: &[[String; 2]], ami_type: Option<&str>) -> Result<()> {
    let Some(ami_type) = ami_type.filter(|ami_type| *ami_type != crate::settings::CUSTOM) else {
        return Ok(());
    };
    let suits = |architecture: &str| {
        architecture.is_empty() || architecture.starts_with("arm") == ami_type.contains("ARM")
    };
    match types.iter().find(|[_, architecture]| !suits(architecture)) {
        Some([name, architecture]) => Err(Error::refused(format!(
            "{name} is {architecture} and cannot run {ami_type}, so give both `instance_types` and `ami_type`"
        ))),
        None => Ok(()),
    }
}

fn check_values(new: &Settings, old: &Settings) -> Result<()> {
    let kinds = [
        ("ami_type", &new.ami_type, &old.ami_type, AmiTypes::values()),
        ("capacity_type", &new.capacity_type, &old.capacity_type, CapacityTypes::values()),
    ];
    for (name, new, old, known) in kinds {
        let is_known =
            |new: &str| known.contains(&new) || old.as_ref().is_some_and(|old| old.eq_ignore_ascii_case(new));
        if let Some(new) = new.as_deref().filter(|new| !is_known(new)) {
            return Err(Error::refused(format!(
                "`{name}` {} is unknown to this release and may be a typo; if it is right, delete the group \
                 with `state: absent` first",
                quote(new)
            )));
        }
    }
    if new.instance_types.as_ref().is_some_and(|types| types.len() > MOST_INSTANCE_TYPES) {
        return Err(Error::refused(format!("EKS allows at most {MOST_INSTANCE_TYPES} `instance_types`")));
    }
    if new.ami_type().starts_with("BOTTLEROCKET")
        && new.warm_pool_config.as_ref().is_some_and(WarmPool::excludes_bottlerocket)
    {
        return Err(Error::refused(
            "Bottlerocket's warm pool can neither hibernate nor reuse nodes, so set `pool_state` and \
             `reuse_on_scale_in` in `warm_pool_config`",
        ));
    }
    let release = new.release_version.as_deref().filter(|_| new.release_version != old.release_version);
    release.map_or(Ok(()), releases::check_form)
}

/// Only labels that the old group lacks are judged, since EKS has accepted the others.
fn check_labels(new: &Settings, old: &Settings) -> Result<()> {
    let is_word = |text: &str| {
        let is_alphanumeric = |letter: char| letter.is_ascii_alphanumeric();
        text.starts_with(is_alphanumeric)
            && text.ends_with(is_alphanumeric)
            && text.chars().all(|letter| is_alphanumeric(letter) || "-_.".contains(letter))
    };
    for (key, value) in new.labels.iter().flatten() {
        let is_valid = is_word(value)
            && key.splitn(2, '/').all(is_word)
            && !RESERVED_LABELS.iter().any(|prefix| key.starts_with(prefix));
        if !is_valid && old.labels.as_ref().and_then(|labels| labels.get(key)) != Some(value) {
            return Err(Error::refused(format!(
                "EKS would refuse the label {} in `labels`: it needs a value, Kubernetes' syntax, and a key that \
                 is not under kubernetes.io/, k8s.io/ or eks.amazonaws.com/",
                quote(key)
            )));
        }
    }
    Ok(())
}
