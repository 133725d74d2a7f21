//! Label and field selectors (Kubernetes documentation, "Labels and Selectors" and "Field Selectors").

use serde_json::Value;

use super::{items, members, text};

/// The terms of a selector. A comma between brackets belongs to a set.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let ends_term = move |c: char| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    };
    selector.split(ends_term).map(str::trim).filter(|term| !term.is_empty())
}

/// The key of `key=value` or `key!=value`, whether it asks for equality, and the value.
fn comparison(term: &str) -> Option<(&str, bool, &str)> {
    let (key, value) = term.split_once('=')?;
    Some((key.trim_end_matches('!').trim(), !key.ends_with('!'), value.trim_start_matches('=').trim()))
}

pub(super) fn labels_match(selector: &str, labels: &Value) -> bool {
    terms(selector).all(|term| {
        if let Some((head, set)) = term.split_once('(') {
            let (key, operator) = head.trim().split_once(' ').unwrap_or_default();
            let is_in = set.trim_end_matches(')').split(',').any(|value| labels[key] == value.trim());
            return is_in == (operator.trim() == "in");
        }
        match (comparison(term), term.strip_prefix('!')) {
            (Some((key, equal, value)), _) => (labels[key] == value) == equal,
            (None, Some(key)) => labels[key].is_null(),
            (None, None) => !labels[term].is_null(),
        }
    })
}

pub(super) fn fields_match(selector: &str, object: &Value) -> bool {
    terms(selector).filter_map(comparison).all(|(path, equal, value)| {
        let is_same = match path.split('.').fold(object, |inner, member| &inner[member]) {
            Value::Bool(flag) => value.parse::<bool>() == Ok(*flag),
            found => text(found) == value,
        };
        is_same == equal
    })
}

/// Whether a `LabelSelector` object selects these labels. An absent one selects nothing.
pub(super) fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let found = &labels[text(&expression["key"])];
        match text(&expression["operator"]) {
            "In" => items(&expression["values"]).contains(found),
            "NotIn" => !items(&expression["values"]).contains(found),
            "Exists" => !found.is_null(),
            _ => found.is_null(),
        }
    };
    selector.is_object()
        && members(&selector["matchLabels"]).all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}
