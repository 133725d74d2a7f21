//! Starting a module, signalling it, and waiting for it.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use converge_sim::Sim;
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};
use serde_json::Value;

use crate::Outcome;

/// Far beyond any test's needs, even on a loaded machine: it only turns a hang into a report.
const HANG_GUARD: Duration = Duration::from_secs(180);

/// A run being set up, from [`World::module`](crate::World::module).
///
/// When it ends, standard output must be exactly one JSON object and standard error empty, unless
/// [`Run::allow_stderr`] or [`Run::raw`] says otherwise. The simulator must know every call that it made.
#[must_use = "nothing runs before `run` or `spawn`"]
pub struct Run {
    sim: Sim,
    command: Command,
    input: Vec<u8>,
    checks: Checks,
}

#[derive(Clone, Copy)]
struct Checks {
    json: bool,
    quiet: bool,
}

impl Run {
    pub(crate) fn new(sim: Sim, command: Command) -> Self {
        Run { sim, command, input: vec![], checks: Checks { json: true, quiet: true } }
    }

    /// The module's arguments, sent on standard input. Takes a `Value` or a reference to one.
    pub fn args(self, args: impl Borrow<Value>) -> Self {
        self.stdin(args.borrow().to_string())
    }

    /// Any bytes on standard input.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = bytes.into();
        self
    }

    /// One more word on the command line: a flag, or the path of an arguments file.
    pub fn flag(mut self, word: impl AsRef<OsStr>) -> Self {
        self.command.arg(word);
        self
    }

    /// Adds `--check`.
    pub fn check(self) -> Self {
        self.flag("--check")
    }

    /// Adds `--diff`.
    pub fn diff(self) -> Self {
        self.flag("--diff")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Takes a variable out. Without `AWS_ENDPOINT_URL`, give the simulator's URL some other way.
    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Lets the run write to standard error, as with `CONVERGE_LOG`.
    pub fn allow_stderr(mut self) -> Self {
        self.checks.quiet = false;
        self
    }

    /// Asserts nothing about either stream, as for `--help`.
    pub fn raw(mut self) -> Self {
        self.checks = Checks { json: false, quiet: false };
        self
    }

    /// Runs to the end.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Starts in the background.
    #[track_caller]
    pub fn spawn(self) -> Running {
        let Run { sim, mut command, input, checks } = self;
        let words: Vec<_> = [command.get_program()]
            .into_iter()
            .chain(command.get_args())
            .map(OsStr::to_string_lossy)
            .collect();
        let description =
            format!("{} <<< {}", words.join(" "), String::from_utf8_lossy(&input[..input.len().min(4000)]));
        let mark = sim.mark();
        let mut child =
            match command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
                Ok(child) => child,
                Err(error) => panic!("cannot start {description}: {error}"),
            };
        let mut stdin = child.stdin.take().expect("standard input is piped");
        // A module may stop reading, as it does past the size limit.
        thread::spawn(move || drop(stdin.write_all(&input)));
        let stdout = Capture::start(child.stdout.take().expect("standard output is piped"));
        let stderr = Capture::start(child.stderr.take().expect("standard error is piped"));
        Running { sim, child, description, mark, stdout, stderr, checks }
    }
}

/// One of a child's streams, read as it comes.
struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    /// Nothing is sent on it. It is disconnected when the stream has ended.
    open: Mutex<Receiver<()>>,
}

impl Capture {
    fn start(mut stream: impl Read + Send + 'static) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = bytes.clone();
        let (reading, open) = mpsc::channel();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(count @ 1..) = stream.read(&mut buffer) {
                sink.lock().expect("no holder panics").extend(&buffer[..count]);
            }
            drop(reading);
        });
        Capture { bytes, open: Mutex::new(open) }
    }

    fn ends_within(&self, limit: Duration) -> bool {
        self.open.lock().expect("no holder panics").recv_timeout(limit) == Err(RecvTimeoutError::Disconnected)
    }

    fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().expect("no holder panics")).into_owned()
    }

    fn all(&self) -> String {
        self.ends_within(HANG_GUARD);
        self.so_far()
    }
}

/// A module running in the background. Dropping this kills it.
pub struct Running {
    sim: Sim,
    child: Child,
    description: String,
    mark: usize,
    stdout: Capture,
    stderr: Capture,
    checks: Checks,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("the child can be waited for").is_none()
    }

    /// Waits this long at most, and says whether the process has ended.
    pub fn ends_within(&mut self, limit: Duration) -> bool {
        let start = Instant::now();
        // Its output ends a moment before it does. Sleeping until then costs far less than polling.
        self.stdout.ends_within(limit);
        while self.is_running() {
            if start.elapsed() >= limit {
                return false;
            }
            thread::sleep(Duration::from_millis(1));
        }
        true
    }

    /// What it has written to standard error so far.
    pub fn stderr(&self) -> String {
        self.stderr.so_far()
    }

    /// Sends a signal, such as `Signal::TERM` or `Signal::INT`, unless the process has ended.
    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(Pid::from_child(&self.child), signal).expect("our own child takes a signal");
        }
    }

    /// Ends it with SIGKILL, asserting nothing about its output.
    pub fn kill(mut self) -> Outcome {
        self.signal(Signal::KILL);
        self.collect()
    }

    /// Waits for the end. Panics, with the calls so far, if it has not come after three minutes.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        if !self.ends_within(HANG_GUARD) {
            panic!("the module hangs\n{}", self.kill());
        }
        let outcome = self.collect();
        assert!(
            !self.checks.json || outcome.result.is_object(),
            "standard output is not one JSON object\n{outcome}"
        );
        // A module may take the simulator's refusal for AWS's and go on, so the test would pass untested.
        let unknown = self.sim.unknown_calls();
        assert!(unknown.is_empty(), "the simulator does not know {unknown:?}\n{outcome}");
        assert!(!self.checks.quiet || outcome.stderr.is_empty(), "standard error is not empty\n{outcome}");
        outcome
    }

    fn collect(&mut self) -> Outcome {
        let status = self.child.wait().expect("the child can be waited for");
        let stdout = self.stdout.all();
        Outcome {
            command: self.description.clone(),
            code: status.code(),
            result: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr: self.stderr.all(),
            calls: self.sim.calls_since(self.mark),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Both fail only for a child that is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
