//! Walks the arguments beside their schema: resolves aliases, drops omissions, converts each value
//! to its type and enforces the limits. What comes out deserializes as it is.

use std::collections::BTreeSet;

use regex_lite::Regex;
use serde_json::{Map, Value};

use super::schema::types;
use super::{coerce, decode, path};
use crate::text::{nearest, quote};
use crate::{Error, Result, secrets};

#[derive(Default)]
pub(super) struct Notes {
    pub warnings: Vec<String>,
    /// The paths given as null or `""`. For a connection argument that blocks its variables.
    pub blank: BTreeSet<String>,
    /// Compiled once each, however long the list that they apply to.
    patterns: Vec<Regex>,
}

pub(super) fn arguments(given: Map<String, Value>, schema: &Value, notes: &mut Notes) -> Result<Value> {
    Node { schema, path: "" }.named_members(given, notes)
}

#[derive(Clone, Copy)]
struct Node<'a> {
    schema: &'a Value,
    path: &'a str,
}

impl Node<'_> {
    /// The value, converted. An error has the path of the innermost value that it is about.
    fn check(self, value: Value, notes: &mut Notes) -> Result<Value> {
        self.convert(value, notes)
            .map_err(|error| if error.path.is_none() { error.at(self.path) } else { error })
    }

    fn convert(self, value: Value, notes: &mut Notes) -> Result<Value> {
        // With several types allowed the module tells them apart, so nothing is converted.
        let allowed = types(self.schema);
        let [kind] = allowed[..] else {
            // A free-form document has a lower limit, since its module keeps several copies to compare.
            if allowed.contains(&"object") && decode::most_values(&value.to_string()) > 10_000 {
                return Err(Error::invalid(format!("`{}` holds more than 10,000 values", self.path)));
            }
            return match allowed.is_empty() || allowed.contains(&type_name(&value)) {
                true => Ok(value),
                false => Err(self.wrong(&allowed.join(" or "), &self.found(&value))),
            };
        };
        let found = self.found(&value);
        match kind {
            "boolean" => {
                coerce::boolean(&value).map(Value::Bool).ok_or_else(|| self.wrong("a boolean", &found))
            }
            "integer" => {
                self.integer(coerce::integer(&value).ok_or_else(|| self.wrong("a whole number", &found))?)
            }
            "string" => self.string(coerce::string(value).ok_or_else(|| self.wrong("text", &found))?, notes),
            "array" => self.list(coerce::list(value).ok_or_else(|| self.wrong("a list", &found))?, notes),
            "object" => {
                // Text that was meant as an object may hold any of its members, and so a secret.
                let found = if value.is_string() { "text" } else { &found };
                self.object(coerce::object(value).ok_or_else(|| self.wrong("an object", found))?, notes)
            }
            other => {
                Err(Error::internal(format!("the schema of `{}` has the unknown type {other}", self.path)))
            }
        }
    }

    fn integer(self, number: i64) -> Result<Value> {
        let (least, most) = (self.schema["minimum"].as_i64(), self.schema["maximum"].as_i64());
        match (least, most) {
            (Some(least), _) if number < least => {
                Err(self.wrong(&format!("at least {least}"), &number.to_string()))
            }
            (_, Some(most)) if number > most => {
                Err(self.wrong(&format!("at most {most}"), &number.to_string()))
            }
            _ => Ok(number.into()),
        }
    }

    fn string(self, mut text: String, notes: &mut Notes) -> Result<Value> {
        if self.is_secret() {
            secrets::register(&text);
        }
        match self.schema["x-format"].as_str() {
            Some("path") => {
                let fits = |text: &String| text.len() <= path::LONGEST;
                let expanded = fits(&text).then(|| path::expand(&text).display().to_string()).filter(fits);
                text = expanded.ok_or_else(|| self.wrong("a path of at most 4096 bytes", &quote(&text)))?;
            }
            Some("kubernetes-version") => text = self.kubernetes_version(text.trim(), notes),
            _ => {}
        }
        // YAML's block scalars and pasted text bring white space, which is dropped where it is not allowed.
        if let Some(pattern) = self.schema["pattern"].as_str()
            && (1..text.len()).contains(&text.trim().len())
            && !notes.regex(pattern)?.is_match(&text)
        {
            text = text.trim().to_owned();
        }
        let found = || self.found(&text.as_str().into());
        if let Some(choices) = self.schema["enum"].as_array() {
            let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
            let choice = choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim()));
            let wrong = || self.wrong(&format!("one of {}", choices.join(", ")), &found());
            return choice.map(|choice| (*choice).into()).ok_or_else(wrong);
        }
        if let Some(pattern) = self.schema["pattern"].as_str()
            && !notes.regex(pattern)?.is_match(&text)
        {
            let matching = format!("text that matches {pattern}");
            return Err(self.wrong(self.schema["x-expects"].as_str().unwrap_or(&matching), &found()));
        }
        self.check_size(text.chars().count(), ["minLength", "maxLength"], "characters")?;
        Ok(text.into())
    }

    /// YAML reads `1.30` as the number 1.3, and EKS never had a one-digit minor version.
    fn kubernetes_version(self, text: &str, notes: &mut Notes) -> String {
        if !matches!(text.as_bytes(), [b'1', b'.', b'1'..=b'9']) {
            return text.to_owned();
        }
        let path = self.path;
        notes
            .warnings
            .push(format!("`{path}` is {text}, which is read as {text}0; quote it in YAML: \"{text}0\""));
        format!("{text}0")
    }

    fn list(self, items: Vec<Value>, notes: &mut Notes) -> Result<Value> {
        if let Some(expects) = self.schema["x-expects"].as_str()
            && items.is_empty()
            && self.schema["minItems"].as_u64() > Some(0)
        {
            return Err(self.wrong(expects, "empty"));
        }
        self.check_size(items.len(), ["minItems", "maxItems"], "items")?;
        let each = |(index, item): (usize, Value)| {
            let node = Node { schema: &self.schema["items"], path: &format!("{}[{index}]", self.path) };
            if is_blank(&item) {
                return Err(Error::invalid(format!("`{}` is empty", node.path)).at(node.path));
            }
            node.check(item, notes)
        };
        items.into_iter().enumerate().map(each).collect()
    }

    fn object(self, members: Map<String, Value>, notes: &mut Notes) -> Result<Value> {
        if self.schema["properties"].is_object() {
            return self.named_members(members, notes);
        }
        let each = |(key, value): (String, Value)| {
            let node = Node { schema: &self.schema["additionalProperties"], path: &self.child(&key) };
            Ok((key, node.check(value, notes)?))
        };
        members.into_iter().map(each).collect()
    }

    fn named_members(self, mut given: Map<String, Value>, notes: &mut Notes) -> Result<Value> {
        let none = Map::new();
        let properties = self.schema["properties"].as_object().unwrap_or(&none);
        let known: Vec<&str> = properties.iter().flat_map(|(name, schema)| spellings(name, schema)).collect();
        if let Some(unknown) = given.keys().find(|key| !known.contains(&key.as_str())) {
            let hint = match nearest(unknown, known) {
                Some(near) => format!("the nearest is `{near}`"),
                None => "see --help or the module's reference".to_owned(),
            };
            let path = self.child(unknown);
            return Err(Error::invalid(format!("`{path}` is not an argument; {hint}")).at(path));
        }

        let mut checked = Map::new();
        for (name, schema) in properties {
            let mut winner: Option<(String, Value)> = None;
            for spelling in spellings(name, schema) {
                let Some(value) = given.swap_remove(spelling) else { continue };
                if is_blank(&value) && (value.is_null() || schema["x-keep-empty"] != true) {
                    notes.blank.insert(self.child(name));
                    continue;
                }
                let path = self.child(spelling);
                let value = Node { schema, path: &path }.check(value, notes)?;
                if let Some((loser, _)) = winner.filter(|(_, earlier)| *earlier != value) {
                    notes.warnings.push(format!("`{loser}` and its alias `{path}` differ; `{path}` is used"));
                }
                winner = Some((path, value));
            }
            if let Some((_, value)) = winner {
                checked.insert(name.clone(), value);
            } else if self.schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name))
            {
                return Err(Error::invalid(format!("`{}` is required", self.child(name))));
            }
        }
        Ok(Value::Object(checked))
    }

    fn check_size(self, size: usize, [least, most]: [&str; 2], unit: &str) -> Result<()> {
        let (bound, limit) = match (self.schema[least].as_u64(), self.schema[most].as_u64()) {
            (Some(least), _) if (size as u64) < least => ("least", least),
            (_, Some(most)) if size as u64 > most => ("most", most),
            _ => return Ok(()),
        };
        let unit = if limit == 1 { unit.trim_end_matches('s') } else { unit };
        Err(Error::invalid(format!("`{}` must have at {bound} {limit} {unit}, not {size}", self.path)))
    }

    fn child(self, key: &str) -> String {
        if self.path.is_empty() { format!("{key:.120}") } else { format!("{}.{key:.120}", self.path) }
    }

    fn is_secret(self) -> bool {
        self.schema["x-secret"] == true
    }

    fn found(self, value: &Value) -> String {
        match value {
            Value::Array(_) => "a list".to_owned(),
            Value::Object(_) => "an object".to_owned(),
            _ if self.is_secret() => "the value given".to_owned(),
            Value::String(text) => quote(text),
            other => other.to_string(),
        }
    }

    fn wrong(self, expected: &str, found: &str) -> Error {
        Error::invalid(format!("`{}` must be {expected}, not {found}", self.path))
    }
}

impl Notes {
    fn regex(&mut self, pattern: &str) -> Result<&Regex> {
        let at =
            self.patterns.iter().position(|known| known.as_str() == pattern).unwrap_or(self.patterns.len());
        if at == self.patterns.len() {
            let broken =
                |error| Error::internal(format!("the schema's pattern {pattern} is broken: {error}"));
            self.patterns.push(Regex::new(pattern).map_err(broken)?);
        }
        Ok(&self.patterns[at])
    }
}

/// A name and then its aliases, in rising precedence.
fn spellings<'a>(name: &'a str, schema: &'a Value) -> impl Iterator<Item = &'a str> {
    let aliases = schema["x-aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
    std::iter::once(name).chain(aliases)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
