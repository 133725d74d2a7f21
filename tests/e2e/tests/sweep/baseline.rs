//! A scenario's undisturbed run, whose requests the sweeps go through and whose end they compare with.

use std::collections::HashMap;
use std::fmt;

use converge_e2e::{Call, Fault, Outcome, Rule, Service, World};

use crate::sweep::pace::{Pace, drive};
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::State;

pub struct Baseline {
    pub run: Outcome,
    pub start: State,
    /// The state at its end, in portable form.
    pub end: State,
    /// It starts operations and waits behind none, so it makes the same writes at either pace.
    pub suits_any_pace: bool,
}

/// One of a baseline's AWS requests.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub call: &'a Call,
    /// Which call of its operation it is. Independent reads go out together, in no fixed order.
    pub nth: usize,
}

impl<'a> Request<'a> {
    pub fn all_of(run: &'a Outcome) -> Vec<Self> {
        let mut counts = HashMap::new();
        let calls = run.calls.iter().filter(|call| call.service != Service::Kube);
        let number = |call: &Call| *counts.entry(call.operation.clone()).and_modify(|n| *n += 1).or_insert(1);
        calls.clone().zip(calls.map(number)).map(|(call, nth)| Request { call, nth }).collect()
    }

    pub fn hit_by(self, fault: Fault) -> Rule {
        fault.on(&self.call.operation).nth(self.nth)
    }
}

impl fmt::Display for Request<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} #{}", self.call.operation, self.nth)
    }
}

impl Baseline {
    pub fn record(scenario: &Scenario) -> Self {
        Baseline::record_in(scenario.world(Pace::Watched), scenario)
    }

    pub fn record_in(world: World, scenario: &Scenario) -> Self {
        let start = State::of(&world);
        let run = drive(&world, scenario.task(&world), None);
        scenario.assert_ending(&run);
        world.settle();
        let end = State::of(&world);
        if let Some(difference) = end.without(&scenario.named).difference(&start.without(&scenario.named)) {
            panic!("a bystander changed: {difference}\n{run}");
        }
        let turned_away = run.calls.iter().any(|call| call.is_write && !call.took_effect);
        Baseline {
            run,
            start,
            end: end.portable(),
            suits_any_pace: !world.finished().is_empty() && !turned_away,
        }
    }

    pub fn requests(&self) -> Vec<Request<'_>> {
        Request::all_of(&self.run)
    }
}
