//! An S3 bucket fit to hold Terraform or OpenTofu state.
//!
//! `plan` and the merges beside it are pure; everything that talks to S3 is under `s3`.

mod bucket;
mod encryption;
pub mod lifecycle;
mod params;
mod plan;
pub mod policy;
mod report;
mod s3;
pub mod state;
mod write;

use std::convert::Infallible;

use converge_common::{
    Applied, Attempt, Common, Error, Fields, Kind, Module, Plan, Progress, Result, Retry, State, aws,
};

use crate::bucket::{Bucket, Clearance, Found, Observed, Setting, Unsupported};
use crate::params::{Params, Want};
use crate::write::Write;

/// The module.
pub struct StateBucket {
    s3: s3::S3,
    /// What the store has said, in this run, that it cannot do.
    unsupported: Unsupported,
    /// The live-state guard's pass, which stands until the next write.
    clearance: Option<Clearance>,
    /// A delete found no bucket, so a read that still shows one lags.
    gone: bool,
    /// The settings at the previous read.
    previous: Option<Bucket>,
    /// The settings that this run has written.
    written: Vec<Setting>,
}

impl Module for StateBucket {
    const NAME: &'static str = "s3_state_bucket";

    type Params = Params;
    type Returns = report::Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = Write;
    type Pending = Infallible;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("S3 bucket {}", want.name)
    }

    async fn connect(want: &Want, settings: &aws::Settings) -> Result<Self> {
        let s3 = s3::S3::new(aws::Aws::connect(settings).await?, want)?;
        Ok(Self {
            s3,
            unsupported: Unsupported::new(),
            clearance: None,
            gone: false,
            previous: None,
            written: Vec::new(),
        })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let found = match want.state {
            State::Present => self.find_settings().await,
            State::Absent => self.find_contents(want).await,
        };
        let found = match found {
            Ok(found) => found,
            Err(error) if want.state == State::Absent && error.is(s3::NO_BUCKET) => {
                Found::Nothing { caller: None }
            }
            Err(error) => return Err(self.s3.explain_read(error).await),
        };
        let have = Observed { store: self.s3.store.clone(), unsupported: self.unsupported.clone(), found };
        self.require_steady(want, &have)?;
        Ok(have)
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan<Write, Infallible>> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &Write,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Infallible>> {
        self.clearance = None;
        let error = match self.s3.send(write, attempt).await {
            Ok(applied) => {
                self.written.extend(write.setting());
                return Ok(applied);
            }
            Err(error) => error,
        };
        match write.setting() {
            // The next plan skips the setting with a warning, or fails and says why.
            Some(setting) if self.s3.lacks(&error) => drop(self.unsupported.insert(setting, error)),
            None if want.state == State::Absent && error.is(s3::NO_BUCKET) => self.gone = true,
            _ => return Err(s3::explain_write(error)),
        }
        Ok(Applied::Skipped)
    }

    async fn poll(&mut self, _want: &Want, pending: &Infallible) -> Result<Progress> {
        match *pending {}
    }

    fn report(&self, want: &Want, have: &Observed) -> Fields {
        report::report(want, have)
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        plan::expected(want, have).map(|bucket| report::predict(want, &have.store, &bucket))
    }

    /// After a write, S3's reads alternate between the old value and the new for a while.
    fn agreeing_reads(_want: &Want) -> u32 {
        3
    }
}

impl StateBucket {
    /// Just after somebody else's write, reads alternate between their value and the one before.
    /// Both may call for the same action, and merging into the older would undo their write.
    fn require_steady(&mut self, want: &Want, have: &Observed) -> Result<()> {
        let Found::Settings(bucket) = &have.found else { return Ok(()) };
        let Some(previous) = self.previous.replace(bucket.clone()) else { return Ok(()) };
        let plan = plan::plan(want, have)?;
        let mut pending = plan.writes().filter_map(Write::setting).filter(|s| !self.written.contains(s));
        match pending.find(|setting| bucket.merges_differently(&previous, *setting)) {
            Some(setting) => {
                let cause = format!("its reads of {} keep changing", setting.words());
                Err(Error::new(Kind::Timeout, cause).with_retry(Retry::Lag))
            }
            None => Ok(()),
        }
    }

    async fn find_settings(&mut self) -> Result<Found> {
        Ok(match self.s3.find_bucket(&mut self.unsupported).await? {
            Some(bucket) => Found::Settings(bucket),
            None => Found::Nothing { caller: self.s3.caller_to_check().await? },
        })
    }

    async fn find_contents(&mut self, want: &Want) -> Result<Found> {
        if self.gone {
            return Ok(Found::Nothing { caller: None });
        }
        let Some(key) = self.s3.first_key().await? else { return Ok(Found::Empty) };
        if want.force && !want.discard_state && self.clearance.is_none() {
            match self.s3.guard().await? {
                Ok(clearance) => self.clearance = Some(clearance),
                Err(blockers) => return Ok(Found::LiveState(blockers)),
            }
        }
        Ok(Found::Objects { key, clearance: self.clearance })
    }
}
