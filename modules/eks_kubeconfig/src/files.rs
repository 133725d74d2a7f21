//! The kubeconfig files on disk: finding them as kubectl does, and reading them.

use std::path::{self, PathBuf};

use converge_common::{Error, Result};

use crate::disk::{Place, failed, read, resolve};
use crate::document::{Document, List, weight_of};
use crate::lock;
use crate::merge::Config;

/// The files that a run works on: `path`, or those in `KUBECONFIG`, or the one in the home folder.
pub fn choose(path: Option<String>) -> Result<Vec<PathBuf>> {
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let mut paths: Vec<PathBuf> = match path {
        Some(path) if path.ends_with('/') => {
            return Err(Error::invalid("`path` must name a file, not a folder"));
        }
        Some(path) => vec![path.into()],
        None => {
            let listed = std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty());
            listed.map(expand_home).collect::<Result<_>>()?
        }
    };
    if paths.is_empty() {
        paths.push(expand_home("~/.kube/config".into())?);
    }
    paths.iter().map(|path| path::absolute(path).map_err(|error| failed(path, "found", &error))).collect()
}

/// No shell has expanded the `~` in a variable that Ansible's `environment` sets.
fn expand_home(path: PathBuf) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path) };
    let home = std::env::home_dir().ok_or_else(|| Error::invalid("there is no home folder; give `path`"))?;
    Ok(home.join(rest))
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
            if let Some(excess) = weight_of(&documents).excess() {
                return Err(Error::invalid(format!(
                    "the files in KUBECONFIG are too large together, with {excess}; give `path`"
                )));
            }
        }
        let config = Config::new(documents, first_existing.unwrap_or(places.len().saturating_sub(1)));
        Ok(Self { places, config })
    }

    /// The file that has this context, or would get it.
    pub fn home(&self, context: &str) -> &Place {
        &self.places[self.config.home(List::Contexts, context)]
    }
}
