//! Decides whether a profile must be replaced, and what a new one is created with.

use converge_common::Error;
use converge_common::text::list;
use converge_eks::child::{self, Child, Context, PlanOf, Planned, ReplaceStrategy};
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
    let remedy = "`replace: true` replaces it, which restarts its pods";
    Ok(fixed.need_replacement(&live.lifecycle, cx.spec.replace.is_some(), remedy, &mut plan.diff)?)
}

pub fn new_settings(
    cx: &Context<'_, Profile>,
    old: Option<&Settings>,
    plan: &mut PlanOf<Profile>,
) -> Planned<Profile, Settings> {
    let wanted = &cx.spec.settings;
    let subnets = wanted.subnets.clone().or_else(|| old?.subnets.clone());
    let new = Settings { subnets, ..wanted.clone() };
    if let Some(cluster) = cx.cluster()? {
        if new.role_arn.as_deref().and_then(account) != account(&cluster.arn) {
            return Err(Error::refused("`role_arn` is not in the cluster's account").into());
        }
        if let (Some(subnets), Some(vpc)) = (&new.subnets, &cluster.resources_vpc_config.vpc_id) {
            check_subnets(cx, subnets, vpc, plan)?;
        }
    }
    let Some(old) = old else { return Ok(new) };
    if cx.spec.name == "eks" && cx.spec.replace == Some(ReplaceStrategy::StandIn) {
        let cause = "its stand-in's name would start with eks-, which EKS reserves; use `replace_strategy: delete_first`";
        return Err(Error::refused(cause).into());
    }
    let (had, kept) = (old.namespaces(), new.namespaces());
    if !had.is_subset(&kept) {
        plan.diff.cost(format!("drops the selectors for {}", list(had.difference(&kept))));
    }
    let narrowed: Vec<_> =
        had.intersection(&kept).filter(|namespace| selects_fewer(old, &new, namespace)).collect();
    if !narrowed.is_empty() {
        plan.diff.cost(format!("no longer selects some pods in {}", list(narrowed)));
    }
    Ok(new)
}

/// Whether `old` has a selector for `namespace` that no selector of `new` takes over with the same labels or fewer.
fn selects_fewer(old: &Settings, new: &Settings, namespace: &str) -> bool {
    let [old, new] = [old, new].map(|it| it.selectors.as_deref().unwrap_or_default());
    old.iter().filter(|had| had.namespace == namespace).any(|had| {
        !new.iter().any(|kept| {
            kept.namespace == namespace
                && kept.labels.iter().all(|(key, value)| had.labels.get(key) == Some(value))
        })
    })
}

fn check_subnets(
    cx: &Context<'_, Profile>,
    ids: &[String],
    vpc: &str,
    plan: &mut PlanOf<Profile>,
) -> Planned<Profile, ()> {
    let facts = &cx.have.facts;
    let found = cx.fact_for_check(
        &facts.subnets,
        Need::Subnets(ids.to_vec()),
        ("ec2", "whether `subnets` exist"),
        plan,
    )?;
    if let Some(missing) = found.and_then(|found| ec2::not_in_vpc(ids, found, vpc)) {
        let error = Error::refused(format!("EKS would refuse `subnets`: {missing}"));
        if found.is_some_and(|found| found.iter().any(|subnet| subnet.vpc != vpc)) {
            return Err(error.into());
        }
        // In check mode, an earlier task may still make it.
        plan.missing = Some(error);
        return Ok(());
    }
    let need = Need::PublicSubnets { vpc: vpc.to_owned(), ids: ids.to_vec() };
    match cx.fact_for_check(&facts.public_subnets, need, ("ec2", "whether `subnets` are private"), plan)? {
        Some(public) if !public.is_empty() => {
            Err(Error::refused(format!("Fargate takes only private `subnets`, unlike {}", list(public)))
                .into())
        }
        _ => Ok(()),
    }
}
