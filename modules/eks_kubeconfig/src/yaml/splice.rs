//! Carries a change into a document's text. Only the values that differ are touched, so comments,
//! quotes and layout stay, inside a changed entry too.
//!
//! An unusual layout can mislead it, so the caller parses what comes out and uses it only if it
//! holds the tree that was wanted.

use std::ops::Range;

use super::emit::{to_flow, to_yaml};
use super::layout::{Form, Layout, Part, layout};
use super::node::Node;
use super::parse::parse;

/// `text`, which holds `old`, edited to hold the map `new`.
pub fn splice(text: &str, old: &Node, new: &Node) -> Option<String> {
    // A line break after a final block scalar would become part of its value.
    let mut text = text.to_owned();
    if !text.is_empty() && !text.ends_with('\n') && parse(&format!("{text}\n")).ok()?.root == *old {
        text.push('\n');
    }
    if old.is_null() {
        return Some(text + &to_yaml(new));
    }
    let mut editor = Editor { text: &text, edits: Vec::new() };
    editor.edit_parts(&layout(&text)?, old, new)?;

    editor.edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut edited, mut copied) = (String::new(), 0);
    for (range, replacement) in editor.edits {
        edited += text.get(copied..range.start)?;
        edited += &replacement;
        copied = range.end;
    }
    Some(edited + text.get(copied..)?)
}

/// What becomes of one collection's parts, in order.
enum Change<'a> {
    Keep(&'a Part),
    Edit(&'a Part, &'a Node, &'a Node),
    Remove(&'a Part),
    /// A list of one item, or a map of one member.
    Add(Node),
}

fn member_changes<'a>(parts: &'a [Part], old: &'a Node, new: &'a Node) -> Option<Vec<Change<'a>>> {
    let is_written = |key: &str| parts.iter().any(|part| part.key.as_deref() == Some(key));
    let drops_a_key = old.members().iter().filter_map(|(key, _)| key.text()).any(|key| !new.has(key));
    // A merge key could bring back what is removed.
    if drops_a_key && is_written("<<") {
        return None;
    }
    let mut changes = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        let key = part.key.as_deref()?;
        // Of a repeated key, kubectl reads the last.
        let is_shadowed = || parts[at + 1..].iter().any(|later| later.key == part.key);
        changes.push(if old.has(key) && !new.has(key) {
            Change::Remove(part)
        } else if old.get(key) == new.get(key) || is_shadowed() {
            Change::Keep(part)
        } else {
            Change::Edit(part, old.get(key), new.get(key))
        });
    }
    for (key, value) in new.members() {
        let name = key.text()?;
        if !old.has(name) || (old.get(name) != value && !is_written(name)) {
            changes.push(Change::Add(Node::Map(vec![(key.clone(), value.clone())])));
        }
    }
    Some(changes)
}

/// Entries are matched by name, and other items by value.
fn item_changes<'a>(parts: &'a [Part], old: &'a [Node], mut new: &'a [Node]) -> Vec<Change<'a>> {
    let same = |a: &Node, b: &Node| match (a.get("name").text(), b.get("name").text()) {
        (Some(a), Some(b)) => a == b,
        _ => a == b,
    };
    let add = |item: &Node| Change::Add(Node::List(vec![item.clone()]));
    let mut changes = Vec::new();
    for (at, (part, item)) in parts.iter().zip(old).enumerate() {
        let is_new_word = |next: &Node| next.text().is_some() && !old[at..].contains(next);
        let found = new.iter().position(|wanted| same(item, wanted));
        let Some(found) = found.or(new.first().is_some_and(is_new_word).then_some(0)) else {
            changes.push(Change::Remove(part));
            continue;
        };
        changes.extend(new[..found].iter().map(add));
        changes.push(if *item == new[found] {
            Change::Keep(part)
        } else {
            Change::Edit(part, item, &new[found])
        });
        new = &new[found + 1..];
    }
    changes.extend(new.iter().map(add));
    changes
}

struct Editor<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    /// Edits a list or a map part by part. `None` means that it has to be replaced whole.
    fn edit_parts(&mut self, layout: &Layout, old: &Node, new: &Node) -> Option<()> {
        let changes = match (old.is_map(), new.members(), new.items()) {
            _ if layout.parts.is_empty() => return None,
            (true, [_, ..], _) => member_changes(&layout.parts, old, new)?,
            (false, _, [_, ..]) => item_changes(&layout.parts, old.items(), new.items()),
            _ => return None,
        };
        match layout.form {
            Form::Flow => self.edit_flow(&layout.parts, changes),
            _ => self.edit_block(&layout.parts, changes),
        }
    }

    fn edit_block(&mut self, parts: &[Part], changes: Vec<Change>) -> Option<()> {
        let first = parts.first()?;
        // Where a new part goes: after the latest part that ends in a line break.
        let mut next_line = self.own_lines(first).map(|lines| lines.start);
        for change in changes {
            let part = match change {
                Change::Add(node) => {
                    self.insert(next_line?, indented(&to_yaml(&node), self.column(first)));
                    continue;
                }
                Change::Keep(part) => part,
                Change::Edit(part, old, new) => {
                    self.edit_value(part, Form::Block, old, new).map(|()| part)?
                }
                Change::Remove(part) => self.remove_lines(part).map(|()| part)?,
            };
            let end = self.line_end(part.value.range.end);
            if self.text[..end].ends_with('\n') {
                next_line = Some(end);
            }
        }
        Some(())
    }

    fn edit_flow(&mut self, parts: &[Part], changes: Vec<Change>) -> Option<()> {
        // The end of the latest part, and whether any part before that point stays.
        let (mut end, mut any_stays) = (None, false);
        for change in changes {
            let part = match change {
                Change::Add(node) => {
                    let flow = to_flow(&node);
                    let bare = &flow[1..flow.len() - 1];
                    match end.filter(|_| any_stays) {
                        Some(end) => self.insert(end, format!(", {bare}")),
                        None => self.insert(parts.first()?.head.start, format!("{bare}, ")),
                    }
                    continue;
                }
                Change::Remove(part) => {
                    let own = part.head.start..part.value.range.end;
                    let gap_start = end.filter(|end| any_stays && self.text[*end..own.start].trim() == ",");
                    let rest = self.text[own.end..].trim_start().strip_prefix(',');
                    let comma_end = rest.map(|rest| self.text.len() - rest.trim_start_matches(' ').len());
                    // One comma goes with it: the one before, or else the one after.
                    let range = match gap_start {
                        Some(start) => start..own.end,
                        None => own.start..comma_end.unwrap_or(own.end),
                    };
                    self.edits.push((range, String::new()));
                    end = Some(own.end);
                    continue;
                }
                Change::Keep(part) => part,
                Change::Edit(part, old, new) => self.edit_value(part, Form::Flow, old, new).map(|()| part)?,
            };
            (end, any_stays) = (Some(part.value.range.end), true);
        }
        Some(())
    }

    /// `within` is the form of the collection that `part` belongs to.
    fn edit_value(&mut self, part: &Part, within: Form, old: &Node, new: &Node) -> Option<()> {
        let count = self.edits.len();
        if self.edit_parts(&part.value, old, new).is_some() {
            return Some(());
        }
        self.edits.truncate(count);

        // The new value stands beside its key, or on the lines below.
        let space = if part.head.is_empty() { "" } else { " " };
        let (beside, below) = if within == Form::Flow {
            (format!("{space}{}", to_flow(new)), String::new())
        } else if new.members().is_empty() && new.items().is_empty() {
            (format!(" {}", to_yaml(new).trim_end()), String::new())
        } else {
            let deeper = if new.is_list() && part.key.is_some() { 0 } else { 2 };
            (String::new(), indented(&to_yaml(new), self.column(part) + deeper))
        };
        let Layout { form, range, parts } = &part.value;
        match form {
            Form::Block => {
                self.insert(part.head.end, beside);
                parts.iter().try_for_each(|inner| self.remove_lines(inner))?;
            }
            Form::BlockScalar => self.edits.push((range.clone(), beside + "\n")),
            // A comment stands between the key and its value.
            _ if self.text[part.head.end..range.start].contains('#') => {
                self.edits.push((range.clone(), beside.trim_start().to_owned()));
            }
            _ => self.edits.push((part.head.end..range.end, beside)),
        }
        self.insert(self.line_end(range.end), below);
        Some(())
    }

    fn insert(&mut self, at: usize, text: String) {
        self.edits.push((at..at, text));
    }

    fn remove_lines(&mut self, part: &Part) -> Option<()> {
        self.edits.push((self.own_lines(part)?, String::new()));
        Some(())
    }

    /// The lines of a part, unless it shares the first with a dash.
    fn own_lines(&self, part: &Part) -> Option<Range<usize>> {
        let start = part.head.start - self.column(part);
        self.text[start..part.head.start]
            .trim()
            .is_empty()
            .then(|| start..self.line_end(part.value.range.end))
    }

    fn column(&self, part: &Part) -> usize {
        part.head.start - self.text[..part.head.start].rfind('\n').map_or(0, |at| at + 1)
    }

    /// Where the line ends whose text runs up to `at`, with its line break.
    fn line_end(&self, at: usize) -> usize {
        if self.text[..at].ends_with('\n') {
            return at;
        }
        self.text[at..].find('\n').map_or(self.text.len(), |offset| at + offset + 1)
    }
}

fn indented(lines: &str, columns: usize) -> String {
    lines.lines().map(|line| format!("{:columns$}{line}\n", "")).collect()
}
