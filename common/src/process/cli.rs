//! A module as a process: flags, input, signals, panics, and exactly one JSON object at the end.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use tokio::signal::unix::{SignalKind, signal};

use super::flags::{Flags, Request};
use super::stdio;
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
    let (journals, mut flags) = (Journals::default(), Flags::default());
    journals.own.with(|entries| entries.title = M::NAME.to_owned());
    let outcome = match flags.read(arguments) {
        Ok(Request::Help) => return print(&help::render(&input::schema::<M::Params>(M::SIGNATURE)), 0),
        Ok(Request::Version) => return print(&format!("{} {}\n", M::NAME, env!("CARGO_PKG_VERSION")), 0),
        Ok(Request::Schema) => return print(&format!("{:#}\n", input::schema::<M::Params>(M::SIGNATURE)), 0),
        Ok(Request::ResultSchema) => return print(&format!("{:#}\n", result::schema::<M>()), 0),
        Ok(Request::IamPolicy { read_only }) => {
            return print(&format!("{:#}\n", permissions::policy(M::PERMISSIONS, read_only)), 0);
        }
        Ok(Request::Run) => {
            journals.own.warn(progress::init());
            guarded(converge::<M>(&mut flags, &journals)).map_err(|error| match error.kind {
                Kind::Interrupted => after_last_wait(error, &journals),
                _ => error,
            })
        }
        Err(error) => Err(Error::invalid(format!("{error}; see --help"))),
    };
    finish(&journals, outcome, &flags)
}

/// Prints the result of a call that failed before any module could run.
pub fn refuse(subject: &str, error: Error) -> ExitCode {
    let journals = Journals::default();
    journals.own.with(|entries| entries.title = subject.to_owned());
    finish(&journals, Err(error), &Flags::default())
}

fn finish(journals: &Journals, outcome: Result<Report>, flags: &Flags) -> ExitCode {
    progress::clear();
    let ending = Ending::new(journals, outcome, flags.check);
    let mut status = ending.exit_status();
    if flags.detailed_exitcode && status == 0 && (ending.has_changed() || !ending.has_converged()) {
        status = NOT_A_NO_OP;
    }
    let is_watched = io::stdout().is_terminal() && !progress::is_unattended();
    if flags.text {
        let has_colour = is_watched && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        return print(&ending.text(has_colour, true), status);
    }
    let result = result::render(ending, flags.diff || flags.prepared_diff, flags.prepared_diff);
    print(&if is_watched { format!("{result:#}\n") } else { format!("{result}\n") }, status)
}

/// Runs a subcommand whose output is not a module's result: its text goes to standard output, and
/// a failure to standard error.
pub fn run_plain(name: &str, work: impl Future<Output = Result<String>>) -> ExitCode {
    match guarded(work) {
        Ok(output) => print(&output, 0),
        Err(error) => {
            let _ = writeln!(io::stderr(), "{name}: {}", printable(&error.to_string()));
            ExitCode::from(result::exit_status(&error))
        }
    }
}

async fn converge<M: Module>(flags: &mut Flags, journals: &Journals) -> Result<Report> {
    let file = flags.file.take();
    // On another thread, so that a signal still ends a run whose input never arrives.
    let input = tokio::task::spawn_blocking(|| read_input(file)).await;
    let input = input.map_err(|error| Error::internal(error.to_string()))??;
    // Over SSH, Ansible gives a module one terminal for both streams and reads the result from it.
    if String::from_utf8_lossy(&input).contains(r#""_ansible_module_name""#) {
        progress::set_unattended();
    }
    let given = input::parse::<M::Params>(&input, M::SIGNATURE)?;
    flags.check |= given.check;
    flags.prepared_diff = given.diff;
    journals.own.warn(given.warnings);

    let shared = Shared { check: flags.check, settings: given.aws, connection: Default::default(), journals };
    let run = Run::new(&shared, given.common);
    let work = Box::pin(M::run(given.params, &run));
    let Some(limit) = run.common().total_timeout else { return work.await };
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        let ran_out = Error::new(Kind::Timeout, format!("`total_timeout` ({} s) ran out", limit.as_secs()));
        Err(after_last_wait(ran_out, journals))
    })
}

/// Adds what the run was doing to the error that cut it short.
fn after_last_wait(cut: Error, journals: &Journals) -> Error {
    match retry::take_last_retried().or_else(|| journals.last_wait()) {
        Some(doing) => doing.within(&cut.cause).with_kind(cut.kind),
        None => cut,
    }
}

fn read_input(file: Option<OsString>) -> Result<Vec<u8>> {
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

/// Runs `work` to its end, turning a signal or a panic into an error.
fn guarded<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    static PANIC: Mutex<String> = Mutex::new(String::new());
    let last_panic = || PANIC.lock().unwrap_or_else(PoisonError::into_inner);
    panic::set_hook(Box::new(move |info| *last_panic() = info.to_string().replace('\n', " ")));

    let broken = |error: io::Error| Error::internal(format!("the runtime could not start: {error}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(broken)?;
    let interruptible = async {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(broken)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(broken)?;
        let name = tokio::select! {
            outcome = Box::pin(work) => return outcome,
            _ = interrupt.recv() => "SIGINT",
            _ = terminate.recv() => "SIGTERM",
        };
        Err(Error::new(Kind::Interrupted, format!("the run was interrupted by {name}")))
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| runtime.block_on(interruptible)));
    // Dropping the runtime would wait for a thread that still reads input or looks up a name.
    runtime.shutdown_background();
    outcome.unwrap_or_else(|_| Err(Error::internal(format!("this is a bug in Converge: {}", last_panic()))))
}

fn print(text: &str, status: u8) -> ExitCode {
    match stdio::print(text) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            ExitCode::from(if status == NOT_A_NO_OP { 1 } else { status.max(1) })
        }
        _ => ExitCode::from(status),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let outcome: Result<()> = guarded(async { panic!("out of bounds") });
        drop(panic::take_hook());
        let ending = Ending::new(&Journals::default(), Err(outcome.unwrap_err()), false);
        let (status, result) = (ending.exit_status(), result::render(ending, false, false));
        assert_eq!((status, &result["error"]["kind"]), (1, &"internal".into()));
        assert!(result["msg"].as_str().unwrap().contains("out of bounds"));
    }
}
