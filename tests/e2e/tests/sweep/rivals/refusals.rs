//! The cases in which AWS says no: IAM denies a request, or the service refuses a create.

use converge_e2e::{Call, Fault, Outcome, Service, Value, World, json};

use crate::sweep::baseline::{Baseline, Request};
use crate::sweep::pace::{Pace, drive};
use crate::sweep::runner::Verdict;
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::{self, State};
use crate::sweep::truth::Runs;

const REASON: &str = "The settings are not acceptable.";

/// Whether a write loses something or cannot be undone. `action` is what the result says of it. Creating
/// a stand-in or a successor is part of a replacement, but loses nothing. Nor does the delete of a dead entry.
fn is_grave(write: &Call, action: &Value) -> bool {
    let ends_something = matches!(action["effect"].as_str(), Some("delete" | "roll" | "replace"));
    let is_one_way = matches!(write.operation.as_str(), "UpdateClusterVersion" | "AssociateEncryptionConfig")
        || (write.operation == "UpdateClusterConfig" && !write.body["accessConfig"].is_null());
    let is_dead_entry = write.operation == "DeleteAccessEntry" && action["effect"] == "replace";
    is_one_way || (ends_something && !write.operation.starts_with("Create") && !is_dead_entry)
}

/// The first grave write that took effect after the denial.
fn grave_write_after_the_denial(run: &Outcome) -> Option<&Call> {
    let after = run.calls.iter().skip_while(|call| call.fault.is_none()).filter(|call| call.took_effect);
    // The actions are the writes, in their order, so the last of the one list are the last of the other.
    let actions =
        run["actions"].as_array()?.iter().filter(|action| action["operation"] != "UpdateKubeconfig");
    let after: Vec<&Call> = after.collect();
    after.into_iter().rev().zip(actions.rev()).filter(|(write, it)| is_grave(write, it)).last().map(|it| it.0)
}

/// The last check before the move to mode API needs one live admin, and then pays no heed to the others.
fn has_found_another_admin(run: &Outcome) -> bool {
    run.calls.split_inclusive(|call| call.is_write).any(|round| {
        let is_judged =
            |call: &Call| matches!(&*call.operation, "GetRole" | "GetUser") && call.status == Some(200);
        round.iter().any(|call| call.fault.is_some())
            && round.iter().any(is_judged)
            && round.last().is_some_and(|write| write.body["accessConfig"]["authenticationMode"] == "API")
    })
}

/// A rule's tags and targets are asked for along with the rule. Once that is gone, their answers say nothing.
fn is_about_a_deleted_rule(run: &Outcome, denied: &Call) -> bool {
    let mut earlier = run.calls.iter().take_while(|call| call.fault.is_none());
    denied.service == Service::Events
        && earlier.any(|call| call.operation == "DeleteRule" && call.took_effect)
}

/// The permission that a call needs for itself.
fn permission(call: &Call) -> &str {
    call.permissions.first().map_or(&call.operation, |own| &own.action)
}

/// IAM denies the request, and every later one of its operation. A run may go on without a lookup only if
/// that costs nothing: it warns, makes no grave write, and ends where the undisturbed run does.
pub fn deny(scenario: &Scenario, baseline: &Baseline, request: Request) -> Verdict {
    let world = scenario.world(Pace::Watched);
    let (start, kubeconfig) = (State::of(&world), state::kubeconfig(&world));
    let fault = world.inject(request.hit_by(Fault::Deny).always());
    let runs = Runs(vec![drive(&world, scenario.task(&world), None)]);
    if fault.hits() == 0 {
        return Verdict::NotReached;
    }
    runs.require_truthful(&world, kubeconfig);

    let (run, kind) = (runs.last(), runs.last().error_kind());
    let after = || run.calls.iter().skip_while(|call| call.fault.is_none());
    // Reads that go out together arrive in any order, so this need not be the undisturbed run's request.
    let denied = after().next().expect("the fault has hit a request");
    let wrote_after = after().any(|call| call.is_write && call.fault.is_none());
    // A state that cannot be read counts as a live one.
    let is_unreadable_state = request.call.operation == "GetObject" && kind == "refused";
    let guard_held =
        is_unreadable_state || (run.failed() && kind == scenario.refusal && run.writes().is_empty());
    // An entry that cannot be judged is left as it is, dead or not, and does not count as an admin.
    let judges_an_entry = match denied.operation.as_str() {
        "GetRole" | "GetUser" => scenario.module != "eks_iam_role",
        "DescribeAccessEntry" => matches!(scenario.module, "eks_nodegroup" | "fargate_profile"),
        _ => false,
    };
    // A removal looks for templates only to clear them away afterwards. No delete rests on that.
    let only_tidies = denied.operation == "DescribeLaunchTemplates" && scenario.removes();
    let goes_on = !run.failed() && scenario.refusal.is_empty() && scenario.args["replace"] != true;
    if goes_on && (judges_an_entry || only_tidies) {
        let warned = run.warnings().iter().any(|warning| warning.contains(permission(denied)));
        runs.require(
            warned || has_found_another_admin(run),
            "it goes on, with no warning that names the permission",
        );
        return Verdict::Passed;
    }
    if goes_on && is_about_a_deleted_rule(run, denied) {
        world.settle();
        runs.require_same("the end state differs", State::of(&world).portable().difference(&baseline.end));
        return Verdict::Passed;
    }
    // A part that is denied fails, and those that do not need it go on.
    if request.call.is_write || (run.has_parts() && kind == "access_denied") {
        runs.require(kind == "access_denied", &format!("it ends in {kind:?}: {}", run.msg()));
    } else if wrote_after || !(kind == "access_denied" || guard_held) {
        let ending = format!("{} and ends in {kind:?}", if wrote_after { "writes" } else { "goes on" });
        if let Some(write) = grave_write_after_the_denial(run) {
            runs.require(false, &format!("without the fact, it goes on to {}", write.operation));
        }
        let permission = permission(denied);
        let warned = run.warnings().iter().any(|warning| warning.contains(permission));
        runs.require(warned, &format!("it {ending}, with no warning that names {permission}"));
        let is_refused_write = |call: &Call| call.is_write && call.status == Some(400);
        let aws_refused = kind == "aws" && after().any(is_refused_write);
        let as_aws_decides = !run.failed() || !scenario.refusal.is_empty() || aws_refused;
        runs.require(
            as_aws_decides || kind == "access_denied",
            &format!("it ends in {kind:?}: {}", run.msg()),
        );
    }

    world.settle();
    if !scenario.refusal.is_empty() {
        runs.require_same("the guard has not held", State::of(&world).difference(&start));
    } else if !run.failed() {
        runs.require_same("the end state differs", State::of(&world).portable().difference(&baseline.end));
    } else {
        runs.require_settings_if_none_is_left(scenario, &world, &start);
    }
    finish(scenario, baseline, &world, &start, runs)
}

/// AWS refuses this one create.
pub fn refuse(scenario: &Scenario, baseline: &Baseline, request: Request) -> Verdict {
    let world = scenario.world(Pace::Watched);
    let start = State::of(&world);
    let code =
        if request.call.service == Service::Eks { "InvalidParameterException" } else { "InvalidRequest" };
    let fault = world.inject(request.hit_by(Fault::error(400, code, REASON)));
    let runs = Runs(vec![drive(&world, scenario.task(&world), None)]);
    if fault.hits() == 0 {
        return Verdict::NotReached;
    }
    runs.require_truthful(&world, None);
    let run = runs.last();
    let gives_reason = run.error_kind() == "aws" && run.msg().ends_with(REASON);
    runs.require(gives_reason, &format!("it does not fail with AWS's reason: {}", run.msg()));
    world.settle();
    require_predecessor(scenario, &world, &start, &runs);
    finish(scenario, baseline, &world, &start, runs)
}

/// If the run deleted its resource, one with the same settings stands under that name, or its stand-in serves.
fn require_predecessor(scenario: &Scenario, world: &World, start: &State, runs: &Runs) {
    let Some(name) = scenario.subject().filter(|_| runs.last_has_deleted()) else { return };
    // Only a dead entry is deleted to be made anew, and that let nobody in.
    if scenario.module == "eks_access_entry" {
        return;
    }
    if State::of(world).get(&format!("{name}-stand-in"))["status"] == "ACTIVE" {
        return;
    }
    let settings = |state: &State| {
        let mut settings = state::portable(state.get(&name));
        // A selector without labels is the same as one with none.
        for selector in settings.get_mut("selectors").and_then(Value::as_array_mut).into_iter().flatten() {
            if selector["labels"].is_null() {
                selector["labels"] = json!({});
            }
        }
        // EKS returns sets in any order.
        let members = settings.as_object_mut().into_iter().flat_map(|members| members.values_mut());
        members.filter_map(Value::as_array_mut).for_each(|items| items.sort_by_key(Value::to_string));
        settings
    };
    let difference = state::difference(&name, &settings(&State::of(world)), &settings(start));
    runs.require_same("neither the predecessor nor its stand-in is left", difference);
}

/// No bystander has changed, and once AWS agrees, the next run does the rest.
fn finish(scenario: &Scenario, baseline: &Baseline, world: &World, start: &State, mut runs: Runs) -> Verdict {
    let named = [scenario.named.clone(), Vec::from_iter(scenario.subject())].concat();
    runs.require_same(
        "a bystander changed",
        State::of(world).without(&named).difference(&start.without(&named)),
    );
    if !scenario.actions.is_empty() && runs.last().changed() {
        world.clear_faults();
        runs.0.push(drive(world, scenario.task_after(world, runs.last()), None));
        runs.require(!runs.last().failed(), &format!("the next run fails: {}", runs.last().msg()));
        world.settle();
        runs.require_same("the end state differs", State::of(world).portable().difference(&baseline.end));
    }
    Verdict::Passed
}
