//! When the simulator's operations end. Lengths of time would give a loaded machine other requests
//! than an idle one, so an operation ends either at once or when the module has seen it running.

use std::thread::sleep;
use std::time::{Duration, Instant};

use converge_e2e::{Config, Injected, Op, Outcome, Run, Running, World};

const OPERATIONS: [Op; 17] = [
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
    Op::CapabilityDelete,
    Op::LoadBalancerRelease,
    Op::InstanceTerminate,
];
/// A module that has sent nothing for this long is between two polls, which are 250 ms apart or more.
const LULL: Duration = Duration::from_millis(120);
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
    if follow(world, &mut running, first, kill_at) { running.kill() } else { running.wait() }
}

/// Ends operations as a module sees them running, from the place `first` in the log on. Returns false
/// when the module has ended, and true as soon as `stop_at` has hit a request.
pub fn follow(world: &World, running: &mut Running, first: usize, stop_at: Option<&Injected>) -> bool {
    let started = Instant::now();
    let (mut seen, mut since) = (first, started);
    while running.is_running() {
        if stop_at.is_some_and(|fault| fault.hits() > 0) {
            return true;
        }
        if started.elapsed() > HANG_GUARD {
            let calls: Vec<_> = world.calls().iter().rev().take(60).rev().map(ToString::to_string).collect();
            panic!("the module hangs\n{}", calls.join("\n"));
        }
        let mark = world.mark();
        if mark != seen {
            (seen, since) = (mark, Instant::now());
        } else if mark > first && since.elapsed() >= LULL && !world.is_idle() {
            // A write that was turned away has seen the operation as well as a read has.
            if world.calls_since(mark - 1).iter().all(|call| !call.took_effect && call.fault.is_none()) {
                OPERATIONS.into_iter().for_each(|op| world.finish(op));
            }
        }
        sleep(Duration::from_millis(10));
    }
    false
}
