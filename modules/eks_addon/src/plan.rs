//! Decides which version an add-on gets, and whether it needs an update or a new installation.

use converge_common::Diff;
use converge_eks::child::{Child, Context, Need::Own, PlanOf, Planned, Replacement};
use converge_eks::{Issue, Status, cluster};
use serde_json::json;

use crate::catalogue::{Choice, Version, rank};
use crate::settings::{Addon, Conflicts, NeedCatalogue, Settings, Update};

type Cx<'a> = Context<'a, Addon>;
type Plan = PlanOf<Addon>;

/// The arguments with the version that they stand for. `installed` is the one that the add-on has.
fn resolve(cx: &Cx<'_>, installed: Option<&str>, plan: &mut Plan) -> Planned<Addon, Settings> {
    let wanted = &cx.spec.settings;
    let version = wanted.version.as_deref().map(Version::of);
    let exact = version.and_then(Version::exact);
    if installed.is_some() && (version.is_none() || exact == installed) {
        return Ok(wanted.clone());
    }
    let follows_cluster = version.is_some() && exact.is_none();
    let catalogue = match follows_cluster {
        true => Some(cx.have.facts.require(Own(NeedCatalogue))?),
        false => cx.have.facts.if_permitted(
            Own(NeedCatalogue),
            "eks",
            "the add-on's name and version",
            &mut plan.warnings,
        )?,
    };
    let Some(catalogue) = catalogue else { return Ok(wanted.clone()) };

    let cluster = cx.cluster()?;
    let version = match catalogue.choose(&cx.spec.name, version, cluster)? {
        Choice::Offered(chosen)
            if follows_cluster && chosen.as_deref() == installed && installed.is_some() =>
        {
            // What `default` or `latest` means is known only once the cluster is still.
            let steps = plan.steps.len();
            cluster::wait_if_busy(cluster, plan);
            plan.implies_wait |= plan.steps.len() > steps;
            chosen
        }
        Choice::Offered(chosen) => {
            if version.is_some() {
                cx.await_cluster_upgrade(plan)?;
            }
            chosen
        }
        Choice::AfterUpgrade(error) => {
            if !cx.await_cluster_upgrade(plan)? && !cluster.is_some_and(|cluster| cluster.lifecycle.is_busy())
            {
                plan.missing = Some(error);
            }
            exact.map(str::to_owned)
        }
    };
    Ok(Settings { version, ..wanted.clone() })
}

/// Adds the managed settings that differ to `diff`, and says whether there are any.
fn differs(have: &Settings, wanted: &Settings, diff: &mut Diff) -> bool {
    let configuration = have.configuration.as_ref().map_or(json!({}), |have| have.meaning.clone());
    let wanted_configuration = wanted.configuration.as_ref().map(|wanted| &wanted.meaning);
    let (version, role) = (&wanted.version, &wanted.service_account_role_arn);
    let changes = [
        diff.manage("version", &have.version, version.is_some().then_some(version)).is_some(),
        diff.manage("configuration", &configuration, wanted_configuration).is_some(),
        diff.manage(
            "service_account_role_arn",
            &have.service_account_role_arn,
            role.is_some().then_some(role),
        )
        .is_some(),
    ];
    changes.contains(&true)
}

/// CREATE_FAILED does not heal. Deleting with `preserve` touches nothing that runs in the cluster,
/// so it needs no consent, but it is worth doing only if the next try differs from the last.
pub fn replacement(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<Addon, Replacement> {
    let (lifecycle, have) = (&live.lifecycle, &live.settings);
    if lifecycle.status != Status::CreateFailed {
        return Ok(Replacement::NotNeeded);
    }
    let wanted = resolve(cx, have.version.as_deref(), &mut Plan::default())?;
    let clashed = lifecycle.health.issues.iter().any(|issue| issue.code == "ConfigurationConflict");
    let overwrites = clashed && cx.spec.options.conflicts == Some(Conflicts::Overwrite);
    // Its pod identity associations would go with it, and no argument can bring them back.
    let owns_more = !have.pod_identity_associations.is_empty();
    if owns_more || !(differs(have, &wanted, &mut plan.diff) || overwrites) {
        let remedy = match clashed && !owns_more {
            true => "`resolve_conflicts: OVERWRITE` takes over the copy that is in the cluster",
            false => "remove it with `state: absent` and `preserve: true`, then create it again",
        };
        return Err(lifecycle.failure("it", remedy).into());
    }
    plan.warn(format!("an earlier creation failed: {}", Issue::join(&lifecycle.health.issues)));
    Ok(Replacement::Needed)
}

pub fn new_settings(cx: &Cx<'_>, old: Option<&Settings>, plan: &mut Plan) -> Planned<Addon, Settings> {
    let wanted = resolve(cx, old.and_then(|old| old.version.as_deref()), plan)?;
    Ok(old.map_or_else(|| wanted.clone(), |old| wanted.over(old)))
}

pub fn updates(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<Addon, Vec<Update>> {
    let (lifecycle, have) = (&live.lifecycle, &live.settings);
    let wanted = resolve(cx, have.version.as_deref(), plan)?;
    // Only an update that succeeds clears UPDATE_FAILED, even if it asks for what EKS shows already.
    let says_how = cx.spec.settings != Settings::default() || cx.spec.options.conflicts.is_some();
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
    if !differs(have, &wanted, &mut plan.diff) && !lifecycle.has_failed() {
        return Ok(Vec::new());
    }
    if let (Some(from), Some(to)) = (&have.version, &wanted.version)
        && rank(to) < rank(from)
    {
        plan.warn(format!("{} goes back from {from} to {to}", cx.spec.resource()));
    }
    Ok(vec![Update { name: cx.spec.name.clone(), settings: wanted.over(have), target: wanted.version }])
}
