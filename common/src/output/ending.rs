//! How a run ended, put together from its journals.

use std::collections::HashMap;

use serde_json::Value;

use super::blocks::{self, Block};
use super::for_people::Page;
use crate::engine::journal::{Entries, Journals};
use crate::engine::part::PartOutcome;
use crate::secrets::scrub;
use crate::{Action, Diff, Effect, Error, Fields, Report, Result};

pub struct Ending {
    pub(super) report: Report,
    /// The region that the run was connected to.
    pub region: Option<String>,
    /// It was check mode.
    pub(super) is_plan: bool,
    /// The task's own entries, with what its parts add.
    pub(super) entries: Entries,
    pub actions: Vec<Action>,
    /// The task's own values, and each part's under its path.
    pub(super) diff: Diff,
    diffs_by_resource: HashMap<String, Diff>,
    /// What became of each part, if the run failed.
    pub parts: Vec<PartOutcome>,
}

impl Ending {
    pub(crate) fn new(journals: &Journals, outcome: Result<Report>, is_plan: bool) -> Self {
        let report = outcome.unwrap_or_else(|error| Report::default().failing(error));
        let outcomes = if report.failure.is_some() { journals.outcomes() } else { Vec::new() };
        let (mut entries, parts) = journals.take();
        let (mut diff, mut diffs_by_resource) = (Diff::default(), HashMap::<String, Diff>::new());
        let mut keep = |key: Option<&str>, resource: &str, diffs: Vec<Diff>| {
            for mut one in diffs {
                for (other, its_diff) in std::mem::take(&mut one.others) {
                    diffs_by_resource.entry(other).or_default().merge(None, its_diff);
                }
                let mut own = one.clone();
                [&mut own.before, &mut own.after].into_iter().for_each(|side| {
                    side.retain(|name, _| !one.shown_by_others.contains(name));
                });
                diffs_by_resource.entry(resource.to_owned()).or_default().merge(None, own);
                diff.merge(key, one);
            }
        };
        keep(None, &entries.resource, std::mem::take(&mut entries.diffs));
        for part in parts {
            keep(Some(&part.resource), &part.resource, part.diffs);
            entries.warnings.extend(part.warnings.iter().map(|warning| format!("{}: {warning}", part.title)));
            entries.actions.extend(part.actions);
            entries.unanswered.extend(part.unanswered);
            entries.implies_change |= part.implies_change;
            entries.unconverged |= part.unconverged;
        }
        for (_, Action { operation, summary, .. }) in &entries.unanswered {
            entries
                .warnings
                .push(format!("{operation} ({summary}) got no answer, and may have taken effect"));
        }
        entries.warnings.iter_mut().for_each(|warning| *warning = scrub(warning));
        entries.actions.sort_by_key(|(place, _)| *place);
        let actions: Vec<Action> = entries.actions.drain(..).map(|(_, action)| action).collect();
        entries.carried_over.take_if(|_| actions.is_empty() && entries.unanswered.is_empty());
        Self { report, region: None, is_plan, entries, actions, diff, diffs_by_resource, parts: outcomes }
    }

    pub fn error(&self) -> Option<&Error> {
        self.report.failure.as_ref()
    }

    pub fn fields(&self) -> &Fields {
        &self.report.fields
    }

    pub fn warnings(&self) -> &[String] {
        &self.entries.warnings
    }

    /// The result, as the module would print it.
    pub fn into_json(self, with_diff: bool) -> Value {
        super::result::render(self, with_diff, false)
    }

    pub fn has_changed(&self) -> bool {
        !self.actions.is_empty() || self.entries.implies_change
    }

    pub fn has_converged(&self) -> bool {
        self.error().is_none() && !self.entries.unconverged
    }

    pub fn exit_status(&self) -> u8 {
        self.error().map_or(0, super::result::exit_status)
    }

    pub fn blocks(&self) -> Vec<Block<'_>> {
        blocks::gather(&self.actions, &self.diffs_by_resource)
    }

    /// One sentence that names the resource and the outcome.
    pub fn message(&self) -> String {
        let (title, blocks) = (&self.entries.title, self.blocks());
        let changed = blocks::gravest(&blocks, &self.entries.resource, self.is_plan);
        let is_gone =
            blocks.iter().any(|it| it.resource == self.entries.resource && it.effect == Effect::Delete);
        let and = if changed.contains(',') { ", and" } else { " and" };
        scrub(&match (self.error(), self.has_changed(), self.has_converged()) {
            (Some(error), ..) if error.message.is_some() || error.cause.ends_with('.') => {
                format!("{title}: {error}")
            }
            (Some(error), ..) => format!("{title}: {error}."),
            (_, true, _) if self.is_plan => format!("{title} {changed}."),
            (_, false, false) if self.is_plan => format!("{title} is not as wanted yet."),
            (_, true, _) if self.entries.running && is_gone => {
                format!("{title} is being deleted, and has an operation still running.")
            }
            (_, true, _) if self.entries.running => {
                format!("{title} {changed}{and} has an operation still running.")
            }
            (_, false, _) if self.entries.running => format!("{title} has an operation still running."),
            (_, true, false) => format!("{title} {changed}{and} is not as wanted; see the warnings."),
            (_, false, false) => format!("{title} is not as wanted; see the warnings."),
            (_, true, true) if is_gone => format!("{title} {changed}."),
            (_, true, true) => format!("{title} {changed}{and} is as wanted."),
            (_, false, true) => format!("{title} needed no change."),
        })
    }

    /// The text for a person. `with_fields` adds what the module returns, unless it is only predicted.
    pub fn text(&self, has_colour: bool, with_fields: bool) -> String {
        let (mut page, blocks, report) = (Page::new(has_colour), self.blocks(), &self.report);
        for block in &blocks {
            let is_new = block.resource == self.entries.resource && block.effect == Effect::Create;
            page.block(block, if is_new { &report.unknown } else { &[] });
        }
        if with_fields && !(self.is_plan && self.has_changed()) {
            page.fields(&report.fields);
        }
        if let Some(settings) = &self.entries.carried_over {
            page.value("carried_over", settings);
        }
        page.parts(&self.parts);
        page.warnings(&self.entries.warnings);
        page.totals(&blocks, self.is_plan);
        page.message(&self.message(), self.error().is_some());
        page.finish()
    }
}
