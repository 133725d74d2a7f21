//! Expands a tree into arguments, within the limits that all input has.

use converge_common::Fields;
use converge_common::input::{self, DEEPEST, LARGEST, MOST_VALUES};
use serde_json::Value;

use super::tree::{Shape, Tree};
use super::{Fault, scalars};

pub(super) fn arguments(tree: &Tree, schema: &Value) -> Result<Fields, Fault> {
    let root = &tree.nodes[tree.root];
    let Shape::Map(members) = &root.shape else {
        let cause = "a document is a map of keys, such as `name` and `nodegroups`".to_owned();
        return Err(Fault { line: root.line, cause });
    };
    let mut expansion = Expansion { tree, values: 0, bytes: 0 };
    let mut arguments = Fields::new();
    // These two kinds of key are a place for anchors, and a hint for editors.
    for (key, member) in members.iter().filter(|(key, _)| !key.starts_with("x-") && &**key != "$schema") {
        let value = expansion.value(member.node, Expected::Typed(schema).member(key), 2)?;
        arguments.insert(key.to_string(), value);
    }
    Ok(arguments)
}

pub(super) fn too_large(line: usize) -> Fault {
    Fault { line, cause: "with its aliases, the document holds more than 50,000 values or 1 MiB".to_owned() }
}

pub(super) fn too_deep(line: usize) -> Fault {
    Fault { line, cause: format!("the document is nested more than {DEEPEST} levels deep") }
}

/// What the schema says of a place in the document.
#[derive(Clone, Copy)]
enum Expected<'a> {
    /// The argument reader converts the value to this schema's type, or refuses it.
    Typed(&'a Value),
    /// Any JSON, such as an add-on's configuration. Nothing converts it later.
    Free,
}

impl<'a> Expected<'a> {
    fn of(schema: &'a Value) -> Self {
        if input::types(schema).len() == 1 { Self::Typed(schema) } else { Self::Free }
    }

    fn member(self, key: &str) -> Self {
        match self {
            Self::Typed(schema) if schema["properties"].is_object() || schema["type"].is_null() => {
                schema["properties"].get(key).map_or(Self::Typed(&Value::Null), Self::of)
            }
            Self::Typed(schema) => Self::of(&schema["additionalProperties"]),
            Self::Free => Self::Free,
        }
    }

    fn item(self) -> Self {
        match self {
            Self::Typed(schema) if schema["type"].is_null() => self,
            Self::Typed(schema) => Self::of(&schema["items"]),
            Self::Free => Self::Free,
        }
    }
}

struct Expansion<'a> {
    tree: &'a Tree,
    values: usize,
    bytes: usize,
}

impl Expansion<'_> {
    fn value(&mut self, node: usize, expected: Expected<'_>, depth: usize) -> Result<Value, Fault> {
        let tree = self.tree;
        let (line, shape) = (tree.nodes[node].line, &tree.nodes[node].shape);
        self.values += 1;
        self.bytes += match shape {
            Shape::Plain(text) | Shape::Text(text) => text.len(),
            Shape::Map(members) => members.iter().map(|(key, _)| key.len()).sum(),
            Shape::List(_) => 0,
        };
        if self.values > MOST_VALUES || self.bytes > LARGEST {
            return Err(too_large(line));
        }
        if depth > DEEPEST {
            return Err(too_deep(line));
        }
        match (shape, expected) {
            (Shape::Text(text), _) => Ok(text.as_ref().into()),
            (Shape::Plain(text), Expected::Typed(_)) => Ok(scalars::typed(text)),
            (Shape::Plain(text), Expected::Free) => {
                scalars::free(text).map_err(|cause| Fault { line, cause })
            }
            (Shape::List(items), _) => {
                items.iter().map(|item| self.value(item.node, expected.item(), depth + 1)).collect()
            }
            (Shape::Map(members), _) => (members.iter())
                .map(|(key, it)| Ok((key.to_string(), self.value(it.node, expected.member(key), depth + 1)?)))
                .collect(),
        }
    }
}
