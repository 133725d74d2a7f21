//! One case of the pair sweep: a request of the first job is held back while the second gets ahead, and then
//! both go on to their ends.

use converge_e2e::network::USER_ARN;
use converge_e2e::{Call, Fault, Outcome, Running, World, json, merged};

use super::jobs::{self, GROUP, Job, NEW_ROLE};
use super::watch::Watch;
use crate::sweep::baseline::Request;
use crate::sweep::health::{self, CLUSTER};
use crate::sweep::pace::{GLANCE, Lulls, drive, finish_operations, follow};
use crate::sweep::rivals::{gap, tasks};
use crate::sweep::runner::Verdict;
use crate::sweep::state::State;
use crate::sweep::truth::Runs;

/// A job that has polled this often while nothing was in flight is waiting for the one that is held back.
const IDLE_POLLS: usize = 3;

/// How far the second job gets before the first goes on.
#[derive(Clone, Copy, PartialEq)]
pub enum Lead {
    /// To its end, or to where it waits for the first.
    Whole,
    /// To its first write, whose operation is then in flight.
    OneWrite,
}

pub struct Duel<'a> {
    pub first: Job,
    pub second: Job,
    pub request: Request<'a>,
    pub lead: Lead,
}

/// Both jobs have ended.
struct Fought {
    /// The first's run, and the second's unless that is the autoscaler.
    runs: Vec<(Job, Outcome)>,
    /// The group that the autoscaler has scaled, as the log names it.
    scaled: Option<String>,
    /// When the first went on, by the simulator's clock.
    resumed: f64,
}

impl Duel<'_> {
    pub fn run(&self) -> Verdict {
        let world = jobs::world();
        let start = State::of(&world);
        let mut watch = Watch::new(&world, [self.first, self.second]);
        let fought = match self.fight(&world, &mut watch) {
            Ok(fought) => fought,
            Err(verdict) => return verdict,
        };
        let mut runs = Runs::default();
        for (_, run) in &fought.runs {
            runs.0.push(run.clone());
            runs.require_truthful(&world, None);
        }
        world.settle();
        let end = watch.look(&world).clone();
        let in_play = ["prod/".into(), "role/".into()];
        runs.require_same("a bystander changed", end.without(&in_play).difference(&start.without(&in_play)));

        let harm = watch.harm.take().or_else(|| self.undone(&fought, &end));
        if harm.is_some() && self.is_in_the_gap(&fought) {
            return Verdict::InTheGap;
        }
        runs.require_same("the pair did harm", harm);
        self.finish(&world, &fought, &mut watch, runs);
        Verdict::Passed
    }

    fn has(&self, job: Job) -> bool {
        self.first == job || self.second == job
    }

    fn fight(&self, world: &World, watch: &mut Watch) -> Result<Fought, Verdict> {
        let (held, mark) = (world.inject(self.request.hit_by(Fault::Hang)), world.mark());
        let mut first = self.first.task(world).env("CONVERGE_REQUEST_TIMEOUT", "120").spawn();
        if !follow(world, &mut first, mark, Some(&held)) {
            return Err(Verdict::NotReached);
        }
        watch.look(world);

        let (mut second, mut scaled) = (None, None);
        if self.second == Job::Scaling {
            scaled = Some(jobs::autoscale(world).ok_or(Verdict::NoOpening)?);
        } else {
            world.add_key(tasks::KEY, USER_ARN);
            let task = self.second.task(world).env("AWS_ACCESS_KEY_ID", tasks::KEY);
            let mark = world.mark();
            let running = second.insert(task.env("CONVERGE_LOCK_DIR", world.path("rivals-locks")).spawn());
            self.get_ahead(world, running, mark, watch);
        }
        watch.look(world);

        let (resumed, mut lulls) = (world.now(), Lulls::from(world.mark()));
        held.release();
        while !first.ends_within(GLANCE) || second.as_mut().is_some_and(|second| !second.ends_within(GLANCE))
        {
            if lulls.is_due(world) {
                pass_time(world, watch);
            }
        }
        let own = |job, running: Running| {
            let mut run = running.wait();
            run.calls.retain(|call| tasks::is_rivals(call) == (job == self.second));
            (job, run)
        };
        let runs = [Some(own(self.first, first)), second.map(|second| own(self.second, second))];
        Ok(Fought { runs: runs.into_iter().flatten().collect(), scaled, resumed })
    }

    fn get_ahead(&self, world: &World, second: &mut Running, mark: usize, watch: &mut Watch) {
        let (mut lulls, mut idle_polls) = (Lulls::from(mark), 0);
        let has_written =
            || world.calls_since(mark).iter().any(|call| call.took_effect && tasks::is_rivals(call));
        while !second.ends_within(GLANCE) && idle_polls < IDLE_POLLS {
            if lulls.is_due(world) {
                if self.lead == Lead::OneWrite && has_written() {
                    return;
                }
                idle_polls = if world.is_idle() { idle_polls + 1 } else { 0 };
                pass_time(world, watch);
            }
        }
    }

    /// What a job has reported as done, or the autoscaler has done, that is not so at the end.
    fn undone(&self, fought: &Fought, end: &State) -> Option<String> {
        // A cascade takes away what any other job has made, as it was asked to.
        let counts = |job: Job| !self.has(Job::Cascade) || job == Job::Cascade || job.removes().is_some();
        let claims = fought.runs.iter().filter(|(_, run)| run.converged()).map(|(job, _)| *job);
        let mut done = claims.chain(fought.scaled.as_ref().map(|_| Job::Scaling));
        done.find(|job| counts(*job) && !job.is_done(end))
            .map(|job| format!("the work of {job} is not there"))
    }

    /// Whether the first job could not have noticed the second before the one write that did the harm.
    fn is_in_the_gap(&self, fought: &Fought) -> bool {
        let is_later = |call: &Call| call.started >= fought.resumed || call.fault.is_some();
        let (later, earlier): (Vec<_>, Vec<_>) = fought.runs[0].1.calls.iter().cloned().partition(is_later);
        gap::explains(&self.second.as_rival(fought.scaled.clone()), &earlier, &later)
    }

    /// Runs each job that is not done once more, alone. That must finish it, and do no harm either.
    fn finish(&self, world: &World, fought: &Fought, watch: &mut Watch, mut runs: Runs) {
        let was_scaled = Job::Scaling.is_done(watch.look(world));
        for job in Job::ALL.into_iter().filter(|job| self.has(*job)) {
            let state = watch.look(world).clone();
            let needs_the_cluster = job.removes().is_none();
            if job.is_done(&state) || (needs_the_cluster && state.get(CLUSTER).is_null()) {
                continue;
            }
            if job.kind() == Job::Replacement && world.role(NEW_ROLE).is_none() {
                jobs::add_node_role(world, NEW_ROLE);
            }
            // A replacement that failed after its delete has returned the settings, for the user to give back.
            let earlier = fought.runs.iter().find(|(other, _)| *other == job);
            let carried = earlier.map(|(_, run)| &run["carried_over"]).filter(|_| job == Job::DeleteFirst);
            let args = merged(carried.filter(|it| it.is_object()).unwrap_or(&json!({})), job.args());
            runs.0.push(drive(world, job.task(world).args(args), None));
            world.settle();

            let is_in_use = health::uses(&state).iter().any(|it| Some(&it.role) == job.removes().as_ref());
            let (kind, msg) = (runs.last().error_kind(), runs.last().msg());
            let expected = if is_in_use { "refused" } else { "" };
            runs.require(kind == expected, &format!("a rerun of {job} ends in {kind:?}: {msg}"));
            runs.require(
                is_in_use || job.is_done(watch.look(world)),
                &format!("a rerun leaves {job} undone"),
            );
        }
        let end = watch.look(world).clone();
        runs.require_same("a rerun did harm", watch.harm.take());
        if health::lives(end.get(CLUSTER)) {
            runs.require(health::serves(end.get(GROUP)), "the node group is not back");
            runs.require(
                !was_scaled || jobs::is_scaled(end.get(GROUP)),
                "a rerun lost the size or the taint",
            );
        }
    }
}

/// Ends the operations in flight, and looks at the account on both sides of that.
fn pass_time(world: &World, watch: &mut Watch) {
    watch.look(world);
    if !world.is_idle() {
        finish_operations(world);
        watch.look(world);
    }
}
