//! A replacement whose successor another writer has created first.
//!
//! Two runs of one task can race for the free name. Only the one that sent the delete knows the old
//! settings, so if the other wins, the successor has the task's arguments and nothing else.

use converge_common::tags::{Tags, Wanted, editable};

use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::spec::ChildSpec;
use super::state::Child;
use super::write::Creation;

impl<'a, K: ChildKind> Context<'a, K> {
    /// What this run first meant to create, if `live` does not descend from that: it is another
    /// writer's work, or this run's replacement of that.
    pub(super) fn overtaken_by(&self, live: &Child<K::Settings>) -> Option<&'a Creation<K::Settings>> {
        let first = self.replacements().next()?;
        let is_new = first.predecessor.lifecycle.incarnation != live.lifecycle.incarnation;
        (is_new && (!self.has_created() || self.has_replaced_again())).then_some(first.successor)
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

        plan.recovery.carried_over = Some(meant.arguments());
        let is_whole =
            holds_all(&live.tags, &meant.tags) && K::is_created_by(&live.settings, &meant.settings);
        if !is_whole && plan.writes().next().is_none() {
            plan.warn(
                "another writer made the new one first, and not with all of the old one's settings; \
                 they are in `carried_over`",
            );
            plan.unconverged = true;
        }
        Ok(())
    }

    /// The task, with the settings of `meant` that can be changed in place. There is none once `live` has
    /// values that somebody chose, which stand.
    fn spec_that_completes(
        &self,
        live: &Child<K::Settings>,
        meant: &Creation<K::Settings>,
    ) -> Option<ChildSpec<K>> {
        if !holds_all(&meant.tags, &editable(&live.tags)) {
            return None;
        }
        Some(ChildSpec {
            settings: K::settings_to_complete(&self.spec.settings, &live.settings, &meant.settings)?,
            tags: Wanted { tags: Some(meant.tags.clone()), purge: false },
            cluster: self.spec.cluster.clone(),
            name: self.spec.name.clone(),
            ..*self.spec
        })
    }
}

fn holds_all(tags: &Tags, of: &Tags) -> bool {
    of.iter().all(|(key, value)| tags.get(key) == Some(value))
}
