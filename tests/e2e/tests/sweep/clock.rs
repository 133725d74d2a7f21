//! Every scenario ends as it should on a machine whose clock is off by more than AWS allows.

use crate::baseline::Baseline;
use crate::pace::Pace;
use crate::runner::side_by_side;
use crate::scenarios;

#[test]
fn a_clock_that_is_20_minutes_off_changes_nothing() {
    let all = scenarios::all();
    let cases: Vec<_> = all.iter().flat_map(|scenario| [(scenario, 1200), (scenario, -1200)]).collect();
    let results = side_by_side(&cases, |(scenario, skew)| {
        let world = scenario.world(Pace::Watched);
        world.set_clock_skew(*skew);
        Baseline::record_in(world, scenario);
    });
    let failure = |((scenario, skew), result): (&(_, _), Result<(), String>)| {
        result.err().map(|why| format!("{scenario}, with AWS {skew} s ahead: {why}"))
    };
    let failures: Vec<_> = cases.iter().zip(results).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
