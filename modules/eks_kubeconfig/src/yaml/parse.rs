//! Reads one YAML or JSON document into a tree, with aliases and merge keys expanded.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StrInput, Tag};

use super::node::Node;
use super::weight::Weight;

const DEEPEST: usize = 64;

pub struct Parsed {
    pub root: Node,
    pub has_comments: bool,
    /// The first line at which a repeated key hides an earlier, different value.
    pub shadowing: Option<usize>,
}

/// An error completes "the file ...". It never quotes a value, which may be a secret.
pub fn parse(text: &str) -> Result<Parsed, String> {
    // kubectl adds no line feed to a block scalar that ends the file.
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text, options),
        shadowing: None,
        anchors: HashMap::new(),
        held: Weight::default(),
        line: 1,
        has_comments: false,
    };
    let mut root = None;
    loop {
        match reader.next()? {
            Event::StreamEnd { .. } => break,
            Event::DocumentStart { .. } => {
                let event = reader.next()?;
                let document = reader.node(event, 0)?;
                if root.is_none() {
                    root = Some(document);
                } else if !document.is_null() {
                    return Err("holds several YAML documents, and kubectl reads only the first".to_owned());
                }
            }
            _ => {}
        }
    }
    Ok(Parsed {
        root: root.unwrap_or_default(),
        has_comments: reader.has_comments,
        shadowing: reader.shadowing,
    })
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    /// The tree so far, with the copies that anchors and aliases make. Nested ones multiply.
    held: Weight,
    line: usize,
    shadowing: Option<usize>,
    has_comments: bool,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, String> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::Comment { .. }, _))) => self.has_comments = true,
                Some(Ok((Event::Anchor { .. }, _))) => {}
                Some(Ok((event, span))) => {
                    self.line = span.start.line();
                    return Ok(event);
                }
                Some(Err(error)) => {
                    let at = error.marker();
                    return Err(format!("is not valid YAML at line {}, column {}", at.line(), at.col() + 1));
                }
                None => return Err(self.fault("ends too early")),
            }
        }
    }

    fn fault(&self, what: &str) -> String {
        format!("{what} at line {}", self.line)
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, String> {
        if depth > DEEPEST {
            return Err(self.fault("is nested too deeply"));
        }
        let (anchor, tag) = (event.anchor_id(), event.tag().map(spelling));
        let is_alias = matches!(event, Event::Alias { .. });
        let node = match event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => match Node::plain(&value) {
                // A tag such as `!!str` makes the spelling of a null matter.
                Node::Null if tag.is_some() && !value.is_empty() => Node::Bare(value.into_owned()),
                node => node,
            },
            Event::Scalar { value, .. } => Node::Text(value.into_owned()),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).cloned();
                let node = node.ok_or_else(|| self.fault("has an alias that contains itself"))?;
                self.charge(&node, depth)?;
                node
            }
            _ => return Err(self.fault("is not valid YAML")),
        };
        let node = match tag {
            Some(tag) => Node::Tagged(tag, Box::new(node)),
            None => node,
        };
        if !is_alias {
            self.held = self.held + Weight::of_own(&node);
        }
        if let Some(excess) = self.held.excess() {
            return Err(self.fault(&format!("is too large, with {excess}")));
        }
        if let Some(anchor) = anchor {
            self.charge(&node, depth)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// Counts a copy of `node` against the limits.
    fn charge(&mut self, node: &Node, depth: usize) -> Result<(), String> {
        self.held = self.held + Weight::of_own(node);
        if self.held.excess().is_some() || depth > DEEPEST {
            return Err(self.fault("has aliases that expand to too much"));
        }
        let members = node.members().iter().flat_map(|(key, value)| [key, value]);
        node.items().iter().chain(members).try_for_each(|inner| self.charge(inner, depth + 1))
    }

    fn list(&mut self, depth: usize) -> Result<Node, String> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Node::List(items)),
                event => items.push(self.node(event, depth)?),
            }
        }
    }

    /// As in kubectl, a merge key's members count as if they were written in its place, and of a
    /// repeated key the last value counts.
    fn map(&mut self, depth: usize) -> Result<Node, String> {
        let mut members: Vec<(Node, Node)> = Vec::new();
        let (mut places, mut written) = (HashMap::new(), HashSet::new());
        loop {
            let key = match self.next()? {
                Event::MappingEnd { .. } => return Ok(Node::Map(members)),
                event => self.node(event, depth)?,
            };
            let merges = matches!(&key, Node::Bare(word) if word == "<<");
            if key.text().is_none() {
                return Err(self.fault("has a key that is not text"));
            }
            let repeated = (!merges && !written.insert(key.text().map(str::to_owned))).then_some(self.line);
            let event = self.next()?;
            let value = self.node(event, depth)?;
            let added = if merges { self.merged(&value)? } else { vec![(key, value)] };
            for (key, value) in added {
                match *places.entry(key.text().map(str::to_owned)).or_insert(members.len()) {
                    at if at == members.len() => members.push((key, value)),
                    at if members[at].1 == value => {}
                    at => {
                        self.shadowing = self.shadowing.or(repeated);
                        members[at].1 = value;
                    }
                }
            }
        }
    }

    /// Of several merged maps the first wins, so it comes last.
    fn merged(&self, value: &Node) -> Result<Vec<(Node, Node)>, String> {
        let maps = if value.is_list() { value.items() } else { std::slice::from_ref(value) };
        if !maps.iter().all(Node::is_map) {
            return Err(self.fault("merges something that is not a map"));
        }
        Ok(maps.iter().rev().flat_map(Node::members).cloned().collect())
    }
}

fn spelling(tag: &Tag) -> String {
    match tag.core_suffix() {
        Some(suffix) => format!("!!{suffix}"),
        None => tag.original(),
    }
}
