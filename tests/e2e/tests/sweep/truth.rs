//! What every result must be true to, and how a case reports that something is not so.

use converge_e2e::{Outcome, World};

use crate::state;

/// The runs of one case, which a failure prints.
#[derive(Default)]
pub struct Runs(pub Vec<Outcome>);

impl Runs {
    pub fn last(&self) -> &Outcome {
        &self.0[self.0.len() - 1]
    }

    pub fn require(&self, holds: bool, otherwise: &str) {
        assert!(holds, "{otherwise}\n{}", self.0.iter().map(Outcome::to_string).collect::<String>());
    }

    pub fn require_same(&self, what: &str, difference: Option<String>) {
        if let Some(difference) = difference {
            self.require(false, &format!("{what}: {difference}"));
        }
    }

    /// The last run's result says what the simulator's log says. `kubeconfig` is from before it could write.
    pub fn require_truthful(&self, world: &World, kubeconfig: Option<String>) {
        let run = self.last();
        let wrote = !run.writes().is_empty() || state::kubeconfig(world) != kubeconfig;
        self.require(run.changed() == wrote, "`changed` is not true to the writes");
        let claimed = run.operations().into_iter().filter(|operation| *operation != "UpdateKubeconfig");
        self.require(batched(claimed.collect()) == effects([run]), "`actions` are not the writes");
        let agree = run["failed"] == run.failed() && run.failed() != run.error_kind().is_empty();
        self.require(agree && !(run.failed() && run.converged()), "the result contradicts itself");
        self.require(run.error_kind() != "internal", &format!("it ends in a bug: {}", run.msg()));
    }
}

/// The writes that took effect.
pub fn effects<'a>(runs: impl IntoIterator<Item = &'a Outcome>) -> Vec<&'a str> {
    batched(runs.into_iter().flat_map(Outcome::writes).collect())
}

/// Emptying a bucket counts once, since its batches may be cut anew and deleting a version again does nothing.
fn batched(mut writes: Vec<&str>) -> Vec<&str> {
    writes.iter_mut().filter(|write| **write == "DeleteObject").for_each(|write| *write = "DeleteObjects");
    writes.dedup_by(|a, b| a == b && *a == "DeleteObjects");
    writes
}
