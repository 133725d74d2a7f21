//! What must hold at every moment while two jobs run, and not only at their end.

use converge_e2e::World;

use super::jobs::Job;
use crate::sweep::health::{self, CLUSTER, GROUPS, Versions};
use crate::sweep::state::State;

/// Looks at the account again and again, and keeps the first harm that it finds.
pub struct Watch {
    /// Neither job was asked to take the nodes away, even for a while.
    nodes_must_serve: bool,
    last: State,
    versions: Versions,
    pub harm: Option<String>,
}

impl Watch {
    pub fn new(world: &World, jobs: [Job; 2]) -> Self {
        let nodes_must_serve = !jobs.iter().any(|job| matches!(job, Job::Cascade | Job::DeleteFirst));
        let (last, mut versions) = (State::of(world), Versions::default());
        versions.fall_in(&last);
        Watch { nodes_must_serve, last, versions, harm: None }
    }

    pub fn look(&mut self, world: &World) -> &State {
        let now = State::of(world);
        let fall = self.versions.fall_in(&now);
        let has_nodes = health::all_of(&now, GROUPS).any(|(_, group)| health::serves(group));
        let outage = self.nodes_must_serve && health::lives(now.get(CLUSTER)) && !has_nodes;
        let harm = (health::broken(&now).or_else(|| self.stripped_role(&now)).or(fall))
            .or_else(|| outage.then(|| "no node group serves".into()));
        self.harm = self.harm.take().or(harm);
        self.last = now;
        &self.last
    }

    /// A role that was in use at the last look, still is, and has lost a policy in between.
    fn stripped_role(&self, now: &State) -> Option<String> {
        let (before, after) = (health::uses(&self.last), health::uses(now));
        let mut throughout = after.iter().filter(|it| before.iter().any(|then| then.role == it.role));
        let stripped =
            throughout.find(|it| now.get(&it.role)["attached"] != self.last.get(&it.role)["attached"])?;
        Some(format!("{} has lost a policy of its role", stripped.user))
    }
}
