//! The kubeconfig files on disk: finding them as kubectl does, reading them, and replacing one.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown};
use std::path::{self, Path, PathBuf};

use converge_common::{Error, Kind, Result};
use rustix::fs::{Access, AtFlags, CWD, accessat};

use crate::document::{Document, List};
use crate::lock;
use crate::merge::Config;

const LARGEST: u64 = 64 << 20;
const MOST_LINKS: usize = 40;

/// The files that a run works on: `path`, or those in `KUBECONFIG`, or the one in the home folder.
pub fn choose(path: Option<String>) -> Result<Vec<PathBuf>> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<PathBuf> = match path {
        Some(path) if path.ends_with('/') => {
            return Err(Error::invalid("`path` must name a file, not a folder"));
        }
        Some(path) => vec![path.into()],
        None => std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect(),
    };
    if paths.is_empty() {
        let home =
            std::env::home_dir().ok_or_else(|| Error::invalid("there is no home folder; give `path`"))?;
        paths.push(home.join(".kube/config"));
    }
    paths.iter().map(|path| path::absolute(path).map_err(|error| failed(path, "found", &error))).collect()
}

/// One file's place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// With every symbolic link followed. The file itself need not exist.
    pub real: PathBuf,
    /// As the user names it.
    pub path: PathBuf,
}

/// The files as they were read. The places and the documents are in the same order.
#[derive(Clone, Debug)]
pub struct Files {
    pub places: Vec<Place>,
    pub config: Config,
}

impl Files {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let (mut places, mut documents, mut first_existing) = (Vec::<Place>::new(), Vec::new(), None);
        for path in paths {
            let real = resolve(path, &mut 0).map_err(|error| failed(path, "found", &error))?;
            if places.iter().any(|place| place.real == real) {
                continue;
            }
            let bytes = read(&real).map_err(|error| failed(path, "read", &error))?;
            first_existing = first_existing.or(bytes.as_ref().map(|_| places.len()));
            let place = Place { real, path: path.clone() };
            documents.push(Document::parse(&bytes.unwrap_or_default()).map_err(|why| {
                let error =
                    Error::invalid(format!("the file {} {why}; it was left as it is", path.display()));
                // kubectl writes in place, so a file that it has locked can be half written.
                lock::unless_kubectl_writes(&place, error)
            })?);
            places.push(place);
        }
        let config = Config::new(documents, first_existing.unwrap_or(places.len().saturating_sub(1)));
        Ok(Self { places, config })
    }

    /// The file that has this context, or would get it.
    pub fn home(&self, context: &str) -> &Place {
        &self.places[self.config.home(List::Contexts, context)]
    }
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Ok(found) if !found.is_file() => return Err(io::Error::other("it is not a regular file")),
        found => found?,
    };
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST { Err(io::Error::other("it is over 64 MiB")) } else { Ok(Some(bytes)) }
}

/// Like `canonicalize`, for a path whose end, or whose link's target, is still to be made.
fn resolve(path: &Path, links: &mut usize) -> io::Result<PathBuf> {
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

/// Makes the folders above `file`, for the user alone.
pub fn make_folders(file: &Path) -> io::Result<&Path> {
    let folder = file.parent().ok_or_else(|| io::Error::other("it has no folder"))?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    Ok(folder)
}

/// Gives `real` this content and mode in one step, or leaves it as it was. Its owner stays.
pub fn replace(real: &Path, mode: u32, mut content: impl Read) -> io::Result<()> {
    let folder = make_folders(real)?;
    let mut draft = tempfile::Builder::new().prefix(".converge-").tempfile_in(folder)?;
    io::copy(&mut content, draft.as_file_mut())?;
    draft.flush()?;
    if let Ok(old) = fs::metadata(real) {
        // Under sudo the file would become root's. Its group has no access, and matters less.
        fchown(&draft, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(&draft, Some(old.uid()), None))?;
    }
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    draft.as_file().sync_all()?;
    draft.persist(real)?;
    // The rename has happened, whether or not this file system can sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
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
