//! What EC2's Describe calls share: selecting by id, filters and pages.

use crate::query::{Tags, numbered};
use crate::state::State;
use crate::wire::{Refusal, Request, Result, element, require};

/// Something that can be listed: the values that filters see, and its XML. A field may repeat.
pub(super) struct Item {
    pub fields: Vec<(&'static str, String)>,
    pub xml: String,
}

/// A parameter that selects by one field and fails on a value that matches nothing.
pub(super) struct Selector {
    pub parameter: &'static str,
    pub field: &'static str,
    pub missing: fn(&str) -> Refusal,
}

/// The field that holds a tag's key and value, with a NUL between them.
const TAG: &str = "tag:";

/// The fields for the filters `tag-key` and `tag:KEY`. The empty ones make them known where there are no tags.
pub(super) fn tag_fields(tags: &Tags) -> Vec<(&'static str, String)> {
    let each =
        tags.iter().flat_map(|(key, value)| [("tag-key", key.clone()), (TAG, format!("{key}\0{value}"))]);
    each.chain([("tag-key", String::new()), (TAG, String::new())]).collect()
}

pub(super) fn refusal(code: &str) -> impl Fn(String) -> Refusal {
    move |message| Refusal::new(400, code, message)
}

/// Filter values are patterns: `*` and `?` are wild unless a backslash comes first.
fn glob(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        ([], _) => text.is_empty(),
        (['*', rest @ ..], _) => (0..=text.len()).any(|skip| glob(rest, &text[skip..])),
        (['?', rest @ ..], [_, tail @ ..]) => glob(rest, tail),
        (['\\', wanted, rest @ ..] | [wanted, rest @ ..], [found, tail @ ..]) => {
            wanted == found && glob(rest, tail)
        }
        _ => false,
    }
}

pub(super) fn select(request: &Request, mut items: Vec<Item>, selectors: &[Selector]) -> Result<Vec<Item>> {
    let field =
        |item: &Item, name: &str| item.fields.iter().find(|(key, _)| *key == name).map(|(_, v)| v.clone());
    let filters: Vec<_> = items.iter().take(1).flat_map(|item| &item.fields).map(|(name, _)| *name).collect();
    for selector in selectors {
        let wanted = numbered(request, selector.parameter);
        let is = |item: &Item, value: &str| field(item, selector.field).as_deref() == Some(value);
        if let Some(absent) = wanted.iter().find(|value| !items.iter().any(|item| is(item, value))) {
            return Err((selector.missing)(absent));
        }
        items.retain(|item| wanted.is_empty() || wanted.iter().any(|value| is(item, value)));
    }
    for n in 1.. {
        let Some(name) = request.param(&format!("Filter.{n}.Name")) else { break };
        let (name, key) =
            name.strip_prefix("tag:").map_or((name, None), |key| (TAG, Some(format!("{key}\0"))));
        let unknown = |message| refusal("InvalidParameterValue")(message).unknown();
        require!(filters.is_empty() || filters.contains(&name), unknown, "The filter '{name}' is invalid");
        let patterns = numbered(request, &format!("Filter.{n}.Value"));
        items.retain(|item| {
            item.fields.iter().filter(|(key, _)| *key == name).any(|(_, value)| {
                let Some(value) = value.strip_prefix(key.as_deref().unwrap_or("")) else { return false };
                let text: Vec<_> = value.chars().collect();
                patterns.iter().any(|pattern| glob(&pattern.chars().collect::<Vec<_>>(), &text))
            })
        });
    }
    Ok(items)
}

/// A list of structures, each already XML.
pub(super) fn set(name: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: String = items.into_iter().map(|item| format!("<item>{item}</item>")).collect();
    format!("<{name}>{items}</{name}>")
}

pub(super) fn tag_set(tags: &Tags) -> String {
    set("tagSet", tags.iter().map(|(key, value)| element("key", key) + &element("value", value)))
}

pub(super) fn page(state: &State, request: &Request, name: &str, items: Vec<Item>) -> Result<String> {
    // EC2 pages only when it is asked to.
    let size = match request.param("MaxResults") {
        Some(text) => text.parse::<usize>().unwrap_or(0).min(state.page_size),
        None => usize::MAX,
    };
    require!(size > 0, refusal("InvalidParameterValue"), "The value for MaxResults is invalid");
    let start = request.param("NextToken").map_or(Ok(0), str::parse::<usize>);
    let start = start.map_err(|_| refusal("InvalidPaginationToken")("The token is invalid".into()))?;
    let end = start.saturating_add(size);
    let next = if end < items.len() { element("nextToken", end) } else { String::new() };
    Ok(set(name, items.into_iter().skip(start).take(size).map(|item| item.xml)) + &next)
}
