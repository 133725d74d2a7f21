//! The pair sweep: two different jobs on one cluster, the second acting before each request of the first.

mod duel;
mod jobs;
mod watch;

use converge_e2e::{Outcome, Service, try_side_by_side};

use crate::sweep::baseline::Request;
use crate::sweep::pace::drive;
use crate::sweep::runner::{self, Case, Cases};
use duel::{Duel, Lead};
use jobs::Job;

/// Reads that no job can change the answer to. Acting before one is the same as acting before the next request.
fn is_fixed(request: &Request) -> bool {
    let catalogues = ["DescribeClusterVersions", "DescribeAddonVersions", "DescribeAddonConfiguration"];
    matches!(request.call.service, Service::Ec2 | Service::Sts | Service::Ssm)
        || catalogues.contains(&request.call.operation.as_str())
}

fn undisturbed(job: &Job) -> Outcome {
    let world = jobs::world();
    let run = drive(&world, job.task(&world), None);
    assert_eq!(run.error_kind(), job.refusal_alone(), "{}\n{run}", run.msg());
    run
}

fn cases<'a>(first: Job, second: Job, alone: &'a Outcome) -> Vec<Case<'a>> {
    let mut cases = Vec::new();
    for request in Request::all_of(alone).into_iter().filter(|request| !is_fixed(request)) {
        // The autoscaler's work is done at once, and a job that is refused makes no write to stop at.
        let can_start = second != Job::Scaling && second.refusal_alone().is_empty();
        let leads = [Some((Lead::Whole, "runs")), can_start.then_some((Lead::OneWrite, "starts"))];
        for (lead, verb) in leads.into_iter().flatten() {
            let duel = Duel { first, second, request, lead };
            let (task, event) = (format!("{first} against {second}"), format!("and the second {verb}"));
            cases.push(Case::of(first.module(), &task, request, &event, move || duel.run()));
        }
    }
    cases
}

pub fn sweep(usual_sample: usize) {
    let alone = try_side_by_side(&Job::ALL, undisturbed);
    let mut pairs: Vec<Cases> = Vec::new();
    for (first, alone) in Job::ALL.into_iter().zip(&alone) {
        match alone {
            Ok(alone) => {
                // The rival sweep has each module against itself.
                let others = Job::ALL.into_iter().filter(|second| second.kind() != first.kind());
                pairs.extend(others.map(|second| Ok(cases(first, second, alone))));
            }
            Err(why) => pairs.push(Err(format!("{first}: undisturbed: {why}"))),
        }
    }
    runner::sweep("pair", usual_sample, pairs);
}
