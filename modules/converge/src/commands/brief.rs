//! A creation or a delete in a line or a few, so that a whole platform's plan fits on a screen or two.

use std::collections::HashSet;

use converge_common::Effect;
use converge_common::command::{Block, Page};
use converge_common::secrets::mask_urls;
use serde_json::Value;

const WIDTH: usize = 116;
/// The lines of values that one resource may take. `--verbose` shows the rest.
const MOST_LINES: usize = 5;
/// Values that the heading or the costs say already, and wiring that no document states.
const UNSAID: [&str; 9] = [
    "state",
    "name",
    "cluster_name",
    "namespace",
    "service_account",
    "trust_statements",
    "path",
    "event_pattern",
    "target",
];
/// Values that parts take from the platform, which are shown the first time only.
const SHARED: [&str; 2] = ["tags", "subnets"];

#[derive(Default)]
pub(super) struct Brief {
    shared: HashSet<String>,
}

impl Brief {
    pub fn block(&mut self, page: &mut Page, block: &Block<'_>) {
        let values =
            block.diff.filter(|_| block.effect == Effect::Create).into_iter().flat_map(|diff| &diff.after);
        let mut phrases = Vec::new();
        for (name, value) in values.filter(|(name, _)| !UNSAID.contains(&name.as_str())) {
            if name == "policy" && block.resource.starts_with("queues/") {
                continue;
            }
            // A policy's text is too long for a line, so its name stands for it.
            let policies = value.as_object().filter(|_| name == "inline_policies");
            let names: Option<Value> = policies.map(|all| all.keys().cloned().collect());
            let Some(phrase) = short(names.as_ref().unwrap_or(value)).map(|value| format!("{name}: {value}"))
            else {
                continue;
            };
            if !SHARED.contains(&name.as_str()) || self.shared.insert(phrase.clone()) {
                phrases.push(phrase);
            }
        }
        page.heading(block);
        wrap(&phrases).iter().for_each(|line| page.plain(&format!("    {}", line.trim_end())));
        // That a role lets in the AWS service that it is for would only bury the costs that matter.
        if !block.costs().iter().all(|cost| cost.split(' ').count() == 3 && cost.ends_with(".amazonaws.com"))
        {
            page.costs(block);
        }
    }
}

/// A value with no quotes, with ARNs cut to their names, and without what is empty or Converge's own.
fn short(value: &Value) -> Option<String> {
    let joined = |parts: Vec<String>| Some(parts.join(", ")).filter(|all| !all.is_empty());
    match value {
        Value::Null => None,
        Value::String(text) if text.starts_with("arn:") => text.rsplit('/').next().map(str::to_owned),
        Value::String(text) => Some(mask_urls(text)).filter(|text| !text.is_empty()),
        Value::Array(items) => joined(items.iter().filter_map(short).collect()).map(|all| format!("[{all}]")),
        Value::Object(members) => {
            let members = members.iter().filter(|(name, _)| !name.starts_with("converge:"));
            let members = members.filter_map(|(name, value)| Some(format!("{name}: {}", short(value)?)));
            joined(members.collect()).map(|all| format!("{{{all}}}"))
        }
        other => Some(other.to_string()),
    }
}

/// Fills lines with the phrases. One that is longer than a line is broken after its commas.
fn wrap(phrases: &[String]) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for phrase in phrases {
        let pieces =
            if phrase.len() > WIDTH { phrase.split_inclusive(", ").collect() } else { vec![phrase.as_str()] };
        for (index, piece) in pieces.into_iter().enumerate() {
            match lines.last_mut() {
                Some(line) if line.len() + 2 + piece.len() <= WIDTH => {
                    line.extend([if index == 0 { "; " } else { "" }, piece]);
                }
                _ => lines.push(format!("{}{piece}", if index == 0 { "" } else { "  " })),
            }
        }
    }
    if lines.len() > MOST_LINES {
        lines.truncate(MOST_LINES);
        lines.push("and more, which --verbose shows".to_owned());
    }
    lines
}
