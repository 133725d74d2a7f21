//! The fault sweep: a scenario with one request broken in one way, held against the undisturbed run.

use converge_e2e::{Fault, Outcome, Value, World};

use crate::sweep::baseline::{Baseline, Request};
use crate::sweep::pace::{Pace, drive};
use crate::sweep::runner::{Case, Verdict};
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::{self, State};
use crate::sweep::truth::{Runs, effects};

/// Seconds: short enough to sit out, and long enough for a loaded machine to answer the other requests.
const REQUEST_TIMEOUT: &str = "2";

/// Every case of a scenario that can differ from the others in what the module meets.
pub fn cases<'a>(scenario: &'a Scenario, baseline: &'a Baseline) -> Vec<Case<'a>> {
    use Fault::*;
    let (mut cases, mut has_written) = (Vec::new(), false);
    for request in baseline.requests() {
        let mut faults = vec![Throttle, ServerError, Drop, Hang];
        faults.extend([502, 200, 404].map(ProxyHtml));
        let mut paces = vec![Pace::Watched];
        // A read has no "after acting", and no past to show before the first write.
        if request.call.is_write {
            faults.extend([ServerErrorAfter, DropReply, HangAfter]);
            paces.extend(baseline.suits_any_pace.then_some(Pace::Instant));
            has_written = true;
        } else if has_written {
            faults.push(StaleRead);
        }
        for (fault, pace) in faults.iter().flat_map(|fault| paces.iter().map(move |pace| (fault, *pace))) {
            let case = |kills| Broken { scenario, baseline, request, fault: fault.clone(), kills, pace };
            cases.push(case(false));
            cases.extend(matches!(fault, Hang | HangAfter).then(|| case(true)));
        }
    }
    // What a replacement inherits is known only to the run that deleted the original, and is in its result.
    cases.retain(|case| !(scenario.inherits && case.kills));
    cases
        .into_iter()
        .map(|case| Case::new(scenario, case.request, &case.event(), move || case.run()))
        .collect()
}

struct Broken<'a> {
    scenario: &'a Scenario,
    baseline: &'a Baseline,
    request: Request<'a>,
    fault: Fault,
    /// The process is killed while the request hangs.
    kills: bool,
    pace: Pace,
}

impl Broken<'_> {
    fn event(&self) -> String {
        let killed = if self.kills { ", killed" } else { "" };
        let instant = if self.pace == Pace::Instant { ", instant" } else { "" };
        format!("{:?}{killed}{instant}", self.fault)
    }

    fn run(&self) -> Verdict {
        let scenario = self.scenario;
        let world = scenario.world(self.pace);
        let task = || scenario.task(&world);
        let (start, kubeconfig) = (State::of(&world), state::kubeconfig(&world));

        let fault = world.inject(self.request.hit_by(self.fault.clone()));
        let times_out = matches!(self.fault, Fault::Hang | Fault::HangAfter) && !self.kills;
        let first = if times_out { task().env("CONVERGE_REQUEST_TIMEOUT", REQUEST_TIMEOUT) } else { task() };
        let first = drive(&world, first, self.kills.then_some(&fault));
        if fault.hits() == 0 {
            return Verdict::NotReached;
        }
        world.clear_faults();

        let killed = first.code.is_none();
        // A 4xx is not retried, so a proxy's may end the run.
        let gave_up = self.fault == Fault::ProxyHtml(404) && first.error_kind() == "unreachable";
        let mut runs = Runs(vec![first]);
        if killed {
            runs.require(self.kills && runs.last().stdout.is_empty(), "the process died, or printed early");
        } else {
            runs.require_truthful(&world, kubeconfig);
        }
        if killed || gave_up {
            let kubeconfig = state::kubeconfig(&world);
            if gave_up {
                runs.require_settings_if_none_is_left(scenario, &world, &start);
            }
            runs.0.push(drive(&world, scenario.task_after(&world, runs.last()), None));
            runs.require_truthful(&world, kubeconfig);
        }
        self.check_ending(&world, &runs);

        world.settle();
        let (end, named) = (State::of(&world), &scenario.named);
        runs.require_same("a bystander changed", end.without(named).difference(&start.without(named)));
        runs.require_same("the end state differs", end.portable().difference(&self.baseline.end));
        let (made, needed) = (effects(&runs.0), effects([&self.baseline.run]));
        runs.require(made == needed, &format!("the writes were {made:?}, not {needed:?}"));

        // One that was only slowed down at a read has left just what the other cases leave.
        if !(killed || gave_up || self.request.call.is_write) {
            return Verdict::Passed;
        }
        runs.0.push(drive(&world, task(), None));
        let further = runs.last();
        let idle = !further.changed() && !further.calls.iter().any(|call| call.is_write);
        // The operation that a run without `wait` has left running is over by now.
        let converges =
            self.baseline.run.converged() || (scenario.args["wait"] == false && scenario.refusal.is_empty());
        let same_end = further.error_kind() == scenario.refusal && further.converged() == converges;
        runs.require(idle && same_end && State::of(&world) == end, "a further run is not a no-op");
        Verdict::Passed
    }

    /// The last run ends as the undisturbed one did.
    fn check_ending(&self, world: &World, runs: &Runs) {
        let (run, undisturbed) = (runs.last(), &self.baseline.run);
        let kind = run.error_kind();
        runs.require(kind == self.scenario.refusal, &format!("it ends in {kind:?}: {}", run.msg()));
        runs.require(!run.converged() || world.is_idle(), "`converged` with an operation running");
        if undisturbed.converged() {
            let fields = |run: &Outcome| {
                let mut fields = state::portable(&run.result);
                for name in ["changed", "msg", "actions", "deleted", "warnings", "path"] {
                    fields[name] = Value::Null;
                }
                // A run that finds the cluster's delete begun can no longer ask for its volumes.
                fields["volumes_left"] = Value::Null;
                // An upgrade reports where this run found things, which an earlier run may have moved.
                for kind in ["nodegroups", "addons"] {
                    let changes = fields.get_mut(kind).and_then(Value::as_array_mut).into_iter().flatten();
                    changes.filter_map(|change| change.get_mut("from")).for_each(|from| *from = Value::Null);
                }
                fields
            };
            runs.require_same(
                "the result differs",
                state::difference("", &fields(run), &fields(undisturbed)),
            );
        }
    }
}
