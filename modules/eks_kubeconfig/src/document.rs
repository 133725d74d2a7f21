//! One kubeconfig's content: parsed, edited as a tree, and turned back into text that is proved right.

use std::rc::Rc;

use crate::yaml::{self, Node, Weight};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A kubeconfig's lists of named entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Clusters,
    Contexts,
    Users,
}

impl List {
    pub const ALL: [Self; 3] = [Self::Clusters, Self::Contexts, Self::Users];

    pub fn key(self) -> &'static str {
        match self {
            Self::Clusters => "clusters",
            Self::Contexts => "contexts",
            Self::Users => "users",
        }
    }

    /// The key under which an entry holds its settings.
    pub fn body(self) -> &'static str {
        self.key().trim_end_matches('s')
    }
}

/// Copies share their text, and their tree until one is edited.
#[derive(Clone, Debug, Default)]
pub struct Document {
    text: Rc<str>,
    has_comments: bool,
    shadowing: Option<usize>,
    original: Rc<Node>,
    root: Rc<Node>,
}

impl Document {
    /// An error completes "the file ...", and quotes nothing of the content.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = str::from_utf8(bytes).map_err(|_| "is not UTF-8 text")?;
        let parsed = yaml::parse(text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text))?;
        check_shape(&parsed.root).map_err(|why| format!("is not a kubeconfig: {why}"))?;
        let root = Rc::new(parsed.root);
        Ok(Self {
            text: text.into(),
            has_comments: parsed.has_comments,
            shadowing: parsed.shadowing,
            original: root.clone(),
            root,
        })
    }

    pub fn root(&self) -> &Node {
        &self.root
    }

    /// The length of its text and its number of values, each with its aliases expanded where that is more.
    pub fn weight(&self) -> Weight {
        let tree = Weight::of(&self.root);
        Weight { bytes: tree.bytes.max(self.text.len()), ..tree }
    }

    /// Whether it was read from a file with no bytes, or from none.
    pub fn is_blank(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_edited(&self) -> bool {
        self.root != self.original
    }

    /// Each entry's name and settings.
    pub fn entries(&self, list: List) -> impl Iterator<Item = (&str, &Node)> {
        let items = self.root.get(list.key()).items().iter();
        items.filter_map(move |item| Some((item.get("name").text()?, item.get(list.body()))))
    }

    pub fn find(&self, list: List, name: &str) -> Option<&Node> {
        self.entries(list).find(|(found, _)| *found == name).map(|(_, body)| body)
    }

    pub fn current_context(&self) -> Option<&str> {
        self.root.get("current-context").text().filter(|name| !name.is_empty())
    }

    pub(crate) fn set_current_context(&mut self, name: &str) {
        self.opened().set("current-context", name);
    }

    /// Edits the settings of the entry `name`, which is added if it is missing.
    pub(crate) fn edit(&mut self, list: List, name: &str, edit: impl Fn(&mut Node)) {
        let is_new = self.find(list, name).is_none();
        let items = self.opened().member(list.key()).items_mut();
        if is_new {
            items.push(Node::Map(vec![("name".into(), name.into())]));
        }
        for item in items.iter_mut().filter(|item| item.get("name").text() == Some(name)) {
            // Unquoted, a name such as `123` is not text to kubectl.
            item.set("name", name);
            edit(item.member(list.body()));
        }
    }

    pub(crate) fn remove(&mut self, list: List, name: &str) {
        if self.find(list, name).is_some() {
            self.opened().member(list.key()).items_mut().retain(|item| item.get("name").text() != Some(name));
        }
    }

    /// The root, which in an empty file starts as kubectl's would.
    fn opened(&mut self) -> &mut Node {
        let root = Rc::make_mut(&mut self.root);
        if root.members().is_empty() {
            root.set("apiVersion", "v1");
            root.set("kind", "Config");
        }
        root
    }

    /// The text after the edits. It is parsed again, and returned only if it holds this tree.
    /// Only the order may differ: nothing can be added after a block scalar that ends the file.
    pub fn render(&self) -> Result<String, String> {
        if !self.is_edited() {
            return Ok(self.text.to_string());
        }
        let too_large = |excess| format!("would be too large, with {excess}; give another `path`");
        let indented = Weight { bytes: yaml::indentation(&self.root, 1), values: 0 };
        if let Some(excess) = self.weight().excess().or(indented.excess()) {
            return Err(too_large(excess));
        }
        let mark = if self.text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
        let body = &self.text[mark.len()..];
        let windows = body.contains("\r\n") && body.matches("\r\n").count() == body.matches('\n').count();
        let body = if windows { body.replace("\r\n", "\n") } else { body.to_owned() };
        let proved = |text: String| {
            let text = format!("{mark}{}", if windows { text.replace('\n', "\r\n") } else { text });
            let again = Some(&text)
                .filter(|text| text.len() <= yaml::MOST_BYTES)
                .and_then(|text| Self::parse(text.as_bytes()).ok());
            (again.map(|again| again.root.sorted()) == Some(self.root.sorted())).then_some(text)
        };

        let is_json = self.original.is_map() && serde_json::from_str::<serde::de::IgnoredAny>(&body).is_ok();
        let in_kind = match is_json {
            true if self.shadowing.is_none() => Some(yaml::to_json(&self.root)),
            _ => yaml::splice(&body, &self.original, &self.root),
        };
        // The next run must be able to read it.
        if let Some(excess) =
            in_kind.as_ref().and_then(|text| Weight { bytes: text.len(), values: 0 }.excess())
        {
            return Err(too_large(excess));
        }
        if let Some(text) = in_kind.and_then(proved) {
            return Ok(text);
        }
        if let Some(line) = self.shadowing {
            return Err(format!(
                "has the same key twice at line {line}, and writing it anew would lose the first"
            ));
        }
        if self.has_comments {
            return Err(
                "has a layout that cannot be edited in place, such as an alias to a value that changes, and \
                        writing it anew would lose its comments; write that value out, or give another `path`"
                    .to_owned(),
            );
        }
        proved(yaml::to_yaml(&self.root))
            .ok_or_else(|| "has YAML that cannot be written back as it is".to_owned())
    }
}

pub fn weight_of(documents: &[Document]) -> Weight {
    documents.iter().fold(Weight::default(), |sum, document| sum + document.weight())
}

/// Keeps a mistaken `path` from turning some other YAML file into half a kubeconfig.
fn check_shape(root: &Node) -> Result<(), String> {
    if !root.is_map() && !root.is_null() {
        return Err("its top level is not a map".to_owned());
    }
    if root.get("kind").text().is_some_and(|kind| !kind.is_empty() && kind != "Config") {
        return Err("its `kind` is not Config".to_owned());
    }
    let known = ["apiVersion", "kind", "preferences", "extensions", "current-context"];
    let is_known = |key: &str| known.contains(&key) || List::ALL.iter().any(|list| list.key() == key);
    if !root.members().is_empty() && !root.members().iter().any(|(key, _)| key.text().is_some_and(is_known)) {
        return Err("it has none of a kubeconfig's keys".to_owned());
    }
    if root.get("current-context").is_map() || root.get("current-context").is_list() {
        return Err("`current-context` is not text".to_owned());
    }
    for list in List::ALL {
        let entries = root.get(list.key());
        let is_entry = |item: &Node| {
            item.is_map() && (item.get(list.body()).is_map() || item.get(list.body()).is_null())
        };
        if !(entries.is_null() || entries.is_list() && entries.items().iter().all(is_entry)) {
            return Err(format!("`{}` is not a list of entries", list.key()));
        }
    }
    Ok(())
}
