//! Tag writes, which are the same for every EKS resource.

use std::collections::HashMap;

use converge_common::tags::{Change, Tags, Wanted, naming};
use converge_common::{Action, Diff, Effect, Outcome, Result, Write};

use crate::Eks;

/// The most keys that one call takes.
const BATCH: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub struct TagWrite {
    arn: String,
    /// The resource, as the summary names it.
    of: String,
    edit: Edit,
}

#[derive(Clone, Debug, PartialEq)]
enum Edit {
    Remove(Vec<String>),
    Set(Tags),
}

/// Plans the tag writes of the resource `of`, which has the tags `have`, and adds them to `diff`.
pub fn plan(
    wanted: &Wanted,
    arn: &str,
    of: impl ToString,
    have: &Tags,
    diff: &mut Diff,
) -> Result<Vec<TagWrite>> {
    let change = wanted.change(have)?;
    change.record(have, diff);
    Ok(writes(arn, of, &change))
}

/// Removals go first, so that the resource stays within the limit of 50.
pub fn writes(arn: &str, of: impl ToString, change: &Change) -> Vec<TagWrite> {
    let removals = change.remove.chunks(BATCH).map(|keys| Edit::Remove(keys.to_vec()));
    let additions = (!change.set.is_empty()).then(|| Edit::Set(change.set.clone()));
    removals.chain(additions).map(|edit| TagWrite { arn: arn.to_owned(), of: of.to_string(), edit }).collect()
}

/// A map as the SDK takes it, or `None` for an empty one, which EKS refuses.
pub fn for_request(tags: &Tags) -> Option<HashMap<String, String>> {
    (!tags.is_empty()).then(|| tags.clone().into_iter().collect())
}

/// The tags of one resource, and whether the write sets or removes some. Which ones is left out, since
/// another writer can make a part of the write needless.
#[derive(Clone, Debug, PartialEq)]
pub struct TagKey {
    arn: String,
    removes: bool,
}

impl Write for TagWrite {
    type Key = TagKey;

    fn key(&self) -> TagKey {
        TagKey { arn: self.arn.clone(), removes: matches!(self.edit, Edit::Remove(_)) }
    }

    fn action(&self) -> Action {
        match &self.edit {
            Edit::Remove(keys) => Action::new(
                Effect::Update,
                "UntagResource",
                format!("remove {} from {}", naming(keys), self.of),
            ),
            Edit::Set(tags) => Action::new(
                Effect::Update,
                "TagResource",
                format!("set {} on {}", naming(tags.keys()), self.of),
            ),
        }
    }
}

impl Eks {
    pub async fn write_tags<P>(&self, write: &TagWrite) -> Result<Outcome<P>> {
        match &write.edit {
            Edit::Remove(keys) => {
                let request =
                    self.sdk.untag_resource().resource_arn(&write.arn).set_tag_keys(Some(keys.clone()));
                self.write("UntagResource", request.send()).await?
            }
            Edit::Set(tags) => {
                let request = self.sdk.tag_resource().resource_arn(&write.arn).set_tags(for_request(tags));
                self.write("TagResource", request.send()).await?
            }
        };
        Ok(Outcome::Done)
    }
}
