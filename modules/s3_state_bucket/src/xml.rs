//! Editing S3's XML settings, and writing them back with every element, known or not.
//!
//! A write replaces a whole setting. The SDK's types drop what they do not model, so a setting that
//! is shared with others is edited as a tree instead.

pub use converge_common::aws::Xml;

/// The root of a new document.
pub fn root(name: &str) -> Xml {
    element(&format!(r#"{name} xmlns="http://s3.amazonaws.com/doc/2006-03-01/""#))
}

pub fn element(start_tag: &str) -> Xml {
    Xml { start_tag: start_tag.to_owned(), ..Xml::default() }
}

/// What a setting needs beyond the reading of a reply. Paths are as for [`Xml::get`].
pub trait Editable {
    fn is(&self, name: &str) -> bool;
    /// The text at a path, without the white space around it, unless there is none.
    fn value(&self, path: &str) -> Option<&str>;
    fn is_true(&self, path: &str) -> bool;
    /// Sets the text at a path, adding the elements that are missing.
    fn set(&mut self, path: &str, text: impl ToString);
    fn remove(&mut self, name: &str);
    fn render(&self) -> String;
}

impl Editable for Xml {
    fn is(&self, name: &str) -> bool {
        self.name() == name
    }

    fn value(&self, path: &str) -> Option<&str> {
        self.text(path).map(str::trim).filter(|text| !text.is_empty())
    }

    fn is_true(&self, path: &str) -> bool {
        self.value(path).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    fn set(&mut self, path: &str, text: impl ToString) {
        let leaf = path.split('/').fold(self, |parent, name| {
            let at = parent.children.iter().position(|child| child.is(name)).unwrap_or(parent.children.len());
            if at == parent.children.len() {
                parent.text.clear();
                parent.children.push(element(name));
            }
            &mut parent.children[at]
        });
        leaf.text = text.to_string();
    }

    fn remove(&mut self, name: &str) {
        self.children.retain(|child| !child.is(name));
    }

    fn render(&self) -> String {
        let mut out = format!("<{}>", self.start_tag);
        for letter in self.text.chars() {
            match letter {
                '&' => out += "&amp;",
                '<' => out += "&lt;",
                '>' => out += "&gt;",
                // A parser would turn these line ends into a line feed.
                '\r' | '\n' | '\u{85}' | '\u{2028}' => out += &format!("&#{};", u32::from(letter)),
                _ => out.push(letter),
            }
        }
        out.extend(self.children.iter().map(Self::render));
        out + "</" + self.name() + ">"
    }
}

#[cfg(test)]
mod tests {
    use super::{Editable, Xml};

    #[test]
    fn what_is_read_is_written_back() {
        let text = r#"<A xmlns="u" xmlns:x="v"><x:B k='>/'> a &amp; &lt;b&gt;&#13;</x:B><C><D></D></C></A>"#;
        assert_eq!(Xml::parse(text).unwrap().render(), text);
        let spaced = "<?xml version=\"1.0\"?>\n<A>\n  <B />\n  <C><![CDATA[<]]></C>\n</A>";
        assert_eq!(Xml::parse(spaced).unwrap().render(), "<A><B></B><C>&lt;</C></A>");
    }

    #[test]
    fn what_could_not_be_written_back_is_not_read() {
        for text in ["<A>text<B/></A>", "<A>", &format!("{}{}", "<A>".repeat(70), "</A>".repeat(70))] {
            assert_eq!(Xml::parse(text), None, "{text}");
        }
    }
}
