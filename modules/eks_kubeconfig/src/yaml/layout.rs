//! Where each key, item and value stands in a document's text.

use std::ops::Range;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};

/// One value. Its range leaves out an anchor or a tag in front of it, and any comment after it.
pub struct Layout {
    pub form: Form,
    pub range: Range<usize>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// A plain or quoted scalar, an alias, or nothing at all.
    Inline,
    /// A scalar that starts with `|` or `>`.
    BlockScalar,
    /// A list or a map with one part to a line.
    Block,
    /// A list or a map in brackets.
    Flow,
}

/// A map's member or a list's item.
pub struct Part {
    pub key: Option<String>,
    /// From the key to after its colon, or the dash. It is empty for an item in brackets.
    pub head: Range<usize>,
    pub value: Layout,
}

/// The layout of a document that has been parsed, or `None` if it uses a syntax too rare to edit.
pub fn layout(text: &str) -> Option<Layout> {
    let mut reader = Reader { text, parser: Parser::new_from_str(text) };
    loop {
        if let (Event::DocumentStart { explicit, .. }, range) = reader.next()? {
            let root = reader.next()?;
            return reader.value(root, if explicit { range.end } else { 0 });
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
}

type Spanned<'a> = (Event<'a>, Range<usize>);

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<Spanned<'a>> {
        loop {
            match self.parser.next_event()?.ok()? {
                (Event::Comment { .. } | Event::Anchor { .. }, _) => {}
                (event, span) => return Some((event, span.byte_range()?)),
            }
        }
    }

    /// `after` is where the text that introduces the value ends.
    fn value(&mut self, (event, range): Spanned<'a>, after: usize) -> Option<Layout> {
        let scalar = |form, range| Some(Layout { form, range, parts: Vec::new() });
        match event {
            Event::Scalar { style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }, .. } => {
                // The parser's range runs on into the indentation of the next line.
                let own = self.text.get(..range.end)?.trim_end_matches(' ');
                scalar(Form::BlockScalar, after..if own.ends_with('\n') { own.len() } else { range.end })
            }
            Event::Scalar { style: ScalarStyle::Plain { .. }, value, .. }
                if value.is_empty() || (value == "~" && self.text.get(range.clone()) != Some("~")) =>
            {
                scalar(Form::Inline, after..after)
            }
            Event::Scalar { .. } | Event::Alias { .. } => scalar(Form::Inline, range),
            Event::SequenceStart { style, .. } => self.collection(style, false, range.start, after),
            Event::MappingStart { style, .. } => self.collection(style, true, range.start, after),
            _ => None,
        }
    }

    fn collection(
        &mut self,
        style: StructureStyle,
        is_map: bool,
        start: usize,
        after: usize,
    ) -> Option<Layout> {
        let mut parts: Vec<Part> = Vec::new();
        loop {
            let previous_end = parts.last().map_or(after, |part| part.value.range.end);
            let (event, range) = self.next()?;
            let (key, head, first) = match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } if style == StructureStyle::Flow => {
                    return Some(Layout { form: Form::Flow, range: start..range.end, parts });
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let range = parts.first()?.head.start..previous_end;
                    return Some(Layout { form: Form::Block, range, parts });
                }
                Event::Scalar { value, .. } if is_map => {
                    let end = self.find(':', range.end).map_or(range.end, |colon| colon + 1);
                    (Some(value.into_owned()), range.start..end, self.next()?)
                }
                _ if is_map => return None,
                _ if style == StructureStyle::Flow => (None, range.start..range.start, (event, range)),
                _ => {
                    let dash = self.find('-', previous_end)?;
                    (None, dash..dash + 1, (event, range))
                }
            };
            let value = self.value(first, head.end)?;
            parts.push(Part { key, head, value });
        }
    }

    /// Where `mark` is, if only white space, comments, anchors and tags lie between `from` and it.
    fn find(&self, mark: char, from: usize) -> Option<usize> {
        let mut rest = self.text.get(from..)?;
        loop {
            rest = rest.trim_start();
            rest = match rest.chars().next()? {
                '#' => &rest[rest.find('\n')?..],
                '&' | '!' => &rest[rest.find(char::is_whitespace)?..],
                found => return (found == mark).then_some(self.text.len() - rest.len()),
            };
        }
    }
}
