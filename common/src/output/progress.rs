//! Standard error: a progress line on a terminal, logs when `CONVERGE_LOG` asks, otherwise nothing.
//!
//! Ansible shows neither while a task runs, so the collection's action plugin names a pipe in
//! `CONVERGE_PROGRESS_PIPE`, and reads from it the progress that `info` logs.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stderr};
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use log::LevelFilter;
use rustix::fs::{FileType, Mode, OFlags};

use crate::Error;
use crate::engine::scope::current_part;
use crate::text::printable;

static ON_TERMINAL: AtomicBool = AtomicBool::new(false);
static UNATTENDED: AtomicBool = AtomicBool::new(false);
static LINE_IS_OPEN: AtomicBool = AtomicBool::new(false);

/// What a part of a run is doing.
pub enum PartEvent<'a> {
    Started,
    Wrote(&'a str),
    Waiting { what: &'a str, status: &'a str },
    Done,
    Failed(&'a Error),
}

type Listener = Box<dyn Fn(&str, PartEvent<'_>)>;

thread_local! {
    static LISTENER: RefCell<Option<Listener>> = const { RefCell::new(None) };
    /// For each wait, the status that was last reported, and when.
    static REPORTED: RefCell<BTreeMap<String, (String, Instant)>> = const { RefCell::new(BTreeMap::new()) };
}

/// Hands the events of parts that have work to `listener`, each with the part's name. It then draws
/// the progress, and nothing here does.
pub fn listen_to_parts(listener: Listener) {
    LISTENER.set(Some(listener));
}

fn tell(part: Option<&str>, event: PartEvent<'_>) {
    LISTENER.with_borrow(|listener| {
        if let (Some(listener), Some(part)) = (listener, part) {
            listener(part, event);
        }
    });
}

/// No person is watching, even if the streams are a terminal.
pub(crate) fn set_unattended() {
    UNATTENDED.store(true, Relaxed);
}

pub(crate) fn is_unattended() -> bool {
    UNATTENDED.load(Relaxed)
}

/// Chooses between logs and progress. Returns a warning if `CONVERGE_LOG` is not a level.
pub(crate) fn init() -> Option<String> {
    let setting = std::env::var("CONVERGE_LOG").unwrap_or_default();
    let level = setting.trim().parse::<LevelFilter>().ok().filter(|_| !setting.trim().is_empty());
    let Some(level) = level else {
        ON_TERMINAL.store(stderr().is_terminal(), Relaxed);
        return (!setting.trim().is_empty()).then(|| {
            "CONVERGE_LOG is ignored: it must be off, error, warn, info, debug or trace".to_owned()
        });
    };
    super::logger::init(level);
    None
}

/// A line that stays, such as a write that was made.
pub(crate) fn note(text: &str) {
    // A wait that follows is a new one, even if it reads like the last.
    REPORTED.with_borrow_mut(BTreeMap::clear);
    tell(current_part().as_deref(), PartEvent::Wrote(text));
    let text = &of_part(text);
    report(text);
    draw(text, "\n");
}

pub(crate) fn part_started(part: &str) {
    tell(Some(part), PartEvent::Started);
}

/// A part that had work to do has ended.
pub(crate) fn part_ended(part: &str, failure: Option<&Error>) {
    tell(Some(part), failure.map_or(PartEvent::Done, PartEvent::Failed));
    let text = format!("{part}: {}", if failure.is_some() { "failed" } else { "done" });
    report(&text);
    draw(&text, "\n");
}

fn of_part(text: &str) -> String {
    current_part().map_or_else(|| text.to_owned(), |part| format!("{part}: {text}"))
}

/// The line that each poll rewrites.
pub(crate) fn waiting(what: &str, status: &str, elapsed: Duration) {
    tell(current_part().as_deref(), PartEvent::Waiting { what, status });
    let seconds = elapsed.as_secs();
    let text = of_part(&format!("[{}:{:02}] waiting for {what}: {status}", seconds / 60, seconds % 60));
    if is_news(&of_part(what), status, Instant::now()) {
        report(&text);
    } else {
        log::debug!("{text}");
    }
    draw(&text, "");
}

/// Whether a wait's status has changed since it was last reported, or that was a while ago. The pause
/// leaves room for a request that times out, so that a line appears at least once a minute.
fn is_news(what: &str, status: &str, now: Instant) -> bool {
    const LONGEST_SILENCE: Duration = Duration::from_secs(30);
    REPORTED.with_borrow_mut(|reported| {
        let is_known = |(last, at): &(String, Instant)| last == status && now < *at + LONGEST_SILENCE;
        let news = !reported.get(what).is_some_and(is_known);
        if news {
            reported.insert(what.to_owned(), (status.to_owned(), now));
        }
        news
    })
}

/// Logs a line, and sends it to the pipe. A full or closed pipe loses the line, and never holds up the run.
fn report(text: &str) {
    static PIPE: OnceLock<Option<OwnedFd>> = OnceLock::new();
    log::info!("{text}");
    if let Some(pipe) = PIPE.get_or_init(open_pipe) {
        let _ = rustix::io::write(pipe, (printable(text) + "\n").as_bytes());
    }
}

fn open_pipe() -> Option<OwnedFd> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let pipe = rustix::fs::open(std::env::var_os("CONVERGE_PROGRESS_PIPE")?, flags, Mode::empty()).ok()?;
    let kind = FileType::from_raw_mode(rustix::fs::fstat(&pipe).ok()?.st_mode);
    (kind == FileType::Fifo).then_some(pipe)
}

pub(crate) fn clear() {
    if LINE_IS_OPEN.load(Relaxed) {
        draw("", "");
    }
}

fn draw(text: &str, end: &str) {
    if !ON_TERMINAL.load(Relaxed) || is_unattended() || LISTENER.with_borrow(Option::is_some) {
        return;
    }
    LINE_IS_OPEN.store(end.is_empty(), Relaxed);
    // A line that wraps cannot be rewritten.
    let columns = rustix::termios::tcgetwinsize(stderr()).map_or(0, |size| usize::from(size.ws_col));
    let room = if end.is_empty() && columns > 0 { columns - 1 } else { usize::MAX };
    let text: String = printable(text).chars().take(room).collect();
    let _ = stderr().write_all(format!("\r\x1b[2K{text}{end}").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_logs_each_change_of_status_and_a_line_every_half_minute() {
        let status = |second| if second < 40 { "PENDING" } else { "CREATING" };
        let (started, polls) = (Instant::now(), (0..=100).step_by(5));
        let logged: Vec<u64> =
            polls.filter(|at| is_news("it", status(*at), started + Duration::from_secs(*at))).collect();
        assert_eq!(logged, [0, 30, 40, 70, 100]);
    }
}
