//! The loop and its clocks, on paused time, against a scripted resource.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::state::Engine;
use crate::engine::journal::Journal;
use crate::*;

/// Says what each read, write and poll meets. The resource is as wanted once a write has landed.
#[derive(Default)]
struct Script {
    /// The first writes' fates: whether each lands, and the error that its caller gets.
    writes: RefCell<VecDeque<(bool, Error)>>,
    /// Every later write gets this error and does not land.
    refusal: Option<Error>,
    /// How long reads show the old state after a write has landed.
    lag: Duration,
    /// The length of the operation that a write starts.
    operation: Option<(Timeout, Duration)>,
    /// Polls fail with this error for so long after the write.
    outage: Option<(Error, Duration)>,
    /// Another writer undoes this many writes, each as soon as its operation is over.
    undone: usize,
    /// So long into the run, another writer changes what the write rests on.
    rival_edit: Option<Instant>,
    /// Each confirmation makes two reads, and this many times the second is throttled for a while.
    slow_confirmations: RefCell<u32>,
    confirmations: RefCell<u32>,
    /// When each observation that a write was sent for was made.
    planned_at: RefCell<Vec<Instant>>,
    landed: RefCell<Vec<Instant>>,
    tries: RefCell<u32>,
    reads: RefCell<u32>,
    polls: RefCell<Vec<Instant>>,
}

struct Scripted;
#[derive(Clone, PartialEq)]
struct Put;

impl Write for Put {
    type Key = ();

    fn key(&self) {}

    fn action(&self) -> Action {
        Action::new(Effect::Update, "Put", "put it")
    }
}

impl Script {
    fn since_landing(&self) -> Option<Duration> {
        self.landed.borrow().last().map(Instant::elapsed)
    }
}

impl Reconciler for Scripted {
    type Spec = Script;
    /// Whether it is as wanted, and when that was read.
    type Observed = (bool, Instant);
    type Need = ();
    type Write = Put;
    type Pending = Duration;

    async fn observe(&self, script: &Script, _: &MemoryOf<Self>) -> Result<(bool, Instant)> {
        *script.reads.borrow_mut() += 1;
        let stands = script.landed.borrow().len() > script.undone;
        Ok((stands && script.since_landing().is_some_and(|since| since >= script.lag), Instant::now()))
    }

    async fn read(&self, _: &Script, (): &(), _: &mut (bool, Instant)) -> Result<()> {
        Ok(())
    }

    fn plan(
        _: &Script,
        (as_wanted, _): &(bool, Instant),
        _: &MemoryOf<Self>,
    ) -> Result<PlanOf<Self>, Stop<()>> {
        Ok(Plan { steps: Vec::from_iter((!as_wanted).then_some(Step::Write(Put))), ..Plan::default() })
    }

    async fn confirm(&self, script: &Script, _: &Put, (_, read_at): &(bool, Instant)) -> Result<bool> {
        *script.confirmations.borrow_mut() += 1;
        let slow = script.slow_confirmations.replace_with(|left| left.saturating_sub(1)) > 0;
        let answers_at = Instant::now() + seconds(if slow { 3 } else { 0 });
        retry::read(|| async { Ok(()) }).await?;
        retry::read(|| async {
            if Instant::now() < answers_at { Err(failure(Retry::Unsent)) } else { Ok(()) }
        })
        .await?;
        let is_current = script.rival_edit.is_none_or(|edit| *read_at >= edit || Instant::now() < edit);
        script.planned_at.borrow_mut().extend(is_current.then_some(*read_at));
        Ok(is_current)
    }

    async fn apply(&self, script: &Script, _: &Put, _: &Attempt<'_>) -> Result<Outcome<Duration>> {
        *script.tries.borrow_mut() += 1;
        let fate =
            script.writes.borrow_mut().pop_front().or(script.refusal.clone().map(|error| (false, error)));
        if fate.as_ref().is_none_or(|(lands, _)| *lands) {
            script.landed.borrow_mut().push(Instant::now());
        }
        match (fate, script.operation) {
            (Some((_, error)), _) => Err(error),
            (None, Some((clock, length))) => Ok(Outcome::Started(Wait::new(clock, "it", length))),
            (None, None) => Ok(Outcome::Done),
        }
    }

    async fn poll(&self, script: &Script, length: &Duration) -> Result<Progress> {
        script.polls.borrow_mut().push(Instant::now());
        let since = script.since_landing().unwrap_or_default();
        match &script.outage {
            Some((error, outage)) if since < *outage => Err(error.clone()),
            _ if since < *length => Ok(Progress::Waiting("BUSY".to_owned())),
            _ => Ok(Progress::Done),
        }
    }
}

struct Ran {
    error: Option<Error>,
    changed: bool,
    seconds: f64,
}

async fn run(script: &Script) -> Ran {
    let (common, journal, started) =
        (Common { wait: true, ..Common::default() }, Journal::default(), Instant::now());
    let error = Engine::new(&Scripted, script, &common, &journal).converge().await.err();
    Ran {
        error,
        changed: journal.with(|entries| !entries.actions.is_empty()),
        seconds: started.elapsed().as_secs_f64(),
    }
}

fn failure(retry: Retry) -> Error {
    Error::new(Kind::Aws, "no").with_retry(retry)
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[tokio::test(start_paused = true)]
async fn a_waiter_polls_at_once_and_notices_the_end_within_a_tenth_or_five_seconds() {
    fastrand::seed(1);
    for length in [4, 30, 120, 1500] {
        let script = Script { operation: Some((Timeout::Operation, seconds(length))), ..Script::default() };
        let late = run(&script).await.seconds - length as f64;
        assert!((0.0..=(length as f64 / 10.0).min(5.0)).contains(&late), "{late} s late after {length} s");
        let polls = script.polls.borrow();
        assert_eq!(polls[0], script.landed.borrow()[0]);
        assert!(polls.windows(2).all(|pair| (0.25..=5.0).contains(&(pair[1] - pair[0]).as_secs_f64())));
    }
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_operation_has_its_own_default_timeout() {
    for (clock, limit) in
        [(Timeout::Operation, 1800.0), (Timeout::NodeLaunch, 2700.0), (Timeout::Update, 3600.0)]
    {
        let ran = run(&Script { operation: Some((clock, seconds(9999))), ..Script::default() }).await;
        let error = ran.error.unwrap();
        assert!(error.kind == Kind::Timeout && error.cause.contains("BUSY") && ran.changed);
        assert_eq!(ran.seconds.round(), limit);
    }
}

#[tokio::test(start_paused = true)]
async fn failed_polls_do_not_end_a_wait_but_lasting_refusals_do() {
    let during = |error| Script {
        operation: Some((Timeout::Operation, seconds(600))),
        outage: Some((error, seconds(300))),
        ..Script::default()
    };
    assert!(run(&during(failure(Retry::Unsure))).await.error.is_none());
    let denied = run(&during(Error::new(Kind::AccessDenied, "no"))).await;
    assert!(denied.error.is_some_and(|error| error.kind == Kind::AccessDenied) && denied.seconds < 5.0);
}

#[tokio::test(start_paused = true)]
async fn each_sort_of_failure_is_retried_for_its_own_time() {
    let limits = [
        (Retry::Never, 0.0),
        (Retry::Once, 0.0),
        (Retry::Unsent, 20.0),
        (Retry::Unsure, 20.0),
        (Retry::Lag, 120.0),
        (Retry::Propagation, 120.0),
        (Retry::Conflict, 3600.0),
    ];
    for (retry, limit) in limits {
        let script = Script { refusal: Some(failure(retry)), ..Script::default() };
        let ran = run(&script).await;
        assert!(ran.error.is_some() && !ran.changed);
        assert_eq!(ran.seconds.round(), limit, "{retry:?}");
        assert_eq!(*script.tries.borrow() == 1, retry == Retry::Never);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_whose_reply_was_lost_counts_once_its_effect_is_seen() {
    let script =
        Script { writes: RefCell::new([(true, failure(Retry::Unsure))].into()), ..Script::default() };
    assert!(run(&script).await.changed);
    assert_eq!(*script.tries.borrow(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_write_is_sent_again_without_further_reads() {
    let script =
        Script { writes: RefCell::new(vec![(false, failure(Retry::Unsent)); 5].into()), ..Script::default() };
    assert!(run(&script).await.changed);
    assert_eq!((*script.tries.borrow(), *script.reads.borrow()), (6, 2));
}

#[tokio::test(start_paused = true)]
async fn someone_elses_write_is_no_change_of_ours() {
    let script = Script { writes: RefCell::new([(true, failure(Retry::Lag))].into()), ..Script::default() };
    let ran = run(&script).await;
    assert!(ran.error.is_none() && !ran.changed);
}

#[tokio::test(start_paused = true)]
async fn a_lagging_read_never_causes_a_second_write() {
    for (lag, converges) in [(30, true), (9999, false)] {
        let script = Script { lag: seconds(lag), ..Script::default() };
        let ran = run(&script).await;
        assert_eq!((*script.tries.borrow(), ran.changed, ran.error.is_none()), (1, true, converges));
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_that_times_out_is_tried_again_even_past_the_limit() {
    let tries = RefCell::new(0);
    let slow = || async {
        *tries.borrow_mut() += 1;
        sleep(seconds(60)).await;
        Err::<(), _>(failure(Retry::Unsure))
    };
    assert!(crate::retry::read(slow).await.is_err());
    assert_eq!(tries.into_inner(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_throttled_write_is_planned_again_if_what_it_rests_on_has_changed() {
    let edit = Instant::now() + seconds(1);
    let writes = RefCell::new(vec![(false, failure(Retry::Unsent)); 9].into());
    let script = Script { writes, rival_edit: Some(edit), ..Script::default() };
    assert!(run(&script).await.error.is_none());
    assert!(script.planned_at.borrow().last().is_some_and(|planned| *planned >= edit));
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_aged_while_another_read_was_retried_is_read_again() {
    let script = Script { slow_confirmations: RefCell::new(2), ..Script::default() };
    assert!(run(&script).await.changed);
    assert_eq!((*script.confirmations.borrow(), *script.tries.borrow()), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_meets_iams_lag_is_sent_again_without_further_reads() {
    let writes = RefCell::new(vec![(false, failure(Retry::Propagation)); 5].into());
    let script = Script { writes, ..Script::default() };
    assert!(run(&script).await.changed);
    assert_eq!((*script.tries.borrow(), *script.reads.borrow()), (6, 2));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_undone_is_repeated_and_then_the_rival_is_named() {
    let undone =
        |times| Script { undone: times, operation: Some((Timeout::Update, seconds(1))), ..Script::default() };
    let script = undone(2);
    assert!(run(&script).await.error.is_none());
    assert_eq!(*script.tries.borrow(), 3);

    let script = undone(99);
    let ran = run(&script).await;
    let cause = &ran.error.unwrap().cause.clone();
    assert!(cause.starts_with("another writer keeps changing it") && !cause.contains("lag"), "{cause}");
    assert!(*script.tries.borrow() == 3 && ran.seconds < 40.0);
}
