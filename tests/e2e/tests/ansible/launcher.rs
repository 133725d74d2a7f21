//! The host's side of the cache by itself, in surroundings that are hard to arrange through Ansible.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use converge_e2e::{Run, World, workspace_root};

use crate::ansible::controller::{assert_shows, succeed};

/// The launcher, about to cache and run a program that answers `{"ran": true}`.
fn launcher(world: &World) -> Run {
    edited_launcher(world, |script| script)
}

fn edited_launcher(world: &World, edit: impl FnOnce(String) -> String) -> Run {
    let script = edit(fs::read_to_string(workspace_root().join("ansible/launch.sh")).unwrap());
    let program = world.write("upload", "#!/bin/sh\necho '{\"ran\": true}'\n");
    let sum = succeed(Command::new("sha256sum").arg(&program));
    let host = succeed(Command::new("uname").arg("-sm")).trim().replace(' ', "_");
    (world.program("/bin/sh").flag(world.write("launch.sh", script)).flag("-"))
        .env("CONVERGE_LAUNCH_BINARIES", format!("{host}:{}", &sum[..64]))
        .env("CONVERGE_LAUNCH_MODULE", "any")
        .env("CONVERGE_LAUNCH_UPLOAD", program)
}

/// Whether the launcher finds `xz` on this machine.
pub fn has_xz() -> bool {
    ["/usr/bin/xz", "/bin/xz"].iter().any(|path| Path::new(path).exists())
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

#[test]
fn only_a_host_with_xz_asks_for_the_compressed_binary() {
    let world = World::new();
    // The launcher always looks in the system's folders too, so xz cannot be hidden by PATH.
    for (program, answer) in [("sh", "unpackable"), ("no-such-program", "missing")] {
        let run = edited_launcher(&world, |script| script.replace("-v xz", &format!("-v {program}")));
        assert_shows(&run.env("CONVERGE_LAUNCH_UPLOAD", "").raw().run().stdout, answer);
    }
}

#[test]
fn the_plain_binary_is_asked_for_only_if_unpacking_is_what_failed() {
    if !has_xz() {
        return;
    }
    let world = World::new();
    let answer = |prelude: &str, packed_from: &str| {
        let run = edited_launcher(&world, |script| format!("{prelude}\n{script}"));
        let packed = world.command("xz").args(["-0c", packed_from]).output().unwrap().stdout;
        run.env("CONVERGE_LAUNCH_UPLOAD", world.write("converge.xz", packed)).raw().run().stdout
    };
    // As on a full disk.
    assert_shows(&answer("ulimit -f 0", "upload"), "unusable");
    assert_shows(&answer("export XZ_OPT=--memlimit=1", "upload"), "missing");
    // The collection's file has no check of its own, so a damaged one may unpack to something else.
    assert_shows(&answer("", "launch.sh"), "missing");
    assert_eq!(files_in(&world.home().join(".cache")), 0);
    assert_shows(&answer("", "upload"), "\"ran\"");
}
