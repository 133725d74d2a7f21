//! An Ansible controller with the collection installed, in a [`World`] of its own.

use std::env::consts;
use std::ffi::OsStr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use converge_e2e::{Value, World, json, programs, workspace_root};

use crate::ansible::dist;

pub struct Controller {
    pub world: World,
    /// Where the collection is installed. Other tests use it too.
    pub collections: PathBuf,
    bin: PathBuf,
}

impl Deref for Controller {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Controller {
    /// With the Ansible of this tool, or `None` if that is not installed.
    pub fn new(tool: &str) -> Option<Self> {
        let galaxy = programs::find(tool, "ansible-galaxy")?;
        let collections = dist::installed_by(tool, &galaxy);
        let mut world = World::new();
        world.set_env("ANSIBLE_COLLECTIONS_PATH", &collections);
        world.set_env("XDG_CACHE_HOME", dist::cache_home());
        // By default Ansible looks for a task's result a thousand times a second, which busies a core.
        let settings = "[defaults]\ninternal_poll_interval = 0.02\n";
        world.set_env("ANSIBLE_CONFIG", world.write("ansible.cfg", settings));
        // These two default to the account's real home, whatever HOME says.
        world.set_env("ANSIBLE_REMOTE_TMP", world.path("remote-tmp"));
        world.set_env("ANSIBLE_ASYNC_DIR", world.path("async"));
        world.set_env("ANSIBLE_LOCALHOST_WARNING", "false");
        world.set_env("ANSIBLE_INVENTORY_UNPARSED_WARNING", "false");
        world.set_env("LC_ALL", "C.UTF-8");
        world.set_env("TZ", "UTC");
        world.set_env("PWD", world.path(""));
        let mut controller = Self { world, collections, bin: galaxy.parent().unwrap().to_owned() };
        controller.put_on_path(&galaxy);
        Some(controller)
    }

    /// Makes `PATH` this program's folder, Ansible's and the system's.
    pub fn put_on_path(&mut self, program: &Path) {
        let folders = [program.parent().unwrap(), &self.bin, Path::new("/usr/bin"), Path::new("/bin")];
        self.world.set_env("PATH", std::env::join_paths(folders).unwrap());
    }

    /// One of Ansible's programs.
    pub fn tool(&self, program: &str) -> Command {
        self.world.command(self.bin.join(program))
    }

    /// `ansible-playbook`, with these variables.
    pub fn playbook(&self, path: impl AsRef<OsStr>, variables: &Value) -> Command {
        let file = self.write("variables.json", variables.to_string());
        let mut command = self.tool("ansible-playbook");
        command.arg(path).arg(format!("--extra-vars=@{}", file.display()));
        command
    }

    /// `ansible-playbook` for a play of these tasks on the controller.
    pub fn local_play(&self, tasks: &Value, variables: &Value) -> Command {
        let play = json!([{"hosts": "localhost", "gather_facts": false, "tasks": tasks}]);
        self.playbook(self.write("play.json", play.to_string()), variables)
    }

    /// Variables that make `become` run a stand-in for sudo, which changes the home and not the user.
    pub fn become_with_home(&self, home: &Path) -> Value {
        std::fs::create_dir_all(home).unwrap();
        // Ansible calls it as `sudo -H -S -n -u USER COMMAND...`.
        let sudo = self.write("sudo.sh", format!("shift 5; HOME='{}' exec \"$@\"\n", home.display()));
        json!({
            "ansible_become": true,
            "ansible_become_user": "root",
            "ansible_become_exe": format!("/bin/sh {}", sudo.display()),
        })
    }

    /// The installed collection's own folder.
    pub fn collection(&self) -> PathBuf {
        self.collections.join("ansible_collections/converge/aws")
    }

    /// Switches to a copy of the collection that the test may edit, and returns its folder.
    pub fn use_own_collection(&mut self) -> PathBuf {
        let shared = self.collection();
        self.collections = self.path("own");
        copy_folder(&shared, &self.collection());
        self.world.set_env("ANSIBLE_COLLECTIONS_PATH", &self.collections);
        self.collection()
    }
}

/// The folder of this machine's binary in a collection.
pub fn platform_folder(collection: &Path) -> PathBuf {
    collection.join(format!("plugins/modules/__{}_{}", consts::OS, consts::ARCH))
}

/// One of the playbooks beside these tests.
pub fn test_playbook(name: &str) -> PathBuf {
    workspace_root().join("tests/e2e/tests/ansible/playbooks").join(name)
}

/// One of the files in `playbooks-examples/`.
pub fn example(name: &str) -> PathBuf {
    workspace_root().join("playbooks-examples").join(name)
}

/// Runs a command that must succeed, and returns its standard output and then its standard error.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    run(command, true)
}

/// [`succeed`] for a command that must fail.
#[track_caller]
pub fn fail(command: &mut Command) -> String {
    run(command, false)
}

/// Runs a command that must succeed, and parses its standard output.
#[track_caller]
pub fn json_from(command: &mut Command) -> Value {
    // Whatever follows the first value is standard error.
    let output = succeed(command);
    serde_json::Deserializer::from_str(&output).into_iter().next().expect("some output").expect("JSON")
}

#[track_caller]
fn run(command: &mut Command, success: bool) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let words: Vec<_> = [command.get_program()].into_iter().chain(command.get_args()).collect();
    assert_eq!(output.status.success(), success, "{words:?} ended with {}:\n{text}", output.status);
    text
}

/// Copies a folder, with its links and modes, and makes the folders above the copy.
pub fn copy_folder(from: &Path, to: &Path) {
    std::fs::create_dir_all(to.parent().unwrap()).unwrap();
    succeed(Command::new("cp").arg("-RP").arg(from).arg(to));
}

/// Runs the command of a kubeconfig's first user, which must give a token, and returns its path.
#[track_caller]
pub fn log_in(world: &World, kubeconfig: &Path) -> PathBuf {
    let kubeconfig: Value = serde_saphyr::from_str(&std::fs::read_to_string(kubeconfig).unwrap()).unwrap();
    let exec = &kubeconfig["users"][0]["user"]["exec"];
    let command = exec["command"].as_str().unwrap();
    let arguments = exec["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    assert_shows(&succeed(world.command(command).args(arguments)), "k8s-aws-v1.");
    command.into()
}

/// How many tasks a playbook's recap counts as changed.
#[track_caller]
pub fn changed_tasks(output: &str) -> usize {
    let recap = output.rsplit_once("PLAY RECAP").expect("a recap").1;
    recap.split_whitespace().filter_map(|word| word.strip_prefix("changed=")?.parse::<usize>().ok()).sum()
}

#[track_caller]
pub fn assert_shows(output: &str, text: &str) {
    assert!(output.contains(text), "{text:?} is missing from:\n{output}");
}

#[track_caller]
pub fn assert_hides(output: &str, text: &str) {
    assert!(!output.contains(text), "{text:?} shows in:\n{output}");
}
