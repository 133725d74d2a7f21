//! The loop itself, and check mode.

use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::gate::Moment;
use super::observe::Planned;
use super::queue::{self, Turn};
use super::state::Engine;
use super::wait;
use crate::retry::CONFIRM_PAUSE;
use crate::{
    Error, Kind, Outcome, PlanOf, Reconciled, Reconciler, Result, Retry, Step, Timeout, Wait, Write,
};

/// How long a run without `wait` stays for its operation to show, so that the next run sees it.
const VISIBILITY_LIMIT: Duration = Duration::from_secs(30);

/// What follows a step.
enum Next<R: Reconciler> {
    Replan,
    /// The run ends with the plan that it has.
    End,
    /// The run ends with this later observation.
    EndWith(Box<Planned<R>>),
}

impl<R: Reconciler> Engine<'_, R> {
    /// Check mode: the first plan, reported and not carried out.
    pub async fn check(mut self) -> Result<Reconciled<R>> {
        let (observed, plan) = self.observe_until_consistent().await?;
        self.journal.record_plan(&plan);
        Ok(Reconciled { observed, remaining: plan, memory: self.memory })
    }

    pub async fn converge(mut self) -> Result<Reconciled<R>> {
        let outcome = self.take_steps().await;
        match (outcome, self.memory.failure.take()) {
            (Ok((observed, remaining)), None) => {
                self.journal.with(|entries| {
                    entries.running |= !remaining.steps.is_empty();
                    entries.unconverged |= entries.running || remaining.unconverged;
                    entries.carried_over.take_if(|_| !remaining.unconverged);
                });
                Ok(Reconciled { observed, remaining, memory: self.memory })
            }
            (Err(error), None) => Err(error),
            (Ok((_, plan)), Some(failure)) => Err(match plan.recovery.left {
                Some(left) => failure.within(&left),
                None => failure,
            }),
            (Err(later), Some(failure)) => {
                Err(failure.with_hint(&format!("cleaning up failed too: {later}")))
            }
        }
    }

    async fn take_steps(&mut self) -> Result<Planned<R>> {
        loop {
            let (have, mut plan) = self.observe_until_consistent().await?;
            self.memory.observed(R::to_remember(self.spec, &have), R::OBSERVATIONS_KEPT);
            self.journal.with(|entries| entries.carried_over = plan.recovery.carried_over.take());
            if let Some(missing) = plan.missing.take() {
                self.journal.warn(plan.warnings);
                return Err(missing);
            }
            // Cleaning up after a failure only takes back what the approved steps have made.
            if let Some(gate) = self.gate.filter(|_| self.memory.failure.is_none()) {
                let own = self.journal.with(|entries| entries.resource.clone());
                let actions: Vec<_> = plan.writes().map(Write::action).collect();
                gate.admit(&actions, std::slice::from_ref(&plan.diff), &own, Moment::Turn)?;
            }
            match self.take_first_step(&have, &plan).boxed_local().await {
                Ok(Next::Replan) => {}
                Ok(Next::End) => return Ok((have, plan)),
                Ok(Next::EndWith(later)) => return Ok(*later),
                Err(error)
                    if (plan.recovery.undoes || (plan.recovery.cleans_up && is_verdict(&error)))
                        && self.memory.failure.is_none() =>
                {
                    self.memory.failure = Some(error);
                    self.budget.reset();
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn take_first_step(&mut self, have: &Rc<R::Observed>, plan: &PlanOf<R>) -> Result<Next<R>> {
        let queue = plan.writes().next().and_then(Write::queue);
        self.turn.take_if(|turn| Some(turn.key()) != queue.as_deref());
        let waits = self.common.wait || plan.implies_wait || !plan.final_checks.is_empty();
        match plan.steps.as_slice() {
            [Step::Wait(wait), rest @ ..] if waits || !rest.is_empty() => {
                // The plan is made afresh after the wait, and so are its warnings. If the wait is over
                // at once and is planned again, the poll and the observation disagree.
                let disagreement = format!("reads still show a wait for {}, which is over", wait.what);
                self.wait_out(wait, Error::new(Kind::Timeout, disagreement).with_retry(Retry::Lag)).await?;
                Ok(Next::Replan)
            }
            [Step::Write(first), ..] => {
                self.journal.warn(plan.warnings.iter().cloned());
                let Some(key) = queue.filter(|_| self.turn.is_none()) else {
                    return self.write_leading(have, plan, waits).await;
                };
                let (summary, limit) = (first.action().summary, self.common.limit(Timeout::Queue));
                self.turn = Some(queue::take_turn(key, &summary, limit, self.journal).await?);
                self.budget.reset();
                Ok(Next::Replan)
            }
            _ => {
                self.journal.warn(plan.warnings.iter().cloned());
                for check in &plan.final_checks {
                    self.wait(check).await?;
                }
                Ok(Next::End)
            }
        }
    }

    /// Makes the plan's leading writes for as long as each takes effect at once.
    async fn write_leading(
        &mut self,
        have: &Rc<R::Observed>,
        plan: &PlanOf<R>,
        waits: bool,
    ) -> Result<Next<R>> {
        for (index, write) in plan.leading_writes().enumerate() {
            if write.queue().as_deref() != self.turn.as_ref().map(Turn::key) {
                break;
            }
            match self.write(write, have).await? {
                Some(Outcome::Done) => continue,
                Some(Outcome::Seen) => {
                    self.memory.records.last_mut().into_iter().for_each(|record| record.seen = true);
                    continue;
                }
                Some(Outcome::Started(wait)) if !waits && index + 1 == plan.steps.len() => {
                    return Ok(Next::EndWith(Box::new(self.leave_running(write, wait).await?)));
                }
                Some(Outcome::Started(wait)) => {
                    self.wait(&wait).await?;
                    // AWS has reported the operation as done, which is as good as seeing its effect.
                    self.memory.records.last_mut().into_iter().for_each(|record| record.seen = true);
                }
                Some(Outcome::Blocked(wait, error)) => {
                    self.wait_out(&wait, error.with_retry(Retry::Conflict)).await?;
                }
                Some(Outcome::Skipped(_)) => self.skipped = true,
                Some(Outcome::ReadBack) | None => {}
            }
            break;
        }
        Ok(Next::Replan)
    }

    /// Waits, and says whether there was anything to wait for.
    async fn wait(&mut self, wait: &Wait<R::Pending>) -> Result<bool> {
        self.wait_at_most(wait, self.common.limit(wait.timeout)).await
    }

    async fn wait_at_most(&mut self, wait: &Wait<R::Pending>, limit: Duration) -> Result<bool> {
        let (reconciler, spec, turn) = (self.reconciler, self.spec, self.turn.as_ref());
        let poll = async || reconciler.poll(spec, &wait.pending).boxed_local().await;
        // Runs that are queued behind this one restart their clocks when its own wait moves on.
        let moved = |status: &str| turn.into_iter().for_each(|turn| turn.announce(status));
        let waited = wait::until_done(wait, limit, self.journal, poll, moved).await?;
        if waited {
            self.budget.reset();
        }
        Ok(waited)
    }

    /// Waits for something that stands in the way. If nothing did, `obstacle` is unexplained and
    /// is retried for a limited time, so that the loop neither spins nor runs for ever.
    async fn wait_out(&mut self, wait: &Wait<R::Pending>, obstacle: Error) -> Result<()> {
        if !self.wait(wait).await? {
            self.budget.backoff_after_first(obstacle).await?;
        }
        Ok(())
    }

    /// Ends a run that does not wait for the operation that `write` has started, once that shows.
    async fn leave_running(&mut self, write: &R::Write, wait: Wait<R::Pending>) -> Result<Planned<R>> {
        let started = Instant::now();
        if let Some(visible) = wait.until_visible {
            let visible = Wait::new(wait.timeout, format!("{} to show", wait.what), visible);
            match self.wait_at_most(&visible, VISIBILITY_LIMIT).await {
                Err(error) if error.kind != Kind::Timeout => return Err(error),
                _ => {}
            }
        }
        loop {
            let (have, plan) = self.observe_and_plan().await?;
            let is_hidden = plan.leading_writes().next().is_some_and(|first| first.key() == write.key());
            if !is_hidden || started.elapsed() >= VISIBILITY_LIMIT {
                return Ok((have, plan));
            }
            sleep(CONFIRM_PAUSE.max(started.elapsed() / 20)).await;
        }
    }
}

/// Whether AWS has said no for certain. After any other failure the write may yet take effect, and
/// cleaning up could collide with it.
fn is_verdict(error: &Error) -> bool {
    matches!(error.kind, Kind::Aws | Kind::AccessDenied | Kind::NotFound | Kind::ResourceFailed)
        && !error.retry.is_transient()
}
