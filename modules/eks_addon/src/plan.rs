//! Decides whether an add-on needs an update or a new installation.

use std::collections::BTreeSet;

use converge_common::{Diff, Error};
use converge_eks::child::{Child, ChildSpec, Need::Own, Planned};
use converge_eks::{Issue, Status};
use serde_json::{Value, json};

use crate::associations::{Association, Listed};
use crate::catalogue::rank;
use crate::masking::{mark_changed_secrets, masked};
use crate::settings::{Addon, Conflicts, Cx, Need, Plan, Settings, Update};
use crate::version::{catalogue_if_permitted, is_installed_again, resolve, steps_between};

pub fn manages_settings(spec: &ChildSpec<Addon>) -> bool {
    spec.settings != Settings::default() || spec.options.purge_role
}

/// What the add-on is to have: the arguments, over what it has.
fn merged(cx: &Cx<'_>, wanted: &Settings, have: &Settings) -> Settings {
    let mut settings = wanted.over(have);
    settings.service_account_role_arn.take_if(|_| cx.spec.options.purge_role);
    settings
}

/// Adds the managed settings that differ to `diff`, and says whether there are any. Associations and
/// the namespace are compared apart.
fn differs(cx: &Cx<'_>, have: &Settings, wanted: &Settings, diff: &mut Diff) -> bool {
    let meaning = |it: &Settings| it.configuration.as_ref().map_or(json!({}), |it| it.meaning.clone());
    let (old, new) = (Settings::default().over(have), merged(cx, wanted, have));
    let (old_role, new_role) = (&old.service_account_role_arn, &new.service_account_role_arn);
    let changes = [
        diff.manage("version", &old.version, Some(&new.version)).is_some(),
        configuration_differs(&meaning(&old), &meaning(&new), diff),
        diff.manage("service_account_role_arn", old_role, Some(new_role)).is_some(),
    ];
    changes.contains(&true)
}

fn configuration_differs(old: &Value, new: &Value, diff: &mut Diff) -> bool {
    if old == new {
        return false;
    }
    let (before, mut after) = (masked(old), masked(new));
    if mark_changed_secrets((old, new), &before, &mut after) {
        diff.cost("changes a secret in its configuration");
    }
    diff.before.insert("configuration".to_owned(), before);
    diff.after.insert("configuration".to_owned(), after);
    true
}

/// The associations that the task asks for, if the add-on owns others.
fn new_associations(
    cx: &Cx<'_>,
    have: &Settings,
    plan: &mut Plan,
) -> Planned<Addon, Option<BTreeSet<Association>>> {
    let Some(wanted) = &cx.spec.settings.pod_identity_associations else { return Ok(None) };
    let (arns, none) = (have.association_arns.clone(), BTreeSet::new());
    let owned =
        if arns.is_empty() { &none } else { cx.have.facts.owned.require(Own(Need::Owned { arns }))? };
    let stays = |old: &Association| wanted.iter().any(|it| it.service_account == old.service_account);
    for dropped in owned.iter().filter(|old| !stays(old)) {
        plan.diff
            .cost(format!("takes its role from the pods of service account {}", dropped.service_account));
    }
    Ok(plan.diff.manage("pod_identity_associations", owned, Some(wanted)).cloned())
}

/// The namespace of an add-on with these settings, if it can be known.
fn namespace(cx: &Cx<'_>, settings: &Settings, plan: &mut Plan) -> Planned<Addon, Option<String>> {
    match settings.namespace() {
        Some(namespace) => Ok(Some(namespace.to_owned())),
        None => {
            Ok(catalogue_if_permitted(cx, plan)?.and_then(|catalogue| catalogue.default_namespace.clone()))
        }
    }
}

/// An add-on cannot take over an association that exists. EKS's refusal reads like a passing conflict,
/// and would be retried in vain.
fn check_accounts_are_free(cx: &Cx<'_>, new: &Settings, plan: &mut Plan) -> Planned<Addon, ()> {
    let Some(wanted) = new.pod_identity_associations.as_ref().filter(|all| !all.is_empty()) else {
        return Ok(());
    };
    let Some(namespace) = namespace(cx, new, plan)? else { return Ok(()) };
    let check = "associations in the way";
    let listed = match is_installed_again(cx) {
        true => Some(cx.have.facts.listed.require(Own(Need::Listed))?),
        false => cx.have.facts.listed.if_permitted(Own(Need::Listed), "eks", check, &mut plan.warnings)?,
    };
    // Any incarnation counts as the owner, since another run may have just created the add-on.
    let own = format!(":addon/{}/{}/", cx.spec.cluster, cx.spec.name);
    let taken = listed.into_iter().flatten().find(|other| {
        other.namespace == namespace
            && wanted.iter().any(|it| it.service_account == other.service_account)
            && !other.owner_arn.as_ref().is_some_and(|owner| owner.contains(&own))
    });
    // It is `missing` and no outright failure, since in check mode an earlier task may remove it.
    if let Some(Listed { service_account, .. }) = taken {
        plan.missing = Some(Error::refused(format!(
            "{namespace}/{service_account} has a pod identity association that the add-on cannot take over; \
             remove it with eks_pod_identity_association and `state: absent`"
        )));
    }
    Ok(())
}

/// CREATE_FAILED does not heal. Deleting with `preserve` touches nothing that runs in the cluster,
/// so it needs no consent, but it is worth doing only if the next try differs from the last.
pub fn needs_replacement(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<Addon, bool> {
    let (lifecycle, have) = (&live.lifecycle, &live.settings);
    if lifecycle.status != Status::CreateFailed {
        return Ok(false);
    }
    if !have.association_arns.is_empty() {
        // `preserve` keeps them too, and the new add-on could not take them over.
        let remedy =
            "it owns pod identity associations; remove it with `state: absent`, then create it again";
        return Err(lifecycle.failure("it", remedy).into());
    }
    let wanted = resolve(cx, Some(have), &mut Plan::default())?;
    let clashed = lifecycle.health.issues.iter().any(|issue| issue.code == "ConfigurationConflict");
    let reasons = [
        clashed && cx.spec.options.conflicts.is_some_and(Conflicts::takes_over),
        differs(cx, have, &wanted, &mut plan.diff),
        new_associations(cx, have, plan)?.is_some(),
        plan.diff
            .manage("namespace_config", &have.namespace_config, Some(&wanted.over(have).namespace_config))
            .is_some(),
    ];
    if !reasons.contains(&true) {
        let remedy = match clashed {
            true => "`resolve_conflicts: OVERWRITE` takes over the copy that is in the cluster",
            false => "remove it with `state: absent` and `preserve: true`, then create it again",
        };
        return Err(lifecycle.failure("it", remedy).into());
    }
    plan.warn(format!("an earlier creation failed: {}", Issue::join(&lifecycle.health.issues)));
    Ok(true)
}

pub fn new_settings(cx: &Cx<'_>, old: Option<&Settings>, plan: &mut Plan) -> Planned<Addon, Settings> {
    let wanted = resolve(cx, old, plan)?;
    let mut new = merged(cx, &wanted, old.unwrap_or(&Settings::default()));
    new.pod_identity_associations.take_if(|all| all.is_empty());
    check_accounts_are_free(cx, &new, plan)?;
    if cx.spec.options.conflicts.is_some_and(Conflicts::takes_over) {
        plan.diff.cost("overwrites any copy that is in the cluster");
    }
    Ok(new)
}

pub fn updates(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<Addon, Vec<Update>> {
    let (lifecycle, have) = (&live.lifecycle, &live.settings);
    if let Some(wanted) = cx.spec.settings.namespace() {
        let present = namespace(cx, have, plan)?;
        if present.as_deref() != Some(wanted) {
            let remedy = "remove the add-on with `state: absent`, then create it again";
            return Err(Error::immutable("namespace_config.namespace", present, wanted, remedy).into());
        }
    }
    let wanted = resolve(cx, Some(have), plan)?;
    // Only an update that succeeds clears UPDATE_FAILED, even if it asks for what EKS shows already.
    let says_how = manages_settings(cx.spec) || cx.spec.options.conflicts.is_some();
    match lifecycle.status {
        Status::UpdateFailed if says_how => {
            plan.diff.add("status", lifecycle.status.to_string(), "ACTIVE");
            plan.implies_wait = true;
        }
        Status::UpdateFailed => {
            return Err(lifecycle
                .failure("it", "give `version` or `resolve_conflicts` to update it again")
                .into());
        }
        _ if lifecycle.has_failed() => {
            return Err(lifecycle.failure("it", "remove it with `state: absent`").into());
        }
        _ => {}
    }
    let new = Settings {
        pod_identity_associations: new_associations(cx, have, plan)?,
        ..merged(cx, &wanted, have)
    };
    let is_needed = differs(cx, have, &wanted, &mut plan.diff) || new.pod_identity_associations.is_some();
    if !is_needed && !lifecycle.has_failed() {
        return Ok(Vec::new());
    }
    check_accounts_are_free(cx, &new, plan)?;
    check_update_can_end(cx, live, &new, plan);
    record_costs(cx, have, &new, &mut plan.diff);

    let update = |target, settings| Update { name: cx.spec.name.clone(), target, settings };
    let mut updates = Vec::new();
    if let (Some(from), Some(to)) = (&have.version, &wanted.version) {
        let goes_back = rank(to) < rank(from);
        if goes_back {
            plan.warn(format!("{} goes back from {from} to {to}", cx.spec.resource()));
        }
        // A step runs with the settings of the older end, since the newer may have keys that it lacks.
        let older = if goes_back { new.clone() } else { Settings::default().over(have) };
        for step in steps_between(cx, from, to)? {
            updates.push(update(Some(step.clone()), Settings { version: Some(step), ..older.clone() }));
        }
    }
    updates.push(update(wanted.version, new));
    Ok(updates)
}

/// With no nodes, EKS leaves the update of an add-on such as CoreDNS in progress. Moving its pods to
/// Fargate is the one update that cures that.
fn check_update_can_end(cx: &Cx<'_>, live: &Child<Settings>, new: &Settings, plan: &mut Plan) {
    let compute =
        |it: &Settings| it.configuration.as_ref().map_or(Value::Null, |it| it.meaning["computeType"].clone());
    let is_stuck = live.lifecycle.is_degraded() && live.lifecycle.lacks_nodes();
    if is_stuck && cx.spec.options.waits && compute(&live.settings) == compute(new) {
        // In check mode, an earlier task may add the nodes.
        plan.missing.get_or_insert(Error::refused(
            "the cluster has no nodes for its pods, so its update would never end; add nodes first, or leave `wait` off",
        ));
    }
}

fn record_costs(cx: &Cx<'_>, have: &Settings, new: &Settings, diff: &mut Diff) {
    if cx.spec.options.conflicts == Some(Conflicts::Overwrite) {
        diff.cost("overwrites edits made in the cluster");
    }
    if new.service_account_role_arn.is_none()
        && Settings::default().over(have).service_account_role_arn.is_some()
    {
        diff.cost("takes its role from its pods");
    }
}
