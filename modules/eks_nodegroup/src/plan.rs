//! Decides whether a node group must be replaced, and otherwise which updates it needs.

use std::collections::BTreeSet;

use converge_common::text::count;
use converge_common::{Error, Kind, Timeout};
use converge_eks::child::{Child, FixedChanges};

use crate::group::{Cx, Plan, Planned};
use crate::settings::{CUSTOM, RemoteAccess, Settings};
use crate::update::{Call, Update};
use crate::{config, launch, roll};

pub fn needs_replacement(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<bool> {
    let remedy = "`replace: true` replaces it, with all its nodes";
    let (have, wanted) = (&live.settings, &cx.spec.settings);
    let rests_on_template =
        wanted.names_launch_settings() || (have.has_own_ami() && wanted.ami_type.is_some());
    let running = if rests_on_template { launch::running(cx, have)? } else { None };
    let mut fixed = if running.is_some() || wanted.launch_settings.is_some() {
        // A template of ours holds the disk and the key, and knows the type of an AMI that EKS calls CUSTOM.
        let ami_type = running.as_ref().map(|it| it.launch.ami_type.clone()).or(have.ami_type.clone());
        let named = wanted.ami_type.clone().filter(|it| it != CUSTOM || !have.has_own_ami());
        let wanted = Settings { ami_type: named, disk_size: None, remote_access: None, ..wanted.clone() };
        fixed_changes(&Settings { ami_type, ..have.clone() }, &wanted)
    } else {
        fixed_changes(have, wanted)
    };
    if launch::is_lost(cx, have) {
        let cause = "its launch template has been deleted, so it cannot roll; state all of its `launch_settings`, with \
                     `replace: true`";
        if wanted.launch_settings.is_some() && cx.spec.replace.is_none() {
            return Err(Error::new(Kind::NotFound, cause).into());
        } else if wanted.launch_settings.is_none() && wanted.launch_template.is_none() {
            plan.warn(cause);
            plan.unconverged = true;
        }
    }
    match (&wanted.launch_settings, running) {
        (Some(wanted), Some(running)) => running.add_fixed_changes(wanted, &mut fixed),
        (Some(wanted), None) => fixed.add("launch_settings", (), wanted),
        (None, _) => {}
    }
    Ok(fixed.need_replacement(&live.lifecycle, cx.spec.replace.is_some(), remedy, &mut plan.diff)?)
}

pub fn has_fixed_settings(have: &Settings, wanted: &Settings) -> bool {
    fixed_changes(have, wanted).is_empty()
}

fn fixed_changes(have: &Settings, wanted: &Settings) -> FixedChanges {
    let set = |items: &Option<Vec<String>>| items.clone().map(BTreeSet::from_iter);
    let mut fixed = FixedChanges::default();
    fixed.compare("node_role", &have.node_role, &wanted.node_role);
    fixed.compare("subnets", &have.subnets, &wanted.subnets);
    if let Some(template) = wanted.launch_template.as_ref().filter(|template| !have.uses(template)) {
        fixed.add("launch_template", &have.launch_template, template);
    }
    fixed.compare("instance_types", &set(&have.instance_types), &set(&wanted.instance_types));
    // A value that is newer than the SDK is still in the letter case that the user wrote.
    let lower = |text: &Option<String>| text.as_deref().map(str::to_lowercase);
    for (name, have, wanted) in [
        ("ami_type", &have.ami_type, &wanted.ami_type),
        ("capacity_type", &have.capacity_type, &wanted.capacity_type),
    ] {
        if wanted.is_some() && lower(have) != lower(wanted) {
            fixed.add(name, have, wanted);
        }
    }
    fixed.compare("disk_size", &have.disk_size, &wanted.disk_size);
    if let Some(access) = &wanted.remote_access {
        let old = have.remote_access.clone().unwrap_or_default();
        let meaning = |access: &RemoteAccess| (access.ec2_ssh_key.clone(), set(&access.source_sg));
        let new = access.over(&old);
        if meaning(&new) != meaning(&old) {
            fixed.add("remote_access", &have.remote_access, new);
        }
    }
    fixed
}

/// The settings go first, so that the roll runs under the new update limit. A DEGRADED group gets
/// them too, since an update is often the cure.
pub fn updates(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<Vec<Update>> {
    let have = &live.settings;
    let (config, roll) = (config::plan(cx, have, &mut plan.diff)?, roll::plan(cx, have, plan)?);
    let mut nodes = have.nodes();
    if let Some((Call::Configure(change), _)) = &config {
        config::record_costs(change, have, &mut plan.diff);
        nodes = change.scaling.and_then(|sizes| sizes.desired_size).map_or(nodes, i32::unsigned_abs);
    }
    if roll.is_some() {
        plan.diff.cost(format!("rolls {}", count(nodes as usize, "node")));
        if cx.spec.options.force {
            plan.diff.cost("overrides pod disruption budgets");
        }
    }
    let degraded = live.lifecycle.is_degraded();
    let update =
        |(call, about), timeout| Update { group: cx.spec.name.clone(), about, call, degraded, timeout };
    let updates =
        [config.map(|it| update(it, Timeout::Update)), roll.map(|it| update(it, Timeout::Roll(nodes)))];
    Ok(updates.into_iter().flatten().collect())
}
