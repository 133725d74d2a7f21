//! The collection's compressed binary on the controller: unpacked once, and never run if it is damaged.
//!
//! A small script stands in for the binary, since unpacking the real one takes seconds.

use std::fs::{self, File, FileTimes, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use converge_e2e::{Value, World, json, workspace_root};
use rustix::process::getuid;

use crate::ansible::controller::{
    Controller, assert_hides, assert_shows, copy_folder, fail, json_from, platform_folder, succeed,
};

on_both_cores!(without_a_cache_a_playbook_unpacks_once, a_damaged_collection_fails_with_a_sentence);

/// Answers with its own path.
const PROGRAM: &str = "#!/bin/sh\necho \"{\\\"path\\\": \\\"$0\\\"}\"\n";

/// Makes [`PROGRAM`], padded to more than a disk block, the binary of a platform's folder.
fn pack(folder: &Path) {
    let script = "import hashlib, lzma, sys; program = sys.argv[1].encode() + b'#' * 4096
open('converge.xz', 'wb').write(lzma.compress(program))
open('sha256', 'w').write(hashlib.sha256(program).hexdigest())";
    succeed(Command::new("python3").args(["-c", script, PROGRAM]).current_dir(folder));
}

/// As much of a collection as a kubeconfig's command needs.
struct Packed {
    world: World,
    folder: PathBuf,
}

impl Packed {
    fn new() -> Self {
        let world = World::new();
        let (source, folder) = (workspace_root().join("ansible"), platform_folder(&world.path("collection")));
        copy_folder(&source.join("plugins/plugin_utils"), &world.path("collection/plugins/plugin_utils"));
        copy_folder(&source.join("in-collection.sh"), &folder.join("converge"));
        pack(&folder);
        Self { world, folder }
    }

    fn command(&self) -> Command {
        let mut command = self.world.command("/bin/sh");
        command.arg(self.folder.join("converge"));
        command
    }

    /// Where the binary ran from.
    fn run(&self) -> PathBuf {
        path_in(&json_from(&mut self.command()))
    }

    fn cache(&self) -> PathBuf {
        self.world.home().join(".cache/converge-ansible")
    }

    fn cached(&self) -> Vec<PathBuf> {
        self.cache().read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

fn path_in(answer: &Value) -> PathBuf {
    answer["path"].as_str().unwrap().into()
}

#[test]
fn parallel_runs_fill_the_cache_and_later_ones_unpack_nothing() {
    let packed = Packed::new();
    let runs: Vec<_> = (0..4).map(|_| packed.command().stdout(Stdio::piped()).spawn().unwrap()).collect();
    let answers = runs.into_iter().map(|run| run.wait_with_output().unwrap().stdout);
    let paths: Vec<_> = answers.map(|answer| path_in(&serde_json::from_slice(&answer).unwrap())).collect();
    assert_eq!(paths, [&packed.cached()[..]; 4].concat());
    for path in [&packed.cache(), &paths[0]] {
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o700, "{path:?}");
    }

    fs::remove_file(packed.folder.join("converge.xz")).unwrap();
    assert_eq!(packed.run(), paths[0]);
    // A sound file with another time, as launch.sh leaves one.
    File::open(&paths[0]).unwrap().set_modified(SystemTime::now()).unwrap();
    assert_eq!(packed.run(), paths[0]);
}

#[test]
fn a_damaged_or_foreign_file_is_replaced_and_never_run() {
    let packed = Packed::new();
    let file = packed.run();
    let elsewhere = packed.world.path("elsewhere");
    let same_size = || fs::write(&file, fs::read_to_string(&file).unwrap().replace("path", "harm")).unwrap();
    let cut_short = || fs::write(&file, "#!/bin/sh\n").unwrap();
    let no_run_bit = || fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    let link = || fs::rename(&file, &elsewhere).and_then(|()| symlink(&elsewhere, &file)).unwrap();
    let folder = || fs::remove_file(&file).and_then(|()| fs::create_dir(&file)).unwrap();
    let anothers = || chown(&file, Some(65534), None).unwrap();
    let mut harms: Vec<&dyn Fn()> = vec![&same_size, &cut_short, &no_run_bit, &link, &folder];
    if getuid().is_root() {
        harms.push(&anothers);
    }
    for (index, harm) in harms.iter().enumerate() {
        harm();
        assert_eq!(packed.run(), file, "harm {index}");
        let found = file.symlink_metadata().unwrap();
        assert!(found.is_file() && found.uid() == getuid().as_raw(), "harm {index}");
    }
}

#[test]
fn a_write_that_is_cut_short_leaves_no_binary() {
    let packed = Packed::new();
    let mut on_a_full_disk = packed.world.command("/bin/sh");
    on_a_full_disk.args(["-c", r#"ulimit -f 1; exec /bin/sh "$0""#]).arg(packed.folder.join("converge"));
    assert_shows(&fail(&mut on_a_full_disk), "converge.aws cannot unpack its binary");
    assert!(packed.cached().is_empty());

    // What a kill leaves is never taken for the binary, and goes with the old versions.
    let left = packed.world.write("home/.cache/converge-ansible/new.killed", "#!/bin/sh\n");
    let long_ago = FileTimes::new().set_accessed(SystemTime::now() - Duration::from_secs(40 * 86_400));
    File::open(left).unwrap().set_times(long_ago).unwrap();
    let recent = packed.world.write("home/.cache/converge-ansible/another-version", "");
    let file = packed.run();
    assert_eq!((packed.cached().len(), file.exists(), recent.exists()), (2, true, true));
}

#[test]
fn without_a_private_cache_nothing_is_kept() {
    let packed = Packed::new();
    let assert_not_kept = |command: &mut Command| assert!(!path_in(&json_from(command)).exists());
    assert_not_kept(packed.command().env_remove("HOME"));
    assert_not_kept(packed.command().env("HOME", packed.world.write("a-file", "")));

    let parent = packed.world.home().join(".cache");
    fs::create_dir(&parent).unwrap();
    symlink(packed.world.home(), packed.cache()).unwrap();
    assert_not_kept(&mut packed.command());
    if getuid().is_root() {
        fs::remove_file(packed.cache()).unwrap();
        chown(&parent, Some(65534), None).unwrap();
        assert_not_kept(&mut packed.command());
    }
}

/// Gives the controller a collection of its own with [`PROGRAM`] in it, and returns the platform's folder.
fn with_small_binary(ansible: &mut Controller) -> PathBuf {
    let folder = platform_folder(&ansible.use_own_collection());
    pack(&folder);
    folder
}

fn without_a_cache_a_playbook_unpacks_once(mut ansible: Controller) {
    let packed = with_small_binary(&mut ansible).join("converge.xz");
    let cache_home = ansible.path("cache");
    ansible.world.set_env("XDG_CACHE_HOME", &cache_home);
    let task = json!({"converge.aws.eks_cluster": {}, "register": "ran"});
    let remove = json!({"debug": {"msg": format!("{{{{ lookup('pipe', 'rm {}') }}}}", packed.display())}});
    let tasks = json!([task, remove, task, {"debug": {"msg": "ran from {{ ran.path }} again"}}]);
    let ran_from = |variables: Value| {
        pack(packed.parent().unwrap());
        let output = succeed(&mut ansible.local_play(&tasks, &variables));
        PathBuf::from(output.split_once("ran from ").unwrap().1.split_once(" again").unwrap().0)
    };

    assert!(!ran_from(json!({"converge_cache_binary": false})).exists() && !cache_home.exists());
    // Stands in for a read-only home, which would not stop a test that root runs.
    fs::write(&cache_home, "").unwrap();
    assert!(!ran_from(json!({})).exists());
}

fn a_damaged_collection_fails_with_a_sentence(mut ansible: Controller) {
    let folder = with_small_binary(&mut ansible);
    fs::write(folder.join("sha256"), "0".repeat(64)).unwrap();
    let output = fail(&mut ansible.local_play(&json!([{"converge.aws.eks_cluster": {}}]), &json!({})));
    assert_shows(&output, "converge.xz is damaged: install the collection converge.aws again.");
    assert_hides(&output, "Traceback");
}
