//! The rival sweep: before each request in turn another writer acts, or AWS says no to it.

mod bucket;
mod eks;
pub mod gap;
mod iam;
mod race;
mod refusals;
mod successor;
pub mod tasks;

use converge_e2e::{Call, Service};

use crate::sweep::baseline::{Baseline, Request};
use crate::sweep::rival::Rival;
use crate::sweep::runner::Case;
use crate::sweep::scenarios::Scenario;
use race::{Holdup, Race};

/// The rivals that can bear on a scenario. A task that a guard refuses writes nothing for one to lose by.
fn rivals(scenario: &Scenario, baseline: &Baseline) -> Vec<Rival> {
    let mut all = scenario.rivals.clone();
    if scenario.refusal.is_empty() {
        all.extend(
            tasks::rivals(scenario, baseline).into_iter().map(|rival| Rival { is_a_run: true, ..rival }),
        );
        all.extend(successor::rival(scenario, baseline));
    }
    if !scenario.actions.is_empty() {
        all.extend(eks::rivals(scenario));
        all.extend(eks::against_an_upgrade(scenario, baseline));
        all.extend(iam::rivals(scenario));
        all.extend(bucket::rivals(scenario));
    }
    if let ("fargate_profile" | "eks_nodegroup", Some(name)) =
        (scenario.module, scenario.args["name"].as_str())
    {
        all.iter_mut().for_each(|rival| rival.child = Some(format!("prod/{name}")));
    }
    all
}

/// Acting before a read that cannot show the rival is the same case as acting before the next request.
/// A bucket's settings are read all at once, so there one read of each round stands for the rest.
fn is_a_moment_of_its_own(rival: &Rival, call: &Call, next: Option<&Request>) -> bool {
    let operation = call.operation.as_str();
    let catalogues = ["DescribeClusterVersions", "DescribeAddonVersions", "ListAccessPolicies"];
    let is_fixed = matches!(call.service, Service::Ec2 | Service::Sts) || catalogues.contains(&operation);
    let is_setting = operation.starts_with("GetBucket") || operation == "GetPublicAccessBlock";
    let is_in_a_round = is_setting && next.is_none_or(|next| !next.call.is_write);
    call.is_write || gap::shows(rival, call) || !(is_fixed || is_in_a_round || rival.is_narrow)
}

pub fn cases<'a>(scenario: &'a Scenario, baseline: &'a Baseline) -> Vec<Case<'a>> {
    let (mut cases, rivals) = (Vec::new(), rivals(scenario, baseline));
    let requests = baseline.requests();
    for (index, request) in requests.iter().copied().enumerate() {
        let next = requests.get(index + 1);
        let operation = &request.call.operation;
        for rival in rivals.iter().filter(|rival| is_a_moment_of_its_own(rival, request.call, next)) {
            let mut holdups = vec![(Holdup::Held, "")];
            if request.call.is_write && gap::can_undo(rival, operation) {
                holdups.push((Holdup::Stalled, "stalls, and "));
                holdups.extend((!rival.is_a_run).then_some((Holdup::Throttled, "is throttled, and ")));
            }
            for (holdup, words) in holdups {
                let event = format!("{words}a rival {}", rival.name);
                let race = Race { scenario, baseline, request, rival: rival.clone(), holdup };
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
