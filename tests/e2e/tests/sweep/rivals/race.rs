//! One case with a rival: a request is held back at the simulator's door while the rival acts.

use std::thread::sleep;
use std::time::Duration;

use converge_e2e::{Call, Fault, Outcome, Service, World, json, merged};

use super::{gap, tasks};
use crate::sweep::baseline::{Baseline, Request};
use crate::sweep::pace::{Pace, follow};
use crate::sweep::rival::{Rival, Scene};
use crate::sweep::runner::Verdict;
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::{self, State};
use crate::sweep::truth::Runs;

/// Seconds. A run whose resource has vanished takes that for a lagging read for this long.
const WAIT_TIMEOUT: u32 = 30;
/// Well past the second or so after which a read is too old for a write to rest on.
const STALL: Duration = Duration::from_secs(2);

pub struct Race<'a> {
    pub scenario: &'a Scenario,
    pub baseline: &'a Baseline,
    pub request: Request<'a>,
    pub rival: Rival,
    pub holdup: Holdup,
}

/// What becomes of the request while the rival acts.
#[derive(Clone, Copy, PartialEq)]
pub enum Holdup {
    /// It waits, and is then handled.
    Held,
    /// It is a write that never arrives: after a pause, its connection drops.
    Stalled,
    /// It is a write that is throttled, as are its repeats until the end of a pause.
    Throttled,
}

/// A finished run, with its requests sorted by when the rival acted.
struct Raced {
    run: Outcome,
    left: State,
    kubeconfig_left: Option<String>,
    /// When the rival began, by the simulator's clock.
    began: f64,
    earlier: Vec<Call>,
    later: Vec<Call>,
}

/// A run cannot tell its own delete, whose reply was lost, from a rival's. It may claim one whose
/// target the rival has taken away, whatever it deletes afterwards.
fn credit_the_stalled_delete(run: &mut Outcome, is_remade: bool) {
    let Some(stalled) = run.calls.iter().position(|call| call.fault.is_some()) else { return };
    let operation = run.calls[stalled].operation.clone();
    let count = |writes: Vec<&str>| writes.into_iter().filter(|write| *write == operation).count();
    let is_repeat = |call: &Call| call.operation == operation && call.target == run.calls[stalled].target;
    let repeated = run.calls[stalled..].iter().any(|call| is_repeat(call) && call.took_effect);
    if gap::removes(&operation) && (is_remade || !repeated) && count(run.operations()) > count(run.writes()) {
        run.calls[stalled].took_effect = true;
    }
}

impl Race<'_> {
    pub fn run(&self) -> Verdict {
        let world = self.scenario.world(Pace::Watched);
        let start = State::of(&world);
        match self.race(&world, &start) {
            Ok(raced) => self.judge(&world, &start, raced),
            Err(verdict) => verdict,
        }
    }

    fn race(&self, world: &World, start: &State) -> Result<Raced, Verdict> {
        let rule = match self.holdup {
            Holdup::Throttled => self.request.hit_by(Fault::Throttle).always(),
            _ => self.request.hit_by(Fault::Hang),
        };
        let (held, first) = (world.inject(rule), world.mark());
        let mut args = self.scenario.args.clone();
        if self.scenario.subject().is_some() {
            args = merged(args, json!({"wait_timeout": WAIT_TIMEOUT}));
        }
        let task = self.scenario.task(world).args(args);
        let kubeconfig_at_start = state::kubeconfig(world);
        let mut running = task.env("CONVERGE_REQUEST_TIMEOUT", "120").spawn();
        if !follow(world, &mut running, first, Some(&held)) {
            return Err(Verdict::NotReached);
        }

        // A throttled run goes on, and must not meet the rival's work half done.
        let held =
            if self.holdup == Holdup::Throttled { world.inject(Fault::Hang.on_any().always()) } else { held };
        let began = world.now();
        let has_written = state::kubeconfig(world) != kubeconfig_at_start;
        if !(self.rival.act)(world) {
            return Err(Verdict::NoOpening);
        }
        let left = State::of(world);
        // A run that waits for access has written its kubeconfig before its last requests.
        let kubeconfig_left = if has_written { kubeconfig_at_start } else { state::kubeconfig(world) };
        let (acted, resumed) = (world.now(), world.mark());
        if self.holdup != Holdup::Stalled {
            held.release();
        }
        if self.holdup != Holdup::Held {
            sleep(STALL);
            world.clear_faults();
        }
        follow(world, &mut running, resumed, None);

        let mut run = running.wait();
        // A call to Kubernetes shows no key, so the rival's are known by their time.
        let is_meanwhile =
            |call: &Call| call.service == Service::Kube && (began..acted).contains(&call.started);
        run.calls.retain(|call| !(tasks::is_rivals(call) || (self.rival.is_a_run && is_meanwhile(call))));
        if self.holdup == Holdup::Stalled {
            let is_remade = |name: String| left.incarnation(&name) != start.incarnation(&name);
            credit_the_stalled_delete(&mut run, self.scenario.subject().is_some_and(is_remade));
        }
        let was_released =
            |call: &Call| call.fault.as_deref() == Some("Hang") && self.holdup != Holdup::Stalled;
        let is_later = |call: &Call| call.started > acted || was_released(call);
        let (later, earlier) = run.calls.iter().cloned().partition(is_later);
        Ok(Raced { run, left, kubeconfig_left, began, earlier, later })
    }

    fn judge(&self, world: &World, start: &State, raced: Raced) -> Verdict {
        let (scenario, rival) = (self.scenario, &self.rival);
        let Raced { run, left, kubeconfig_left, began, earlier, later } = raced;
        let mut runs = Runs(vec![run.clone()]);
        runs.require_truthful(world, kubeconfig_left);
        world.settle();
        let end = State::of(world);
        let in_play = [&scenario.named[..], &rival.touches].concat();
        runs.require_same("a bystander changed", end.without(&in_play).difference(&start.without(&in_play)));

        let answered_before = |call: &Call| call.ended.is_some_and(|ended| ended < began);
        let read_before = earlier.iter().any(|call| gap::shows(rival, call) && answered_before(call));
        let was_made =
            |read: &&str| later.iter().any(|call| call.operation == *read && gap::shows(rival, call));
        // A cascade turns to the templates once it has seen its cluster gone, and is then done with that name.
        let has_moved_on = scenario.module == "eks_cluster"
            && earlier.iter().any(|call| call.operation == "DescribeLaunchTemplates");
        let read_after = !has_moved_on && rival.seen_by.iter().all(was_made);
        let scene =
            Scene { world, start, left: &left, end: &end, run: &run, read_before, read_after, later: &later };
        let loss = (rival.loss)(&scene);
        if loss.is_some() && gap::explains(rival, &earlier, &later) {
            return Verdict::InTheGap;
        }
        runs.require_same("the rival's work is lost", loss);

        let kind = run.error_kind();
        let names_the_rival = rival.contests && run.msg().contains("another writer");
        let allowed = kind == scenario.refusal || rival.may_cause.contains(&kind) || names_the_rival;
        runs.require(allowed, &format!("it ends in {kind:?}: {}", run.msg()));

        // A successor that `absent` has spared is work for the next run.
        let spared = scenario.removes() && scenario.subject().is_some_and(|name| !end.get(&name).is_null());
        let must_be_done = match rival.contests {
            true => run.converged() && read_after && (!spared || run.warnings().is_empty()),
            false => !run.failed(),
        };
        if must_be_done && end.portable() != self.baseline.end {
            runs.0.push(scenario.task(world).check().run());
            let done = !runs.last().failed() && !runs.last().changed();
            runs.require(done, "it reports success, but check mode finds work left");
        }
        Verdict::Passed
    }
}
