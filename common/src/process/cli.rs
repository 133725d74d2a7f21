//! A module as a process: flags, input, signals, panics, and exactly one JSON object at the end.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::{Mutex, PoisonError};

use lexopt::prelude::*;
use tokio::signal::unix::{SignalKind, signal};

use super::stdio;
use crate::engine::journal::Journals;
use crate::engine::run::Shared;
use crate::output::result::{self, Mode};
use crate::output::{help, progress};
use crate::secrets::scrub;
use crate::text::quote;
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
    let outcome = match read_flags(arguments, &mut flags) {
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
    let (result, mut status) = result::render(journals, outcome, flags.mode);
    if flags.detailed_exitcode && status == 0 && (result["changed"] == true || result["converged"] == false) {
        status = NOT_A_NO_OP;
    }
    let for_a_person = io::stdout().is_terminal() && !progress::is_unattended();
    print(&if for_a_person { format!("{result:#}\n") } else { format!("{result}\n") }, status)
}

/// Runs a subcommand whose output is not a module's result: its text goes to standard output, and
/// a failure to standard error.
pub fn run_plain(name: &str, work: impl Future<Output = Result<String>>) -> ExitCode {
    match guarded(work) {
        Ok(output) => print(&output, 0),
        Err(error) => {
            let _ = writeln!(io::stderr(), "{name}: {}", scrub(&error.to_string()));
            ExitCode::from(result::exit_status(&error))
        }
    }
}

enum Request {
    Help,
    Version,
    Schema,
    ResultSchema,
    IamPolicy { read_only: bool },
    Run,
}

#[derive(Default)]
struct Flags {
    mode: Mode,
    detailed_exitcode: bool,
    file: Option<OsString>,
}

fn read_flags(arguments: Vec<OsString>, flags: &mut Flags) -> Result<Request, lexopt::Error> {
    let mut parser = lexopt::Parser::from_args(arguments);
    while let Some(argument) = parser.next()? {
        match argument {
            Long("check") => flags.mode.check = true,
            Long("diff") => flags.mode.diff = true,
            Long("detailed-exitcode") => flags.detailed_exitcode = true,
            Long("iam-policy") => {
                return match parser.value().ok() {
                    Some(which) if which != "read" => {
                        Err("--iam-policy takes nothing, or the word read".into())
                    }
                    which => Ok(Request::IamPolicy { read_only: which.is_some() }),
                };
            }
            Long("help") | Short('h') => return Ok(Request::Help),
            Long("version") | Short('V') => return Ok(Request::Version),
            Long("schema") => {
                return match parser.value().ok() {
                    None => Ok(Request::Schema),
                    Some(which) if which == "result" => Ok(Request::ResultSchema),
                    Some(_) => Err("--schema takes nothing, or the word result".into()),
                };
            }
            // Neither is echoed: arguments that were put on the command line may hold a secret.
            Value(file) if flags.file.is_some() || file.to_string_lossy().trim_start().starts_with('{') => {
                return Err("the arguments go on standard input or in one file, as a JSON object".into());
            }
            Value(file) => flags.file = Some(file),
            other => return Err(other.unexpected()),
        }
    }
    Ok(if flags.file.is_none() && io::stdin().is_terminal() { Request::Help } else { Request::Run })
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
    flags.mode.check |= given.check;
    flags.mode.diff |= given.diff;
    journals.own.warn(given.warnings);

    let shared =
        Shared { check: flags.mode.check, settings: given.aws, connection: Default::default(), journals };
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
        let (result, status) =
            result::render(&Journals::default(), Err(outcome.unwrap_err()), Mode::default());
        assert_eq!((status, &result["error"]["kind"]), (1, &"internal".into()));
        assert!(result["msg"].as_str().unwrap().contains("out of bounds"));
    }
}
