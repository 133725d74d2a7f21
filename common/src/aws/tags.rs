//! Tags: AWS's limits, and the difference between those wanted and those present.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::text::{list, quote, show};
use crate::{Diff, Error, Result, secrets};

pub type Tags = BTreeMap<String, String>;

const MOST: usize = 50;

/// Tags that AWS owns. They cannot be edited and do not count towards the limit.
pub fn is_reserved(key: &str) -> bool {
    key.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("aws:"))
}

/// Tags by which Converge knows what it made or has begun. In IAM, keys ignore letter case.
pub fn is_converges(key: &str) -> bool {
    key.split_once(':').is_some_and(|(prefix, _)| prefix.eq_ignore_ascii_case("converge"))
}

/// `tags` without those that AWS owns.
pub fn editable(tags: &Tags) -> Tags {
    tags.iter()
        .filter(|(key, _)| !is_reserved(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Takes Converge's own tags out of the `tags` in `arguments`.
pub(crate) fn take_marks(arguments: &mut Value) -> Tags {
    let mut marks = Tags::new();
    if let Some(Value::Object(tags)) = arguments.get_mut("tags") {
        marks.extend(
            tags.iter().filter(|(key, _)| is_converges(key)).map(|(key, it)| (key.clone(), show(it))),
        );
        tags.retain(|key, _| !is_converges(key));
    }
    marks
}

/// The `tags` and `purge_tags` arguments, checked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    /// `None` leaves tags unmanaged.
    pub tags: Option<Tags>,
    /// Spares Converge's own tags, since another module may know the resource by one.
    pub purge: bool,
}

impl Wanted {
    /// `path` names the argument in messages. AWS's keys and Converge's are dropped rather than refused,
    /// so that one resource's tags can be handed to another.
    pub fn new(path: &str, tags: Option<&Tags>, purge: bool) -> Result<Self> {
        let mut tags = tags.map(editable);
        tags.iter_mut().for_each(|tags| tags.retain(|key, _| !is_converges(key)));
        Self::checked(path, tags, purge)
    }

    /// These tags and some of Converge's own.
    pub(crate) fn with_marks(self, marks: Tags) -> Result<Self> {
        if marks.is_empty() {
            return Ok(self);
        }
        Self::checked("tags", Some(self.tags.into_iter().flatten().chain(marks).collect()), self.purge)
    }

    fn checked(path: &str, tags: Option<Tags>, purge: bool) -> Result<Self> {
        for (key, value) in tags.iter().flatten() {
            if !(1..=128).contains(&key.chars().count()) {
                let key = quote(key);
                return Err(Error::invalid(format!(
                    "the key {key} in `{path}` must have 1 to 128 characters"
                )));
            }
            if value.chars().count() > 256 {
                let key = quote(key);
                return Err(Error::invalid(format!("the value of {key} in `{path}` is over 256 characters")));
            }
        }
        match tags.as_ref().map(Tags::len) {
            Some(count) if count > MOST => {
                Err(Error::invalid(format!("`{path}` has {count} tags, and AWS allows {MOST}")))
            }
            _ => Ok(Self { tags, purge }),
        }
    }

    /// The tags for a creation request: `None` rather than an empty map, which AWS refuses.
    pub fn for_creation(&self) -> Result<Option<Tags>> {
        Ok(Some(self.change(&Tags::new())?.set).filter(|tags| !tags.is_empty()))
    }

    /// The tags for the replacement of a resource that has the tags `old`.
    pub fn over(&self, old: &Tags) -> Result<Tags> {
        Ok(editable(&self.change(old)?.applied_to(old)))
    }

    /// What must change on a resource that has the tags `have`.
    pub fn change(&self, have: &Tags) -> Result<Change> {
        let Some(wanted) = &self.tags else { return Ok(Change::default()) };
        let mut change = Change::default();
        for (key, given) in wanted {
            let there = have.get(key).map(String::as_str);
            let value = secrets::unmask(&format!("tags.{key}"), given, there)?;
            if there != Some(value) {
                change.set.insert(key.clone(), value.to_owned());
            }
        }
        if self.purge {
            let is_unwanted = |key: &String| !wanted.contains_key(key) && !is_converges(key);
            change.remove = editable(have).into_keys().filter(is_unwanted).collect();
        }
        let count = editable(&change.applied_to(have)).len();
        if count > MOST && !change.is_empty() {
            return Err(Error::refused(format!(
                "`tags` would bring it to {count} tags, and AWS allows {MOST}; remove some, or set `purge_tags: true`"
            )));
        }
        Ok(change)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub set: Tags,
    pub remove: Vec<String>,
}

impl Change {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    /// The whole tag set afterwards, reserved tags included.
    pub fn applied_to(&self, have: &Tags) -> Tags {
        let mut tags = have.clone();
        tags.retain(|key, _| !self.remove.contains(key));
        tags.extend(self.set.clone());
        tags
    }

    /// The tags that change, before and after.
    pub fn sides(&self, have: &Tags) -> (Tags, Tags) {
        let mut before = have.clone();
        before.retain(|key, _| self.set.contains_key(key) || self.remove.contains(key));
        (before, self.set.clone())
    }

    pub fn record(&self, have: &Tags, diff: &mut Diff) {
        let (before, after) = self.sides(have);
        diff.add("tags", before, after);
    }
}

/// `tag a` or `tags a and b`, for a summary.
pub fn naming<'a>(keys: impl IntoIterator<Item = &'a String>) -> String {
    let keys: Vec<&String> = keys.into_iter().collect();
    format!("{} {}", if keys.len() == 1 { "tag" } else { "tags" }, list(keys))
}
