//! One file on disk: finding it through links, reading it, and replacing it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use converge_common::{Error, Kind, Result};
use rustix::fs::{Access, AtFlags, CWD, accessat};
use tempfile::NamedTempFile;

use crate::yaml::MOST_BYTES;

const MOST_LINKS: usize = 40;

/// One file's place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// With every symbolic link followed. The file itself need not exist.
    pub real: PathBuf,
    /// As the user names it.
    pub path: PathBuf,
}

pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
        found => found?,
    };
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MOST_BYTES { Err(io::Error::other("it is over 2 MiB")) } else { Ok(Some(bytes)) }
}

/// Like `canonicalize`, for a path whose end, or whose link's target, is still to be made.
pub fn resolve(path: &Path, links: &mut usize) -> io::Result<PathBuf> {
    let missing = match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        outcome => return outcome,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    let folder = resolve(parent, links)?;
    let Ok(target) = fs::read_link(folder.join(name)) else { return Ok(folder.join(name)) };
    *links += 1;
    if *links > MOST_LINKS { Err(missing) } else { resolve(&folder.join(target), links) }
}

/// Fails where [`replace`] would, so that a plan can say so. A rename would replace even a file
/// that its owner has made read-only, which is respected instead.
pub fn check_writable(real: &Path) -> Result<()> {
    let folder = real.ancestors().skip(1).find(|folder| folder.exists());
    for path in [Some(real).filter(|real| real.exists()), folder].into_iter().flatten() {
        accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS)
            .map_err(|errno| failed(path, "written", &errno.into()))?;
    }
    Ok(())
}

/// Whether the file is empty, and has been for less than a second.
pub fn was_just_emptied(real: &Path) -> bool {
    let Ok(found) = fs::metadata(real) else { return false };
    let age = found.modified().map(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()));
    found.len() == 0 && age.is_ok_and(|age| age < Duration::from_secs(1))
}

/// Makes the folders above `file`, for the user alone.
pub fn make_folders(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().ok_or_else(|| io::Error::other("it has no folder"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

/// Gives `real` this content and mode in one step, or leaves it as it was. Its owner stays.
/// Only a mount point, or a file that is another user's, is written in place: no rename can
/// replace the one, or keep the owner of the other.
pub fn replace(real: &Path, mode: u32, mut content: impl Read) -> io::Result<()> {
    let folder = make_folders(real)?;
    let mut draft = tempfile::Builder::new().prefix(".converge-").tempfile_in(folder)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.flush()?;
    if let Ok(old) = fs::metadata(real) {
        // Under sudo the file would become root's. Its group has no access, and matters less.
        let given = fchown(&draft, Some(old.uid()), Some(old.gid()));
        if given.or_else(|_| fchown(&draft, Some(old.uid()), None)).is_err() {
            return overwrite(real, mode, draft);
        }
    }
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    match draft.persist(real) {
        Err(failure) if failure.error.kind() == io::ErrorKind::ResourceBusy => {
            return overwrite(real, mode, failure.file);
        }
        outcome => drop(outcome?),
    }
    // The rename has happened, whether or not this file system can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Copies `draft` over `real`. If that fails halfway, the draft is kept, since it is the only whole copy.
fn overwrite(real: &Path, mode: u32, draft: NamedTempFile) -> io::Result<()> {
    let (mut source, mut file) = (draft.reopen()?, File::options().write(true).open(real)?);
    // Only its owner can change the mode, and a container's user often is not the owner.
    let _ = file.set_permissions(Permissions::from_mode(mode));
    let written = io::copy(&mut source, &mut file).and_then(|length| file.set_len(length));
    let Err(error) = written.and_then(|()| file.sync_all()) else { return Ok(()) };
    let (_, kept) = draft.keep()?;
    Err(io::Error::new(error.kind(), format!("{error}; its whole content is in {}", kept.display())))
}

/// `done` completes "cannot be ...".
pub fn failed(path: &Path, done: &str, error: &io::Error) -> Error {
    let kind = match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => Kind::AccessDenied,
        _ if matches!(done, "found" | "read") => Kind::InvalidInput,
        _ => Kind::ResourceFailed,
    };
    Error::new(kind, format!("{} cannot be {done}: {error}", path.display()))
}
