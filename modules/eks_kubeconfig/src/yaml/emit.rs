//! Writes a tree as block YAML, in kubectl's layout, or as JSON.

use super::node::Node;

/// The most that indenting a tree can add to its text. Deep nesting makes that far more than the text itself.
pub fn indentation(node: &Node, depth: usize) -> usize {
    let values = node.items().iter().chain(node.members().iter().map(|(_, value)| value));
    values.map(|value| 4 * depth + indentation(value, depth + 1)).sum()
}

/// A whole document, or one member or list item that is given wrapped in its map or list.
pub fn to_yaml(node: &Node) -> String {
    block(node).unwrap_or_else(|| vec![inline(node)]).iter().map(|line| format!("{line}\n")).collect()
}

/// A value on one line, as it can stand between brackets.
pub fn to_flow(node: &Node) -> String {
    match node {
        // Older readers end an unquoted scalar at a colon there.
        Node::Text(text) if text.contains(':') => quoted(text),
        Node::Tagged(tag, inner) => format!("{tag} {}", to_flow(inner)),
        Node::List(items) => format!("[{}]", items.iter().map(to_flow).collect::<Vec<_>>().join(", ")),
        Node::Map(members) => {
            let member = |(key, value): &(Node, Node)| format!("{}: {}", to_flow(key), to_flow(value));
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        other => inline(other),
    }
}

/// The lines of a collection that has members.
fn block(node: &Node) -> Option<Vec<String>> {
    let mut lines = Vec::new();
    for item in node.items() {
        match block(item).filter(|_| !matches!(item, Node::Tagged(..))) {
            Some(inner) => {
                let lead = |at| if at == 0 { "- " } else { "  " };
                lines.extend(inner.iter().enumerate().map(|(at, line)| format!("{}{line}", lead(at))));
            }
            None => introduce("-", item, "  ", &mut lines),
        }
    }
    for (key, value) in node.members() {
        let indent = if value.is_list() { "" } else { "  " };
        introduce(&format!("{}:", inline(key)), value, indent, &mut lines);
    }
    (!lines.is_empty()).then_some(lines)
}

/// Adds a key or a dash with its value: beside it, or on the lines below.
fn introduce(head: &str, value: &Node, indent: &str, lines: &mut Vec<String>) {
    let Some(inner) = block(value) else { return lines.push(format!("{head} {}", inline(value))) };
    lines.push(match value {
        Node::Tagged(tag, _) => format!("{head} {tag}"),
        _ => head.to_owned(),
    });
    lines.extend(inner.iter().map(|line| format!("{indent}{line}")));
}

/// A scalar, or an empty collection.
fn inline(node: &Node) -> String {
    match node {
        Node::Null => "null".to_owned(),
        Node::Text(text) if !is_safe_unquoted(text) => quoted(text),
        Node::Text(text) | Node::Bare(text) => text.clone(),
        Node::Tagged(tag, inner) if inner.is_null() => tag.clone(),
        Node::Tagged(tag, inner) => format!("{tag} {}", inline(inner)),
        Node::List(_) => "[]".to_owned(),
        Node::Map(_) => "{}".to_owned(),
    }
}

fn is_safe_unquoted(text: &str) -> bool {
    text.strip_prefix("--").unwrap_or(text).starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./:@=+-".contains(c))
        && !text.ends_with(':')
        && !text.eq_ignore_ascii_case("null")
        && matches!(Node::plain(text), Node::Text(_))
}

/// In quotes, as both JSON and YAML read it. YAML forbids or folds some characters that JSON allows.
fn quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    for letter in serde_json::Value::from(text).to_string().chars() {
        match letter {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                quoted += &format!("\\u{:04x}", u32::from(letter));
            }
            _ => quoted.push(letter),
        }
    }
    quoted
}

/// For a tree that was read from JSON, whose bare scalars are therefore JSON's.
pub fn to_json(node: &Node) -> String {
    json(node, "") + "\n"
}

fn json(node: &Node, indent: &str) -> String {
    let deeper = format!("{indent}    ");
    let wrap = |open, parts: Vec<String>, close| {
        format!("{open}\n{deeper}{}\n{indent}{close}", parts.join(&format!(",\n{deeper}")))
    };
    match node {
        Node::Text(text) => quoted(text),
        Node::List(items) if !items.is_empty() => {
            wrap('[', items.iter().map(|item| json(item, &deeper)).collect(), ']')
        }
        Node::Map(members) if !members.is_empty() => {
            let member = |(key, value): &(Node, Node)| format!("{}: {}", json(key, ""), json(value, &deeper));
            wrap('{', members.iter().map(member).collect(), '}')
        }
        other => inline(other),
    }
}
