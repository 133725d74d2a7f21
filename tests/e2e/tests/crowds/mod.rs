//! Many processes at once. All must succeed, and every assertion is on counts and order, not on time.

mod bucket;
mod clusters;
mod profiles;

use std::sync::{Mutex, MutexGuard, PoisonError};

use converge_e2e::{Outcome, Run, Running};

/// One crowd at a time: together they would be several hundred processes.
fn alone() -> MutexGuard<'static, ()> {
    static FLOOR: Mutex<()> = Mutex::new(());
    FLOOR.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start(runs: impl IntoIterator<Item = Run>) -> Vec<Running> {
    runs.into_iter().map(Run::spawn).collect()
}

/// Waits for all, each of which must converge.
fn finish(crowd: Vec<Running>) -> Vec<Outcome> {
    let converged = |running: Running| {
        let mut outcome = running.wait().success();
        assert!(outcome.converged(), "{outcome}");
        // They are the whole crowd's, so each would hold a copy of the log.
        outcome.calls = Vec::new();
        outcome
    };
    crowd.into_iter().map(converged).collect()
}

/// What the crowd says that it wrote, sorted.
fn claimed(outcomes: &[Outcome]) -> Vec<String> {
    sorted(outcomes.iter().flat_map(Outcome::operations).map(str::to_owned).collect())
}

fn sorted(mut items: Vec<String>) -> Vec<String> {
    items.sort();
    items
}
