//! Replacing a resource by deleting it first.
//!
//! The successor is worked out and checked before the delete, and travels with it. So settings carry
//! over only from a resource that this run deleted. If EKS still refuses the successor, the
//! predecessor is created again.

use converge_common::tags::editable;
use converge_common::{Error, Kind, Stop};

use super::catch_up::CatchUp;
use super::kind::{ChildKind, Context, PlanOf, Planned};
use super::state::{Child, ChildTypes, Need, Observed};
use super::write::{ChildWrite, Creation};

/// How many incarnations one run replaces before it gives way to whoever keeps making them.
const MOST_REPLACED: usize = 2;

/// A delete that this run has sent in order to replace a resource.
pub(super) struct Replaced<'a, K: ChildTypes> {
    pub predecessor: &'a Child<K::Settings>,
    pub successor: &'a Creation<K::Settings>,
    /// All that was known at the moment of the delete.
    pub then: &'a Observed<K>,
}

impl<'a, K: ChildKind> Context<'a, K> {
    fn replacements(&self) -> impl DoubleEndedIterator<Item = Replaced<'a, K>> {
        self.memory.sent().filter_map(|record| match (&record.write, &record.planned_from.resource) {
            (ChildWrite::Delete(_, Some(successor)), Some(old)) => {
                Some(Replaced { predecessor: old, successor, then: &record.planned_from })
            }
            _ => None,
        })
    }

    /// The latest replacement that this run has begun.
    pub(super) fn replaced(&self) -> Option<Replaced<'a, K>> {
        self.replacements().next_back()
    }

    /// Another writer may take the free name first. Its resource stays, and what it lacks is reported.
    pub(super) fn report_if_overtaken(
        &self,
        live: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Result<(), Error> {
        let Some(Replaced { predecessor, successor, .. }) = self.replacements().next() else { return Ok(()) };
        let is_ours = self.has_created() && self.replacements().count() == 1;
        if is_ours || predecessor.lifecycle.incarnation == live.lifecycle.incarnation {
            return Ok(());
        }
        let pair =
            CatchUp { name: &self.spec.name, has: &live.settings, other: &successor.settings, since: None };
        let is_whole = successor.tags.iter().all(|(key, value)| live.tags.get(key) == Some(value))
            && K::is_created_by(&live.settings, &successor.settings)
            && K::catch_up(self, &pair)?.is_none();
        if !is_whole {
            plan.warn(
                "another writer made the new one first, and not with all of the old one's settings; \
                 they are in `carried_over`",
            );
            plan.recovery.carried_over = Some(successor.arguments());
            plan.unconverged = true;
        }
        Ok(())
    }

    /// Checks that `old` may be replaced, and returns its successor.
    pub(super) fn prepare_replacement(
        &self,
        old: &Child<K::Settings>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, Box<Creation<K::Settings>>> {
        self.check_for_rival(old, plan)?;
        if let Some(missing) = &self.spec.missing {
            return Err(missing.instead_of_replacement().into());
        }
        let successor = self.successor(old, plan).map_err(|stop| stop.within("it was not deleted"))?;
        self.require_cluster(plan)?;
        if !self.spec.preserve {
            plan.diff.cost(K::cost_of_delete(&old.settings));
        }
        if old.lifecycle.has_failed() {
            plan.diff.add_forcing("status", old.lifecycle.status.to_string(), "ACTIVE");
        } else if K::HAS_UPDATES {
            // What an update in flight changes has to carry over too.
            let history = self.have.history.require(Need::History)?;
            if let Some(update) = history.in_flight(&self.spec.resource(), &old.lifecycle) {
                plan.wait(update.wait);
            }
        }
        Ok(successor)
    }

    /// The successor of a resource that this run has deleted. If the cluster has been upgraded since, it is
    /// worked out anew. Where that fails, the first is still sent, so that EKS's refusal leads to the clean-up.
    pub(super) fn successor_now(&self, replaced: &Replaced<'_, K>) -> Planned<K, Box<Creation<K::Settings>>> {
        let then = replaced.then.cluster.known().and_then(Option::as_ref);
        if self.cluster()?.zip(then).is_some_and(|(now, then)| now.version != then.version) {
            match self.successor(replaced.predecessor, &mut PlanOf::<K>::default()) {
                Err(Stop::Fails(_)) => {}
                anew => return anew,
            }
        }
        Ok(Box::new(replaced.successor.clone()))
    }

    /// A successor that another writer has made is planned against afresh, but this run never deletes
    /// what it has made itself, nor joins in an endless fight.
    fn check_for_rival(&self, old: &Child<K::Settings>, plan: &mut PlanOf<K>) -> Result<(), Error> {
        let is_old = |replaced: Replaced<'_, _>| {
            replaced.predecessor.lifecycle.incarnation == old.lifecycle.incarnation
        };
        if self.replacements().any(is_old) {
            return Ok(());
        }
        if self.has_created() && old.lifecycle.has_failed() {
            return Err(old.lifecycle.failure("it", ""));
        }
        if self.has_created() || self.replacements().count() >= MOST_REPLACED {
            let cause = "it was made anew and is not as wanted, so another writer keeps replacing it; it stays as it is";
            return Err(Error::new(Kind::Aws, cause));
        }
        if self.replaced().is_some() {
            plan.warn(
                "another writer has made a new one that is not as wanted either, so that is replaced too",
            );
        }
        Ok(())
    }

    pub(super) fn delete_first(&self, old: &Child<K::Settings>, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        let successor = self.prepare_replacement(old, plan)?;
        plan.recovery.carried_over = Some(successor.arguments());
        if !self.spec.preserve {
            plan.diff.cost("leaves a gap until the new one is ACTIVE");
        }
        let deletion = self.deletion(self.spec.resource(), old, plan)?;
        plan.write(ChildWrite::Delete(deletion, Some(successor.clone())));
        self.create_and_revive(successor, plan)
    }

    /// Creates the successor of a resource that this run has deleted.
    pub(super) fn finish_replacement(
        &self,
        replaced: &Replaced<'_, K>,
        plan: &mut PlanOf<K>,
    ) -> Planned<K, ()> {
        let successor = self.successor_now(replaced)?;
        plan.recovery.carried_over = Some(successor.arguments());
        plan.recovery.cleans_up = true;
        // Otherwise a failure that repeats would pass as a change on every run.
        plan.implies_wait = replaced.predecessor.lifecycle.has_failed();
        // What it lacks of the first one's settings is reported once it exists.
        plan.implies_wait |= self.replacements().count() > 1;
        self.require_cluster(plan)?;
        self.await_free_name(plan);
        self.create_and_revive(successor, plan)
    }

    /// After EKS has refused the successor, puts the predecessor's settings back under its name.
    pub(super) fn restore(&self, replaced: &Replaced<'_, K>, plan: &mut PlanOf<K>) -> Planned<K, ()> {
        plan.recovery.carried_over = Some(replaced.successor.arguments());
        plan.implies_wait = true;
        let has_restored = self
            .memory
            .accepted()
            .any(|record| matches!(&record.write, ChildWrite::Create(new) if new.restores));
        match self.have.live() {
            // EKS accepted the successor, which then failed. It holds the settings for the next run.
            _ if self.has_created() && !has_restored => {}
            Some(live) if has_restored && live.lifecycle.is_creating() => {
                plan.wait(self.spec.resource().until_active())
            }
            Some(_) => {
                plan.recovery.left =
                    has_restored.then(|| "it was created again with its old settings".to_owned())
            }
            None => {
                let old = replaced.predecessor;
                let settings = K::settings_to_restore(&old.settings, self.cluster()?);
                let creation = self.creation(self.spec.name.clone(), settings, editable(&old.tags))?;
                self.require_cluster(plan)?;
                self.await_free_name(plan);
                plan.write(ChildWrite::Create(Box::new(Creation {
                    restores: true,
                    replaces: true,
                    ..*creation
                })));
            }
        }
        Ok(())
    }
}
