//! S3's XML settings as a tree that keeps every element, known or not.
//!
//! A write replaces a whole setting. The SDK's types drop what they do not model, so a setting that
//! is shared with others is edited here instead.

use std::fmt;

const NAMESPACE: &str = r#" xmlns="http://s3.amazonaws.com/doc/2006-03-01/""#;
const DEEPEST: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    /// With its prefix, if it has one.
    name: String,
    /// The rest of the start tag, as it was written.
    attributes: String,
    text: String,
    pub children: Vec<Element>,
}

impl Element {
    /// The root of a new document.
    pub fn root(name: &str) -> Self {
        Self { attributes: NAMESPACE.to_owned(), ..Self::leaf(name, "") }
    }

    pub fn leaf(name: &str, text: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            attributes: String::new(),
            text: text.to_string(),
            children: Vec::new(),
        }
    }

    pub fn parent(name: &str, children: impl IntoIterator<Item = Self>) -> Self {
        Self { children: children.into_iter().collect(), ..Self::leaf(name, "") }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let document = roxmltree::Document::parse(text).map_err(|error| error.to_string())?;
        Self::convert(document.root_element(), text, 0)
    }

    fn convert(node: roxmltree::Node, source: &str, depth: usize) -> Result<Self, String> {
        if depth > DEEPEST {
            return Err("it is nested too deeply".to_owned());
        }
        let tag = start_tag(&source[node.range()]);
        let (name, attributes) = tag.split_at(tag.find(char::is_whitespace).unwrap_or(tag.len()));
        let children = node.children().filter(roxmltree::Node::is_element);
        let children: Vec<Self> =
            children.map(|child| Self::convert(child, source, depth + 1)).collect::<Result<_, _>>()?;
        let mut text: String = node.children().filter(|it| it.is_text()).filter_map(|it| it.text()).collect();
        if !children.is_empty() {
            if !text.trim().is_empty() {
                return Err(format!("{name} holds both text and elements"));
            }
            text.clear();
        }
        Ok(Self { name: name.to_owned(), attributes: attributes.to_owned(), text, children })
    }

    pub fn is(&self, name: &str) -> bool {
        self.name == name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The first element along a path of names.
    pub fn find(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |element, name| element.children.iter().find(|child| child.is(name)))
    }

    /// The text at a path, without the white space around it, unless there is none.
    pub fn value(&self, path: &[&str]) -> Option<&str> {
        self.find(path).map(|element| element.text.trim()).filter(|text| !text.is_empty())
    }

    pub fn is_true(&self, path: &[&str]) -> bool {
        self.value(path).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// Sets the text at a path, adding the elements that are missing.
    pub fn set(&mut self, path: &[&str], text: impl ToString) {
        let Some((name, rest)) = path.split_first() else { return self.text = text.to_string() };
        let at = self.children.iter().position(|child| child.is(name)).unwrap_or(self.children.len());
        if at == self.children.len() {
            self.text.clear();
            self.children.push(Self::leaf(name, ""));
        }
        self.children[at].set(rest, text);
    }

    pub fn remove(&mut self, name: &str) {
        self.children.retain(|child| !child.is(name));
    }
}

/// What stands between the brackets of an element's start tag. An attribute's value may hold a `>`.
fn start_tag(element: &str) -> &str {
    let mut quote = None;
    let end = element.find(|letter| {
        match quote {
            None if letter == '"' || letter == '\'' => quote = Some(letter),
            Some(open) if open == letter => quote = None,
            _ => {}
        }
        quote.is_none() && letter == '>'
    });
    element[1..end.unwrap_or(element.len())].trim_end_matches('/').trim_end()
}

impl fmt::Display for Element {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "<{}{}>", self.name, self.attributes)?;
        for letter in self.text.chars() {
            match letter {
                '&' => out.write_str("&amp;")?,
                '<' => out.write_str("&lt;")?,
                '>' => out.write_str("&gt;")?,
                // A parser would turn these line ends into a line feed.
                '\r' | '\n' | '\u{85}' | '\u{2028}' => write!(out, "&#{};", u32::from(letter))?,
                _ => write!(out, "{letter}")?,
            }
        }
        self.children.iter().try_for_each(|child| child.fmt(out))?;
        write!(out, "</{}>", self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::Element;

    #[test]
    fn what_is_read_is_written_back() {
        let text = r#"<A xmlns="u" xmlns:x="v"><x:B k='>/'> a &amp; &lt;b&gt;&#13;</x:B><C><D></D></C></A>"#;
        assert_eq!(Element::parse(text).unwrap().to_string(), text);
        let spaced = "<?xml version=\"1.0\"?>\n<A>\n  <B />\n  <C><![CDATA[<]]></C>\n</A>";
        assert_eq!(Element::parse(spaced).unwrap().to_string(), "<A><B></B><C>&lt;</C></A>");
    }

    #[test]
    fn what_could_not_be_written_back_is_an_error() {
        for text in ["<A>text<B/></A>", "<A>", &format!("{}{}", "<A>".repeat(40), "</A>".repeat(40))] {
            assert!(Element::parse(text).is_err(), "{text}");
        }
    }
}
