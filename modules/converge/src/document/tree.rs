//! A YAML document as it was written. An alias points at its anchor's node and is not a copy, so the
//! tree is never larger than its text.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use converge_common::input::{DEEPEST, MOST_VALUES};
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput};

use super::Fault;

pub(super) struct Tree {
    pub nodes: Vec<Node>,
    pub root: usize,
}

pub(super) struct Node {
    pub line: usize,
    pub shape: Shape,
}

pub(super) enum Shape {
    /// An unquoted scalar, as it is spelt.
    Plain(Rc<str>),
    Text(Rc<str>),
    List(Vec<Link>),
    /// With the members of merge keys in their place.
    Map(Vec<(Rc<str>, Link)>),
}

/// An item or a member: its node, and the line at which its list or map has it.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub line: usize,
    pub node: usize,
}

impl Tree {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let parser = Parser::new_from_str(text);
        let mut reader =
            Reader { text, parser, nodes: Vec::new(), anchors: HashMap::new(), line: 1, links: 0 };
        let mut root = None;
        loop {
            match reader.next()? {
                Event::StreamEnd { .. } => break,
                Event::DocumentStart { .. } => {
                    let event = reader.next()?;
                    let Link { line, node } = reader.node(event, 1)?;
                    let is_empty =
                        matches!(&reader.nodes[node].shape, Shape::Plain(it) if matches!(&**it, "" | "~"));
                    if !is_empty && root.replace(node).is_some() {
                        let cause = "a second document starts here; give each platform a file of its own";
                        return Err(Fault { line, cause: cause.to_owned() });
                    }
                }
                _ => {}
            }
        }
        let root = root.ok_or_else(|| Fault { line: 1, cause: "the document is empty".to_owned() })?;
        Ok(Self { nodes: reader.nodes, root })
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    nodes: Vec<Node>,
    anchors: HashMap<usize, usize>,
    line: usize,
    /// How many items and members there are so far, merged ones too.
    links: usize,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, Fault> {
        loop {
            match self.parser.next_event() {
                Some(Ok((Event::Comment { .. } | Event::Anchor { .. }, _))) => {}
                Some(Ok((event, span))) => {
                    self.line = span.start.line();
                    return Ok(event);
                }
                Some(Err(error)) => return Err(self.explain(error.marker().line(), &error.info())),
                None => return Err(self.fault("the document is cut short")),
            }
        }
    }

    /// The parser's own words do not help where the cause cannot be seen.
    fn explain(&self, line: usize, said: &str) -> Fault {
        let written =
            |line: usize| line.checked_sub(1).and_then(|at| self.text.lines().nth(at)).unwrap_or_default();
        // A key that runs into its value is only noticed on the next line.
        let pasted =
            [line.saturating_sub(1), line].into_iter().find(|line| written(*line).contains('\u{a0}'));
        let (line, cause) = match pasted {
            _ if written(line).trim_start_matches(' ').starts_with('\t') => {
                (line, "YAML is indented with spaces, and this line has a tab".to_owned())
            }
            Some(line) => {
                (line, "this line has a non-breaking space, which YAML takes for a letter".to_owned())
            }
            None => (line, format!("this is not valid YAML or JSON: {said}")),
        };
        Fault { line, cause }
    }

    fn fault(&self, cause: &str) -> Fault {
        Fault { line: self.line, cause: cause.to_owned() }
    }

    fn count(&mut self, links: usize) -> Result<(), Fault> {
        self.links += links;
        if self.links > MOST_VALUES { Err(super::values::too_large(self.line)) } else { Ok(()) }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Link, Fault> {
        let (line, anchor) = (self.line, event.anchor_id());
        if depth > DEEPEST {
            return Err(super::values::too_deep(line));
        }
        let is_tagged_text = match event.tag().map(|tag| tag.core_suffix()) {
            Some(Some("str")) => true,
            None | Some(Some("map" | "seq" | "int" | "float" | "bool" | "null")) => false,
            Some(_) => return Err(self.fault("this value has a YAML tag, which a document cannot use")),
        };
        let shape = match event {
            Event::Alias { anchor_id, .. } => {
                let node =
                    self.anchors.get(&anchor_id).ok_or_else(|| self.fault("this alias contains itself"))?;
                return Ok(Link { line, node: *node });
            }
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } if !is_tagged_text => {
                Shape::Plain(value.into())
            }
            Event::Scalar { value, .. } => Shape::Text(value.into()),
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            _ => return Err(self.fault("this is not valid YAML or JSON")),
        };
        let node = self.nodes.len();
        self.nodes.push(Node { line, shape });
        self.anchors.extend(anchor.map(|anchor| (anchor, node)));
        Ok(Link { line, node })
    }

    fn list(&mut self, depth: usize) -> Result<Shape, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Shape::List(items)),
                event => items.push(self.node(event, depth)?),
            }
            self.count(1)?;
        }
    }

    fn map(&mut self, depth: usize) -> Result<Shape, Fault> {
        let (mut members, mut merged, mut lines) = (Vec::new(), Vec::new(), HashMap::new());
        loop {
            let Link { line, node } = match self.next()? {
                Event::MappingEnd { .. } => break,
                event => self.node(event, depth)?,
            };
            let (key, merges) = match &self.nodes[node].shape {
                Shape::Plain(key) => (key.clone(), &**key == "<<"),
                Shape::Text(key) => (key.clone(), false),
                _ => return Err(self.fault("a key must be text; a value that starts with `{{` needs quotes")),
            };
            if let Some(first) = lines.insert(key.clone(), line) {
                return Err(Fault {
                    line,
                    cause: format!("`{key:.120}` is given twice, first at line {first}"),
                });
            }
            let event = self.next()?;
            let node = self.node(event, depth)?.node;
            if merges {
                merged = self.merged(node)?;
            } else {
                members.push((key, Link { line, node }));
            }
            self.count(1)?;
        }
        // A map's own keys win over merged ones, and of those the first.
        let mut seen: HashSet<_> = lines.into_keys().collect();
        members.extend(merged.into_iter().filter(|(key, _)| seen.insert(key.clone())));
        Ok(Shape::Map(members))
    }

    /// The members that a merge key brings, from one map or a list of them.
    fn merged(&mut self, value: usize) -> Result<Vec<(Rc<str>, Link)>, Fault> {
        let maps = match &self.nodes[value].shape {
            Shape::List(items) => items.iter().map(|item| item.node).collect(),
            _ => vec![value],
        };
        let mut all = Vec::new();
        for map in maps {
            let Shape::Map(members) = &self.nodes[map].shape else {
                return Err(self.fault("`<<` merges a map, or a list of maps"));
            };
            let count = members.len();
            all.extend(members.iter().cloned());
            self.count(count + 1)?;
        }
        Ok(all)
    }
}
