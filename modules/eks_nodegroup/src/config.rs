//! Plans the settings that change without touching a node's image: sizes, policies, labels and taints.

use converge_common::text::count;
use converge_common::{Diff, Result, Timeout};
use converge_eks::child::{CatchUp, ChildWrite};

use crate::group::Cx;
use crate::policies::Policy;
use crate::settings::{Scaling, Settings, Taint};
use crate::update::{Call, ConfigChange, Update};

/// What must change, if anything, and the arguments that differ. The differences are added to `diff`.
pub fn plan(cx: &Cx<'_>, have: &Settings, diff: &mut Diff) -> Result<Option<(Call, Vec<String>)>> {
    let mut wanted = cx.spec.settings.clone();
    wanted.scaling_config.desired_size.take_if(|_| is_autoscalers_turn(cx, have));
    Ok(changes(&wanted, have, diff)?.map(|(change, about)| (Call::Configure(change), about)))
}

/// The update that lets one group of a replacement take over from the other. What the `task` names is its own to set.
pub fn catch_up(task: &Settings, pair: &CatchUp<'_, Settings>) -> Result<Option<Update>> {
    /// The other group's value of a setting, if that is to carry over.
    fn carried<T: PartialEq>(
        pair: &CatchUp<'_, Settings>,
        task: &Settings,
        of: fn(&Settings) -> Option<T>,
    ) -> Option<T> {
        let is_due = pair.since.is_none_or(|since| of(task).is_none() && of(since) != of(pair.other));
        of(pair.other).filter(|_| is_due)
    }
    // EKS leaves out an empty set of labels or taints, and here that has to mean none.
    let filled = |it: &Settings| Settings {
        labels: Some(it.labels.clone().unwrap_or_default()),
        taints: Some(it.taints.clone().unwrap_or_default()),
        ..it.clone()
    };
    let (other, since) = (filled(pair.other), pair.since.map(filled));
    let pair = &CatchUp { other: &other, since: since.as_ref(), ..*pair };

    let sizes = pair.has.scaling_config;
    let is_set_by_task = pair.since.is_some() && task.scaling_config.desired_size.is_some();
    let needed = other.scaling_config.desired_size.filter(|_| !is_set_by_task);
    let mut max_size = carried(pair, task, |it| it.scaling_config.max_size).or(sizes.max_size);
    // The other's bound may have been raised after a kill, while no run was there to see it change.
    if needed > max_size && task.scaling_config.max_size.is_none() {
        max_size = other.scaling_config.max_size;
    }
    let min_size = carried(pair, task, |it| it.scaling_config.min_size).or(sizes.min_size).min(max_size);
    let wanted = Settings {
        scaling_config: Scaling {
            min_size,
            max_size,
            desired_size: sizes.desired_size.max(needed).max(min_size).min(max_size),
        },
        labels: carried(pair, task, |it| it.labels.clone()),
        taints: carried(pair, task, |it| it.taints.clone()),
        update_config: carried(pair, task, |it| it.update_config.clone()),
        node_repair_config: carried(pair, task, |it| it.node_repair_config.clone()),
        warm_pool_config: carried(pair, task, |it| it.warm_pool_config.clone()),
        ..Settings::default()
    };
    Ok(changes(&wanted, pair.has, &mut Diff::default())?.map(|(change, about)| Update {
        group: pair.name.to_owned(),
        about,
        call: Call::Configure(Box::new(ConfigChange { catches_up: true, ..*change })),
        degraded: false,
        timeout: Timeout::Update,
    }))
}

/// Adds to `diff` what `change` does to the nodes and pods of a group that has `have`.
pub fn record_costs(change: &ConfigChange, have: &Settings, diff: &mut Diff) {
    let left = change.scaling.and_then(|sizes| sizes.desired_size).map_or(have.nodes(), i32::unsigned_abs);
    if left < have.nodes() {
        let ended = count((have.nodes() - left) as usize, "node");
        diff.cost(format!("ends {ended} without regard to pod disruption budgets"));
    }
    for taint in change.set_taints.iter().filter(|taint| taint.effect == "NO_EXECUTE") {
        diff.cost(format!("evicts the pods that do not tolerate {}", taint.key));
    }
}

fn changes(
    wanted: &Settings,
    have: &Settings,
    diff: &mut Diff,
) -> Result<Option<(Box<ConfigChange>, Vec<String>)>> {
    let (mut change, mut about) = (ConfigChange::default(), Vec::new());
    let sizes = wanted.scaling_config;
    let (old_sizes, target) = (have.scaling_config, sizes.over(have.scaling_config)?);
    if diff.manage("scaling_config", &old_sizes, Some(&target)).is_some() {
        // Repeating the desired size would undo what an autoscaler has done since it was read.
        let desired_size = target.desired_size.filter(|_| target.desired_size != old_sizes.desired_size);
        change.scaling = Some(Scaling { desired_size, ..target });
        about.push("scaling_config");
    }
    change.update_config = new_policy(&wanted.update_config, &have.update_config, diff, &mut about)?;
    change.node_repair = new_policy(&wanted.node_repair_config, &have.node_repair_config, diff, &mut about)?;
    change.warm_pool = new_policy(&wanted.warm_pool_config, &have.warm_pool_config, diff, &mut about)?;
    let old_labels = have.labels.clone().unwrap_or_default();
    if let Some(labels) = diff.manage("labels", &old_labels, wanted.labels.as_ref()) {
        change.set_labels = labels.clone();
        change.set_labels.retain(|key, value| old_labels.get(key) != Some(value));
        change.remove_labels = old_labels.into_keys().filter(|key| !labels.contains_key(key)).collect();
        about.push("labels");
    }
    let old_taints = have.taints.clone().unwrap_or_default();
    if let Some(taints) = diff.manage("taints", &old_taints, wanted.taints.as_ref()) {
        // A new value is an update, and the taint must not be removed in the same call.
        let stays = |old: &Taint| taints.iter().any(|taint| taint.identity() == old.identity());
        change.set_taints = taints.difference(&old_taints).cloned().collect();
        change.remove_taints = old_taints.into_iter().filter(|old| !stays(old)).collect();
        about.push("taints");
    }
    let about: Vec<String> = about.into_iter().map(str::to_owned).collect();
    Ok((!about.is_empty()).then(|| (Box::new(change), about)))
}

/// The whole policy to send, if the task's members change its effect.
fn new_policy<P: Policy>(
    wanted: &Option<P>,
    have: &Option<P>,
    diff: &mut Diff,
    about: &mut Vec<&'static str>,
) -> Result<Option<P>> {
    let Some(wanted) = wanted else { return Ok(None) };
    let old = have.clone().unwrap_or_default();
    let new = wanted.over(&old)?;
    if new.meaning() == old.meaning() {
        return Ok(None);
    }
    new.check_nothing_is_lost()?;
    diff.add(P::NAME, have, &new);
    about.push(P::NAME);
    Ok(Some(new))
}

/// A run sets the desired size once. If it moves again before the run ends, that is an autoscaler's
/// doing and stands. While the size from before our write still shows, the read may simply lag.
fn is_autoscalers_turn(cx: &Cx<'_>, have: &Settings) -> bool {
    cx.memory.accepted().any(|record| match &record.write {
        ChildWrite::Update(Update { call: Call::Configure(change), .. })
            if change.scaling.is_some_and(|sizes| sizes.desired_size.is_some()) =>
        {
            let before = record.planned_from.live().and_then(|old| old.settings.scaling_config.desired_size);
            have.scaling_config.desired_size != before
        }
        // Creating a stand-in has not set it.
        ChildWrite::Create(new) => {
            new.name == cx.spec.name
                && new.settings.scaling_config.desired_size == cx.spec.settings.scaling_config.desired_size
        }
        ChildWrite::Update(update) => !matches!(update.call, Call::Template(_)),
        ChildWrite::Tags(_)
        | ChildWrite::Delete(..)
        | ChildWrite::Replacing(_)
        | ChildWrite::DeadEntry(_)
        | ChildWrite::Pods(_) => false,
    })
}
