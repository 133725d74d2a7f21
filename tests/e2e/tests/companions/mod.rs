//! `eks_capability` and `eks_identity_provider`.

mod capability;
mod identity_provider;

use converge_e2e::{Config, World};

/// The cluster `prod`, in a world whose operations end at once unless they are held.
fn prod() -> World {
    let world = World::with(Config { scale: 0.0, ..Config::default() });
    world.active_cluster("prod");
    world
}
