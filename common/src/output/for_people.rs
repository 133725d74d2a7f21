//! A plan or a result as text for a person: what `--output text` prints, and Ansible under `--diff`.

use anstyle::{AnsiColor, Style};
use serde_json::{Map, Value};

use super::blocks::Block;
use crate::engine::part::{PartOutcome, PartStatus};
use crate::text::{list, printable};
use crate::{Effect, Fields};

/// A list that would make a longer line gets a line for each item, and a longer item one for each member.
const WIDEST: usize = 140;

/// Text that is being put together. Each line is made safe for a terminal, and then coloured.
pub struct Page {
    text: String,
    has_colour: bool,
}

impl Page {
    pub fn new(has_colour: bool) -> Self {
        Self { text: String::new(), has_colour }
    }

    pub fn finish(self) -> String {
        self.text
    }

    fn line(&mut self, style: Style, line: &str) {
        let style = if self.has_colour { style } else { Style::new() };
        self.text += &format!("{style}{}{style:#}\n", printable(line));
    }

    pub fn plain(&mut self, line: &str) {
        self.line(Style::new(), line);
    }

    pub fn heading(&mut self, block: &Block<'_>) {
        let (sign, colour) = match block.effect {
            Effect::Create => ("+", AnsiColor::Green),
            Effect::Update => ("~", AnsiColor::Yellow),
            Effect::Roll => ("~", AnsiColor::Magenta),
            Effect::Replace => ("-/+", AnsiColor::Red),
            Effect::Delete => ("-", AnsiColor::Red),
        };
        self.line(colour.on_default().bold(), &format!("{sign} {}: {}", block.resource, block.effect.verb()));
    }

    pub fn costs(&mut self, block: &Block<'_>) {
        for cost in block.costs() {
            self.line(AnsiColor::Red.on_default(), &format!("    ! {cost}"));
        }
    }

    /// `unknown` are the fields that AWS has yet to choose.
    pub fn block(&mut self, block: &Block<'_>, unknown: &[String]) {
        self.heading(block);
        let before_values = self.text.len();
        if let Some(diff) = block.diff {
            // The heading has said whether it comes or goes.
            for name in names(&diff.before, &diff.after).filter(|name| *name != "state") {
                let note = if diff.forcing.contains(name) { "  (forces replacement)" } else { "" };
                self.change(block.effect, name, (at(&diff.before, name), at(&diff.after, name)), note);
            }
        }
        if !unknown.is_empty() {
            self.line(Style::new().dimmed(), &format!("    known after apply: {}", list(unknown)));
        }
        match block.steps.as_slice() {
            [only] if self.text.len() == before_values => self.plain(&format!("    {only}")),
            [_] => {}
            steps => (1..).zip(steps).for_each(|(number, step)| self.plain(&format!("    {number}. {step}"))),
        }
        self.costs(block);
        self.plain("");
    }

    /// One value, old and new. Of an object, only the members that differ are shown.
    fn change(&mut self, effect: Effect, path: &str, (old, new): (&Value, &Value), note: &str) {
        let none = Map::new();
        let [old_members, new_members] =
            [old, new].map(|side| side.as_object().or(side.is_null().then_some(&none)));
        if let Some((old, new)) = old_members.zip(new_members).filter(|(old, new)| old != new) {
            for name in names(old, new).filter(|name| old.get(*name) != new.get(*name)) {
                self.change(effect, &format!("{path}.{name}"), (at(old, name), at(new, name)), note);
            }
            return;
        }
        let show = |value: &Value| if value.is_null() { "(none)".to_owned() } else { value.to_string() };
        let line = match effect {
            Effect::Create if old.is_null() => format!("    {path}: {new}"),
            Effect::Delete if new.is_null() => format!("    {path}: {old}"),
            _ => format!("    {path}: {} -> {}{note}", show(old), show(new)),
        };
        match items(old).zip(items(new)).filter(|_| line.len() > WIDEST) {
            Some((old, new)) => self.list_change(&format!("    {path}:{note}"), old, new),
            None => self.plain(&line),
        }
    }

    /// A long list, as the items that go and those that come.
    fn list_change(&mut self, heading: &str, old: &[Value], new: &[Value]) {
        self.plain(heading);
        let kept = old.iter().filter(|item| new.contains(item)).count();
        for (sign, colour, side, other) in
            [('-', AnsiColor::Red, old, new), ('+', AnsiColor::Green, new, old)]
        {
            for item in side.iter().filter(|item| !other.contains(item)) {
                let mut lines = vec![item.to_string()];
                if lines[0].len() > WIDEST {
                    lines = members("", item);
                    lines.sort();
                }
                for (index, line) in lines.iter().enumerate() {
                    let sign = if index == 0 { sign } else { ' ' };
                    self.line(colour.on_default(), &format!("      {sign} {line}"));
                }
            }
        }
        if kept > 0 {
            self.line(Style::new().dimmed(), &format!("        ({kept} unchanged)"));
        }
    }

    /// What a module returns: its plain values, or all of it if there are none.
    pub fn fields(&mut self, fields: &Fields) {
        let is_plain = |value: &Value| !value.is_object() && !value.is_array();
        let (start, shows_all) = (self.text.len(), !fields.values().any(is_plain));
        for (name, value) in fields.iter().filter(|(_, value)| shows_all || is_plain(value)) {
            self.value(name, value);
        }
        if self.text.len() > start {
            self.plain("");
        }
    }

    pub fn value(&mut self, path: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(members) => {
                members.iter().for_each(|(name, it)| self.value(&format!("{path}.{name}"), it))
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                items.iter().enumerate().for_each(|(index, it)| self.value(&format!("{path}[{index}]"), it));
            }
            _ => self.plain(&format!("{path}: {value}")),
        }
    }

    pub fn warnings(&mut self, warnings: &[String]) {
        for warning in warnings {
            self.line(AnsiColor::Yellow.on_default(), &format!("Warning: {warning}"));
        }
        if !warnings.is_empty() {
            self.plain("");
        }
    }

    /// What became of the parts of a task that has failed, and what each needs for its recovery.
    pub fn parts(&mut self, parts: &[PartOutcome]) {
        let labels = [
            (PartStatus::Done, "Done"),
            (PartStatus::Running, "Still running"),
            (PartStatus::Failed, "Failed"),
            (PartStatus::NotStarted, "Not started"),
        ];
        for (status, label) in labels {
            let names: Vec<_> = parts.iter().filter(|it| it.status == status).map(|it| &it.name).collect();
            if !names.is_empty() {
                self.plain(&format!("{label}: {}", list(names)));
            }
        }
        for PartOutcome { name, carried_over, .. } in parts {
            self.value(&format!("{name}: carried_over"), &carried_over.clone().into());
        }
    }

    pub fn totals(&mut self, blocks: &[Block<'_>], is_plan: bool) {
        let total = |effect: Effect| match blocks.iter().filter(|block| block.effect == effect).count() {
            0 => None,
            count if is_plan => Some(format!("{count} to {}", effect.verb())),
            count => Some(format!("{count} {}", effect.participle())),
        };
        let effects = [Effect::Create, Effect::Update, Effect::Roll, Effect::Replace, Effect::Delete];
        let totals: Vec<_> = effects.into_iter().filter_map(total).collect();
        if !totals.is_empty() {
            self.line(
                Style::new().bold(),
                &format!("{}: {}.", if is_plan { "Plan" } else { "Changes" }, totals.join(", ")),
            );
        }
    }

    pub fn message(&mut self, message: &str, has_failed: bool) {
        match has_failed {
            true => self.line(AnsiColor::Red.on_default().bold(), &format!("Error: {message}")),
            false => self.plain(message),
        }
    }
}

/// The items of a list, and none for a value that is not there.
fn items(value: &Value) -> Option<&[Value]> {
    match value {
        Value::Array(items) => Some(items),
        Value::Null => Some(&[]),
        _ => None,
    }
}

/// A line for each member of `value`, however deep, named by its path.
fn members(path: &str, value: &Value) -> Vec<String> {
    match value.as_object().filter(|object| !object.is_empty()) {
        Some(object) => {
            let dot = if path.is_empty() { "" } else { "." };
            object.iter().flat_map(|(name, it)| members(&format!("{path}{dot}{name}"), it)).collect()
        }
        None if path.is_empty() => vec![value.to_string()],
        None => vec![format!("{path}: {value}")],
    }
}

/// The names on either side, each once.
fn names<'a>(old: &'a Fields, new: &'a Fields) -> impl Iterator<Item = &'a String> {
    old.keys().chain(new.keys().filter(|name| !old.contains_key(*name)))
}

fn at<'a>(members: &'a Fields, name: &str) -> &'a Value {
    members.get(name).unwrap_or(&Value::Null)
}
