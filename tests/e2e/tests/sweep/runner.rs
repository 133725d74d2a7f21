//! Choosing a sweep's cases, running them side by side, and counting how they end.

use std::env;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use converge_e2e::try_side_by_side;

use crate::sweep::baseline::{Baseline, Request};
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
    /// The row that it is counted in.
    module: &'static str,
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
        Case::of(scenario.module, &scenario.to_string(), request, event, run)
    }

    /// [`Case::new`] for a task that is no scenario.
    pub fn of(
        module: &'static str,
        task: &str,
        request: Request,
        event: &str,
        run: impl Fn() -> Verdict + Sync + 'a,
    ) -> Self {
        let name = format!("{task}: {request} {event}");
        Case { module, name, at_a_write: request.call.is_write, run: Box::new(run) }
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

/// Decides which cases are in a sample. It is 0 unless `CONVERGE_SEED` asks for other cases.
fn seed() -> u64 {
    number("CONVERGE_SEED").unwrap_or(0)
}

/// A case's place in the draw. It depends on the name alone, so a new case leaves the others' places as they are.
pub fn rank(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    (seed(), name).hash(&mut hasher);
    hasher.finish()
}

/// The first `size` cases of the draw, of which one is at a write if there is any such.
fn sample(mut cases: Vec<Case>, size: usize) -> Vec<Case> {
    cases.sort_by_cached_key(|case| rank(&case.name));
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
    LazyLock::new(|| try_side_by_side(&SCENARIOS, Baseline::record));

/// The cases of one scenario, or why there are none.
pub type Cases<'a> = Result<Vec<Case<'a>>, String>;

/// The cases of every scenario.
pub fn of_scenarios(
    cases_of: for<'a> fn(&'a Scenario, &'a Baseline) -> Vec<Case<'a>>,
) -> Vec<Cases<'static>> {
    let cases = |(scenario, baseline): (&'static Scenario, &'static Result<Baseline, String>)| match baseline
    {
        Ok(baseline) => Ok(cases_of(scenario, baseline)),
        Err(why) => Err(format!("{scenario}: undisturbed: {why}")),
    };
    SCENARIOS.iter().zip(&*BASELINES).map(cases).collect()
}

/// How many cases of each group to run, or none for all. `CONVERGE_SWEEP` asks for all that it names.
/// `CONVERGE_SAMPLE` gives another size than the `usual` one, and also samples the named cases.
pub fn sample_size(usual: usize) -> Option<usize> {
    let asked = number("CONVERGE_SAMPLE").map(|size| size as usize);
    asked.or(env::var_os("CONVERGE_SWEEP").is_none().then_some(usual))
}

/// Runs the cases that `CONVERGE_SWEEP` names, or else `usual_sample` of each scenario's.
pub fn sweep(name: &str, usual_sample: usize, scenarios: Vec<Cases>) {
    let (filter, size) = (env::var("CONVERGE_SWEEP").unwrap_or_default(), sample_size(usual_sample));
    let (mut total, scenario_count) = (0, scenarios.len());
    let (mut cases, mut failures) = (Vec::new(), Vec::new());
    for scenario in scenarios {
        match scenario {
            Ok(mut all) => {
                all.retain(|case| case.name.contains(&filter));
                total += all.len();
                cases.extend(sample(all, size.unwrap_or(usize::MAX)));
            }
            Err(why) => failures.push(why),
        }
    }
    // Cases that wait and cases that compute are then spread evenly over the run.
    cases.sort_by_cached_key(|case| rank(&case.name).reverse_bits());

    println!("The {name} sweep runs {} of {total} cases.", cases.len());
    let mut counts = Counts::default();
    for (case, verdict) in cases.iter().zip(try_side_by_side(&cases, Case::verdict)) {
        match &verdict {
            Ok(Verdict::InTheGap) => println!("in the gap: {}", case.name),
            Ok(Verdict::NotReached) => println!("not reached: {}", case.name),
            Ok(_) => {}
            Err(why) => failures.push(format!("{}: {why}", case.name)),
        }
        counts.0.push((case.module, verdict.ok()));
    }
    println!("The {name} sweep, {scenario_count} scenarios:");
    counts.print();
    failures.sort();
    assert!(failures.is_empty(), "repeat one with `cargo xtask sweep 'ITS NAME'`:\n{}", failures.join("\n"));
    let count = |verdict| counts.of(None, Some(verdict));
    assert!(count(Verdict::NotReached) * 4 <= count(Verdict::Passed), "too few cases came to their request");
    // A filter may name the cases of another sweep alone.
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
