//! What `plan`, `apply` and `destroy` tell a person, before and after.

use std::collections::BTreeSet;

use converge_common::command::{Ending, Page, PartStatus};
use converge_common::text::{list, show};
use converge_common::{Effect, Kind};

use super::board::Activity;
use super::brief::Brief;

/// Creations and deletes are many and plain, so they are brief and come first. What changes in a live
/// resource is shown in full, just above the question. The verdict is left to the run, if one follows.
pub(super) fn plan(mut page: Page, plan: &Ending, is_verbose: bool, run_follows: bool) -> String {
    let blocks = plan.blocks();
    let (mut brief, full): (Vec<_>, Vec<_>) = blocks
        .iter()
        .partition(|block| !is_verbose && matches!(block.effect, Effect::Create | Effect::Delete));
    // The cluster leads, and each kind stays together. The order of work is the scheduler's affair.
    brief.sort_by_key(|block| (block.effect, block.resource != "cluster", block.resource.split('/').next()));
    if let Some(region) = plan.region.as_ref().filter(|_| !blocks.is_empty()) {
        page.plain(&format!("In {region}:"));
    }
    let mut writer = Brief::default();
    brief.iter().for_each(|block| writer.block(&mut page, block));
    if !brief.is_empty() {
        page.plain("");
    }
    full.iter().for_each(|block| page.block(block, &[]));
    page.warnings(plan.warnings());
    page.totals(&blocks, true);
    if !run_follows {
        page.message(&plan.message(), false);
    }
    // A destroy in the wrong region looks like one that has finished.
    if let Some(region) =
        plan.region.as_ref().filter(|_| plan.fields().contains_key("kept") && !plan.has_changed())
    {
        page.plain(&format!("There is nothing of it to destroy in {region}."));
    }
    kept(&mut page, plan);
    page.finish()
}

/// What a run has done. The plan's warnings are not repeated.
pub(super) fn outcome(mut page: Page, plan: &Ending, done: &Ending) -> String {
    let news: Vec<_> = done.warnings().iter().filter(|it| !plan.warnings().contains(it)).cloned().collect();
    page.plain("");
    page.warnings(&news);
    if done.error().is_none() {
        page.totals(&done.blocks(), false);
        page.message(&done.message(), false);
        if let Some(cluster) = done.fields().get("cluster")
            && let Some(endpoint) = cluster["endpoint"].as_str()
        {
            let says =
                if cluster["endpoint_ready"] == true { "Kubernetes answers at" } else { "Its endpoint is" };
            page.plain(&format!("{says} {endpoint}"));
        }
        kept(&mut page, done);
    }
    page.finish()
}

/// Names what a destroy leaves in the account.
fn kept(page: &mut Page, ending: &Ending) {
    let Some(kept) = ending.fields().get("kept").filter(|_| ending.has_changed()) else { return };
    let each = |what, key: &str| kept[key].as_array().into_iter().flatten().map(move |name| (what, name));
    let named = [("the state bucket", &kept["state_bucket"]), ("any logs in", &kept["log_group"])];
    let named = named
        .into_iter()
        .chain(each("the volume", "volumes"))
        .chain(each("the OIDC provider", "oidc_providers"));
    let all = named.filter(|(_, name)| !name.is_null()).map(|(what, name)| format!("{what} {}", show(name)));
    let karpenter = (kept["karpenter"] == true).then(|| "what eks_karpenter set up".to_owned());
    page.plain(&format!("What stays: {}.", list(all.chain(karpenter))));
}

/// Why a run has failed or stopped, and how it leaves the platform. It is empty after a success.
pub(super) fn failure(
    mut page: Page,
    problems: &[String],
    plan: &Ending,
    done: &Ending,
    unfinished: &[Activity],
) -> String {
    let Some(error) = done.error() else { return String::new() };
    match error.kind {
        Kind::Interrupted => page.message("the run was interrupted, and nothing more is started", true),
        _ => problems.iter().for_each(|problem| page.message(problem, true)),
    }
    let is_running =
        |name: &str| done.parts.iter().any(|it| it.name == name && it.status == PartStatus::Running);
    // Where the run was cut short, its error does not hold the failures that came before.
    for message in
        done.parts.iter().filter_map(|part| part.message.as_ref()).filter(|_| error.reasons.is_empty())
    {
        page.message(message, true);
    }
    let running: Vec<_> = unfinished.iter().filter(|it| is_running(&it.part)).collect();
    if !running.is_empty() {
        page.plain("Still running in AWS, which finishes what it has accepted:");
        running.iter().for_each(|it| page.plain(&format!("  {}: {}", it.part, it.doing)));
    }
    let planned: BTreeSet<_> = plan.actions.iter().map(|action| &action.resource).collect();
    let mut parts = done.parts.clone();
    parts.retain(|part| {
        let is_news = planned.contains(&part.resource) && !running.iter().any(|it| it.part == part.name);
        is_news || part.carried_over.is_some()
    });
    page.parts(&parts);
    page.plain(match done.has_changed() || !running.is_empty() {
        true => "Run the same command again to go on from here.",
        false => "No change was made.",
    });
    page.finish()
}
