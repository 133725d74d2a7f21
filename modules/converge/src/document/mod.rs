//! A platform's document: YAML or JSON, read into a module's arguments with the line of each value.

mod scalars;
#[cfg(test)]
mod tests;
mod tree;
mod values;

use converge_common::{Error, Fields};
use serde_json::Value;

use self::tree::{Shape, Tree};

pub struct Document {
    pub arguments: Fields,
    tree: Tree,
}

/// Why a text is no document. The cause never quotes a value, which may be a secret.
#[derive(Debug)]
pub struct Fault {
    pub line: usize,
    pub cause: String,
}

impl Document {
    /// `schema` is that of the arguments. It tells where an unquoted word is text.
    pub fn parse(text: &str, schema: &Value) -> Result<Self, Fault> {
        let tree = Tree::parse(text)?;
        Ok(Self { arguments: values::arguments(&tree, schema)?, tree })
    }

    /// The line that `error` is about: that of its path, or of the argument there that it names first.
    pub fn line_of(&self, error: &Error) -> Option<usize> {
        let (line, node) = match &error.path {
            Some(path) => self.follow(self.tree.root, path).map(|(line, node)| (Some(line), node))?,
            None => (None, self.tree.root),
        };
        let named = error.cause.split('`').nth(1).and_then(|quoted| quoted.split([':', ' ']).next());
        named.and_then(|name| self.follow(node, name)).map(|(line, _)| line).or(line)
    }

    /// Goes along a path such as `nodegroups[1].labels.a` as far as the document has it.
    fn follow(&self, from: usize, path: &str) -> Option<(usize, usize)> {
        let (line, node, rest) = match &self.tree.nodes[from].shape {
            Shape::List(items) => {
                let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
                let item = *items.get(index.parse::<usize>().ok()?)?;
                (item.line, item.node, rest)
            }
            // A key may hold dots itself, so the longest that fits is taken.
            Shape::Map(members) => (members.iter())
                .filter_map(|(key, member)| Some((member.line, member.node, path.strip_prefix(&**key)?)))
                .filter(|(.., rest)| rest.is_empty() || rest.starts_with(['.', '[']))
                .min_by_key(|(.., rest)| rest.len())?,
            Shape::Plain(_) | Shape::Text(_) => return None,
        };
        let deeper = Some(rest).filter(|rest| !rest.is_empty());
        deeper.and_then(|rest| self.follow(node, rest.trim_start_matches('.'))).or(Some((line, node)))
    }
}
