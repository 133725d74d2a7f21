//! The rival sweep: before each request in turn another writer acts, or AWS says no to it.

mod bucket;
mod eks;
mod gap;
mod race;
mod refusals;
mod successor;
mod tasks;

use converge_e2e::{Call, Service};

use crate::baseline::Baseline;
use crate::rival::Rival;
use crate::runner::Case;
use crate::scenarios::Scenario;

/// The rivals that can bear on a scenario. A task that a guard refuses writes nothing for one to lose by.
fn rivals(scenario: &Scenario, baseline: &Baseline) -> Vec<Rival> {
    let mut all = scenario.rivals.clone();
    if scenario.refusal.is_empty() {
        all.extend(tasks::rivals(scenario, baseline));
        all.extend(successor::rival(scenario));
    }
    if !scenario.actions.is_empty() {
        all.extend(eks::rivals(scenario));
        all.extend(bucket::rivals(scenario));
    }
    all
}

/// Acting before a read that cannot show the rival is the same case as acting before the next request.
fn is_a_moment_of_its_own(rival: &Rival, call: &Call) -> bool {
    let catalogues = ["DescribeClusterVersions", "DescribeAddonVersions", "ListAccessPolicies"];
    let is_fixed =
        matches!(call.service, Service::Ec2 | Service::Sts) || catalogues.contains(&&*call.operation);
    call.is_write || gap::shows(rival, call) || !(is_fixed || rival.is_narrow)
}

pub fn cases<'a>(scenario: &'a Scenario, baseline: &'a Baseline) -> Vec<Case<'a>> {
    let (mut cases, rivals) = (Vec::new(), rivals(scenario, baseline));
    for request in baseline.requests() {
        let operation = &request.call.operation;
        for rival in rivals.iter().filter(|rival| is_a_moment_of_its_own(rival, request.call)) {
            let can_stall = request.call.is_write && gap::can_undo(rival, operation);
            for stalls in [false].into_iter().chain(can_stall.then_some(true)) {
                let event = format!("{}a rival {}", if stalls { "stalls, and " } else { "" }, rival.name);
                let race = race::Race { scenario, baseline, request, rival: rival.clone(), stalls };
                cases.push(Case::new(scenario, request, &event, move || race.run()));
            }
        }
        cases.push(Case::new(scenario, request, "is denied", move || {
            refusals::deny(scenario, baseline, request)
        }));
        if operation.starts_with("Create") {
            let refuse = move || refusals::refuse(scenario, baseline, request);
            cases.push(Case::new(scenario, request, "is refused", refuse));
        }
    }
    cases
}
