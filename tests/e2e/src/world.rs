//! One test's surroundings, and the scenarios that every module must pass.

use std::borrow::Borrow;
use std::ffi::{OsStr, OsString};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use converge_sim::{Config, Op, Sim};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Outcome, Run, binary, programs};

/// `base` with the top-level members of `extra` added or replaced: one task's arguments, edited.
pub fn merged(base: impl Borrow<Value>, extra: impl Borrow<Value>) -> Value {
    let mut args = base.borrow().clone();
    for (name, value) in extra.borrow().as_object().into_iter().flatten() {
        args[name] = value.clone();
    }
    args
}

/// A simulator of its own, a temporary home and lock folder, and an environment that reaches nothing else.
///
/// It dereferences to its [`Sim`], so seeding, faults and the call log are all methods of the world.
/// Wherever a method takes `args`, a `Value` or a reference to one will do.
pub struct World {
    pub sim: Sim,
    folder: TempDir,
    env: Vec<(String, OsString)>,
}

impl Default for World {
    fn default() -> Self {
        World::new()
    }
}

impl Deref for World {
    type Target = Sim;

    fn deref(&self) -> &Sim {
        &self.sim
    }
}

impl Drop for World {
    /// Fails the test if a playbook, a script or a killed module made a call that the simulator does not know.
    fn drop(&mut self) {
        let unknown = self.sim.unknown_calls();
        assert!(unknown.is_empty() || thread::panicking(), "the simulator does not know {unknown:?}");
    }
}

impl World {
    /// An empty account in which every operation takes less than a tenth of a second.
    pub fn new() -> Self {
        World::with(Config::fast())
    }

    /// With another configuration. Under `tls`, the CA is at `path("ca.pem")`, and nothing trusts it unasked.
    pub fn with(config: Config) -> Self {
        let sim = Sim::start(config).expect("the simulator starts");
        // Long enough for two writes that are sent together to meet.
        sim.set_duration(Op::BucketWrite, Duration::from_millis(2));
        let mut world = World { sim, folder: TempDir::new().expect("a temporary folder"), env: vec![] };
        for (name, value) in world.sim.env() {
            world.set_env(name, value);
        }
        for (name, folder) in [("HOME", world.home()), ("TMPDIR", world.path("tmp"))] {
            fs::create_dir(&folder).expect("the temporary folder is writable");
            world.set_env(name, folder);
        }
        world.set_env("CONVERGE_LOCK_DIR", world.lock_dir());
        world.set_env("PYTHONPATH", programs::python_path());
        // LLVM_PROFILE_FILE lets a coverage run see the modules.
        for name in ["PATH", "LLVM_PROFILE_FILE"] {
            if let Some(value) = env::var_os(name) {
                world.set_env(name, value);
            }
        }
        if let Some(ca) = world.ca_pem() {
            world.write("ca.pem", ca);
        }
        world
    }

    /// The same world, seeding and running in another region. `us-gov-west-1` is GovCloud.
    pub fn moved_to(mut self, region: &str) -> Self {
        self.sim = self.sim.in_region(region);
        self.set_env("AWS_REGION", region);
        self
    }

    /// A path in the world's temporary folder, which is also where its programs run.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    /// `CONVERGE_LOCK_DIR`. It does not exist until a module makes it.
    pub fn lock_dir(&self) -> PathBuf {
        self.path("locks")
    }

    /// Writes a file under [`World::path`], making its folders, and returns where.
    pub fn write(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().expect("a file has a folder"))
            .expect("the temporary folder is writable");
        fs::write(&path, contents).expect("the temporary folder is writable");
        path
    }

    /// Sets a variable for every later run.
    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.push((name.into(), value.as_ref().into()));
    }

    /// Any program, with the world's environment and no other.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(self.env.iter().map(|(name, value)| (name, value)))
            .current_dir(self.folder.path());
        command
    }

    /// Sets up a run of a module: `world.module("eks_cluster").args(&args).diff().run()`.
    pub fn module(&self, name: &str) -> Run {
        self.program(binary(name))
    }

    /// [`World::module`] for a program at any path, such as a copy of a module.
    pub fn program(&self, path: impl AsRef<OsStr>) -> Run {
        Run::new(self.sim.clone(), self.command(path))
    }

    /// Runs a module once, for real, whatever comes of it.
    #[track_caller]
    pub fn run(&self, module: &str, args: impl Borrow<Value>) -> Outcome {
        self.module(module).args(args).run()
    }

    /// Runs a module in check mode, asserting only that it attempts no write and changes nothing.
    #[track_caller]
    pub fn check(&self, module: &str, args: impl Borrow<Value>) -> Outcome {
        self.run_untouched(self.module(module).args(args).check())
    }

    /// The whole scenario: check mode plans a change, the real run makes it, and a second run writes nothing.
    /// Returns the real run.
    #[track_caller]
    pub fn converges(&self, module: &str, args: impl Borrow<Value>) -> Outcome {
        self.plan_apply_repeat(module, args.borrow()).1
    }

    /// [`World::converges`], and check mode's actions, the real run's and the writes that took effect are
    /// the same list. A plan to create may list more than it then needs, so this suits existing resources.
    #[track_caller]
    pub fn converges_as_planned(&self, module: &str, args: impl Borrow<Value>) -> Outcome {
        let (plan, real) = self.plan_apply_repeat(module, args.borrow());
        assert_as_planned(&plan, &real);
        real
    }

    #[track_caller]
    fn plan_apply_repeat(&self, module: &str, args: &Value) -> (Outcome, Outcome) {
        let plan = self.check(module, args).assert_changed();
        let real = self.run(module, args).assert_changed();
        self.run(module, args).assert_unchanged();
        (plan, real)
    }

    /// Nothing to do, in check mode and for real: no change and no write. Returns the real run.
    #[track_caller]
    pub fn unchanged(&self, module: &str, args: impl Borrow<Value>) -> Outcome {
        self.check(module, args.borrow()).assert_unchanged();
        self.run_untouched(self.module(module).args(args)).assert_unchanged()
    }

    /// A failure of this `error.kind`, in check mode and for real, with `changed: false`, no write attempted
    /// and AWS left exactly as it was. Returns the real run.
    #[track_caller]
    pub fn refuses(&self, module: &str, args: impl Borrow<Value>, kind: &str) -> Outcome {
        self.check(module, args.borrow()).failure(kind);
        let real = self.run_untouched(self.module(module).args(args)).failure(kind);
        assert!(!real.changed(), "a refusal must not report a change\n{real}");
        real
    }

    #[track_caller]
    fn run_untouched(&self, run: Run) -> Outcome {
        // An operation in flight changes the state by itself.
        let before = self.is_idle().then(|| self.snapshot());
        let outcome = run.run().assert_no_write();
        if let Some(before) = before {
            assert_eq!(self.snapshot(), before, "the state changed\n{outcome}");
        }
        outcome
    }
}

#[track_caller]
pub(crate) fn assert_as_planned(plan: &Outcome, real: &Outcome) {
    let [planned, claimed, made] =
        [plan.operations(), real.operations(), real.writes()].map(|it| real.comparable(it));
    assert_eq!(planned, claimed, "check mode planned other actions\n{plan}\n{real}");
    assert_eq!(claimed, made, "the actions are not the writes that took effect\n{real}");
}
