//! When the simulator's operations end. Lengths of time would give a loaded machine other requests
//! than an idle one, so an operation ends either at once or when the module has seen it running.

use std::time::{Duration, Instant};

use converge_e2e::{Call, Config, Injected, Op, Outcome, Run, Running, World};

const OPERATIONS: [Op; 19] = [
    Op::ClusterCreate,
    Op::ClusterDelete,
    Op::ClusterUpdate,
    Op::ClusterUpgrade,
    Op::FargateCreate,
    Op::FargateDelete,
    Op::NodegroupCreate,
    Op::NodegroupUpdate,
    Op::NodegroupRoll,
    Op::NodegroupDelete,
    Op::AddonCreate,
    Op::AddonUpdate,
    Op::AddonDelete,
    Op::CapabilityCreate,
    Op::CapabilityUpdate,
    Op::CapabilityDelete,
    Op::IdentityProviderUpdate,
    Op::LoadBalancerRelease,
    Op::InstanceTerminate,
];
/// A module that has sent nothing for this long is between two polls, which are 250 ms apart or more.
const LULL: Duration = Duration::from_millis(120);
/// The time between two looks at the simulator's log.
pub const GLANCE: Duration = Duration::from_millis(25);
/// How long the log must stay still before a killed run's requests count as all there.
const LAST_REQUESTS: Duration = Duration::from_millis(100);
const HANG_GUARD: Duration = Duration::from_secs(150);

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// An operation is over before the next request.
    Instant,
    /// An operation runs until the module has read once more, and paused.
    Watched,
}

impl Pace {
    pub fn world(self) -> World {
        let world = World::with(Config { scale: 0.0, ..Config::default() });
        if self == Pace::Watched {
            OPERATIONS.into_iter().for_each(|op| world.hold(op));
        }
        world
    }
}

/// Runs a module to its end, or kills it as soon as `kill_at` has hit a request.
pub fn drive(world: &World, run: Run, kill_at: Option<&Injected>) -> Outcome {
    let first = world.mark();
    let mut running = run.spawn();
    if !follow(world, &mut running, first, kill_at) {
        return running.wait();
    }
    running.signal(converge_e2e::Signal::KILL);
    // What its other parts had sent still arrives, and is not the next run's.
    let mut logged = None;
    while logged.replace(world.mark()) != Some(world.mark()) {
        std::thread::sleep(LAST_REQUESTS);
    }
    running.kill()
}

/// Ends operations as a module sees them running, from the place `first` in the log on. Returns false
/// when the module has ended, and true as soon as `stop_at` has hit a request.
pub fn follow(world: &World, running: &mut Running, first: usize, stop_at: Option<&Injected>) -> bool {
    let mut lulls = Lulls::from(first);
    while !running.ends_within(GLANCE) {
        if stop_at.is_some_and(|fault| fault.hits() > 0) {
            return true;
        }
        if lulls.is_due(world) && !world.is_idle() {
            finish_operations(world);
        }
    }
    false
}

pub fn finish_operations(world: &World) {
    OPERATIONS.into_iter().for_each(|op| world.finish(op));
}

/// Finds the moments at which the modules have looked at AWS and are pausing before they look again.
pub struct Lulls {
    started: Instant,
    /// How far the log had got at the last lull.
    reported: usize,
    /// How far it has got now, and since when.
    seen: usize,
    since: Instant,
}

impl Lulls {
    /// Goes by the log from the place `first` on.
    pub fn from(first: usize) -> Self {
        Lulls { started: Instant::now(), reported: first, seen: first, since: Instant::now() }
    }

    /// Whether a new lull has begun. Panics once the modules have taken far too long.
    pub fn is_due(&mut self, world: &World) -> bool {
        if self.started.elapsed() > HANG_GUARD {
            let calls: Vec<_> = world.calls().iter().rev().take(60).rev().map(ToString::to_string).collect();
            panic!("the module hangs\n{}", calls.join("\n"));
        }
        let mark = world.mark();
        if mark != self.seen {
            (self.seen, self.since) = (mark, Instant::now());
        }
        // A write that was turned away has seen the operation as well as a read has.
        let is_a_look = |call: &Call| !call.took_effect && call.fault.is_none();
        let is_due = mark > self.reported
            && self.since.elapsed() >= LULL
            && world.calls_since(mark - 1).iter().all(is_a_look);
        if is_due {
            self.reported = mark;
        }
        is_due
    }
}
