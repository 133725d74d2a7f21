//! A first-come, first-served queue between the processes of one machine.
//!
//! A queue is a folder of numbered tickets. Each run holds an OS lock on its own ticket, which dies
//! with it, and its turn comes when no lower ticket is locked. A ticket's text says what its holder
//! is doing. Waiting in it makes no request to AWS.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::wait;
use crate::Result;
use crate::engine::journal::Journal;

const POLL_PAUSE: Duration = Duration::from_millis(40);
/// Tickets are handed out under a lock that is held for an instant, unless its holder is stopped.
const GATE_LIMIT: Duration = Duration::from_secs(10);

/// The right to go ahead. It ends when this is dropped or the process dies.
pub(super) struct Turn {
    key: String,
    summary: String,
    /// `None` where no lock folder is usable: AWS's refusals then keep the order.
    ticket: Option<Ticket>,
}

impl Turn {
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Tells those behind that the holder is on to another write, as in a replacement or a cascade.
    pub fn begin(&mut self, summary: &str) {
        if let Some(ticket) = self.ticket.as_ref().filter(|_| self.summary != summary) {
            ticket.write(summary);
        }
        summary.clone_into(&mut self.summary);
    }

    /// Tells those behind that the holder's own wait has moved on.
    pub fn announce(&self, status: &str) {
        if let Some(ticket) = &self.ticket {
            ticket.write(&format!("{}, behind {status}", self.summary));
        }
    }
}

/// Joins the queue `key` and waits for its front. It fails only if the queue stands still for `limit`.
pub(super) async fn take_turn(
    key: String,
    summary: &str,
    limit: Duration,
    journal: &Journal,
) -> Result<Turn> {
    let joined = async { Ticket::draw(&folder_for(&key)?, summary).await };
    let ticket = match joined.await {
        Ok(ticket) => {
            wait_for_front(&ticket, limit, journal).await?;
            Some(ticket)
        }
        Err(error) => {
            journal.warn([format!(
                "the lock folder cannot be used ({error}), so this run takes turns by watching AWS"
            )]);
            None
        }
    };
    Ok(Turn { key, summary: summary.to_owned(), ticket })
}

async fn wait_for_front(ticket: &Ticket, limit: Duration, journal: &Journal) -> Result<()> {
    const WHAT: &str = "its turn in line";
    let started = Instant::now();
    let mut clock = started;
    let mut front = None;
    let mut shown = None;
    while let Some((count, head)) = ticket.ahead() {
        // Someone who gives up further back does not move the queue.
        if front.as_ref() != Some(&head) {
            clock = Instant::now();
        }
        let status = format!("{count} ahead, the first to {}", head.1);
        if clock.elapsed() >= limit {
            return Err(wait::timed_out(WHAT, &status, limit));
        }
        let second = Some(started.elapsed().as_secs());
        if std::mem::replace(&mut shown, second) != second {
            wait::show(journal, WHAT, &status, started.elapsed());
        }
        front = Some(head);
        sleep(POLL_PAUSE * u32::try_from(count.min(5)).unwrap_or(1)).await;
    }
    Ok(())
}

struct Ticket {
    folder: PathBuf,
    number: u64,
    file: File,
}

impl Ticket {
    async fn draw(folder: &Path, summary: &str) -> io::Result<Self> {
        let gate = File::options().create(true).append(true).open(folder.join("gate"))?;
        let started = Instant::now();
        while let Err(error) = gate.try_lock() {
            if matches!(error, TryLockError::Error(_)) || started.elapsed() > GATE_LIMIT {
                return Err(error.into());
            }
            sleep(Duration::from_millis(2)).await;
        }
        let number = numbers(folder)?.last().map_or(0, |last| last.saturating_add(1));
        let file = File::create_new(folder.join(number.to_string()))?;
        file.lock()?;
        let ticket = Self { folder: folder.to_owned(), number, file };
        ticket.write(summary);
        Ok(ticket)
    }

    fn write(&self, text: &str) {
        // The text is only for show and for restarting clocks, so a failure is harmless.
        let _ =
            self.file.write_all_at(text.as_bytes(), 0).and_then(|()| self.file.set_len(text.len() as u64));
    }

    /// How many tickets are ahead, and the first one's number and text. Dead ones at the front are
    /// cleared away; new numbers are above this ticket's, so none of those can be in use again.
    fn ahead(&self) -> Option<(usize, (u64, String))> {
        let mut earlier = numbers(&self.folder).ok()?;
        earlier.retain(|number| *number < self.number);
        earlier.iter().enumerate().find_map(|(index, number)| {
            let path = self.folder.join(number.to_string());
            let file = File::open(&path).ok()?;
            if matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)) {
                return Some((
                    earlier.len() - index,
                    (*number, io::read_to_string(&file).unwrap_or_default()),
                ));
            }
            let _ = fs::remove_file(path);
            None
        })
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.folder.join(self.number.to_string()));
    }
}

fn numbers(folder: &Path) -> io::Result<Vec<u64>> {
    let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let mut numbers: Vec<u64> = names.collect();
    numbers.sort_unstable();
    Ok(numbers)
}

fn folder_for(key: &str) -> io::Result<PathBuf> {
    let root = match std::env::var_os("CONVERGE_LOCK_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => private_folder()?,
    };
    let digest = ring::digest::digest(&ring::digest::SHA256, key.as_bytes());
    let folder = root.join(hex::encode(&digest.as_ref()[..16]));
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Not under the home folder, which may be shared between machines, nor `XDG_RUNTIME_DIR`, which a
/// login has and a cron job lacks.
fn private_folder() -> io::Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = std::env::temp_dir().join(format!("converge-{user}"));
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    let found = fs::symlink_metadata(&folder)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
        return Err(io::Error::other(format!("{} is not private to this user", folder.display())));
    }
    Ok(folder)
}
