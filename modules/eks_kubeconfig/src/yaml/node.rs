//! A YAML value.
//!
//! Readers disagree on what `no`, `0123` or `1e3` mean, so a tree of typed values would change the
//! user's file. This tree never decides: a scalar that some reader takes for other than text is kept
//! as it was spelt, and is written back that way.

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Node {
    #[default]
    Null,
    /// Text to every reader.
    Text(String),
    /// An unquoted scalar that may be a boolean, a number or a date.
    Bare(String),
    /// A node with an explicit tag, such as `!!str`.
    Tagged(String, Box<Node>),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

static NULL: Node = Node::Null;

impl From<&str> for Node {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Node {
    /// What an unquoted scalar is.
    pub(super) fn plain(text: &str) -> Self {
        const WORDS: [&str; 10] = ["y", "n", "yes", "no", "on", "off", "true", "false", "<<", "="];
        let numeric =
            text.trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit() || "._".contains(c))
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.+-: ".contains(c));
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            _ if numeric || WORDS.iter().any(|word| word.eq_ignore_ascii_case(text)) => {
                Self::Bare(text.to_owned())
            }
            _ => Self::Text(text.to_owned()),
        }
    }

    fn untagged(&self) -> &Self {
        match self {
            Self::Tagged(_, inner) => inner,
            other => other,
        }
    }

    fn untagged_mut(&mut self) -> &mut Self {
        match self {
            Self::Tagged(_, inner) => inner,
            other => other,
        }
    }

    /// A scalar as it is spelt.
    pub fn text(&self) -> Option<&str> {
        match self.untagged() {
            Self::Text(text) | Self::Bare(text) => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        *self.untagged() == Self::Null
    }

    pub fn is_map(&self) -> bool {
        matches!(self.untagged(), Self::Map(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.untagged(), Self::List(_))
    }

    /// A list's items; none for anything else.
    pub fn items(&self) -> &[Self] {
        match self.untagged() {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// A map's members; none for anything else.
    pub fn members(&self) -> &[(Self, Self)] {
        match self.untagged() {
            Self::Map(members) => members,
            _ => &[],
        }
    }

    /// A map's member, or null.
    pub fn get(&self, key: &str) -> &Self {
        self.members().iter().find(|(name, _)| name.text() == Some(key)).map_or(&NULL, |(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.members().iter().any(|(name, _)| name.text() == Some(key))
    }

    /// A copy with the members of maps, and the entries of lists, in the order of their names.
    pub fn sorted(&self) -> Self {
        match self {
            Self::Tagged(tag, inner) => Self::Tagged(tag.clone(), Box::new(inner.sorted())),
            Self::List(items) => {
                let mut items: Vec<Self> = items.iter().map(Self::sorted).collect();
                items.sort_by(|a, b| a.get("name").text().cmp(&b.get("name").text()));
                Self::List(items)
            }
            Self::Map(members) => {
                let mut members: Vec<_> =
                    members.iter().map(|(key, value)| (key.clone(), value.sorted())).collect();
                members.sort_by(|(a, _), (b, _)| a.text().cmp(&b.text()));
                Self::Map(members)
            }
            scalar => scalar.clone(),
        }
    }

    /// A member to edit, which is added at the end if it is missing. What is no map becomes one.
    pub fn member(&mut self, key: &str) -> &mut Self {
        if !self.is_map() {
            *self = Self::Map(Vec::new());
        }
        let Self::Map(members) = self.untagged_mut() else { unreachable!("it was made a map") };
        let at = members.iter().position(|(name, _)| name.text() == Some(key)).unwrap_or(members.len());
        if at == members.len() {
            members.push((key.into(), Self::Null));
        }
        &mut members[at].1
    }

    /// The items to edit. What is no list becomes one.
    pub fn items_mut(&mut self) -> &mut Vec<Self> {
        if !self.is_list() {
            *self = Self::List(Vec::new());
        }
        let Self::List(items) = self.untagged_mut() else { unreachable!("it was made a list") };
        items
    }

    pub fn set(&mut self, key: &str, value: impl Into<Self>) {
        *self.member(key) = value.into();
    }

    pub fn remove(&mut self, key: &str) {
        if let Self::Map(members) = self.untagged_mut() {
            members.retain(|(name, _)| name.text() != Some(key));
        }
    }
}
