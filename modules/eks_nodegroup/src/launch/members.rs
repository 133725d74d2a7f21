//! EC2's LaunchTemplateData in three spellings: snake_case JSON, a request's parameters and a reply's XML.

use converge_common::aws::{Query, Xml};
use converge_common::text::{nearest, show};
use converge_common::{Error, Fields, Result};
use serde_json::Value;

const TABLE: &str = include_str!("members.txt");

/// One line of the table.
struct Member {
    path: &'static str,
    name: &'static str,
    kind: &'static str,
    is_list: bool,
    in_request: String,
    in_reply: String,
}

/// The members of the object at `parent`, which is empty for the data itself.
fn members_of(parent: &str) -> Vec<Member> {
    let read = |line: &'static str| {
        let mut words = line.split(' ');
        let (path, kind) = (words.next()?, words.next()?);
        let (_, name) = Some(path.rsplit_once('.').unwrap_or(("", path))).filter(|(it, _)| *it == parent)?;
        let pascal: String = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        let camel = format!("{}{}", &name[..1], &pascal[1..]);
        Some(Member {
            path,
            name,
            kind: kind.trim_end_matches("[]"),
            is_list: kind.ends_with("[]"),
            in_request: words.next().map_or(pascal, str::to_owned),
            in_reply: words.next().map_or(camel, str::to_owned),
        })
    };
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(read).collect()
}

/// The items of a list. What is left out has none.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// `data` with each value in its member's type, all in one order, and with nothing null or empty. Two such
/// values are equal if they mean the same.
pub fn normalized(data: &Value) -> Result<Value> {
    object(data, "")
}

fn object(given: &Value, parent: &str) -> Result<Value> {
    let Value::Object(given) = given else { return Err(wrong(parent, "an object")) };
    let (known, mut out) = (members_of(parent), Fields::new());
    for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let Some(member) = known.iter().find(|it| it.name == name && it.kind != "reply") else {
            let near = nearest(name, known.iter().map(|it| it.name));
            let hint = near.map(|near| format!("; the nearest is `{near}`")).unwrap_or_default();
            let path = format!("{parent}.{name:.120}");
            return Err(wrong(
                path.trim_start_matches('.'),
                &format!("a member of LaunchTemplateData{hint}"),
            ));
        };
        let value = match value {
            Value::Array(all) if member.is_list => {
                let mut all: Vec<Value> = all.iter().map(|it| member.one(it)).collect::<Result<_>>()?;
                all.retain(|item| !is_empty(item));
                all.sort_by_cached_key(Value::to_string);
                all.into()
            }
            _ if member.is_list => return Err(wrong(member.path, "a list")),
            _ => member.one(value)?,
        };
        if !is_empty(&value) {
            out.insert(name.clone(), value);
        }
    }
    out.sort_keys();
    Ok(out.into())
}

pub fn is_empty(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Fields::is_empty)
}

fn wrong(path: &str, expected: &str) -> Error {
    Error::invalid(format!("`launch_settings.template.{path}` must be {expected}"))
}

impl Member {
    /// Its value, or one item of it. Numbers and booleans may be text, as they are in XML and in Ansible.
    fn one(&self, value: &Value) -> Result<Value> {
        if self.kind == "object" {
            return object(value, self.path);
        }
        let text = matches!(value, Value::String(_) | Value::Number(_) | Value::Bool(_)).then(|| show(value));
        let (typed, expected) = match self.kind {
            "flag" => {
                (text.and_then(|it| it.to_lowercase().parse::<bool>().ok()).map(Value::from), "a boolean")
            }
            "number" => (text.and_then(|it| it.parse::<i32>().ok()).map(Value::from), "a whole number"),
            "decimal" => (text.and_then(|it| it.parse::<f64>().ok()).map(Value::from), "a number"),
            // XML, in which EC2 answers, cannot carry most control characters.
            _ => (text.filter(|it| !it.contains(char::is_control)).map(Value::from), "one line of text"),
        };
        typed.filter(|typed| !typed.is_null()).ok_or_else(|| wrong(self.path, expected))
    }
}

/// `query` with normalized `data` as its parameter `LaunchTemplateData`.
pub fn to_request(query: Query, data: &Value) -> Query {
    add(query, "LaunchTemplateData", data, "")
}

fn add(query: Query, parameter: &str, value: &Value, path: &str) -> Query {
    match value {
        Value::Null => query,
        Value::Object(_) => members_of(path).iter().fold(query, |query, member| {
            add(query, &format!("{parameter}.{}", member.in_request), &value[member.name], member.path)
        }),
        Value::Array(all) => {
            (1..).zip(all).fold(query, |query, (n, item)| add(query, &format!("{parameter}.{n}"), item, path))
        }
        scalar => query.param(parameter, show(scalar)),
    }
}

/// The data in a reply's element, not yet normalized. The names that the table lacks go to `unknown`.
pub fn from_reply(element: &Xml, parent: &str, unknown: &mut Vec<String>) -> Value {
    let (known, mut out) = (members_of(parent), Fields::new());
    for child in &element.children {
        let Some(member) = known.iter().find(|it| it.in_reply == child.name()) else {
            unknown.push(child.name().to_owned());
            continue;
        };
        let mut one = |element: &Xml| match member.kind {
            "object" => from_reply(element, member.path, unknown),
            "reply" => Value::Null,
            _ => element.text.as_str().into(),
        };
        let value = if member.is_list { child.children.iter().map(one).collect() } else { one(child) };
        out.insert(member.name.to_owned(), value);
    }
    out.into()
}
