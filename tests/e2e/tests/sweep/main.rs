//! The fault sweep: every scenario, with each of its requests broken in each way in turn.
//!
//! By default it runs a seeded sample. `CONVERGE_SWEEP=TEXT` runs every case whose name contains the
//! text, so an empty one runs them all. `docs/faults.md` says what is asserted.

mod case;
mod guards;
mod pace;
mod scenarios;
mod state;

use std::collections::BTreeMap;
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use converge_e2e::property::Rng;

use case::{Baseline, Case};

/// Cases mostly wait for a module's next poll or for a timeout.
const WORKERS_PER_CORE: usize = 12;
/// How often a case is tried whose request does not come: the number of polls varies with load.
const TRIES: usize = 4;

/// Applies `work` to every item, side by side. A panic becomes its message's first line.
fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<Result<R, String>> {
    let (queue, results) = (Mutex::new(items.iter().enumerate()), Mutex::new(BTreeMap::new()));
    let next = || queue.lock().unwrap().next();
    let worker = || {
        while let Some((index, item)) = next() {
            let result = catch_unwind(AssertUnwindSafe(|| work(item))).map_err(|panic| {
                let text = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
                text.lines().next().unwrap_or_default().to_owned()
            });
            results.lock().unwrap().insert(index, result);
            if index % 250 == 249 {
                println!("{} of {}", index + 1, items.len());
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores * WORKERS_PER_CORE).for_each(|_| drop(scope.spawn(worker))));
    results.into_inner().unwrap().into_values().collect()
}

/// Any one case of each scenario, and one that breaks a write.
fn sample<'a>(mut cases: Vec<Case<'a>>, rng: &mut Rng) -> Vec<Case<'a>> {
    rng.shuffle(&mut cases);
    let any = cases.pop();
    cases.into_iter().find(Case::breaks_a_write).into_iter().chain(any).collect()
}

#[test]
fn every_run_converges_or_fails_truthfully() {
    let filter = env::var("CONVERGE_SWEEP").ok();
    let mut rng = Rng::with_seed(env::var("CONVERGE_SEED").map_or(0, |seed| seed.parse().expect("a number")));
    let mut scenarios = scenarios::all();
    if let Some(filter) = &filter {
        let chosen = |name: String| name.contains(filter) || filter.starts_with(&format!("{name}:"));
        if scenarios.iter().any(|scenario| chosen(scenario.to_string())) {
            scenarios.retain(|scenario| chosen(scenario.to_string()));
        }
    }

    let mut failures = Vec::new();
    let mut baselines = Vec::new();
    for (scenario, baseline) in scenarios.iter().zip(side_by_side(&scenarios, Baseline::record)) {
        match baseline {
            Ok(baseline) => baselines.push((scenario, baseline)),
            Err(why) => failures.push(format!("{scenario}: undisturbed: {why}")),
        }
    }
    let mut cases = Vec::new();
    for (scenario, baseline) in &baselines {
        let all = Case::all(scenario, baseline);
        match &filter {
            Some(filter) => cases.extend(all.into_iter().filter(|case| case.to_string().contains(filter))),
            None => cases.extend(sample(all, &mut rng)),
        }
    }

    let mut passed: BTreeMap<&str, usize> = BTreeMap::new();
    let mut unreached = 0;
    for (case, result) in cases.iter().zip(side_by_side(&cases, |case| (0..TRIES).any(|_| case.run()))) {
        match result {
            Ok(true) => *passed.entry(case.scenario.module).or_default() += 1,
            Ok(false) if !case.breaks_a_write() => {
                println!("not reached: {case}");
                unreached += 1;
            }
            Ok(false) => failures.push(format!("{case}: the write was never sent")),
            Err(why) => failures.push(format!("{case}: {why}")),
        }
    }
    passed.iter().for_each(|(module, count)| println!("{count:6} {module}"));
    let (passed, failed) = (passed.values().sum::<usize>(), failures.len());
    println!(
        "{passed} cases passed in {} scenarios, {failed} failed, {unreached} not reached",
        scenarios.len()
    );
    assert!(failures.is_empty(), "repeat one with CONVERGE_SWEEP='ITS NAME':\n{}", failures.join("\n"));
    assert!(passed > 4 * unreached, "too few cases met their fault");
}
