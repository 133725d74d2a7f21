//! Observing and planning, when reads may lag behind writes and other writers may undo them.

use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::state::Engine;
use super::wait;
use crate::retry::{CONFIRM_PAUSE, poll_pause};
use crate::{
    Action, Error, Fate, Kind, MemoryOf, PlanOf, Reconciler, Recurrence, Result, Retry, Stop, Write, text,
};

/// How often one write is made before the run gives up: one that is expected to recur, and one
/// that another writer undoes.
const MOST_REPEATS: u32 = 5;
const MOST_CONTESTED: u32 = 3;
/// How long a write that seems undone must stay so before it is made again. Reads can go back to an
/// old value for a moment. Up to as much again is added at random, so that of two runs that undo
/// each other, one finishes before the other starts again.
const RIVAL_PAUSE: Duration = Duration::from_secs(5);
/// Reads get at least this long to agree with each other, however short `wait_timeout` is.
const LEAST_TIME_TO_AGREE: Duration = Duration::from_secs(5);

/// An observation and the plan that was made from it.
pub(super) type Planned<R> = (Rc<<R as Reconciler>::Observed>, PlanOf<R>);

/// A write that AWS has accepted and that is planned again.
struct Recurring {
    action: Action,
    times_accepted: u32,
    /// There are signs of another writer, so a lagging read is not the likely cause.
    contested: bool,
}

/// Plans from `have`, reading into it each fact that the planner asks for.
pub async fn plan_with_facts<R: Reconciler>(
    reconciler: &R,
    spec: &R::Spec,
    have: &mut R::Observed,
    memory: &MemoryOf<R>,
) -> Result<PlanOf<R>> {
    let mut read = Vec::new();
    loop {
        match R::plan(spec, have, memory) {
            Ok(plan) => return Ok(plan),
            Err(Stop::Fails(error)) => return Err(error),
            Err(Stop::Needs(need)) if read.contains(&need) => {
                return Err(Error::internal("this is a bug in Converge: a fact was read and not kept"));
            }
            Err(Stop::Needs(need)) => {
                reconciler.read(spec, &need, have).boxed_local().await?;
                read.push(need);
            }
        }
    }
}

impl<R: Reconciler> Engine<'_, R> {
    /// Observes and plans once.
    pub(super) async fn observe_and_plan(&mut self) -> Result<Planned<R>> {
        let (reconciler, spec, memory) = (self.reconciler, self.spec, &self.memory);
        let reads = async || {
            let mut have = reconciler.observe(spec, memory).boxed_local().await?;
            let plan = plan_with_facts(reconciler, spec, &mut have, memory).await?;
            Ok((Rc::new(have), plan))
        };
        let (have, plan) = self.budget.read_through_lag(reads).boxed_local().await?;
        self.memory.previous = Some(have.clone());
        self.note_effects(&have, &plan);
        Ok((have, plan))
    }

    /// A write's effect has been seen once no write with its key is planned. That is also how one
    /// whose reply was lost comes to count as a change.
    fn note_effects(&mut self, have: &R::Observed, plan: &PlanOf<R>) {
        let planned: Vec<_> = plan.writes().map(Write::key).collect();
        for index in 0..self.memory.records.len() {
            let record = &self.memory.records[index];
            let was_sent = matches!(record.fate, Fate::Accepted | Fate::Unanswered);
            if !was_sent
                || record.seen
                || planned.contains(&record.write.key())
                || !R::can_show(&record.write, &record.planned_from, have)
            {
                continue;
            }
            if matches!(record.fate, Fate::Unanswered) {
                self.accept(index);
            }
            self.memory.records[index].seen = true;
        }
    }

    /// Observes until the reads have caught up with this run's writes and agree with each other.
    pub(super) async fn observe_until_consistent(&mut self) -> Result<Planned<R>> {
        let started = Instant::now();
        let lag_limit = self.budget.limit(Retry::Lag);
        let rival_pause = RIVAL_PAUSE.min(lag_limit / 2).mul_f64(1.0 + fastrand::f64());
        let mut recurring_since = None;
        let (mut previous, mut agreeing): (Option<Vec<R::Write>>, u32) = (None, 0);
        loop {
            let (have, plan) = self.observe_and_plan().await?;
            match self.recurring(&plan)? {
                None => recurring_since = None,
                Some(recurring) => {
                    let waited = recurring_since.get_or_insert_with(Instant::now).elapsed();
                    if !recurring.contested || waited < rival_pause {
                        if !recurring.contested && started.elapsed() >= lag_limit {
                            return Err(never_shown(&recurring.action, started.elapsed()));
                        }
                        (self.saw_lag, previous) = (true, None);
                        let what = format!("{} to show", recurring.action.operation);
                        wait::show(self.journal, &what, "it is still needed", started.elapsed());
                        sleep(poll_pause(started.elapsed())).await;
                        continue;
                    }
                    if recurring.times_accepted >= MOST_CONTESTED {
                        return Err(undone(&recurring));
                    }
                    let Action { operation, summary, .. } = recurring.action;
                    self.journal
                        .warn([format!("another writer undid {operation} ({summary}), so it is repeated")]);
                }
            }

            let writes: Vec<R::Write> = plan.writes().cloned().collect();
            let agrees = previous.as_ref().map(|previous| *previous == writes);
            self.saw_lag |= agrees == Some(false);
            agreeing = if agrees == Some(true) { agreeing + 1 } else { 1 };
            if agreeing >= self.agreeing_reads_needed(&writes, agrees.is_none()) {
                self.record_diff(&plan.diff);
                return Ok((have, plan));
            }
            if agrees == Some(false) && started.elapsed() >= lag_limit.max(LEAST_TIME_TO_AGREE) {
                let seconds = started.elapsed().as_secs();
                let cause =
                    format!("its reads still disagree after {seconds} s; another writer may be changing it");
                return Err(Error::new(Kind::Timeout, cause));
            }
            previous = Some(writes);
            if self.saw_lag {
                sleep(CONFIRM_PAUSE).await;
            }
        }
    }

    /// Agreement matters before the first write and after the last. In between, each write is
    /// confirmed on its own.
    fn agreeing_reads_needed(&self, writes: &[R::Write], is_first_read: bool) -> u32 {
        let matters = match self.memory.accepted().next() {
            None => !(is_first_read && writes.is_empty()),
            Some(_) => writes.is_empty(),
        };
        match R::AGREEING_READS {
            reads if reads > 1 && matters => reads * if self.saw_lag { 3 } else { 1 },
            _ => 1,
        }
    }

    /// The first write that is about to be sent although AWS has accepted it already.
    fn recurring(&self, plan: &PlanOf<R>) -> Result<Option<Recurring>> {
        for write in plan.leading_writes() {
            let Some(index) = self.memory.position(write) else { continue };
            let record = &self.memory.records[index];
            if !matches!(record.fate, Fate::Accepted) {
                continue;
            }
            // A read that lags shows the old state, and so leads to the very same write. It does not
            // lose a write that it has shown, nor show a later write without an earlier one.
            let contested =
                record.write != *write || self.memory.records[index..].iter().any(|record| record.seen);
            let recurring =
                Recurring { action: write.action(), times_accepted: record.times_accepted, contested };
            match write.recurrence() {
                Recurrence::LagOrRival => return Ok(Some(recurring)),
                Recurrence::Lag => return Ok(Some(Recurring { contested: false, ..recurring })),
                Recurrence::Expected if record.times_accepted >= MOST_REPEATS => {
                    return Err(undone(&recurring));
                }
                Recurrence::Expected => {}
            }
        }
        Ok(None)
    }
}

fn undone(Recurring { action, times_accepted, .. }: &Recurring) -> Error {
    let (operation, summary) = (action.operation, text::quote(&action.summary));
    let cause = format!(
        "another writer keeps changing it: {operation} ({summary}) was needed again after each of \
         {times_accepted} tries; stop that writer, or make both want the same"
    );
    Error::new(Kind::Aws, cause).with_operation(operation)
}

fn never_shown(action: &Action, waited: Duration) -> Error {
    let (operation, summary, seconds) = (action.operation, text::quote(&action.summary), waited.as_secs());
    let cause = format!(
        "it is not converging: {operation} ({summary}) was accepted, and does not show after {seconds} s; \
         another writer may be undoing it"
    );
    Error::new(Kind::Timeout, cause).with_operation(operation)
}
