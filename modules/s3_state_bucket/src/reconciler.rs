//! Observes a bucket and carries out its writes, for the engine.

use std::convert::Infallible;

use converge_common::{
    Attempt, Error, Fact, Fate, Kind, MemoryOf, Outcome, PlanOf, Progress, Reconciler, Result, State, Stop,
};

use crate::contents::Verdict;
use crate::observed::{Contents, Found, Incarnation, Need, Observed, Unsupported};
use crate::params::Spec;
use crate::plan;
use crate::s3::{self, NO_BUCKET, S3};
use crate::write::{Request, Write};

pub struct BucketReconciler(pub S3);

impl Reconciler for BucketReconciler {
    /// After a write, S3's reads alternate between the old value and the new for a while.
    const AGREEING_READS: u32 = 3;

    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = Write;
    type Pending = Infallible;

    async fn observe(&self, spec: &Spec, memory: &MemoryOf<Self>) -> Result<Observed> {
        let s3 = &self.0;
        let (mut unsupported, mut is_gone) = (Unsupported::new(), false);
        for record in memory.records() {
            match (&record.fate, record.write.setting()) {
                (Fate::Skipped(Some(answer)), Some(setting)) => {
                    drop(unsupported.insert(setting, answer.clone()))
                }
                // A delete found no bucket, so a read that still shows one lags.
                (Fate::Skipped(_), None) => is_gone = true,
                _ => {}
            }
        }
        let found = match spec.state {
            State::Present => s3.find_bucket(&mut unsupported).await.map(|bucket| match bucket {
                Some(bucket) => Found::Settings(bucket.into()),
                None => Found::Nothing,
            }),
            State::Absent if is_gone => Ok(Found::Nothing),
            State::Absent => match s3.first_key().await {
                Err(error) if error.is(NO_BUCKET) => Ok(Found::Nothing),
                first_key => first_key.map(|first_key| {
                    // The guard reads every object, so its pass stands until the next write. Emptying
                    // reads whatever has been written since.
                    let previous = match memory.previous().map(|previous| &previous.found) {
                        Some(Found::Contents(previous)) => previous.clone(),
                        _ => Contents::default(),
                    };
                    Found::Contents(Contents { first_key, incarnation: Fact::NotRead, ..previous })
                }),
            },
        };
        let found = s3.explain_read(found).await?;
        let target = memory.observations().chain(memory.previous()).find_map(|earlier| earlier.target);
        let (store, owner) = (s3.store.clone(), s3.find_owner().await?);
        Ok(Observed { store, unsupported, found, owner, caller: Fact::NotRead, target })
    }

    async fn read(&self, _: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        let s3 = &self.0;
        match (need, &mut have.found) {
            (Need::Caller, _) => have.caller = Fact::from_lookup(s3.caller_account().await)?,
            (Need::Incarnation, Found::Contents(contents)) => {
                contents.incarnation = Fact::from_lookup(s3.find_incarnation().await)?;
                have.target = have.target.or(contents.incarnation.known().copied());
            }
            (Need::Verdict, Found::Contents(contents)) => match s3.guard().await {
                Ok((clear @ Verdict::Clear(_), size)) => {
                    (contents.verdict, contents.size) = (Fact::Known(clear), Fact::Known(size));
                }
                Err(error) if error.is(NO_BUCKET) => have.found = Found::Nothing,
                // What stopped the guard may lie in a bucket that has replaced this one meanwhile.
                stopped => match s3.find_incarnation().await? {
                    now @ Incarnation::Created(_) if have.target != Some(now) => {
                        contents.incarnation = Fact::Known(now);
                    }
                    _ => contents.verdict = Fact::Known(s3.explain_read(stopped).await?.0),
                },
            },
            (Need::Size, Found::Contents(contents)) => match s3.size().await {
                Err(error) if error.is(NO_BUCKET) => have.found = Found::Nothing,
                size => contents.size = Fact::Known(s3.explain_read(size).await?),
            },
            _ => return Err(Error::new(Kind::Internal, format!("{need:?} was asked of no bucket"))),
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &MemoryOf<Self>) -> Result<PlanOf<Self>, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, _: &Spec, write: &Write, planned_from: &Observed) -> Result<bool> {
        let s3 = &self.0;
        match (&write.request, write.setting(), &planned_from.found) {
            // S3 itself refuses to delete a bucket that has been filled meanwhile.
            (Request::Delete(target), ..) => Ok(s3.find_incarnation().await? == *target),
            // Nothing that was read is sent back.
            (Request::EnableVersioning, ..) => Ok(true),
            (_, Some(setting), Found::Settings(planned)) => {
                let mut now = planned.clone();
                s3.explain_read(s3.read_again(setting, &mut now).await).await?;
                Ok(now == *planned)
            }
            // Emptying confirms each batch for itself.
            _ => Ok(true),
        }
    }

    /// Every write is read back before the next: S3 aborts one that overlaps another on the same
    /// bucket, even for a different setting.
    async fn apply(&self, spec: &Spec, write: &Write, attempt: &Attempt<'_>) -> Result<Outcome<Infallible>> {
        match self.0.send(write, attempt).await {
            Ok(()) => Ok(Outcome::ReadBack),
            // The next plan skips the setting with a warning, or fails and says why.
            Err(error) if write.setting().is_some() && self.0.lacks(&error) => {
                Ok(Outcome::Skipped(Some(error)))
            }
            Err(error) if spec.state == State::Absent && error.is(NO_BUCKET) => Ok(Outcome::Skipped(None)),
            Err(error) => Err(s3::explain_write(error)),
        }
    }

    async fn poll(&self, _: &Spec, pending: &Infallible) -> Result<Progress> {
        match *pending {}
    }
}
