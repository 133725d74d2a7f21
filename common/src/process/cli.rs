//! A module as a process: flags, input, signals, panics, and exactly one JSON object at the end.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::rc::Rc;

use tokio::signal::unix::{SignalKind, signal};

use super::flags::{Flags, Request};
use super::panics::{self, LastWords};
use super::{command, stdio};
use crate::engine::journal::Journals;
use crate::engine::run::Shared;
use crate::output::ending::Ending;
use crate::output::{help, progress, result};
use crate::text::{printable, quote};
use crate::{Error, Kind, Module, Report, Result, Run, input, permissions, retry};

/// The exit status that `--detailed-exitcode` gives a run that changed something or found drift.
const NOT_A_NO_OP: u8 = 3;

/// Defines a module's `run`, which its own program and the one that holds all modules both call.
///
/// Generic and async code is compiled in the crate that finally calls it. Doing that in the module's
/// library compiles it once for both programs, but gives each module a copy of the code that they
/// share. With the feature `whole-program` it is left to the program, which is slower to build and
/// much smaller.
#[macro_export]
macro_rules! entry_point {
    ($module:ty) => {
        $crate::compiled_once! {
            /// Runs the module, given the command line without the program's name.
            pub fn run(arguments: Vec<std::ffi::OsString>) -> std::process::ExitCode {
                $crate::run::<$module>(arguments)
            }
        }
        $crate::compiled_once! {
            /// Runs the module as a part of another's task.
            pub fn as_part<'a>(arguments: serde_json::Value, run: &'a $crate::Run<'a>) -> $crate::Running<'a> {
                Box::pin(run.module::<$module>(arguments))
            }
        }
    };
}

/// Chooses the crate in which a function is compiled. See [`entry_point`].
#[cfg(feature = "whole-program")]
#[macro_export]
macro_rules! compiled_once {
    ($function:item) => {
        #[inline]
        $function
    };
}

/// Chooses the crate in which a function is compiled. See [`entry_point`].
#[cfg(not(feature = "whole-program"))]
#[macro_export]
macro_rules! compiled_once {
    ($function:item) => {
        #[inline(never)]
        $function
    };
}

/// Runs `M` with these command-line arguments, the program's name left out.
pub fn run<M: Module>(arguments: Vec<OsString>) -> ExitCode {
    let call = Call::of(M::NAME);
    let request = call.flags.borrow_mut().read(arguments);
    ExitCode::from(match request {
        Ok(Request::Help) => print(&help::render(&input::schema::<M::Params>(M::SIGNATURE)), 0),
        Ok(Request::Version) => print(&format!("{} {}\n", M::NAME, env!("CARGO_PKG_VERSION")), 0),
        Ok(Request::Schema) => print(&format!("{:#}\n", input::schema::<M::Params>(M::SIGNATURE)), 0),
        Ok(Request::ResultSchema) => print(&format!("{:#}\n", result::schema::<M>()), 0),
        Ok(Request::IamPolicy { read_only }) => {
            print(&format!("{:#}\n", permissions::policy(M::PERMISSIONS, read_only)), 0)
        }
        Ok(Request::Run) => call.carry_out(read_and_converge::<M>(&call)),
        Err(error) => call.finish(Err(Error::invalid(format!("{error}; see --help")))),
    })
}

/// Prints the result of a call that failed before any module could run.
pub fn refuse(subject: &str, error: Error) -> ExitCode {
    Call::of(subject).finish(Err(error)).into()
}

/// What the result is made from, however the run ends.
#[derive(Default)]
pub(super) struct Call {
    pub flags: RefCell<Flags>,
    /// The region of the run's connection, once it has ended.
    region: RefCell<Option<String>>,
    journals: Journals,
}

impl Call {
    pub fn of(subject: &str) -> Rc<Self> {
        let call = Self::default();
        call.journals.own.with(|entries| entries.title = subject.to_owned());
        call.into()
    }

    /// Runs `work` and prints the result. Returns the exit status.
    fn carry_out(self: &Rc<Self>, work: impl Future<Output = Result<Report>>) -> u8 {
        self.finish(self.guard(work))
    }

    /// Runs `work` to its end, or until a signal. A panic prints the result.
    pub fn guard(self: &Rc<Self>, work: impl Future<Output = Result<Report>>) -> Result<Report> {
        self.journals.own.warn(progress::init());
        let call = self.clone();
        let outcome = guarded(work, Box::new(move |bug| call.finish(Err(bug))));
        outcome.map_err(|error| match error.kind {
            Kind::Interrupted => after_last_wait(error, &self.journals),
            _ => error,
        })
    }

    pub fn end(&self, outcome: Result<Report>) -> Ending {
        progress::clear();
        let mut ending = Ending::new(&self.journals, outcome, self.flags.borrow().check);
        ending.region = self.region.take();
        ending
    }

    fn finish(&self, outcome: Result<Report>) -> u8 {
        let (ending, flags) = (self.end(outcome), self.flags.borrow());
        let mut status = ending.exit_status();
        if flags.detailed_exitcode && status == 0 && (ending.has_changed() || !ending.has_converged()) {
            status = NOT_A_NO_OP;
        }
        let is_watched = io::stdout().is_terminal() && !progress::is_unattended();
        if flags.text {
            let has_colour = is_watched && command::has_colour(&io::stdout());
            return print(&ending.text(has_colour, true), status);
        }
        let result = result::render(ending, flags.diff || flags.prepared_diff, flags.prepared_diff);
        let json = if is_watched { format!("{result:#}\n") } else { format!("{result}\n") };
        print(&result::escape_line_ends(json), status)
    }
}

/// Runs a subcommand whose output is not a module's result: its text goes to standard output, and
/// a failure to standard error.
pub fn run_plain(name: &'static str, work: impl Future<Output = Result<String>>) -> ExitCode {
    let fail = move |error: Error| {
        let _ = writeln!(io::stderr(), "{name}: {}", printable(&error.to_string()));
        result::exit_status(&error)
    };
    guarded(work, Box::new(fail)).map_or_else(fail, |output| print(&output, 0)).into()
}

async fn read_and_converge<M: Module>(call: &Call) -> Result<Report> {
    let file = call.flags.borrow_mut().file.take();
    // On another thread, so that a signal still ends a run whose input never arrives.
    let input = tokio::task::spawn_blocking(|| read_input(file)).await;
    let input = input.map_err(|error| Error::internal(error.to_string()))??;
    // Over SSH, Ansible gives a module one terminal for both streams and reads the result from it.
    if String::from_utf8_lossy(&input).contains(r#""_ansible_module_name""#) {
        progress::set_unattended();
    }
    converge::<M>(call, &input, None).await
}

pub(super) async fn converge<M: Module>(
    Call { flags, region, journals }: &Call,
    input: &[u8],
    approved: Option<&Ending>,
) -> Result<Report> {
    let given = input::parse::<M::Params>(input, M::SIGNATURE)?;
    flags.borrow_mut().check |= given.check;
    flags.borrow_mut().prepared_diff = given.diff;
    journals.own.warn(given.warnings);

    let check = flags.borrow().check;
    let shared = Shared { check, settings: given.aws, connection: Default::default(), journals };
    let mut run = Run::new(&shared, given.common);
    if let Some(approved) = approved {
        run = run.limited_to(approved);
    }
    let work = Box::pin(M::run(given.params, &run));
    let outcome = match run.common().total_timeout {
        None => work.await,
        Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
            let ran_out =
                Error::new(Kind::Timeout, format!("`total_timeout` ({} s) ran out", limit.as_secs()));
            Err(after_last_wait(ran_out, journals))
        }),
    };
    region.replace(shared.connection.get().map(|aws| aws.region().to_owned()));
    outcome
}

/// Adds what the run was doing to the error that cut it short.
fn after_last_wait(cut: Error, journals: &Journals) -> Error {
    match retry::take_last_retried().or_else(|| journals.last_wait()) {
        Some(doing) => doing.within(&cut.cause).with_kind(cut.kind),
        None => cut,
    }
}

/// The bytes of a file, or of standard input, up to just past the limit on input.
pub fn read_input(file: Option<OsString>) -> Result<Vec<u8>> {
    let file = file.filter(|file| file != "-");
    let limit = input::LARGEST as u64 + 1;
    let input = match &file {
        Some(path) => File::open(path).and_then(|file| stdio::read_all(file, limit)),
        None => stdio::read_all(io::stdin(), limit),
    };
    input.map_err(|error| {
        let source = file.as_ref().map(|path| format!("the file {}", quote(&path.to_string_lossy())));
        Error::invalid(format!("{} cannot be read: {error}", source.as_deref().unwrap_or("standard input")))
    })
}

/// Runs `work` to its end, turning a signal into an error. A panic ends in an error too, or in `last_words`.
pub(super) fn guarded<T>(work: impl Future<Output = Result<T>>, last_words: LastWords) -> Result<T> {
    let panic_elsewhere = panics::report(last_words);
    let broken = |error: io::Error| Error::internal(format!("the runtime could not start: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(broken)?;
    let interruptible = async {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(broken)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(broken)?;
        let name = tokio::select! {
            outcome = Box::pin(work) => return outcome,
            Ok(bug) = panic_elsewhere => return Err(bug),
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
        };
        Err(Error::new(Kind::Interrupted, format!("the run was interrupted by {name}")))
    };
    let outcome = runtime.block_on(interruptible);
    // Dropping the runtime would wait for a thread that still reads input or looks up a name.
    runtime.shutdown_background();
    outcome
}

/// Writes to standard output, and returns the exit status: `status`, unless the write fails.
pub fn print(text: &str, status: u8) -> u8 {
    match stdio::print(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            if status == NOT_A_NO_OP {
                1
            } else {
                status.max(1)
            }
        }
        _ => status,
    }
}

#[cfg(test)]
mod tests {
    use std::process::{self, Command};
    use std::{env, thread};

    use serde_json::Value;

    use super::*;
    use crate::{Action, Effect};

    const PLACE: &str = "CONVERGE_TEST_PANIC_IN";

    /// Makes a test's binary end as the one that ships would, if a panic got past the hook.
    struct NoUnwinding;

    impl Drop for NoUnwinding {
        fn drop(&mut self) {
            process::abort();
        }
    }

    fn out_of_bounds() -> Result<Report> {
        let _guard = NoUnwinding;
        panic!("out of bounds")
    }

    fn write_and_panic(place: &str) -> u8 {
        let call = Call::of("a test");
        call.carry_out(async {
            call.journals.own.accept("token", &Action::new(Effect::Delete, "DeleteCluster", "delete it"));
            match place {
                "another thread" => tokio::task::spawn_blocking(out_of_bounds).await.unwrap(),
                "the journal" => call.journals.part("part".into(), "part".into()).with(|_| out_of_bounds()),
                _ => out_of_bounds(),
            }
        })
    }

    /// A panic ends the process, so the test runs itself in another.
    #[test]
    fn a_panic_ends_in_a_result_with_the_writes_so_far() {
        if let Ok(place) = env::var(PLACE) {
            process::exit(write_and_panic(&place).into());
        }
        for place in ["the module", "another thread", "the journal"] {
            let mut again = Command::new(env::current_exe().unwrap());
            let output = again
                .args(["--exact", thread::current().name().unwrap()])
                .env(PLACE, place)
                .output()
                .unwrap();
            let stdout = String::from_utf8_lossy(&output.stdout);
            let result: Value = serde_json::from_str(&stdout[stdout.find('{').expect(place)..]).unwrap();
            assert_eq!((output.status.code(), &result["error"]["kind"]), (Some(1), &"internal".into()));
            assert!(result["msg"].as_str().unwrap().contains("out of bounds"), "{result}");
            assert_eq!(result["actions"][0]["operation"], "DeleteCluster", "{result}");
        }
    }
}
