//! The host's side of the cache by itself, in surroundings that are hard to arrange through Ansible.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use converge_e2e::{Run, World, workspace_root};

use crate::ansible::controller::succeed;

/// The launcher, about to cache and run a program that answers `{"ran": true}`.
fn launcher(world: &World) -> Run {
    let program = world.write("upload", "#!/bin/sh\necho '{\"ran\": true}'\n");
    let sum = succeed(Command::new("sha256sum").arg(&program));
    let host = succeed(Command::new("uname").arg("-sm")).trim().replace(' ', "_");
    (world.program("/bin/sh").flag(workspace_root().join("ansible/launch.sh")).flag("-"))
        .env("CONVERGE_LAUNCH_BINARIES", format!("{host}:{}", &sum[..64]))
        .env("CONVERGE_LAUNCH_MODULE", "any")
        .env("CONVERGE_LAUNCH_UPLOAD", program)
}

fn files_in(cache: &Path) -> usize {
    cache.join("converge-ansible").read_dir().unwrap().count()
}

#[test]
fn a_cache_home_that_is_still_to_be_made_may_end_in_a_slash() {
    let world = World::new();
    let run = launcher(&world).env("XDG_CACHE_HOME", world.path("new/")).run();
    assert_eq!(run["ran"], true, "{run}");
    assert_eq!(files_in(&world.path("new")), 1);
}

#[test]
fn cdpath_does_not_lead_it_out_of_a_relative_home() {
    let world = World::new();
    for folder in ["me", "elsewhere/me/.cache/converge-ansible"] {
        fs::create_dir_all(world.path(folder)).unwrap();
    }
    let run = launcher(&world).env("HOME", "me").env("CDPATH", world.path("elsewhere")).run();
    assert_eq!(run["ran"], true, "{run}");
    assert_eq!((files_in(&world.path("me/.cache")), files_in(&world.path("elsewhere/me/.cache"))), (1, 0));
}

#[test]
fn a_signal_leaves_no_partial_binary() {
    for signal in ["HUP", "TERM"] {
        let world = World::new();
        // The launcher fills the cache with `cat`. This one signals it halfway.
        let cat = world.write("bin/cat", format!("#!/bin/sh\necho half\nkill -{signal} $PPID\n"));
        fs::set_permissions(cat, Permissions::from_mode(0o700)).unwrap();
        let run = launcher(&world).env("PATH", world.path("bin")).raw().run();
        assert!(!run.stdout.contains("\"ran\""), "{run}");
        assert_eq!(files_in(&world.home().join(".cache")), 0, "after SIG{signal}");
    }
}
