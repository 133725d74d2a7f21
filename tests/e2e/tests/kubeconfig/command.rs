//! The command that a context stores.

use std::os::unix::fs::PermissionsExt;

use converge_e2e::binary;

use crate::kubeconfig::*;

/// A copy of a binary, as Ansible makes one. It is made by another process, since a file that
/// this one has open for writing while it starts others cannot be run.
pub fn copy_to(world: &World, name: &str, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    assert!(world.command("cp").arg(binary(name)).arg(path).status().unwrap().success());
}

fn stored(world: &World) -> PathBuf {
    load(default_path(world))["users"][0]["user"]["exec"]["command"].as_str().unwrap().into()
}

fn assert_gives_a_token(world: &World) {
    let output = world.command(stored(world)).args(["token", "--cluster-name", "prod"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("k8s-aws-v1."), "{output:?}");
}

#[test]
fn a_lasting_binary_is_stored_by_its_own_path() {
    let world = world();
    let own = fs::canonicalize(binary(MODULE)).unwrap();
    let run = world.run(MODULE, json!({"name": "prod"})).assert_changed();
    // A checkout can itself be in a temporary folder.
    assert_eq!(stored(&world) == own, !own.starts_with("/tmp") && !own.starts_with("/var/tmp"), "{run}");
    assert_gives_a_token(&world);
}

#[test]
fn the_command_outlives_ansibles_folder_and_is_repaired() {
    let world = world();
    let temporary = world.home().join(".ansible/tmp/ansible-tmp-1/AnsiballZ_eks_kubeconfig");
    copy_to(&world, MODULE, &temporary);
    let run = || world.program(&temporary).args(json!({"name": "prod"}));
    let lasting = world.home().join(".local/share/converge/bin/eks_kubeconfig");

    let plan = run().check().run().assert_changed();
    assert!(!lasting.exists());
    let real = run().run().assert_changed();
    assert_eq!(real.operations(), ["InstallCommand", "UpdateKubeconfig"]);
    assert_eq!((&plan["actions"], stored(&world)), (&real["actions"], lasting.clone()));
    run().run().assert_unchanged();
    world.program(&lasting).args(json!({"name": "prod"})).run().assert_unchanged();

    let harms: [&dyn Fn(); 3] = [
        &|| fs::remove_file(&lasting).unwrap(),
        &|| fs::set_permissions(&lasting, fs::Permissions::from_mode(0o644)).unwrap(),
        &|| {
            let mut older = fs::read(&lasting).unwrap();
            *older.last_mut().unwrap() ^= 1;
            fs::write(&lasting, older).unwrap();
        },
    ];
    for harm in harms {
        harm();
        assert_eq!(run().run().assert_changed().operations(), ["InstallCommand"]);
    }

    let elsewhere = run().env("XDG_DATA_HOME", world.path("data")).check().run();
    assert_eq!(elsewhere["command"], json!(world.path("data/converge/bin/eks_kubeconfig")));
    fs::remove_dir_all(world.home().join(".ansible")).unwrap();
    assert_gives_a_token(&world);
}

#[test]
fn the_binary_that_holds_all_modules_gives_tokens_too() {
    let world = world();
    world.module("converge").flag(MODULE).args(json!({"name": "prod"})).run().assert_changed();
    assert_gives_a_token(&world);

    let temporary = world.path("tmp/AnsiballZ_eks_kubeconfig");
    copy_to(&world, "converge", &temporary);
    world.program(&temporary).args(json!({"name": "prod"})).run().success();
    fs::remove_file(temporary).unwrap();
    assert_gives_a_token(&world);
}

#[test]
fn a_relative_command_is_made_absolute() {
    let world = world();
    converges(&world, &prod(json!({"command": "./my bin/$(converge): #1"})));
    assert_eq!(stored(&world), world.path("my bin/$(converge): #1"));
}
