//! The converge loop: observe, plan, carry out the first step, and again until nothing is left.
//! It owns every pause, every deadline and the answer to "did this run change anything?".
//!
//! A module's futures are boxed: nested in the loop's, the SDK's exceed the compiler's depth limit.

mod line;
mod look;
mod patience;
mod wait;

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use self::line::Turn;
use self::patience::Patience;
use crate::journal::Journal;
use crate::retry::CONFIRM_PAUSE;
use crate::{
    Action, Applied, Attempt, Clock, Common, Diff, Error, Fields, Kind, Module, Plan, Result, Retry, Step,
};
use crate::{Watch, Write, args};

/// How long a run that does not wait looks for its operation to show, for the result's sake.
const SHOW_LIMIT: Duration = Duration::from_secs(5);

/// How a run that did not fail ended.
pub(crate) struct Ending {
    pub converged: bool,
    pub fields: Fields,
}

type PlanOf<M> = Plan<<M as Module>::Write, <M as Module>::Pending>;

pub(crate) struct Engine<'a, M: Module> {
    module: M,
    want: &'a M::Want,
    common: &'a Common,
    journal: &'a Journal,
    patience: Patience<'a>,
    /// How often AWS has accepted each write.
    accepted: HashMap<Action, u32>,
    tokens: HashMap<Action, String>,
    turn: Option<Turn>,
    /// A read has lagged in this run, so agreement between a few reads proves less.
    saw_lag: bool,
    /// The latest plan's diff.
    planned: Diff,
    /// A write was skipped since that plan was made.
    skipped: bool,
}

impl<'a, M: Module> Engine<'a, M> {
    pub fn new(module: M, want: &'a M::Want, common: &'a Common, journal: &'a Journal) -> Self {
        let (accepted, tokens) = (HashMap::new(), HashMap::new());
        let patience = Patience::new(common, journal);
        Self {
            module,
            want,
            common,
            journal,
            patience,
            accepted,
            tokens,
            turn: None,
            saw_lag: false,
            planned: Diff::default(),
            skipped: false,
        }
    }

    /// Check mode: the first plan, reported and not carried out.
    pub async fn check(mut self) -> Result<Ending> {
        let (have, plan) = self.settled_look().await?;
        let assumed = plan
            .missing
            .iter()
            .map(|missing| format!("{missing}; check mode assumes that an earlier task sees to that"));
        self.journal.warn(plan.warnings.iter().cloned().chain(assumed));
        self.journal.with(|entries| entries.actions = plan.actions());
        let converged = plan.steps.is_empty() && plan.missing.is_none();
        Ok(Ending { converged, fields: self.expected_fields(&have) })
    }

    pub async fn converge(mut self) -> Result<Ending> {
        loop {
            let (have, mut plan) = self.settled_look().await?;
            if let Some(missing) = plan.missing.take() {
                return Err(missing);
            }
            let line = plan.writes().next().and_then(Write::line);
            self.turn.take_if(|turn| Some(turn.key()) != line.as_deref());
            let waits = self.common.wait || plan.implies_wait || plan.finally.is_some();
            // A plan that starts with a wait is made afresh after it, and so are its warnings.
            if !matches!(plan.steps.first(), Some(Step::Wait(_))) || (!waits && plan.steps.len() == 1) {
                self.journal.warn(std::mem::take(&mut plan.warnings));
            }

            match plan.steps.as_slice() {
                [] => {
                    if let Some(check) = &plan.finally {
                        self.wait(check).await?;
                    }
                    return Ok(Ending { converged: true, fields: self.module.report(self.want, &have) });
                }
                [Step::Wait(_)] if !waits => {
                    return Ok(Ending { converged: false, fields: self.module.report(self.want, &have) });
                }
                [Step::Wait(watch), ..] => {
                    // If it is over at once and planned again, the poll and the read disagree.
                    let disagreement = format!("reads still show a wait for {}, which is over", watch.what);
                    self.wait_out(watch, Error::new(Kind::Timeout, disagreement).with_retry(Retry::Lag))
                        .await?;
                }
                [Step::Write(first), ..] => {
                    if let Some(key) = line.filter(|_| self.turn.is_none()) {
                        self.queue(key, &first.action()).await?;
                    } else if let Some(running) = self.write_all(&plan.steps, waits).await? {
                        return self.leave_running(&running).await;
                    }
                }
            }
        }
    }

    /// Makes the plan's leading writes for as long as each takes effect at once. Returns the last
    /// step's action if its operation is to be left running.
    async fn write_all(
        &mut self,
        steps: &[Step<M::Write, M::Pending>],
        waits: bool,
    ) -> Result<Option<Action>> {
        for (index, step) in steps.iter().enumerate() {
            let Step::Write(write) = step else { break };
            if write.line().as_deref() != self.turn.as_ref().map(Turn::key) {
                break;
            }
            match self.write(write).await? {
                Some(Applied::Done) => continue,
                Some(Applied::Started(_)) if !waits && index + 1 == steps.len() => {
                    return Ok(Some(write.action()));
                }
                Some(Applied::Started(watch)) => drop(self.wait(&watch).await?),
                Some(Applied::Blocked(watch, error)) => {
                    self.wait_out(&watch, error.with_retry(Retry::Conflict)).await?
                }
                Some(Applied::Skipped) => self.skipped = true,
                Some(Applied::ReadBack) | None => {}
            }
            break;
        }
        Ok(None)
    }

    /// Sends one write. `None` means that it failed in a way that a fresh plan may get past.
    async fn write(&mut self, write: &M::Write) -> Result<Option<Applied<M::Pending>>> {
        let action = write.action();
        if let Some(turn) = &mut self.turn {
            turn.begin(&action.summary);
        }
        let token = self.tokens.entry(action.clone()).or_insert_with(new_token).clone();
        loop {
            let unanswered = self.journal.send(&action);
            let started = Instant::now();
            let attempt =
                Attempt { action: &action, token: &token, journal: self.journal, started: started.into() };
            let outcome = self.module.apply(self.want, write, &attempt).boxed_local().await;
            let had_no_effect = match &outcome {
                Ok(applied) => matches!(applied, Applied::Blocked(..) | Applied::Skipped),
                Err(error) => error.retry != Retry::Unsure,
            };
            if had_no_effect && !unanswered {
                self.journal.reject(&action);
            }
            match outcome {
                Ok(applied) => {
                    if !had_no_effect {
                        self.accept(&action);
                    }
                    return Ok(Some(applied));
                }
                Err(error) => {
                    // Reading everything again after a throttled write would only feed the throttling.
                    let resend =
                        error.retry == Retry::Unsent || (write.has_token() && error.retry == Retry::Unsure);
                    self.patience.bear(error, started).await?;
                    if !resend {
                        return Ok(None);
                    }
                }
            }
        }
    }

    fn accept(&mut self, action: &Action) {
        self.journal.accept(action);
        *self.accepted.entry(action.clone()).or_default() += 1;
        self.patience.renew();
    }

    /// Waits, and says whether there was anything to wait for.
    async fn wait(&mut self, watch: &Watch<M::Pending>) -> Result<bool> {
        let (module, want, turn) = (&mut self.module, self.want, self.turn.as_ref());
        let poll = async || module.poll(want, &watch.pending).boxed_local().await;
        // Those behind this run in its machine's line see their line move when this one does.
        let moved = |status: &str| turn.inspect(|turn| turn.announce(status)).map_or((), drop);
        let waited =
            wait::until_done(watch, self.common.limit(watch.clock), self.journal, poll, moved).await?;
        if waited {
            self.patience.renew();
        }
        Ok(waited)
    }

    /// Waits for something that stands in the way. If nothing did, `obstacle` is unexplained and
    /// is borne for a limited time, so that the loop neither spins nor runs for ever.
    async fn wait_out(&mut self, watch: &Watch<M::Pending>, obstacle: Error) -> Result<()> {
        if !self.wait(watch).await? {
            self.patience.bear_lightly(obstacle).await?;
        }
        Ok(())
    }

    async fn queue(&mut self, key: String, action: &Action) -> Result<()> {
        self.turn =
            Some(line::take_turn(key, &action.summary, self.common.limit(Clock::Line), self.journal).await?);
        self.patience.renew();
        Ok(())
    }

    /// Ends a run that does not wait for the operation that it has started.
    async fn leave_running(&mut self, running: &Action) -> Result<Ending> {
        let started = Instant::now();
        loop {
            let (have, plan) = self.look().await?;
            if !matches!(plan.steps.first(), Some(Step::Write(write)) if write.action() == *running) {
                return Ok(Ending {
                    converged: plan.steps.is_empty(),
                    fields: self.module.report(self.want, &have),
                });
            }
            if started.elapsed() >= SHOW_LIMIT {
                return Ok(Ending { converged: false, fields: self.expected_fields(&have) });
            }
            sleep(CONFIRM_PAUSE).await;
        }
    }

    /// The fields of the resource, or of the one that is still to be created.
    fn expected_fields(&self, have: &M::Observed) -> Fields {
        let Some(mut fields) = M::predict(self.want, have) else {
            return self.module.report(self.want, have);
        };
        fill_with_null(&mut fields, &args::schema_of_type::<M::Returns>());
        fields
    }
}

fn fill_with_null(fields: &mut Fields, schema: &serde_json::Value) {
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        if member["x-omit-null"] == true {
            continue;
        }
        if let Some(inner) = fields.entry(name).or_insert(serde_json::Value::Null).as_object_mut() {
            fill_with_null(inner, member);
        }
    }
}

/// EKS wants 33 to 126 characters. The system's randomness keeps parallel runs apart.
fn new_token() -> String {
    let bytes = ring::rand::generate::<[u8; 16]>(&ring::rand::SystemRandom::new());
    let bytes = bytes.map_or_else(|_| fastrand::u128(..).to_be_bytes(), ring::rand::Random::expose);
    format!("converge-{}", hex::encode(bytes))
}
