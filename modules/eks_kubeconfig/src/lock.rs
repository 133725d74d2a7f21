//! The lock on a kubeconfig, which is kubectl's own: the file `NAME.lock` beside it.
//!
//! kubectl's lock file is empty. Ours holds a mark and an OS lock, which dies with its holder, so
//! one that a killed run left behind is known for what it is and cleared away.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use converge_common::{Error, Result, Retry};

use crate::disk::{Place, failed, make_folders};

const MARK: &str = "held by eks_kubeconfig\n";
/// kubectl holds its lock for milliseconds.
const STALE_AFTER: Duration = Duration::from_secs(30);

/// A lock that is held until this is dropped.
pub struct Lock {
    path: PathBuf,
    file: File,
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Locks a file, without waiting: an error's [`Retry`] says whether to try again.
pub fn acquire(place: &Place) -> Result<Vec<Lock>> {
    let beside_real = lock_path(&place.real);
    let broken = |error| failed(&beside_real, "created", &error);
    make_folders(&place.real).map_err(broken)?;
    let mut locks = vec![try_lock(&beside_real).map_err(broken)?.ok_or_else(|| busy(&beside_real))?];
    // kubectl locks the name that it was given. Where that is a link in a folder that cannot be
    // written, kubectl cannot either.
    let beside_link = lock_path(&place.path);
    if !is_same_file(&beside_link, &locks[0].file)
        && let Ok(lock) = try_lock(&beside_link)
    {
        locks.push(lock.ok_or_else(|| busy(&beside_link))?);
    }
    Ok(locks)
}

/// Marks `error` for another try if kubectl may be halfway through writing the file.
pub fn unless_kubectl_writes(place: &Place, error: Error) -> Error {
    let writes = kubectl_lock_age(&lock_path(&place.path)).is_some_and(|age| age < STALE_AFTER);
    if writes { error.with_retry(Retry::Lag) } else { error }
}

fn lock_path(file: &Path) -> PathBuf {
    file.with_added_extension("lock")
}

fn kubectl_lock_age(path: &Path) -> Option<Duration> {
    let found = fs::symlink_metadata(path).ok().filter(|found| found.len() != MARK.len() as u64)?;
    Some(found.modified().ok()?.elapsed().unwrap_or_default())
}

fn busy(path: &Path) -> Error {
    let (shown, age) = (path.display(), kubectl_lock_age(path));
    match age.filter(|age| *age >= STALE_AFTER) {
        Some(age) => Error::refused(format!(
            "{shown} has locked the file for {} s; remove it if no kubectl is running",
            age.as_secs()
        )),
        None => Error::refused(format!("{shown} locks the file")).with_retry(Retry::Conflict),
    }
}

/// `None` means that somebody else holds it.
fn try_lock(path: &Path) -> io::Result<Option<Lock>> {
    clear_abandoned(path);
    // It gets its name last, so that nobody sees it unmarked or unlocked.
    let mut draft =
        tempfile::Builder::new().prefix(".converge-").tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(MARK.as_bytes())?;
    draft.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
    // Without OS locks the name alone still excludes others; only the clearing away is lost.
    if let Err(TryLockError::WouldBlock) = draft.as_file().try_lock() {
        return Ok(None);
    }
    match draft.persist_noclobber(path) {
        Ok(file) => Ok(Some(Lock { path: path.to_owned(), file })),
        Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
        Err(failure) => Err(failure.error),
    }
}

fn clear_abandoned(path: &Path) {
    if !fs::symlink_metadata(path).is_ok_and(|found| found.is_file() && found.len() == MARK.len() as u64) {
        return;
    }
    // NFS grants an exclusive lock only on a file that is open for writing.
    let Ok(mut file) = File::options().read(true).write(true).open(path).or_else(|_| File::open(path)) else {
        return;
    };
    let mut text = String::new();
    // The name may have passed to a new lock since it was opened. It cannot while this one is held.
    if file.read_to_string(&mut text).is_ok()
        && text == MARK
        && file.try_lock().is_ok()
        && is_same_file(path, &file)
    {
        let _ = fs::remove_file(path);
    }
}

fn is_same_file(path: &Path, file: &File) -> bool {
    let identity = |found: io::Result<fs::Metadata>| found.ok().map(|found| (found.dev(), found.ino()));
    identity(fs::symlink_metadata(path)).is_some_and(|named| Some(named) == identity(file.metadata()))
}
