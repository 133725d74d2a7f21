//! The checks of a new group. They let check mode fail as the real run would, and they keep a
//! replacement from learning of EKS's refusal only once the old group is gone.

use aws_sdk_eks::types::{AmiTypes, CapacityTypes};
use converge_common::text::{list, quote};
use converge_common::{Error, Kind, Result};
use converge_eks::ec2;
use converge_eks::names::account;

use crate::facts::{Need, TemplateVersion};
use crate::group::{Cx, Plan, Planned};
use crate::policies::WarmPool;
use crate::releases;
use crate::settings::Settings;

const MOST_INSTANCE_TYPES: usize = 20;
const RESERVED_LABELS: [&str; 3] = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"];

pub fn check(
    cx: &Cx<'_>,
    new: &Settings,
    old: Option<&Settings>,
    template: Option<&TemplateVersion>,
    plan: &mut Plan,
) -> Planned<()> {
    check_values(new, old)?;
    check_labels(new, old)?;
    let cluster = cx.cluster()?;
    if cluster.is_some_and(|cluster| new.node_role.as_deref().and_then(account) != account(&cluster.arn)) {
        return Err(Error::refused("`node_role` is not in the cluster's account").into());
    }
    check_machines(cx, new, template, plan)?;

    let facts = &cx.have.facts;
    if let Some(vpc) = cluster.and_then(|cluster| cluster.resources_vpc_config.vpc_id.as_ref()) {
        let ids: Vec<String> = new.subnets.iter().flatten().cloned().collect();
        let found = cx.fact_for_check(
            &facts.subnets,
            Need::Subnets(ids.clone()),
            ("ec2", "whether `subnets` exist"),
            plan,
        )?;
        if let Some(cause) = found.and_then(|found| ec2::not_in_vpc(&ids, found, vpc)) {
            let error = Error::new(Kind::NotFound, cause);
            // An earlier task may still make a subnet, but cannot move one to another VPC.
            if found.is_some_and(|found| found.iter().any(|subnet| subnet.vpc != *vpc)) {
                return Err(error.into());
            }
            plan.missing.get_or_insert(error);
        }
    }
    let access = new.remote_access.clone().unwrap_or_default();
    let groups = access.source_sg.filter(|groups| !groups.is_empty());
    let lookups = [
        (&facts.key_pair, access.ec2_ssh_key.map(Need::KeyPair), "the SSH key"),
        (&facts.security_groups, groups.map(Need::SecurityGroups), "the SSH security groups"),
    ];
    for (fact, need, what) in lookups {
        if let Some(need) = need
            && let Some(answer) = cx.fact_for_check(fact, need, ("ec2", what), plan)?
        {
            unless_missing(answer, plan);
        }
    }
    Ok(())
}

/// Checks that the instance types exist and can run the AMI. Where a task omits either, EKS chooses x86.
pub fn check_machines(
    cx: &Cx<'_>,
    new: &Settings,
    template: Option<&TemplateVersion>,
    plan: &mut Plan,
) -> Planned<()> {
    // A template that could not be read may set anything.
    let is_left_to_eks = |sets: fn(&TemplateVersion) -> bool| {
        new.launch_template.is_none() || template.is_some_and(|it| !sets(it))
    };
    let ami_type =
        new.ami_type.as_deref().or(is_left_to_eks(|it| it.sets_image).then_some("EKS's default x86 AMI"));
    match &new.instance_types {
        Some(types) => {
            let (fact, need) = (&cx.have.facts.instance_types, Need::InstanceTypes(types.clone()));
            // No earlier task can make an instance type, so one that is missing fails check mode too.
            if let Some(answer) = cx.fact_for_check(fact, need, ("ec2", "`instance_types`"), plan)? {
                check_architecture(answer.as_ref().map_err(Error::clone)?, ami_type)?;
            }
        }
        None if is_left_to_eks(|it| it.sets_instance_type) => {
            check_architecture(&[["EKS's default, t3.medium,".to_owned(), "x86_64".to_owned()]], ami_type)?;
        }
        None => {}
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

/// Whether `value`, which is none of the `known` ones, is a slip of one. EKS keeps adding values, and
/// a new one differs from the others by a word or only in its numbers.
fn is_slip(value: &str, known: &[&str]) -> bool {
    let letters = |text: &str| text.to_uppercase().replace(|letter: char| letter.is_ascii_digit(), "");
    let is_cut_short = |known: &&str| known.to_uppercase().starts_with(&value.to_uppercase());
    let is_near = |known: &&str| {
        value.len() < 100 && strsim::damerau_levenshtein(&known.to_uppercase(), &value.to_uppercase()) <= 2
    };
    known.iter().any(is_cut_short)
        || (known.iter().any(is_near) && known.iter().all(|known| letters(known) != letters(value)))
}

fn check_values(new: &Settings, old: Option<&Settings>) -> Result<()> {
    let kinds = [
        ("ami_type", &new.ami_type, old.map(|old| &old.ami_type), AmiTypes::values()),
        ("capacity_type", &new.capacity_type, old.map(|old| &old.capacity_type), CapacityTypes::values()),
    ];
    for (name, new, old, known) in kinds {
        let Some(new) = new.as_deref().filter(|new| !known.contains(new)) else { continue };
        let advice = match old {
            Some(Some(old)) if old.eq_ignore_ascii_case(new) => continue,
            Some(_) => "if it is right, delete the group with `state: absent` first".to_owned(),
            None if is_slip(new, known) => format!("the known ones are {}", list(known)),
            None => continue,
        };
        let new = quote(new);
        return Err(Error::refused(format!(
            "`{name}` {new} is unknown to this release and may be a typo; {advice}"
        )));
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
    let release = new
        .release_version
        .as_deref()
        .filter(|_| old.is_none_or(|old| new.release_version != old.release_version));
    release.map_or(Ok(()), releases::check_form)
}

/// Only labels that the old group lacks are judged, since EKS has accepted the others.
fn check_labels(new: &Settings, old: Option<&Settings>) -> Result<()> {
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
        if !is_valid && old.and_then(|old| old.labels.as_ref()?.get(key)) != Some(value) {
            return Err(Error::refused(format!(
                "EKS would refuse the label {} in `labels`: it needs a value, Kubernetes' syntax, and a key that \
                 is not under kubernetes.io/, k8s.io/ or eks.amazonaws.com/",
                quote(key)
            )));
        }
    }
    Ok(())
}
