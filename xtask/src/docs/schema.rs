//! Reads what each module prints for `--schema` and `--iam-policy`.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::workspace::{self, output};

/// One module's schemas and IAM policies.
pub struct Module {
    pub name: String,
    arguments: Value,
    result: Value,
    pub policy: Value,
    pub read_policy: Value,
}

/// Every module, sorted by name.
pub fn read_all(binaries: &Path) -> Result<Vec<Module>> {
    let read = |name: String| {
        let schema = |args: &[&str]| -> Result<Value> {
            let text = output(Command::new(binaries.join(&name)).args(args))?;
            serde_json::from_str(&text).with_context(|| format!("the schema of {name} is not JSON"))
        };
        Ok(Module {
            arguments: schema(&["--schema"])?,
            result: schema(&["--schema", "result"])?,
            policy: schema(&["--iam-policy"])?,
            read_policy: schema(&["--iam-policy", "read"])?,
            name,
        })
    };
    workspace::modules()?.into_iter().map(read).collect()
}

impl Module {
    pub fn paragraphs(&self) -> Vec<String> {
        paragraphs(&self.arguments)
    }

    pub fn summary(&self) -> String {
        self.paragraphs().into_iter().next().unwrap_or_default()
    }

    /// Other names that the module answers to in Ansible.
    pub fn aliases(&self) -> Vec<&str> {
        texts(&self.arguments["x-module-aliases"])
    }

    /// Complete sets of arguments.
    pub fn examples(&self) -> &[Value] {
        self.arguments["examples"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn arguments(&self) -> Vec<Field<'_>> {
        fields(&self.arguments)
    }

    pub fn results(&self) -> Vec<Field<'_>> {
        fields(&self.result)
    }
}

/// An argument or a key of the result, at any depth.
#[derive(PartialEq)]
pub struct Field<'a> {
    pub name: &'a str,
    pub required: bool,
    schema: &'a Value,
}

impl<'a> Field<'a> {
    pub fn paragraphs(&self) -> Vec<String> {
        let own = paragraphs(self.schema);
        if own.is_empty() { paragraphs(self.element()) } else { own }
    }

    /// The type, by Ansible's name for it.
    pub fn kind(&self) -> &'static str {
        kind(self.schema)
    }

    /// The type of a list's elements.
    pub fn element_kind(&self) -> Option<&'static str> {
        (self.kind() == "list").then(|| kind(&self.schema["items"]))
    }

    pub fn aliases(&self) -> Vec<&'a str> {
        texts(&self.schema["x-aliases"])
    }

    /// The allowed values, of the field or of its elements.
    pub fn choices(&self) -> Vec<&'a str> {
        texts(&self.element()["enum"])
    }

    pub fn default(&self) -> Option<&'a Value> {
        self.schema.get("default").filter(|value| !value.is_null())
    }

    /// The keys of the field or of its elements.
    pub fn children(&self) -> Vec<Field<'a>> {
        fields(self.element())
    }

    fn element(&self) -> &'a Value {
        self.schema.get("items").unwrap_or(self.schema)
    }
}

fn fields(schema: &Value) -> Vec<Field<'_>> {
    let required = texts(&schema["required"]);
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties
        .map(|(name, schema)| Field { name, required: required.contains(&name.as_str()), schema })
        .collect()
}

fn kind(schema: &Value) -> &'static str {
    let mut types = texts(&schema["type"]);
    types.retain(|name| *name != "null");
    match types[..] {
        ["string"] => "str",
        ["boolean"] => "bool",
        ["integer"] => "int",
        ["number"] => "float",
        ["array"] => "list",
        ["object"] => "dict",
        _ => "raw",
    }
}

/// A description's paragraphs and list items, each on one line.
fn paragraphs(schema: &Value) -> Vec<String> {
    let text = schema["description"].as_str().unwrap_or_default().replace("\n- ", "\n\n- ");
    let unwrapped =
        text.split("\n\n").map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "));
    unwrapped.filter(|paragraph| !paragraph.is_empty()).collect()
}

/// The strings in a value that is one string or a list.
pub fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().into_iter().collect(),
    }
}
