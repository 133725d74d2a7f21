//! The binary that a host keeps: sent once, checked before every run, and done without where it must be.

use std::fs::{self, File, FileTimes, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use converge_e2e::{Value, binary, json, merged, network};
use rustix::process::getuid;

use crate::ansible::bastion::{Bastion, python};
use crate::ansible::controller::{Controller, assert_hides, assert_shows, succeed};
use crate::ansible::launcher::has_xz;

on_both_cores!(
    the_binary_is_sent_once_and_a_task_is_then_one_command,
    another_user_has_a_cache_of_their_own,
    an_unprivileged_user_needs_a_writable_home_of_their_own,
    a_job_in_the_background_uses_the_cache,
    a_forced_terminal_gets_no_input,
);

const NOBODY: u32 = 65534;

static CHECKSUM: LazyLock<String> =
    LazyLock::new(|| succeed(Command::new("sha256sum").arg(binary("converge"))));

/// For what happens on the host, which no core changes.
fn bastion() -> Option<Bastion> {
    Bastion::start(Controller::new("ansible-newest")?)
}

fn no_op() -> Value {
    json!({"converge.aws.eks_cluster": {"name": "prod"}})
}

#[track_caller]
fn run(bastion: &Bastion, task: &Value, variables: &Value) -> String {
    let output = succeed(&mut bastion.play(&["bastion"], task, variables));
    assert_shows(&output, "cluster/prod");
    assert_hides(&output, network::SECRET_KEY);
    output
}

/// The name of each binary that was sent, for the cache or as a copy.
fn sent(output: &str) -> Vec<&str> {
    let puts = output.lines().filter(|line| line.contains("> PUT "));
    let names = puts.filter_map(|line| line.rsplit('/').next());
    names.filter(|name| ["converge", "converge.xz"].contains(name)).collect()
}

fn uploads(output: &str) -> usize {
    sent(output).len()
}

/// The one file of a cache, which must be private and hold the binary under its SHA-256.
#[track_caller]
fn cached(cache: &Path) -> PathBuf {
    let files: Vec<_> = cache.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let file = cache.join(&CHECKSUM[..64]);
    assert_eq!(files, std::slice::from_ref(&file));
    for path in [cache, &file] {
        assert_eq!(path.symlink_metadata().unwrap().permissions().mode() & 0o777, 0o700, "{path:?}");
    }
    assert!(fs::read(&file).unwrap() == fs::read(binary("converge")).unwrap(), "another program is cached");
    file
}

fn the_binary_is_sent_once_and_a_task_is_then_one_command(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    let expected = if has_xz() { "converge.xz" } else { "converge" };
    assert_eq!(sent(&run(&bastion, &no_op(), &json!({}))), [expected]);
    cached(&bastion.cache());
    bastion.wait_until_tidy();

    let output = run(&bastion, &no_op(), &json!({}));
    assert_eq!(output.matches("SSH: EXEC").count(), 1, "{output}");
}

fn another_user_has_a_cache_of_their_own(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    let home = bastion.ansible.path("other-home");
    let become_ = bastion.ansible.become_with_home(&home);
    assert_eq!(uploads(&run(&bastion, &no_op(), &become_)), 1);
    cached(&home.join(".cache/converge-ansible"));
    assert!(!bastion.cache().exists());
    assert_eq!(uploads(&run(&bastion, &no_op(), &become_)), 0);
    bastion.wait_until_tidy();

    let output = run(&bastion, &no_op(), &merged(become_, json!({"ansible_pipelining": true})));
    assert_eq!(output.matches("SSH: EXEC").count(), 1, "{output}");
}

/// With the real `su`, which asks only root for no password.
fn an_unprivileged_user_needs_a_writable_home_of_their_own(ansible: Controller) {
    if !getuid().is_root() || !cfg!(target_os = "linux") {
        return;
    }
    let Some(bastion) = Bastion::start(ansible) else { return };
    let home = tempfile::tempdir_in("/tmp").unwrap();
    let become_ = json!({
        "ansible_become": true, "ansible_become_method": "su", "ansible_become_user": "nobody",
        "ansible_become_flags": "-s /bin/sh",
    });
    let task = merged(no_op(), json!({"environment": {"HOME": home.path()}}));
    let cache = home.path().join(".cache/converge-ansible");
    for (owner, mode, is_cached) in [(0, 0o777, false), (NOBODY, 0o555, false), (NOBODY, 0o755, true)] {
        chown(&home, Some(owner), None).unwrap();
        fs::set_permissions(&home, Permissions::from_mode(mode)).unwrap();
        assert_eq!(uploads(&run(&bastion, &task, &become_)), 1);
        assert_eq!(cache.exists(), is_cached, "in a home of user {owner} with mode {mode:o}");
    }
    assert_eq!(cached(&cache).metadata().unwrap().uid(), NOBODY);
}

fn a_job_in_the_background_uses_the_cache(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    let task = merged(no_op(), json!({"async": 120, "poll": 1}));
    for expected in [1, 0] {
        assert_eq!(
            uploads(&run(&bastion, &task, &json!({"ansible_python_interpreter": python()}))),
            expected
        );
    }
    cached(&bastion.cache());
    bastion.wait_until_tidy();
}

/// A terminal would echo the secrets in the input, and never end it.
fn a_forced_terminal_gets_no_input(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    assert_eq!(uploads(&run(&bastion, &no_op(), &json!({"ansible_ssh_extra_args": "-tt"}))), 1);
    cached(&bastion.cache());
}

#[test]
fn parallel_tasks_fill_an_empty_cache() {
    let Some(bastion) = bastion() else { return };
    let output = succeed(&mut bastion.play(&["a", "b", "c", "d"], &no_op(), &json!({})));
    assert_eq!(output.matches("ok=1").count(), 4, "{output}");
    assert_hides(&output, "AnsiballZ_eks_cluster");
    cached(&bastion.cache());
}

#[test]
fn a_host_whose_xz_fails_is_sent_the_plain_binary() {
    let Some(bastion) = bastion() else { return };
    let xz = bastion.ansible.write("bin/xz", "#!/bin/sh\necho half\nexit 1\n");
    fs::set_permissions(xz, Permissions::from_mode(0o700)).unwrap();
    let task = merged(no_op(), json!({"environment": {"PATH": bastion.ansible.path("bin")}}));
    assert_eq!(sent(&run(&bastion, &task, &json!({}))), ["converge.xz", "converge"]);
    cached(&bastion.cache());
    bastion.wait_until_tidy();
}

#[test]
fn a_corrupt_or_foreign_file_is_replaced_and_never_run() {
    let Some(bastion) = bastion() else { return };
    run(&bastion, &no_op(), &json!({}));
    let file = cached(&bastion.cache());
    let (trace, genuine) = (bastion.ansible.path("it-ran"), fs::read(&file).unwrap());
    let put = |contents: &[u8]| {
        fs::write(&file, contents).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o700)).unwrap();
    };
    let another_program = || put(format!("#!/bin/sh\ntouch '{}'\n", trace.display()).as_bytes());
    let cut_short = || put(&genuine[..genuine.len() - 1]);
    // What a link leads to, or what another user owns, could change between the check and the run.
    let link = || symlink(binary("converge"), &file).unwrap();
    let anothers = || {
        put(&genuine);
        chown(&file, Some(NOBODY), None).unwrap();
    };
    let folder = || fs::create_dir(&file).unwrap();
    let mut harms: Vec<&dyn Fn()> = vec![&another_program, &cut_short, &link, &folder];
    if getuid().is_root() {
        harms.push(&anothers);
    }
    for (index, harm) in harms.iter().enumerate() {
        fs::remove_file(&file).unwrap();
        harm();
        fs::set_permissions(bastion.cache(), Permissions::from_mode(0o777)).unwrap();
        assert_eq!(uploads(&run(&bastion, &no_op(), &json!({}))), 1, "harm {index}");
        cached(&bastion.cache());
        assert!(!trace.exists());
    }
}

#[test]
fn without_a_private_folder_each_task_gets_a_copy() {
    let Some(bastion) = bastion() else { return };
    let assert_copied = || {
        let output = run(&bastion, &no_op(), &json!({}));
        assert_shows(&output, "AnsiballZ_eks_cluster");
        assert_eq!(uploads(&output), 1);
    };
    // Stands in for a read-only home, which would not stop a test that root runs.
    let parent = bastion.sshd.home().join(".cache");
    fs::write(&parent, "").unwrap();
    assert_copied();

    let elsewhere = bastion.ansible.path("elsewhere");
    fs::remove_file(&parent).unwrap();
    for folder in [&parent, &elsewhere] {
        fs::create_dir(folder).unwrap();
    }
    symlink(&elsewhere, bastion.cache()).unwrap();
    assert_copied();
    assert_eq!(elsewhere.read_dir().unwrap().count(), 0);

    if getuid().is_root() {
        fs::remove_file(bastion.cache()).unwrap();
        chown(&parent, Some(NOBODY), None).unwrap();
        assert_copied();
        assert!(!bastion.cache().exists());
    }
    bastion.wait_until_tidy();
}

#[test]
fn a_new_version_clears_away_those_that_went_unused_for_a_month() {
    let Some(bastion) = bastion() else { return };
    fs::create_dir_all(bastion.cache()).unwrap();
    let [old, recent] = [40, 20].map(|days| {
        let path = bastion.cache().join(format!("last-used-{days}-days-ago"));
        let used = SystemTime::now() - Duration::from_secs(days * 86_400);
        File::create(&path).unwrap().set_times(FileTimes::new().set_accessed(used)).unwrap();
        path
    });
    run(&bastion, &no_op(), &json!({}));
    assert_eq!((old.exists(), recent.exists()), (false, true));
}
