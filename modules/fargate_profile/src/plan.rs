//! Decides whether a profile must be replaced, and what a new one is created with.

use converge_common::Error;
use converge_common::text::list;
use converge_eks::child::{self, Child, Context, Need::Own, PlanOf, Planned};
use converge_eks::ec2;
use converge_eks::names::account;

use crate::settings::{Need, Profile, Settings};

/// Only tags can change in place.
pub fn needs_replacement(
    cx: &Context<'_, Profile>,
    live: &Child<Settings>,
    plan: &mut PlanOf<Profile>,
) -> Planned<Profile, bool> {
    let (have, wanted) = (&live.settings, &cx.spec.settings);
    let mut fixed = child::FixedChanges::default();
    fixed.compare("role_arn", &have.role_arn, &wanted.role_arn);
    fixed.compare("subnets", &have.subnets, &wanted.subnets);
    fixed.compare("selectors", &have.selectors, &wanted.selectors);
    let remedy = "`replace: true` deletes it and creates it again, which stops its pods";
    Ok(fixed.need_replacement(&live.lifecycle, cx.spec.replace.is_some(), remedy, &mut plan.diff)?)
}

pub fn new_settings(
    cx: &Context<'_, Profile>,
    old: Option<&Settings>,
    plan: &mut PlanOf<Profile>,
) -> Planned<Profile, Settings> {
    let wanted = &cx.spec.settings;
    let Some(old) = old else { return Ok(wanted.clone()) };
    if let Some(cluster) = cx.cluster()? {
        if wanted.role_arn.as_deref().and_then(account) != account(&cluster.arn) {
            return Err(Error::refused("`role_arn` is not in the cluster's account").into());
        }
        if let (Some(subnets), Some(vpc)) = (&wanted.subnets, &cluster.resources_vpc_config.vpc_id)
            && wanted.subnets != old.subnets
            && let Some(why) = subnet_problem(cx, subnets, vpc, &mut plan.warnings)?
        {
            return Err(Error::refused(format!("`subnets` would fail its successor: {why}")).into());
        }
    }
    Ok(Settings { subnets: wanted.subnets.clone().or_else(|| old.subnets.clone()), ..wanted.clone() })
}

/// Why EKS would refuse these subnets, if it would.
fn subnet_problem(
    cx: &Context<'_, Profile>,
    ids: &[String],
    vpc: &str,
    warnings: &mut Vec<String>,
) -> Planned<Profile, Option<String>> {
    let facts = &cx.have.facts;
    let found = facts.subnets.if_permitted(Own(Need::Subnets), "ec2", "whether `subnets` exist", warnings)?;
    if let Some(missing) = found.and_then(|found| ec2::not_in_vpc(ids, found, vpc)) {
        return Ok(Some(missing));
    }
    let need = Own(Need::PublicSubnets { vpc: vpc.to_owned() });
    let public = facts.public_subnets.if_permitted(need, "ec2", "whether `subnets` are private", warnings)?;
    let public = public.filter(|public| !public.is_empty());
    Ok(public.map(|public| format!("Fargate takes only private subnets, unlike {}", list(public))))
}
