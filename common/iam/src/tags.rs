//! The tags of a role or a provider.

use converge_common::aws::{Query, Xml};
use converge_common::tags::{Tags, Wanted, naming};
use converge_common::text::quote;
use converge_common::{Action, Diff, Effect, Error, Result};

/// The `Tags` member of a description.
pub fn read(description: &Xml) -> Result<Tags> {
    let pair = |tag: &Xml| Ok((tag.required("Key")?.into(), tag.text("Value").unwrap_or_default().into()));
    description.items("Tags").map(pair).collect()
}

#[derive(Clone, Debug, PartialEq)]
pub enum Retag {
    Set(Tags),
    Remove(Vec<String>),
}

/// IAM allows fewer characters than EKS, and would say so only after the writes that come before.
fn check(tags: &Tags) -> Result<()> {
    let is_allowed = |it: char| {
        it.is_alphanumeric() || (it.is_whitespace() && !it.is_control()) || "_.:/=+-@".contains(it)
    };
    match tags.iter().find(|(key, value)| !key.chars().chain(value.chars()).all(is_allowed)) {
        Some((key, _)) => Err(Error::invalid(format!(
            "the tag {} in `tags` may have only letters, digits, spaces and _.:/=+-@ in IAM",
            quote(key)
        ))),
        None => Ok(()),
    }
}

pub fn for_creation(wanted: &Wanted) -> Result<Option<Tags>> {
    let tags = wanted.for_creation()?;
    tags.iter().try_for_each(check)?;
    Ok(tags)
}

/// Removals come first, so that the count never passes IAM's limit on the way.
pub fn plan(wanted: &Wanted, have: &Tags, diff: &mut Diff) -> Result<Vec<Retag>> {
    let change = wanted.change(have)?;
    check(&change.set)?;
    change.record(have, diff);
    let remove = (!change.remove.is_empty()).then_some(Retag::Remove(change.remove));
    let set = (!change.set.is_empty()).then_some(Retag::Set(change.set));
    Ok(remove.into_iter().chain(set).collect())
}

impl Retag {
    /// `operations` are the calls that set and remove the tags of this kind of `owner`.
    pub fn action(&self, [set, remove]: [&'static str; 2], owner: &str) -> Action {
        let (operation, summary) = match self {
            Self::Set(tags) => (set, format!("set {} on {owner}", naming(tags.keys()))),
            Self::Remove(keys) => (remove, format!("remove {} from {owner}", naming(keys))),
        };
        Action::new(Effect::Update, operation, summary)
    }

    /// Completes a call that names the tags' owner.
    pub fn added_to(&self, query: Query) -> Query {
        match self {
            Self::Set(tags) => query.tags("Tags", tags),
            Self::Remove(keys) => query.list("TagKeys", keys),
        }
    }
}
