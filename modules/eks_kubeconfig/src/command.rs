//! The program that a context runs for its token, which must outlive this run.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use converge_common::{Error, Result};

use crate::disk::{check_writable, failed, replace};

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// What the kubeconfig stores.
    pub path: String,
    /// This program, when `path` is to be a copy of it.
    source: Option<PathBuf>,
}

impl Command {
    pub fn choose(given: Option<&str>) -> Result<Self> {
        let (path, source) = match given {
            // kubectl looks a bare name up in PATH.
            Some(name) if !name.contains('/') => (name.into(), None),
            // It would take a relative path from the kubeconfig's folder, and not from ours.
            Some(path) => {
                (path::absolute(path).map_err(|error| failed(path.as_ref(), "found", &error))?, None)
            }
            None => {
                let own = env::current_exe().and_then(fs::canonicalize).map_err(|error| {
                    Error::invalid(format!("this program's own path is unknown ({error}); give `command`"))
                })?;
                if is_temporary(&own) { outlasting(own)? } else { (own, None) }
            }
        };
        let path = path.into_os_string().into_string().map_err(|path| {
            Error::invalid(format!(
                "the path {} is not UTF-8 text; give another as `command`",
                path.display()
            ))
        })?;
        Ok(Self { path, source })
    }

    /// Whether the copy is missing, is another program, or cannot be run.
    pub fn needs_copy(&self) -> bool {
        self.source.as_ref().is_some_and(|source| !is_copy(source, self.path.as_ref()).unwrap_or(false))
    }

    /// A kubectl that is running the old copy is not disturbed: the name moves to a new file.
    pub fn copy(&self) -> Result<()> {
        let Some(source) = &self.source else { return Ok(()) };
        let program = File::open(source).map_err(|error| failed(source, "copied", &error))?;
        let modified = program.metadata().and_then(|found| found.modified());
        replace(self.path.as_ref(), 0o755, program)
            // The source's time lets the next run know the copy without reading it.
            .and_then(|()| File::open(&self.path)?.set_modified(modified?))
            .map_err(|error| failed(self.path.as_ref(), "written", &error))
    }
}

/// Where the Ansible collection caches its binary, on any host. A later version clears old ones away.
const ANSIBLE_CACHE: &str = "converge-ansible";

fn is_temporary(program: &Path) -> bool {
    let is_ansibles = |part: &std::ffi::OsStr| {
        ["AnsiballZ_", "ansible-tmp-"]
            .iter()
            .any(|prefix| part.as_encoded_bytes().starts_with(prefix.as_bytes()))
    };
    let folders = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    let mut folders = folders.iter().filter_map(|folder| fs::canonicalize(folder).ok());
    program.iter().any(is_ansibles)
        || program.parent().is_some_and(|folder| folder.ends_with(ANSIBLE_CACHE))
        || program.ancestors().any(|folder| folder.ends_with(".ansible/tmp"))
        || folders.any(|folder| folder.parent().is_some() && program.starts_with(folder))
}

/// The path to store in place of a temporary program's, and the program if that path is to be its copy.
fn outlasting(own: PathBuf) -> Result<(PathBuf, Option<PathBuf>)> {
    let lasting = lasting_path();
    let can_write = lasting.as_ref().is_ok_and(|path| {
        let nearest = path.ancestors().skip(1).find(|folder| folder.exists());
        nearest.is_some_and(Path::is_dir) && check_writable(path).is_ok()
    });
    // On Ansible's controller, the collection has a script that unpacks and runs this program.
    match env::var_os("CONVERGE_COLLECTION_COMMAND") {
        Some(script) if !can_write => Ok((script.into(), None)),
        _ => Ok((lasting?, Some(own))),
    }
}

/// The name is the module's, because a program that holds all modules goes by its name.
fn lasting_path() -> Result<PathBuf> {
    let absolute = |folder: &PathBuf| folder.is_absolute();
    let chosen = env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(absolute);
    let folder = chosen.or_else(|| Some(env::home_dir().filter(absolute)?.join(".local/share"))).ok_or_else(|| {
        Error::invalid("this program runs from a temporary folder, and there is no home folder to keep it in; give `command`")
    })?;
    Ok(folder.join("converge/bin/eks_kubeconfig"))
}

fn is_copy(source: &Path, copy: &Path) -> io::Result<bool> {
    let (found, original) = (fs::metadata(copy)?, fs::metadata(source)?);
    let mut left = original.len();
    if !found.is_file() || found.len() != left || found.permissions().mode() & 0o100 == 0 {
        return Ok(false);
    }
    if found.modified()? == original.modified()? {
        return Ok(true);
    }
    let (mut source, mut copy) = (File::open(source)?, File::open(copy)?);
    let (mut ours, mut theirs) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    while left > 0 {
        let count = left.min(1 << 16) as usize;
        source.read_exact(&mut ours[..count])?;
        copy.read_exact(&mut theirs[..count])?;
        if ours[..count] != theirs[..count] {
            return Ok(false);
        }
        left -= count as u64;
    }
    Ok(true)
}
