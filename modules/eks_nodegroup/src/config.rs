//! The settings that change without touching a node's image: sizes, update limit, labels and taints.

use converge_common::text::list;
use converge_common::{Diff, Error, Result};

use crate::group::{Group, UpdateConfig};
use crate::params::{Labels, Scaling, Taint};
use crate::want::Want;

/// One UpdateNodegroupConfig call. Whatever is empty or `None` is left out of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    /// The arguments that differ, in words.
    pub about: String,
    pub scaling: Option<Scaling>,
    pub update_config: Option<UpdateConfig>,
    pub set_labels: Labels,
    pub remove_labels: Vec<String>,
    pub set_taints: Vec<Taint>,
    pub remove_taints: Vec<Taint>,
}

impl Change {
    /// What must change, if anything. The differences are added to `diff`.
    pub fn plan(want: &Want, sizes: Scaling, group: &Group, diff: &mut Diff) -> Result<Option<Self>> {
        let (mut change, mut own) = (Self::default(), Diff::default());
        let (have, target) = (group.scaling_config, sizes.over(group.scaling_config)?);
        if own.manage("scaling_config", &have, Some(&target)).is_some() {
            // Repeating the desired size would undo what an autoscaler has done since it was read.
            let desired_size = target.desired_size.filter(|_| target.desired_size != have.desired_size);
            change.scaling = Some(Scaling { desired_size, ..target });
        }
        if let Some(limit) =
            own.manage("update_config", &group.update_config.limit, want.update_limit.as_ref())
        {
            change.update_config = Some(UpdateConfig { limit: *limit, ..group.update_config.clone() });
        }
        if let Some(labels) = own.manage("labels", &group.labels, want.labels.as_ref()) {
            change.set_labels = labels.clone();
            change.set_labels.retain(|key, value| group.labels.get(key) != Some(value));
            change.remove_labels =
                group.labels.keys().filter(|key| !labels.contains_key(*key)).cloned().collect();
        }
        if let Some(taints) = own.manage("taints", &group.taints, want.taints.as_ref()) {
            // A new value is an update, and the taint must not be removed in the same call.
            let stays = |old: &Taint| taints.iter().any(|taint| taint.identity() == old.identity());
            change.set_taints = taints.difference(&group.taints).cloned().collect();
            change.remove_taints = group.taints.iter().filter(|old| !stays(old)).cloned().collect();
        }
        if own.after.is_empty() {
            return Ok(None);
        }
        change.about = list(own.after.keys());
        diff.before.extend(own.before);
        diff.after.extend(own.after);
        Ok(Some(change))
    }
}

impl Scaling {
    /// The first two known sizes that are out of order, in words.
    pub fn disorder(self) -> Option<String> {
        let (least, most) = (("min_size", self.min_size), ("max_size", self.max_size));
        let desired = ("desired_size", self.desired_size);
        [(least, most), (least, desired), (desired, most)].into_iter().find_map(|((small, a), (large, b))| {
            let (a, b) = (a?, b?);
            (a > b).then(|| format!("`{small}` {a} above `{large}` {b}"))
        })
    }

    /// The sizes of an existing group once these are applied. A bound is never moved unasked.
    pub fn over(self, have: Self) -> Result<Self> {
        if self == Self::default() {
            return Ok(have);
        }
        let bounded = Self {
            min_size: self.min_size.or(have.min_size),
            max_size: self.max_size.or(have.max_size),
            ..self
        };
        match bounded.disorder() {
            Some(disorder) => Err(Error::refused(format!(
                "`scaling_config` would leave it with {disorder}; give both of them"
            ))),
            None => Ok(bounded.with_desired_near(have.desired_size)),
        }
    }

    /// The sizes of a new group: community.aws's 1, 2 and 1, moved to fit those that are given.
    pub fn for_creation(self) -> Self {
        let given = || [self.min_size, self.max_size, self.desired_size].into_iter().flatten();
        let min_size = self.min_size.or(Some(given().fold(1, i32::min)));
        let max_size = self.max_size.or(Some(given().fold(2, i32::max)));
        Self { min_size, max_size, ..self }.with_desired_near(Some(1))
    }

    fn with_desired_near(self, size: Option<i32>) -> Self {
        let fitted =
            size.map(|size| size.max(self.min_size.unwrap_or(0)).min(self.max_size.unwrap_or(i32::MAX)));
        Self { desired_size: self.desired_size.or(fitted), ..self }
    }
}
