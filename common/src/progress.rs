//! Standard error: a progress line on a terminal, logs when `CONVERGE_LOG` asks, otherwise nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::secrets::scrub;

static ON_TERMINAL: AtomicBool = AtomicBool::new(false);
static UNATTENDED: AtomicBool = AtomicBool::new(false);
static LINE_IS_OPEN: AtomicBool = AtomicBool::new(false);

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
    // Only our own events: the SDK's hold whole requests, with their session tokens.
    let ours = Targets::new().with_target("converge", level);
    let format = tracing_subscriber::fmt::layer().with_target(false).with_writer(|| Scrubbed);
    let _ = tracing_subscriber::registry().with(format).with(ours).try_init();
    None
}

struct Scrubbed;

impl Write for Scrubbed {
    fn write(&mut self, event: &[u8]) -> std::io::Result<usize> {
        let _ = stderr().write_all(scrub(&String::from_utf8_lossy(event)).as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// A line that stays, such as a write that was made.
pub(crate) fn note(text: &str) {
    tracing::info!("{text}");
    draw(text, "\n");
}

/// The line that each poll rewrites.
pub(crate) fn waiting(what: &str, status: &str, elapsed: Duration) {
    let seconds = elapsed.as_secs();
    let text = format!("[{}:{:02}] waiting for {what}: {status}", seconds / 60, seconds % 60);
    if is_news(what, status, elapsed) {
        tracing::info!("{text}");
    } else {
        tracing::debug!("{text}");
    }
    draw(&text, "");
}

/// Whether a wait's status has changed since it was last logged, or that was a while ago. The pause
/// leaves room for a slow poll, so that a line appears at least once a minute.
fn is_news(what: &str, status: &str, elapsed: Duration) -> bool {
    const LONGEST_SILENCE: Duration = Duration::from_secs(30);
    thread_local! {
        static LOGGED: RefCell<BTreeMap<String, (String, Duration)>> = const { RefCell::new(BTreeMap::new()) };
    }
    LOGGED.with_borrow_mut(|logged| {
        let is_known = |(last, at): &(String, Duration)| {
            last == status && (*at..*at + LONGEST_SILENCE).contains(&elapsed)
        };
        let news = !logged.get(what).is_some_and(is_known);
        if news {
            logged.insert(what.to_owned(), (status.to_owned(), elapsed));
        }
        news
    })
}

pub(crate) fn clear() {
    if LINE_IS_OPEN.load(Relaxed) {
        draw("", "");
    }
}

fn draw(text: &str, end: &str) {
    if !ON_TERMINAL.load(Relaxed) || is_unattended() {
        return;
    }
    LINE_IS_OPEN.store(end.is_empty(), Relaxed);
    // A line that wraps cannot be rewritten.
    let columns = rustix::termios::tcgetwinsize(stderr()).map_or(0, |size| usize::from(size.ws_col));
    let room = if end.is_empty() && columns > 0 { columns - 1 } else { usize::MAX };
    let text: String = scrub(text).chars().filter(|c| !c.is_control()).take(room).collect();
    let _ = stderr().write_all(format!("\r\x1b[2K{text}{end}").as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_logs_each_change_of_status_and_a_line_every_half_minute() {
        let status = |second| if second < 40 { "PENDING" } else { "CREATING" };
        let polls = (0..=100).step_by(5);
        let logged: Vec<u64> =
            polls.filter(|at| is_news("it", status(*at), Duration::from_secs(*at))).collect();
        assert_eq!(logged, [0, 30, 40, 70, 100]);
    }
}
