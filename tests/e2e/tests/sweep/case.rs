//! One case: a scenario with one request broken in one way, held against the undisturbed run.

use std::collections::HashMap;
use std::fmt;

use converge_e2e::{Call, Fault, Outcome, Service, Value, World};

use crate::pace::{Pace, drive};
use crate::scenarios::Scenario;
use crate::state::{self, State};

/// Seconds: short enough to sit out, and long enough for a loaded machine to answer the other requests.
const REQUEST_TIMEOUT: &str = "2";

/// A scenario's undisturbed run.
pub struct Baseline {
    run: Outcome,
    end: State,
    /// It starts operations and waits behind none, so it makes the same writes at either pace.
    suits_any_pace: bool,
}

impl Baseline {
    pub fn record(scenario: &Scenario) -> Self {
        let world = scenario.world(Pace::Watched);
        let start = State::of(&world);
        let run = drive(&world, world.module(scenario.module).args(&scenario.args), None);
        let ending = (run.error_kind(), run.operations());
        assert!(ending == (scenario.refusal, scenario.actions.clone()), "it ends in {ending:?}\n{run}");
        world.settle();
        let end = State::of(&world);
        if let Some(difference) = end.without(&scenario.named).difference(&start.without(&scenario.named)) {
            panic!("a bystander changed: {difference}\n{run}");
        }
        let turned_away = run.calls.iter().any(|call| call.is_write && !call.took_effect);
        Baseline { run, end: end.portable(), suits_any_pace: !world.finished().is_empty() && !turned_away }
    }
}

pub struct Case<'a> {
    pub scenario: &'a Scenario,
    baseline: &'a Baseline,
    request: &'a Call,
    /// Which call of its operation it is. Independent reads go out together, in no fixed order.
    nth: usize,
    fault: Fault,
    /// The process is killed while the request hangs.
    kills: bool,
    pace: Pace,
}

impl fmt::Display for Case<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Case { scenario, request, nth, fault, .. } = self;
        write!(out, "{scenario}: {} #{nth} {fault:?}", request.operation)?;
        write!(out, "{}", if self.kills { ", killed" } else { "" })?;
        write!(out, "{}", if self.pace == Pace::Instant { ", instant" } else { "" })
    }
}

/// The writes that took effect. Emptying a bucket counts once, since its batches may be cut anew
/// and deleting a version again does nothing.
fn effects<'a>(runs: impl IntoIterator<Item = &'a Outcome>) -> Vec<&'a str> {
    let mut writes: Vec<&str> = runs.into_iter().flat_map(Outcome::writes).collect();
    writes.iter_mut().filter(|write| **write == "DeleteObject").for_each(|write| *write = "DeleteObjects");
    writes.dedup_by(|a, b| a == b && *a == "DeleteObjects");
    writes
}

impl<'a> Case<'a> {
    /// Every case of a scenario that can differ from the others in what the module meets.
    pub fn all(scenario: &'a Scenario, baseline: &'a Baseline) -> Vec<Self> {
        use Fault::*;
        let (mut cases, mut counts, mut has_written) = (Vec::new(), HashMap::new(), false);
        for request in baseline.run.calls.iter().filter(|call| call.service != Service::Kube) {
            let nth = *counts.entry(&request.operation).and_modify(|count| *count += 1).or_insert(1);
            let mut faults = vec![Throttle, ServerError, Drop, Hang];
            faults.extend([502, 200, 404].map(ProxyHtml));
            let mut paces = vec![Pace::Watched];
            // A read has no "after acting", and no past to show before the first write.
            if request.is_write {
                faults.extend([ServerErrorAfter, DropReply, HangAfter]);
                paces.extend(baseline.suits_any_pace.then_some(Pace::Instant));
                has_written = true;
            } else if has_written {
                faults.push(StaleRead);
            }
            for (fault, pace) in faults.iter().flat_map(|fault| paces.iter().map(move |pace| (fault, *pace)))
            {
                let case =
                    |kills| Case { scenario, baseline, request, nth, fault: fault.clone(), kills, pace };
                cases.push(case(false));
                cases.extend(matches!(fault, Hang | HangAfter).then(|| case(true)));
            }
        }
        // What a replacement inherits is known only to the run that deleted the original.
        cases.retain(|case| !(scenario.inherits && (case.kills || case.fault == ProxyHtml(404))));
        cases
    }

    pub fn breaks_a_write(&self) -> bool {
        self.request.is_write
    }

    /// Runs the case, and says whether its request came.
    pub fn run(&self) -> bool {
        let scenario = self.scenario;
        let world = scenario.world(self.pace);
        let task = || world.module(scenario.module).args(&scenario.args);
        let (start, kubeconfig) = (State::of(&world), state::kubeconfig(&world));

        let fault = world.inject(self.fault.clone().on(&self.request.operation).nth(self.nth));
        let times_out = matches!(self.fault, Fault::Hang | Fault::HangAfter) && !self.kills;
        let first = if times_out { task().env("CONVERGE_REQUEST_TIMEOUT", REQUEST_TIMEOUT) } else { task() };
        let first = drive(&world, first, self.kills.then_some(&fault));
        if fault.hits() == 0 {
            return false;
        }
        world.clear_faults();

        let killed = first.code.is_none();
        // A 4xx is not retried, so a proxy's may end the run.
        let gave_up = self.fault == Fault::ProxyHtml(404) && first.error_kind() == "unreachable";
        let mut runs = vec![first];
        if killed {
            self.require(
                self.kills && runs[0].stdout.is_empty(),
                "the process died, or printed early",
                &runs,
            );
        } else {
            self.check_truth(&world, kubeconfig, &runs);
        }
        if killed || gave_up {
            let kubeconfig = state::kubeconfig(&world);
            runs.push(drive(&world, task(), None));
            self.check_truth(&world, kubeconfig, &runs);
        }
        self.check_ending(&world, &runs);

        world.settle();
        let end = State::of(&world);
        let named = &scenario.named;
        self.same("a bystander changed", end.without(named).difference(&start.without(named)), &runs);
        self.same("the end state differs", end.portable().difference(&self.baseline.end), &runs);
        let (made, needed) = (effects(&runs), effects([&self.baseline.run]));
        self.require(made == needed, &format!("the writes were {made:?}, not {needed:?}"), &runs);

        runs.push(drive(&world, task(), None));
        let further = &runs[runs.len() - 1];
        let idle = !further.changed() && !further.calls.iter().any(|call| call.is_write);
        let same_end = further.error_kind() == scenario.refusal && further.converged() != further.failed();
        self.require(idle && same_end && State::of(&world) == end, "a further run is not a no-op", &runs);
        true
    }

    /// The last run's result says what the simulator's log says. `kubeconfig` is from its start.
    fn check_truth(&self, world: &World, kubeconfig: Option<String>, runs: &[Outcome]) {
        let run = &runs[runs.len() - 1];
        let wrote = !run.writes().is_empty() || state::kubeconfig(world) != kubeconfig;
        self.require(run.changed() == wrote, "`changed` is not true to the writes", runs);
        if self.scenario.module != "eks_kubeconfig" {
            self.require(run.operations() == effects([run]), "`actions` are not the writes", runs);
        }
        let agree = run["failed"] == run.failed() && run.failed() != run.error_kind().is_empty();
        self.require(agree && !(run.failed() && run.converged()), "the result contradicts itself", runs);
    }

    /// The last run ends as the undisturbed one did.
    fn check_ending(&self, world: &World, runs: &[Outcome]) {
        let (run, undisturbed) = (&runs[runs.len() - 1], &self.baseline.run);
        let kind = run.error_kind();
        self.require(kind == self.scenario.refusal, &format!("it ends in {kind:?}: {}", run.msg()), runs);
        self.require(!run.converged() || world.is_idle(), "`converged` with an operation running", runs);
        if undisturbed.converged() {
            let fields = |run: &Outcome| {
                let mut fields = state::portable(&run.result);
                for name in ["changed", "msg", "actions", "warnings", "path"] {
                    fields[name] = Value::Null;
                }
                fields
            };
            self.same("the result differs", state::difference("", &fields(run), &fields(undisturbed)), runs);
        }
    }

    fn same(&self, what: &str, difference: Option<String>, runs: &[Outcome]) {
        if let Some(difference) = difference {
            self.require(false, &format!("{what}: {difference}"), runs);
        }
    }

    fn require(&self, holds: bool, otherwise: &str, runs: &[Outcome]) {
        assert!(holds, "{otherwise}\nin {self}\n{}", runs.iter().map(Outcome::to_string).collect::<String>());
    }
}
