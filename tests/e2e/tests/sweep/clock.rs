//! A scenario ends as it should on a machine whose clock is off by more than AWS allows.

use converge_e2e::try_side_by_side;

use crate::sweep::baseline::Baseline;
use crate::sweep::pace::Pace;
use crate::sweep::runner::{chosen, rank, sample_size};
use crate::sweep::scenarios;

/// A clock that is 20 minutes off changes nothing.
pub fn sweep() {
    let mut all = chosen(scenarios::all());
    all.sort_by_cached_key(|scenario| (scenario.module, rank(&scenario.to_string())));
    let of_each_module = all.chunk_by(|a, b| a.module == b.module);
    let size = sample_size(2).unwrap_or(usize::MAX);
    // A module's scenarios take the two directions in turn.
    let skews = [1200, -1200].into_iter().cycle();
    let cases: Vec<_> = of_each_module.flat_map(|all| all.iter().take(size)).zip(skews).collect();
    let results = try_side_by_side(&cases, |(scenario, skew)| {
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
