//! The one binary that holds every module.

use converge_e2e::{World, binary, json};

use super::*;

#[test]
fn it_holds_every_module() {
    let listed = World::new().module("converge").flag("--list").raw().run().stdout;
    assert_eq!(listed.lines().collect::<Vec<_>>(), modules());
}

#[test]
fn the_module_is_chosen_by_the_first_argument_or_by_the_programs_name() {
    let world = World::new();
    world.module("converge").flag("eks_cluster").args(harmless(json!({}))).run().assert_unchanged();
    std::os::unix::fs::symlink(binary("converge"), world.path("AnsiballZ_eks_cluster")).unwrap();
    world.program(world.path("AnsiballZ_eks_cluster")).args(harmless(json!({}))).run().assert_unchanged();
    let unknown = world.module("converge").flag("eks_clutser").run();
    unknown.failure("invalid_input").assert_msg("eks_cluster");
}

#[test]
fn a_copy_is_the_module_in_its_name_and_fails_if_there_is_none() {
    let world = World::new();
    let copy = |name: &str| {
        let path = world.path(name);
        std::fs::hard_link(binary("converge"), &path)
            .or_else(|_| std::os::unix::fs::symlink(binary("converge"), &path))
            .unwrap();
        world.program(path)
    };
    for module in ["eks_cluster", "eks_cluster_info"] {
        let version = copy(&format!("acme-{module}-v2")).flag("--version").raw().run().stdout;
        assert!(version.starts_with(&format!("{module} ")), "{version}");
    }
    copy("make-cluster").args(harmless(json!({}))).run().failure("invalid_input").assert_msg("file's name");
}

#[test]
fn linking_replaces_nothing_that_is_not_ours() {
    let world = World::new();
    let link = || world.module("converge").flag("--link").flag("bin").raw().run();
    for _ in 0..2 {
        assert_eq!(link().code, Some(0));
    }
    world.program(world.path("bin/eks_cluster")).args(harmless(json!({}))).run().assert_unchanged();

    std::fs::remove_file(world.path("bin/eks_addon")).unwrap();
    let mine = world.write("bin/eks_addon", "mine");
    let refused = link();
    assert!(refused.failed() && refused.stderr.contains("eks_addon"), "{refused}");
    assert_eq!(std::fs::read_to_string(mine).unwrap(), "mine");
}

#[test]
fn linking_accepts_an_archives_hard_links() {
    let world = World::new();
    // On the binary's own file system, which a hard link cannot leave.
    let folder = tempfile::tempdir_in(binary("converge").parent().unwrap()).unwrap();
    std::fs::hard_link(binary("converge"), folder.path().join("eks_addon")).unwrap();
    let linked = world.module("converge").flag("--link").flag(folder.path()).raw().run();
    assert_eq!(linked.code, Some(0), "{linked}");
    assert_eq!(folder.path().read_dir().unwrap().count(), modules().len());
}
