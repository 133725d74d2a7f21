//! The values that a run changes, as `--diff` shows them. It is for people, and no planner reads it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

/// The managed values that differ, under their arguments' names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Diff {
    /// The values as they were.
    pub before: Map<String, Value>,
    /// The values as they are wanted.
    pub after: Map<String, Value>,
    /// Under Ansible: the plan as text, which `--diff` shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prepared: Option<String>,
    // The rest is only for the text.
    #[serde(skip)]
    pub(crate) forcing: BTreeSet<String>,
    #[serde(skip)]
    pub(crate) costs: Vec<String>,
    /// The diffs of other resources that the plan writes to, by path.
    #[serde(skip)]
    pub(crate) others: BTreeMap<String, Diff>,
    #[serde(skip)]
    pub(crate) shown_by_others: BTreeSet<String>,
}

impl Diff {
    /// Records one value. Null on a side leaves the name out there.
    pub fn add(&mut self, name: &str, before: impl Serialize, after: impl Serialize) {
        let before = serde_json::to_value(before).unwrap_or_default();
        let after = serde_json::to_value(after).unwrap_or_default();
        if before == after {
            return;
        }
        for (side, value) in [(&mut self.before, before), (&mut self.after, after)] {
            if !value.is_null() {
                side.insert(name.to_owned(), value);
            }
        }
    }

    /// Records a value that only a replacement can change.
    pub fn add_forcing(&mut self, name: &str, before: impl Serialize, after: impl Serialize) {
        self.add(name, before, after);
        self.forcing.insert(name.to_owned());
    }

    /// Says what the change costs, in words that follow "which", such as "ends 12 nodes".
    pub fn cost(&mut self, cost: impl Into<String>) {
        let cost = cost.into();
        if !self.costs.contains(&cost) {
            self.costs.push(cost);
        }
    }

    /// The diff of another resource that the plan writes to, for that resource's block of the text.
    pub fn of(&mut self, resource: impl Into<String>) -> &mut Self {
        self.others.entry(resource.into()).or_default()
    }

    /// Leaves the value `name` out of the text, since the blocks of other resources show the same.
    pub fn leave_to_others(&mut self, name: &str) {
        self.shown_by_others.insert(name.to_owned());
    }

    /// Compares a setting with its argument, unless that is omitted. If they differ, records that
    /// and returns the wanted value.
    pub fn manage<'a, T: PartialEq + Serialize + ?Sized>(
        &mut self,
        name: &str,
        have: &T,
        want: Option<&'a T>,
    ) -> Option<&'a T> {
        want.filter(|want| *want != have).inspect(|want| self.add(name, have, want))
    }

    /// Records a creation with the members of `settings`, an object, that are not null.
    pub fn create(&mut self, settings: impl Serialize) {
        self.add("state", "absent", "present");
        if let Ok(Value::Object(settings)) = serde_json::to_value(settings) {
            settings.iter().for_each(|(name, value)| self.add(name, (), value));
        }
    }

    pub fn delete(&mut self) {
        self.add("state", "present", "absent");
    }

    /// Adds `later`, which was planned after this one: a value keeps its first `before` and gets its
    /// last `after`. With a `key`, the values go under that name.
    pub fn merge(&mut self, key: Option<&str>, later: Self) {
        self.forcing.extend(later.forcing);
        self.shown_by_others.extend(later.shown_by_others);
        later.costs.into_iter().for_each(|cost| self.cost(cost));
        later.others.into_iter().for_each(|(resource, diff)| self.of(resource).merge(None, diff));
        if later.before.is_empty() && later.after.is_empty() {
            return;
        }
        let [before, after] = [&mut self.before, &mut self.after].map(|side| match key {
            Some(key) => side.entry(key).or_insert_with(|| Map::new().into()).as_object_mut(),
            None => Some(side),
        });
        let (Some(before), Some(after)) = (before, after) else { return };
        for (name, value) in later.before {
            if !after.contains_key(&name) {
                before.entry(name).or_insert(value);
            }
        }
        after.extend(later.after);
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.before.contains_key(name) || self.after.contains_key(name)
    }
}
