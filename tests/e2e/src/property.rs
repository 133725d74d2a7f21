//! Seeded property tests.
//!
//! ```no_run
//! use converge_e2e::{World, json, property};
//!
//! let tally = property::Tally::default();
//! property::for_seeds(12, |rng| {
//!     let world = World::new();
//!     world.active_cluster("prod");
//!     let support = property::maybe(rng, &["STANDARD", "EXTENDED"]);
//!     let args = json!({"name": "prod", "support_type": support, "wait": true});
//!     tally.run(&world, "eks_cluster", &args, true);
//!     let stored = &world.cluster("prod").unwrap()["upgradePolicy"]["supportType"];
//!     assert_eq!(stored, support.unwrap_or("EXTENDED"));
//! });
//! tally.assert_percentages(100, 10);
//! ```
//!
//! `CONVERGE_CASES=500` runs more cases, and `CONVERGE_SEED=N` only the one that failed.

use std::borrow::Borrow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{env, thread};

pub use fastrand::Rng;
use serde_json::Value;

use crate::world::assert_as_planned;
use crate::{Outcome, World};

/// Cases mostly wait for a module's next poll, so a few run side by side.
const WORKERS: usize = 4;

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

/// Runs `case` once for each of the seeds `0..cases`, a few at a time, and names the seed that fails.
#[track_caller]
pub fn for_seeds(cases: u64, case: impl Fn(&mut Rng) + Sync) {
    let seeds = match number("CONVERGE_SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("CONVERGE_CASES").unwrap_or(cases),
    };
    let (next, failed) = (AtomicU64::new(seeds.start), AtomicU64::new(u64::MAX));
    let work = || {
        while failed.load(SeqCst) == u64::MAX {
            let seed = next.fetch_add(1, SeqCst);
            if !seeds.contains(&seed) {
                break;
            }
            if catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))).is_err() {
                failed.fetch_min(seed, SeqCst);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..WORKERS {
            scope.spawn(work);
        }
    });
    let seed = failed.into_inner();
    assert!(seed == u64::MAX, "the property fails for seed {seed}; repeat it with CONVERGE_SEED={seed}");
}

/// The property that every module has, from any state and for any valid arguments: the run either fails
/// before its first write, as check mode said it would, or converges, and a second run writes nothing.
/// If the resource is `existing`, check mode's actions are also exactly the real run's writes.
///
/// Returns the real run, so that the test can compare the simulator's state with what it asked for.
#[track_caller]
pub fn fails_or_converges(world: &World, module: &str, args: impl Borrow<Value>, existing: bool) -> Outcome {
    let args = args.borrow();
    let plan = world.check(module, args);
    let real = world.run(module, args);
    if real.failed() {
        assert!(real.writes().is_empty() && !real.changed(), "the run failed after a write\n{real}");
        assert_ne!(real.error_kind(), "internal", "{real}");
        // Check mode cannot foresee AWS's own refusals, and takes a missing cluster to come from an earlier task.
        let foreseeable = matches!(real.error_kind(), "invalid_input" | "immutable" | "refused");
        assert!(
            !foreseeable || plan.error_kind() == real.error_kind(),
            "check mode missed the failure\n{plan}\n{real}"
        );
        return real;
    }
    let plan = plan.success();
    assert_eq!(plan.changed(), real.changed(), "check mode was wrong about the change\n{plan}\n{real}");
    assert_eq!(real.changed(), !real.writes().is_empty(), "`changed` is not true to the writes\n{real}");
    if existing {
        assert_as_planned(&plan, &real);
    }
    world.settle();
    world.unchanged(module, args);
    real
}

/// Counts how a property's runs end. Without it, a module that refused everything would pass.
#[derive(Default)]
pub struct Tally {
    runs: AtomicU64,
    converged: AtomicU64,
    changed: AtomicU64,
}

impl Tally {
    /// [`fails_or_converges`], counted.
    #[track_caller]
    pub fn run(&self, world: &World, module: &str, args: impl Borrow<Value>, existing: bool) -> Outcome {
        let run = fails_or_converges(world, module, args, existing);
        self.runs.fetch_add(1, SeqCst);
        self.converged.fetch_add((!run.failed()).into(), SeqCst);
        self.changed.fetch_add((!run.failed() && run.changed()).into(), SeqCst);
        run
    }

    /// Asserts the least percentages of all runs that converge, and that do so by changing something.
    /// One case that is repeated with `CONVERGE_SEED` is not held to them.
    #[track_caller]
    pub fn assert_percentages(self, converging: u64, changing: u64) {
        let [runs, converged, changed] = [self.runs, self.converged, self.changed].map(AtomicU64::into_inner);
        println!("of {runs} runs, {converged} converged and {changed} of those changed something");
        let enough = runs > 0 && 100 * converged >= converging * runs && 100 * changed >= changing * runs;
        assert!(
            enough || number("CONVERGE_SEED").is_some(),
            "expected {converging}% of the runs to converge, and {changing}% to change something"
        );
    }
}

/// One of the choices.
pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// One of the choices half of the time. In `json!`, none is null, which leaves an argument unmanaged.
pub fn maybe<T: Clone>(rng: &mut Rng, choices: &[T]) -> Option<T> {
    rng.bool().then(|| pick(rng, choices))
}

/// Any number of the choices, in any order.
pub fn subset<T: Clone>(rng: &mut Rng, choices: &[T]) -> Vec<T> {
    let mut chosen: Vec<T> = choices.iter().filter(|_| rng.bool()).cloned().collect();
    rng.shuffle(&mut chosen);
    chosen
}
