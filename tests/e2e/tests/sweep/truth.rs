//! What every result must be true to, and how a case reports that something is not so.

use converge_e2e::{Outcome, World};

use crate::sweep::scenarios::Scenario;
use crate::sweep::state::{self, State};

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

    pub fn last_has_deleted(&self) -> bool {
        self.last().writes().iter().any(|write| write.starts_with("Delete"))
    }

    /// A run that ends between a replacement's delete and its create returns what was to carry over.
    pub fn require_settings_if_none_is_left(&self, scenario: &Scenario, world: &World, start: &State) {
        let Some(name) = scenario.subject().filter(|_| !scenario.removes() && self.last_has_deleted()) else {
            return;
        };
        // Only a dead entry is deleted to be made anew, and then with what the task states.
        if scenario.module == "eks_access_entry" {
            return;
        }
        let now = State::of(world);
        let is_gone = !start.get(&name).is_null()
            && (now.get(&name).is_null() || now.get(&name)["status"] == "DELETING");
        let has_settings =
            self.last()["carried_over"].as_object().is_some_and(|settings| !settings.is_empty());
        self.require(
            has_settings || !is_gone,
            "it ends between the delete and the create without `carried_over`",
        );
    }

    /// The last run's result says what the simulator's log says. `kubeconfig` is from before it could write.
    pub fn require_truthful(&self, world: &World, kubeconfig: Option<String>) {
        let run = self.last();
        // Two runs that ask for the same version of a launch template share a client token. EC2 makes one
        // version and gives both the same reply, so both report it.
        let version = "CreateLaunchTemplateVersion";
        let shares_version = !run.writes().contains(&version)
            && run.calls.iter().any(|call| call.operation == version && call.status == Some(200));
        let wrote = shares_version || !run.writes().is_empty() || state::kubeconfig(world) != kubeconfig;
        self.require(run.changed() == wrote, "`changed` is not true to the writes");
        let claimed = run.operations().into_iter().filter(|operation| *operation != "UpdateKubeconfig");
        let claimed = claimed.filter(|operation| !(shares_version && *operation == version));
        self.require(
            run.comparable(batched(claimed.collect())) == effects([run]),
            "`actions` are not the writes",
        );
        let agree = run["failed"] == run.failed() && run.failed() != run.error_kind().is_empty();
        self.require(agree && !(run.failed() && run.converged()), "the result contradicts itself");
        self.require(run.error_kind() != "internal", &format!("it ends in a bug: {}", run.msg()));
    }
}

/// The writes that took effect.
pub fn effects<'a>(runs: impl IntoIterator<Item = &'a Outcome>) -> Vec<&'a str> {
    let add = |earlier: Vec<&'a str>, run: &'a Outcome| run.comparable([earlier, run.writes()].concat());
    batched(runs.into_iter().fold(Vec::new(), add))
}

/// Emptying a bucket counts once, since its batches may be cut anew and deleting a version again does nothing.
fn batched(mut writes: Vec<&str>) -> Vec<&str> {
    writes.iter_mut().filter(|write| **write == "DeleteObject").for_each(|write| *write = "DeleteObjects");
    writes.dedup_by(|a, b| a == b && *a == "DeleteObjects");
    writes
}
