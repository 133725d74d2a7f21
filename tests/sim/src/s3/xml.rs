//! S3's XML documents as a small tree.

use std::fmt::{self, Display};

use serde_json::{Value, json};

use crate::wire::{Refusal, Result, element};

#[derive(Clone, Default)]
pub(super) struct Node {
    pub name: String,
    pub text: String,
    pub children: Vec<Node>,
}

pub(super) fn malformed() -> Refusal {
    let message = "The XML you provided was not well-formed or did not validate against our published schema";
    Refusal::new(400, "MalformedXML", message)
}

/// Refuses a document that breaks the schema.
pub(super) fn schema(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(malformed()) }
}

/// A whole document, in S3's namespace.
pub(super) fn document(root: &str, content: impl Display) -> String {
    format!("<{root} xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">{content}</{root}>")
}

impl Node {
    pub fn parse(bytes: &[u8]) -> Result<Node> {
        fn convert(node: roxmltree::Node) -> Node {
            let children: Vec<_> = node.children().filter(roxmltree::Node::is_element).map(convert).collect();
            let text = if children.is_empty() { node.text().unwrap_or("") } else { "" };
            Node { name: node.tag_name().name().into(), text: text.into(), children }
        }
        let text = std::str::from_utf8(bytes).map_err(|_| malformed())?;
        Ok(convert(roxmltree::Document::parse(text).map_err(|_| malformed())?.root_element()))
    }

    /// A request's body, which must have this root and no children but these.
    pub fn body(bytes: &[u8], root: &str, children: &[&str]) -> Result<Node> {
        let node = Node::parse(bytes)?;
        schema(node.name == root)?;
        node.only(children)?;
        Ok(node)
    }

    pub fn only(&self, names: &[&str]) -> Result<()> {
        schema(self.children.iter().all(|child| names.contains(&child.name.as_str())))
    }

    pub fn all(&self, name: &str) -> Vec<&Node> {
        self.children.iter().filter(|child| child.name == name).collect()
    }

    /// The first descendant along a path such as `Expiration/Days`.
    pub fn at(&self, path: &str) -> Option<&Node> {
        path.split('/').try_fold(self, |node, name| node.children.iter().find(|child| child.name == name))
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path).map(|node| node.text.as_str())
    }

    /// An optional boolean; absent is false.
    pub fn flag(&self, path: &str) -> Result<bool> {
        self.text_at(path).map_or(Ok(false), |text| text.parse().map_err(|_| malformed()))
    }

    pub fn number(&self, path: &str) -> Result<Option<i64>> {
        self.text_at(path).map(|text| text.parse().map_err(|_| malformed())).transpose()
    }

    /// Elements become members, and those that may repeat become lists. Leaves stay text.
    pub fn to_json(&self) -> Value {
        const LISTS: [&str; 5] = ["Rule", "Tag", "Transition", "NoncurrentVersionTransition", "Grant"];
        if self.children.is_empty() {
            return self.text.as_str().into();
        }
        let mut members = json!({});
        for child in &self.children {
            members[&child.name] = match LISTS.contains(&child.name.as_str()) {
                true if members.get(&child.name).is_some() => continue,
                true => self.all(&child.name).into_iter().map(Node::to_json).collect(),
                false => child.to_json(),
            };
        }
        members
    }
}

impl Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.children.is_empty() {
            return f.write_str(&element(&self.name, &self.text));
        }
        write!(f, "<{}>", self.name)?;
        self.children.iter().try_for_each(|child| child.fmt(f))?;
        write!(f, "</{}>", self.name)
    }
}
