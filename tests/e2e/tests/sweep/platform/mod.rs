//! The sweep across modules: one task at a time on a live, protected platform that the modules have built.
//! Whatever the task, nothing that lives on stops working, and nothing goes down.

mod playbook;
mod removals;
mod reruns;

use converge_e2e::{Outcome, Value, World};

use crate::sweep::health::{self, Versions};
use crate::sweep::state::{self, State};
use crate::sweep::truth::Runs;

/// Runs one task, which may change only the resources in `named`, and holds it to what is true of every task.
#[track_caller]
fn run_alone(world: &World, module: &str, args: &Value, named: &[String]) -> Outcome {
    let (before, kubeconfig) = (State::of(world), state::kubeconfig(world));
    let mut versions = Versions::default();
    versions.fall_in(&before);

    let plan = world.check(module, args);
    let runs = Runs(vec![plan.clone(), world.run(module, args)]);
    runs.require_truthful(world, kubeconfig);
    let real = runs.last();
    let foreseen = (plan.error_kind(), plan.operations()) == (real.error_kind(), real.operations());
    // In a teardown, an earlier task deletes the cluster whose leftovers these are, though not in check mode.
    let assumes =
        module == "eks_leftovers" && plan.warnings().iter().any(|it| it.contains("an earlier task"));
    runs.require(foreseen || assumes, "check mode did not foresee the run");

    world.settle();
    let after = State::of(world);
    runs.require_same("the platform is broken", health::broken(&after));
    runs.require_same("a version fell", versions.fall_in(&after));
    runs.require_same(
        "it changed more than it named",
        after.without(named).difference(&before.without(named)),
    );
    real.clone()
}
