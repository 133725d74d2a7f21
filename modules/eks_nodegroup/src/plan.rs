//! Decides whether a node group must be replaced, and otherwise which updates it needs.

use std::collections::BTreeSet;

use converge_eks::child::{Child, FixedChanges};

use crate::group::{Cx, Plan, Planned};
use crate::settings::{RemoteAccess, Settings};
use crate::update::Update;
use crate::{config, roll};

pub fn needs_replacement(cx: &Cx<'_>, live: &Child<Settings>, plan: &mut Plan) -> Planned<bool> {
    let remedy = "`replace: true` deletes it, with all its nodes, and creates it again";
    let fixed = fixed_changes(&live.settings, &cx.spec.settings);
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
    let calls = [config::plan(cx, &live.settings, &mut plan.diff)?, roll::plan(cx, &live.settings, plan)?];
    let degraded = live.lifecycle.is_degraded();
    let update = |(call, about)| Update { group: cx.spec.name.clone(), about, call, degraded };
    Ok(calls.into_iter().flatten().map(update).collect())
}
