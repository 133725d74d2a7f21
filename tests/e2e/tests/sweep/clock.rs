//! Every scenario ends as it should on a machine whose clock is off by more than AWS allows.

use crate::sweep::baseline::Baseline;
use crate::sweep::pace::Pace;
use crate::sweep::pool::side_by_side;
use crate::sweep::runner::{chosen, seed};
use crate::sweep::scenarios;

#[test]
fn a_clock_that_is_20_minutes_off_changes_nothing() {
    let mut all = chosen(scenarios::all());
    all.sort_by_key(|scenario| scenario.module);
    // A module's scenarios take the two directions in turn, and the commit decides which comes first.
    let skews = [1200, -1200].into_iter().cycle().skip(seed() as usize % 2);
    let cases: Vec<_> = all.iter().zip(skews).collect();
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
