//! Packages the binaries under test once, and installs the collection from its tarball.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use converge_e2e::{binary, programs, workspace_root};

use crate::ansible::controller::{assert_shows, succeed};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The address that the packages under test name as their repository.
pub const REPOSITORY: &str = "https://example.org/converge";

/// The names of the modules, as the binary that holds them all gives them.
pub fn modules() -> Vec<String> {
    succeed(Command::new(binary("converge")).arg("--list")).lines().map(str::to_owned).collect()
}

fn all_programs() -> Vec<PathBuf> {
    modules().iter().map(String::as_str).chain(["converge", "converge-sim", "xtask"]).map(binary).collect()
}

/// `cargo xtask COMMAND`, on the binaries under test.
pub fn xtask(command: &str) -> Command {
    let mut xtask = Command::new(binary("xtask"));
    xtask.args([command, "--binaries"]).arg(all_programs()[0].parent().unwrap());
    xtask
}

/// The folder that `cargo xtask dist` wrote.
pub fn packages() -> PathBuf {
    made_once("dist", |dir| drop(succeed(xtask("dist").args(["--repository", REPOSITORY, "--out"]).arg(dir))))
}

/// The collection's tarball.
pub fn tarball() -> PathBuf {
    packages().join(format!("converge-aws-{VERSION}.tar.gz"))
}

/// A collections path that this tool's `ansible-galaxy` installed the tarball into.
pub fn installed_by(tool: &str, galaxy: &Path) -> PathBuf {
    let tarball = tarball();
    made_once(tool, |dir| {
        let collection = |action: &str| {
            let mut command = programs::isolated(galaxy, dir);
            command.args(["collection", action, "--offline"]).env("ANSIBLE_COLLECTIONS_PATH", dir);
            command
        };
        succeed(collection("install").arg(tarball));
        // Now, because the first task leaves a Python cache that would count as a change.
        assert_shows(&succeed(collection("verify").arg("converge.aws")), "Successfully verified");
    })
}

/// A cache folder that all controllers share, so that the binary is unpacked once.
pub fn cache_home() -> PathBuf {
    made_once("cache", |_| {})
}

/// A folder that tests share, filled again only when a binary or the collection's source has changed.
fn made_once(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let inputs = all_programs().into_iter().chain([workspace_root().join("ansible")]);
    let stamp = format!("{:?}", inputs.map(|path| last_change(&path)).collect::<Vec<_>>());
    let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packaged").join(name);
    fs::create_dir_all(dir.parent().unwrap()).unwrap();
    let lock = File::create(dir.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !fs::read_to_string(dir.join("stamp")).is_ok_and(|found| found == stamp) {
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir(&dir).unwrap();
        fill(&dir);
        fs::write(dir.join("stamp"), stamp).unwrap();
    }
    dir
}

fn last_change(path: &Path) -> SystemTime {
    let inside = path.read_dir().into_iter().flatten().map(|entry| last_change(&entry.unwrap().path()));
    inside.fold(path.metadata().unwrap().modified().unwrap(), SystemTime::max)
}
