//! An XML reply, as a tree that outlives the text it was read from.

use roxmltree::{Document, Node};

use crate::{Error, Kind, Result};

/// AWS's replies nest about ten deep. The parser recurses, so a far deeper one would end the process.
const DEEPEST: usize = 64;

/// An element. A path names a descendant, as in `Role/Arn`; the empty path is the element itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Xml {
    /// The name and the attributes as they were written, so that the element can be sent back.
    pub start_tag: String,
    pub text: String,
    pub children: Vec<Xml>,
}

impl Xml {
    /// The root element, if `text` is XML in which no element holds both text and elements.
    pub fn parse(text: &str) -> Option<Self> {
        if is_too_deep(text) {
            return None;
        }
        Self::of(Document::parse(text).ok()?.root_element(), text)
    }

    fn of(node: Node<'_, '_>, source: &str) -> Option<Self> {
        // An attribute's value may hold a `>`, so the tag's end is looked for after the last one.
        let after = node.attributes().next_back().map_or(node.range().start, |last| last.range().end);
        let start_tag =
            source[node.range().start + 1..after + source[after..].find('>')?].trim_end_matches('/');
        let children = node.children().filter(Node::is_element).map(|child| Self::of(child, source));
        let children: Vec<Self> = children.collect::<Option<_>>()?;
        let texts = node.children().filter(Node::is_text).filter_map(|piece| piece.text());
        let text: String = texts.filter(|text| children.is_empty() || !text.trim().is_empty()).collect();
        (children.is_empty() || text.is_empty()).then(|| Self {
            start_tag: start_tag.trim_end().into(),
            text,
            children,
        })
    }

    pub fn name(&self) -> &str {
        self.start_tag.split_ascii_whitespace().next().unwrap_or_default()
    }

    pub fn get(&self, path: &str) -> Option<&Self> {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(self, |parent, name| parent.children.iter().find(|child| child.name() == name))
    }

    /// The text at `path`. An element that is there and empty gives `""`.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path).map(|element| element.text.as_str())
    }

    /// The text at `path`, which AWS always sends.
    pub fn required(&self, path: &str) -> Result<&str> {
        let missing = || Error::new(Kind::Aws, format!("AWS's reply has no {path} in its {}", self.name()));
        self.text(path).filter(|text| !text.is_empty()).ok_or_else(missing)
    }

    /// The items of the list at `path`, whether they are called `member` or `item`. A list that is
    /// left out has none.
    pub fn items<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a Self> + use<'a> {
        self.get(path).into_iter().flat_map(|list| &list.children)
    }

    /// The child of this name, or else this element.
    pub(super) fn into_child_or_self(mut self, name: &str) -> Self {
        match self.children.iter().position(|child| child.name() == name) {
            Some(at) => self.children.swap_remove(at),
            None => self,
        }
    }
}

fn is_too_deep(text: &str) -> bool {
    let mut depth = 0_usize;
    text.split('<').skip(1).any(|rest| {
        let tag = rest.split('>').next().unwrap_or_default();
        if tag.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !tag.starts_with(['?', '!']) && !tag.ends_with('/') {
            depth += 1;
        }
        depth > DEEPEST
    })
}

#[cfg(test)]
mod tests {
    use super::Xml;

    #[test]
    fn paths_reach_text_and_lists() {
        let xml = Xml::parse(
            "<a xmlns='x'><b><c>1 &lt; 2</c><d/></b><l>\n<member>x</member><member>y</member></l></a>",
        );
        let xml = xml.unwrap();
        assert_eq!([xml.text("b/c"), xml.text("b/d"), xml.text("b/e")], [Some("1 < 2"), Some(""), None]);
        assert_eq!(xml.items("l").filter_map(|item| item.text("")).collect::<Vec<_>>(), ["x", "y"]);
        assert_eq!(xml.items("missing").count(), 0);
        assert!(xml.required("b/d").is_err());
    }

    #[test]
    fn endless_nesting_is_not_xml() {
        assert_eq!(Xml::parse(&format!("{}{}", "<a>".repeat(100_000), "</a>".repeat(100_000))), None);
    }
}
