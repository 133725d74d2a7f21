//! A reply of the query protocol, as a tree that outlives the text it was read from.

use roxmltree::{Document, Node};

use crate::{Error, Kind, Result};

/// AWS's replies nest about ten deep. The parser recurses, so a far deeper one would end the process.
const DEEPEST: usize = 64;

/// An element. A path names a descendant, as in `Role/Arn`; the empty path is the element itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Xml {
    name: String,
    text: String,
    children: Vec<Xml>,
}

impl Xml {
    /// The root element, if `text` is XML.
    pub fn parse(text: &str) -> Option<Self> {
        if is_too_deep(text) {
            return None;
        }
        Some(Self::of(Document::parse(text).ok()?.root_element()))
    }

    fn of(node: Node<'_, '_>) -> Self {
        let children: Vec<_> = node.children().filter(Node::is_element).map(Self::of).collect();
        let text = node.text().filter(|_| children.is_empty()).unwrap_or_default();
        Self { name: node.tag_name().name().to_owned(), text: text.to_owned(), children }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn get(&self, path: &str) -> Option<&Self> {
        let mut names = path.split('/').filter(|name| !name.is_empty());
        names.try_fold(self, |parent, name| parent.children.iter().find(|child| child.name == name))
    }

    /// The text at `path`. An element that is there and empty gives `""`.
    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path).map(|element| element.text.as_str())
    }

    /// The text at `path`, which AWS always sends.
    pub fn required(&self, path: &str) -> Result<&str> {
        let missing = || Error::new(Kind::Aws, format!("AWS's reply has no {path} in its {}", self.name));
        self.text(path).filter(|text| !text.is_empty()).ok_or_else(missing)
    }

    /// The items of the list at `path`, whether they are called `member` or `item`. A list that is
    /// left out has none.
    pub fn items<'a>(&'a self, path: &str) -> impl Iterator<Item = &'a Self> + use<'a> {
        self.get(path).into_iter().flat_map(|list| &list.children)
    }

    /// The child of this name, or else this element.
    pub(super) fn into_child_or_self(mut self, name: &str) -> Self {
        match self.children.iter().position(|child| child.name == name) {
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
