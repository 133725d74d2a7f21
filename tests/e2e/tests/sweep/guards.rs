//! A guard's lookup that gets no answer stops the run. The sweeps have such cases among the rest, and here
//! they run every time.

use converge_e2e::{Fault, World};

use crate::sweep::pace::Pace;
use crate::sweep::scenarios::{self, Scenario};

/// Each scenario, and a lookup that its guard rests on.
const GUARDS: [(&str, &str); 5] = [
    ("fargate_profile guard of a missing subnet", "DescribeSubnets"),
    ("fargate_profile guard of a public subnet", "DescribeRouteTables"),
    ("eks_nodegroup guard of subnets", "DescribeSubnets"),
    ("eks_nodegroup guard of templates", "DescribeLaunchTemplateVersions"),
    ("s3_state_bucket guard of the owner", "GetCallerIdentity"),
];

fn for_each_guard(test: impl Fn(&World, &Scenario, &str)) {
    let all = scenarios::all();
    for (name, lookup) in GUARDS {
        let scenario = all.iter().find(|scenario| scenario.to_string() == name).unwrap();
        test(&scenario.world(Pace::Instant), scenario, lookup);
    }
}

#[test]
fn a_proxys_page_does_not_switch_a_guard_off() {
    for_each_guard(|world, scenario, lookup| {
        world.inject(Fault::ProxyHtml(404).on(lookup).always());
        world.refuses(scenario.module, &scenario.args, "unreachable");
    });
}

/// One throttled request is simply sent again. Only throttling that outlasts the retries leaves the guard
/// without its fact, which takes 20 seconds, so the guards are tried side by side.
#[test]
fn throttling_does_not_switch_a_guard_off() {
    let all = scenarios::all();
    let runs = GUARDS.map(|(name, lookup)| {
        let scenario = all.iter().find(|scenario| scenario.to_string() == name).unwrap();
        let world = scenario.world(Pace::Instant);
        let throttle = world.inject(Fault::Throttle.on(lookup).always());
        (scenario.task(&world).spawn(), throttle, lookup, world)
    });
    for (running, throttle, lookup, _world) in runs {
        let run = running.wait().failure("aws").assert_no_write();
        assert!(throttle.hits() > 1, "{run}");
        assert_eq!(run["error"]["operation"], lookup, "{run}");
    }
}

#[test]
fn a_refusal_that_is_no_denial_does_not_switch_a_guard_off() {
    for_each_guard(|world, scenario, lookup| {
        world.inject(Fault::error(400, "InvalidRequest", "no").on(lookup).always());
        world.refuses(scenario.module, &scenario.args, "aws");
    });
}

#[test]
fn a_denied_lookup_does_not_switch_a_guard_off() {
    for_each_guard(|world, scenario, lookup| {
        world.inject(Fault::Deny.on(lookup).always());
        world.refuses(scenario.module, &scenario.args, "access_denied");
    });
}
