//! `cargo xtask dist`: packages the Ansible collection and the plain binaries, with checksums.

mod collection;
mod platform;
mod repository;
mod tarball;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use lexopt::{Arg, ValueExt};

use crate::workspace::{VERSION, build_release, modules, root, target_dir};
use platform::Platform;
use tarball::{Compression, Content, Tarball};

/// The largest collection that Ansible Galaxy accepts.
const GALAXY_LIMIT: u64 = 20_000_000;

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// Which binaries to package.
pub enum Builds {
    /// Release builds for these Rust targets, or for this machine if there are none.
    Release(Vec<String>),
    /// This machine's binaries in a folder. They are for trying out, so the packages are
    /// compressed lightly and may be of any size.
    Given(PathBuf),
}

/// The files that were written, besides `SHA256SUMS`.
pub struct Packages {
    pub collection: PathBuf,
    pub archives: Vec<PathBuf>,
}

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut targets, mut binaries, mut out, mut repository) = (Vec::new(), None, None, None);
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("target") => targets.push(args.value()?.string()?),
            Arg::Long("binaries") => binaries = Some(args.value()?.into()),
            Arg::Long("out") => out = Some(PathBuf::from(args.value()?)),
            Arg::Long("repository") => repository = Some(args.value()?.string()?),
            other => bail!(other.unexpected()),
        }
    }
    let builds = match binaries {
        Some(_) if !targets.is_empty() => bail!("--binaries and --target exclude each other"),
        Some(dir) => Builds::Given(dir),
        None => Builds::Release(targets),
    };
    let out = out.map_or_else(|| target_dir().map(|dir| dir.join("dist")), Ok)?;
    package(builds, &out, repository.as_deref()).map(drop)
}

/// Writes the packages into `out`. A `repository` is for the collection to name, in place of this checkout's.
pub fn package(builds: Builds, out: &Path, repository: Option<&str>) -> Result<Packages> {
    let repository = repository::find(repository)?;
    let compression = if matches!(builds, Builds::Given(_)) { Compression::Fast } else { Compression::Best };
    let platforms = match builds {
        Builds::Given(dir) => vec![Platform::of(None, dir)?],
        Builds::Release(targets) if targets.is_empty() => vec![Platform::of(None, build_release(None)?)?],
        Builds::Release(targets) => targets
            .iter()
            .map(|target| Platform::of(Some(target), build_release(Some(target))?))
            .collect::<Result<_>>()?,
    };
    fs::create_dir_all(out)?;

    let collection = out.join(format!("converge-aws-{VERSION}.tar.gz"));
    collection::contents(&platforms, repository.as_deref())?.write(&collection, compression)?;
    if compression == Compression::Best {
        enforce_galaxy_limit(&collection)?;
        if repository.is_none() {
            eprintln!("This collection installs, but to publish it on Ansible Galaxy pass --repository URL.");
        }
    }
    let mut archives = Vec::new();
    for platform in &platforms {
        let path = out.join(format!("converge-{VERSION}-{}-{}.tar.gz", platform.system, platform.cpu));
        archive(platform)?.write(&path, compression)?;
        archives.push(path);
        eprintln!("{platform}");
    }

    let mut checksums = String::new();
    for path in std::iter::once(&collection).chain(&archives) {
        let bytes = fs::read(path)?;
        checksums += &format!("{}  {}\n", tarball::sha256(&bytes), path.strip_prefix(out)?.display());
        eprintln!("{} ({:.1} MB)", path.display(), bytes.len() as f64 / 1e6);
    }
    fs::write(out.join("SHA256SUMS"), checksums)?;
    Ok(Packages { collection, archives })
}

fn enforce_galaxy_limit(collection: &Path) -> Result<()> {
    let size = collection.metadata()?.len();
    ensure!(
        size <= GALAXY_LIMIT,
        "{} has {size} bytes, and Ansible Galaxy takes {GALAXY_LIMIT} at most",
        collection.display()
    );
    Ok(())
}

/// The standalone binaries, laid out to be unpacked over a prefix such as `~/.local`.
fn archive(platform: &Platform) -> Result<Tarball> {
    let mut archive = Tarball::default();
    for module in modules()? {
        archive.add(
            format!("converge-{VERSION}/bin/{module}"),
            Content::program(&platform.binaries.join(&module))?,
        );
    }
    for name in LICENCES {
        archive
            .add(format!("converge-{VERSION}/share/doc/converge/{name}"), Content::file(&root().join(name))?);
    }
    Ok(archive)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collection_past_galaxys_limit_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(GALAXY_LIMIT).unwrap();
        enforce_galaxy_limit(file.path()).unwrap();
        file.as_file().set_len(GALAXY_LIMIT + 1).unwrap();
        assert!(enforce_galaxy_limit(file.path()).unwrap_err().to_string().contains("20000001 bytes"));
    }
}
