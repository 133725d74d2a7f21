//! Carries a change into a document's text and leaves all other lines as they are, comments included.
//!
//! It goes by the look of the lines, which the usual block layout allows. An unusual one can mislead
//! it, so the caller parses what comes out and uses it only if it is the tree that was wanted.

use std::ops::Range;

use super::{Node, to_yaml};

/// `text`, which holds the map `old`, edited to hold `new`. Top-level keys may be added, not removed.
pub fn splice(text: &str, old: &Node, new: &Node) -> Option<String> {
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    if let Some(last) = lines.last_mut().filter(|last| !last.ends_with('\n')) {
        last.push('\n');
    }
    for (key, value) in new.members() {
        let whole = || to_yaml(&Node::Map(vec![(key.clone(), value.clone())]));
        let Some((_, before)) = old.members().iter().find(|(name, _)| name == key) else {
            lines.extend(whole().split_inclusive('\n').map(str::to_owned));
            continue;
        };
        if before != value {
            let section = section(&lines, key.text()?)?;
            let edited =
                edit_list(&lines[section.clone()], before.items(), value.items()).unwrap_or_else(|| {
                    // The comments among a list's items may be about more than those items.
                    let comments = lines[section.clone()].iter().filter(|line| line.trim().starts_with('#'));
                    whole() + &comments.map(String::as_str).collect::<String>()
                });
            lines.splice(section, edited.split_inclusive('\n').map(str::to_owned));
        }
    }
    Some(lines.concat())
}

fn has_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim().starts_with('#')
}

fn is_item(line: &str) -> bool {
    line.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_whitespace))
}

/// `range` without the comments and blank lines at its end, which belong to what follows.
fn trimmed(lines: &[String], range: Range<usize>) -> Range<usize> {
    range.start..range.clone().rfind(|at| has_content(&lines[*at])).map_or(range.end, |last| last + 1)
}

/// The lines of a top-level key and its value.
fn section(lines: &[String], key: &str) -> Option<Range<usize>> {
    let spellings = [format!("{key}:"), format!("\"{key}\":"), format!("'{key}':")];
    let start = lines.iter().position(|line| spellings.iter().any(|spelling| line.starts_with(spelling)))?;
    let is_next = |line: &str| has_content(line) && !line.starts_with(' ') && !is_item(line);
    let end = (start + 1..lines.len()).find(|at| is_next(&lines[*at])).unwrap_or(lines.len());
    Some(trimmed(lines, start..end))
}

/// A section that holds a block list, with the items that differ replaced, removed or appended.
fn edit_list(lines: &[String], old: &[Node], new: &[Node]) -> Option<String> {
    let first = lines.iter().skip(1).find(|line| has_content(line))?;
    let indent = &first[..first.len() - first.trim_start_matches(' ').len()];
    let starts: Vec<usize> =
        (1..lines.len()).filter(|at| lines[*at].strip_prefix(indent).is_some_and(is_item)).collect();
    if starts.len() != old.len() || old.is_empty() || new.is_empty() {
        return None;
    }
    let render = |item: &Node| -> String {
        to_yaml(&Node::List(vec![item.clone()])).lines().map(|line| format!("{indent}{line}\n")).collect()
    };
    let mut text = lines[..starts[0]].concat();
    let mut wanted = new.iter().peekable();
    for (index, before) in old.iter().enumerate() {
        let end = starts.get(index + 1).copied().unwrap_or(lines.len());
        let own = trimmed(lines, starts[index]..end);
        match wanted.next_if(|item| item.get("name").text() == before.get("name").text()) {
            Some(item) if item == before => text += &lines[own.clone()].concat(),
            Some(item) => text += &render(item),
            None => {}
        }
        text += &lines[own.end..end].concat();
    }
    Some(text + &wanted.map(render).collect::<String>())
}
