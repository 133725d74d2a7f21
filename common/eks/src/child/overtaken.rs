//! A replacement whose successor another writer has created first.
//!
//! Two runs of one task can race for the free name. Only the one that sent the delete knows the old
//! settings, so if the other wins, the successor has the task's arguments and nothing else.

use converge_common::tags::{Wanted, editable};

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::spec::ChildSpec;
use super::state::{Child, Observed};
use super::write::Creation;

impl<'a, K: ChildKind> Context<'a, K> {
    /// What this run was going to create, if it has deleted the old resource and `live` is another's work.
    pub(super) fn overtaken_by(&self, live: &Child<K::Settings>) -> Option<&'a Creation<K::Settings>> {
        let replaced = self.replaced().filter(|_| !self.has_created())?;
        let is_new = replaced.predecessor.lifecycle.incarnation != live.lifecycle.incarnation;
        is_new.then_some(replaced.successor)
    }

    /// Keeps `live`, and gives it what can still carry over from `meant`. The rest is reported.
    pub(super) fn keep_others_successor(
        &self,
        live: &Child<K::Settings>,
        meant: &Creation<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let completing = self.spec_that_completes(live, meant);
        let spec = completing.as_ref().unwrap_or(self.spec);
        // Only the end of an update shows what has carried over.
        plan.implies_wait |= spec.settings != self.spec.settings;
        Context { spec, ..*self }.keep(live, plan)?;

        plan.carried_over = Some(meant.arguments());
        let has_tags = meant.tags.iter().all(|(key, value)| live.tags.get(key) == Some(value));
        let is_whole = has_tags && K::is_created_by(&live.settings, &meant.settings);
        if !is_whole && plan.writes().next().is_none() {
            plan.warn(
                "another writer made the new one first, and not with all of the old one's settings; \
                 they are in `carried_over`",
            );
            (plan.unconverged, plan.reports_carried_over) = (true, true);
        }
        Ok(())
    }

    /// The task, with the settings of `meant` that can be changed in place. There is none if the other
    /// writer gave the successor values of its own, which stand.
    fn spec_that_completes(
        &self,
        live: &Child<K::Settings>,
        meant: &Creation<K::Settings>,
    ) -> Option<ChildSpec<K>> {
        // As it was first seen, since this run may have changed it since.
        let mut earlier = self.memory.observations().filter_map(Observed::live);
        let first =
            earlier.find(|seen| seen.lifecycle.incarnation == live.lifecycle.incarnation).unwrap_or(live);
        if editable(&first.tags) != self.spec.tags.for_creation().unwrap_or_default() {
            return None;
        }
        // A tag that someone has set meanwhile keeps its value.
        let mut tags = meant.tags.clone();
        tags.retain(|key, _| !live.tags.contains_key(key));
        tags.extend(self.spec.tags.for_creation().unwrap_or_default());
        Some(ChildSpec {
            settings: K::settings_to_complete(&self.spec.settings, &first.settings, &meant.settings)?,
            tags: Wanted { purge: self.spec.tags.purge && self.spec.tags.tags.is_some(), tags: Some(tags) },
            cluster: self.spec.cluster.clone(),
            name: self.spec.name.clone(),
            ..*self.spec
        })
    }
}
