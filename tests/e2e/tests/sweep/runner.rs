//! Choosing a sweep's cases, running them side by side, and counting how they end.

use std::env;
use std::io::{self, Write};
use std::process::Command;
use std::sync::LazyLock;

use converge_e2e::property::Rng;
use converge_e2e::workspace_root;

use crate::sweep::baseline::{Baseline, Request};
use crate::sweep::pool::side_by_side;
use crate::sweep::scenarios::{self, Scenario};

/// How often a case is tried whose request does not come: the number of polls varies with load.
const TRIES: usize = 4;

/// How a case ends that does not fail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passed,
    /// A rival's change was lost between a read and the very next write, which AWS offers no way to prevent.
    InTheGap,
    /// The rival could not act at that moment, as when there was nothing to tag yet.
    NoOpening,
    NotReached,
}

/// A scenario, with something that happens at one of its requests.
pub struct Case<'a> {
    scenario: &'a Scenario,
    name: String,
    at_a_write: bool,
    /// Panics if the case fails.
    run: Box<dyn Fn() -> Verdict + Sync + 'a>,
}

impl<'a> Case<'a> {
    pub fn new(
        scenario: &'a Scenario,
        request: Request,
        event: &str,
        run: impl Fn() -> Verdict + Sync + 'a,
    ) -> Self {
        let name = format!("{scenario}: {request} {event}");
        Case { scenario, name, at_a_write: request.call.is_write, run: Box::new(run) }
    }

    fn verdict(&self) -> Verdict {
        let mut verdicts = (0..TRIES).map(|_| (self.run)());
        let verdict = verdicts.find(|verdict| *verdict != Verdict::NotReached);

        assert!(verdict.is_some() || !self.at_a_write, "the write was never sent");
        verdict.unwrap_or(Verdict::NotReached)
    }
}

fn number(variable: &str) -> Option<u64> {
    env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

/// `CONVERGE_SEED`, or the start of the commit's hash, so that each commit tries other cases.
/// Outside a checkout it is 0.
pub fn seed() -> u64 {
    if let Some(seed) = number("CONVERGE_SEED") {
        return seed;
    }
    let git = Command::new("git").current_dir(workspace_root()).args(["rev-parse", "HEAD"]).output();
    let hash = git.map(|git| String::from_utf8_lossy(&git.stdout).into_owned()).unwrap_or_default();
    hash.get(..8).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0)
}

/// Any `size` cases, of which one is at a write if there is any such.
fn sample<'a>(mut cases: Vec<Case<'a>>, size: usize, rng: &mut Rng) -> Vec<Case<'a>> {
    // Reads that go out together arrive in any order, and a seed must always draw the same cases.
    cases.sort_by(|a, b| a.name.cmp(&b.name));
    rng.shuffle(&mut cases);
    if let Some(write) = cases.iter().position(|case| case.at_a_write) {
        cases.swap(0, write);
    }
    cases.truncate(size);
    cases
}

/// The scenarios that `CONVERGE_SWEEP` is about, or all if it names none.
pub fn chosen(mut scenarios: Vec<Scenario>) -> Vec<Scenario> {
    let filter = env::var("CONVERGE_SWEEP").unwrap_or_default();
    let is_chosen = |scenario: &Scenario| {
        scenario.to_string().contains(&filter) || filter.starts_with(&format!("{scenario}:"))
    };
    if scenarios.iter().any(is_chosen) {
        scenarios.retain(is_chosen);
    }
    scenarios
}

/// Both sweeps go by the same undisturbed runs.
static SCENARIOS: LazyLock<Vec<Scenario>> = LazyLock::new(|| chosen(scenarios::all()));
static BASELINES: LazyLock<Vec<Result<Baseline, String>>> =
    LazyLock::new(|| side_by_side(&SCENARIOS, Baseline::record));

/// Runs the cases that `CONVERGE_SWEEP` names, or else `sample_size` of each scenario's.
/// `CONVERGE_SAMPLE` gives another size, and also samples the named cases.
pub fn sweep(
    name: &str,
    sample_size: u64,
    cases_of: for<'a> fn(&'a Scenario, &'a Baseline) -> Vec<Case<'a>>,
) {
    let filter = env::var("CONVERGE_SWEEP").ok();
    let size = number("CONVERGE_SAMPLE").or(filter.is_none().then_some(sample_size));
    let (filter, seed) = (filter.unwrap_or_default(), seed());
    if size.is_some() {
        // Not `eprintln!`, which the test runner hides for a test that passes.
        let _ = writeln!(io::stderr(), "the {name} sweep draws its sample with CONVERGE_SEED={seed}");
    }

    let mut total = 0;
    let (mut cases, mut failures, mut rng) = (Vec::new(), Vec::new(), Rng::with_seed(seed));
    for (scenario, baseline) in SCENARIOS.iter().zip(&*BASELINES) {
        match baseline {
            Ok(baseline) => {
                let mut all = cases_of(scenario, baseline);
                all.retain(|case| case.name.contains(&filter));
                total += all.len();
                let size = size.map_or(all.len(), |size| size as usize);
                cases.extend(sample(all, size, &mut rng.fork()));
            }
            Err(why) => failures.push(format!("{scenario}: undisturbed: {why}")),
        }
    }
    // Cases that wait and cases that compute are then spread evenly over the run.
    rng.shuffle(&mut cases);

    println!("The {name} sweep runs {} of {total} cases.", cases.len());
    let mut counts = Counts::default();
    for (case, verdict) in cases.iter().zip(side_by_side(&cases, Case::verdict)) {
        match &verdict {
            Ok(Verdict::InTheGap) => println!("in the gap: {}", case.name),
            Ok(Verdict::NotReached) => println!("not reached: {}", case.name),
            Ok(_) => {}
            Err(why) => failures.push(format!("{}: {why}", case.name)),
        }
        counts.0.push((case.scenario.module, verdict.ok()));
    }
    println!("The {name} sweep, {} scenarios:", SCENARIOS.len());
    counts.print();
    failures.sort();
    assert!(failures.is_empty(), "repeat one with `cargo xtask sweep 'ITS NAME'`:\n{}", failures.join("\n"));
    let count = |verdict| counts.of(None, Some(verdict));
    assert!(count(Verdict::NotReached) * 4 <= count(Verdict::Passed), "too few cases came to their request");
    // A filter may name the cases of the other sweep alone.
    assert!(count(Verdict::Passed) > 0 || !filter.is_empty(), "no case passed");
}

/// Each case's module and verdict, which is none for a failure.
#[derive(Default)]
struct Counts(Vec<(&'static str, Option<Verdict>)>);

impl Counts {
    fn of(&self, module: Option<&str>, verdict: Option<Verdict>) -> usize {
        self.0.iter().filter(|case| module.is_none_or(|module| case.0 == module) && case.1 == verdict).count()
    }

    fn print(&self) {
        let columns = [
            ("passed", Some(Verdict::Passed)),
            ("failed", None),
            ("in the gap", Some(Verdict::InTheGap)),
            ("no opening", Some(Verdict::NoOpening)),
            ("not reached", Some(Verdict::NotReached)),
        ];
        println!("{:30}{}", "", columns.map(|(heading, _)| format!("{heading:>13}")).concat());
        let mut modules: Vec<_> = self.0.iter().map(|case| Some(case.0)).collect();
        modules.sort();
        modules.dedup();
        for module in modules.into_iter().chain([None]) {
            let cells = columns.map(|(_, verdict)| format!("{:13}", self.of(module, verdict)));
            println!("{:30}{}", module.unwrap_or("all"), cells.concat());
        }
    }
}
