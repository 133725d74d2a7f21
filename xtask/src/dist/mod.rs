//! `cargo xtask dist`: packages the Ansible collection and the plain binaries, with checksums.

pub mod build;
mod collection;
pub mod cross;
mod notices;
mod platform;
mod repository;
mod tarball;
mod xz;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use lexopt::{Arg, ValueExt};

use crate::workspace::{VERSION, modules, root, target_dir};
use platform::Platform;
use tarball::{Compression, Content, Tarball};

/// The largest collection that Ansible Galaxy accepts.
const GALAXY_LIMIT: u64 = 20_000_000;

/// Where the packages go, in cargo's output folder.
pub const FOLDER: &str = "dist";

const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// Which binaries to package.
pub enum Builds {
    /// Builds for every system that a release supports.
    Portable,
    /// Builds for these Rust targets, or for this machine if there are none.
    Native(Vec<String>),
    /// This machine's binaries in a folder. They are for trying out, so the packages are
    /// compressed lightly and may be of any size.
    Given(PathBuf),
}

impl Builds {
    fn platforms(self) -> Result<Vec<Platform>> {
        let mut platforms = Vec::new();
        match self {
            Self::Given(dir) => platforms.push(Platform::of(None, dir)?),
            Self::Native(targets) if targets.is_empty() => {
                platforms.push(Platform::of(None, build::native(None)?)?)
            }
            Self::Native(targets) => {
                for target in targets {
                    platforms.push(Platform::of(Some(&target), build::native(Some(&target))?)?);
                }
            }
            Self::Portable => {
                for target in build::PORTABLE {
                    match build::portable(target) {
                        Err(error) if target == build::MACOS => {
                            eprintln!("macOS is left out, since it cannot be linked here: {error:#}");
                        }
                        built => platforms.push(Platform::of(Some(target), built?)?),
                    }
                }
            }
        }
        Ok(platforms)
    }

    fn notices(&self) -> Result<String> {
        match self {
            Self::Portable => notices::render(
                &build::PORTABLE,
                [("musl, in the Linux programs (MIT)".into(), cross::musl_notice()?)],
            ),
            Self::Native(targets) if !targets.is_empty() => {
                notices::render(&Vec::from_iter(targets.iter().map(String::as_str)), [])
            }
            Self::Native(_) | Self::Given(_) => notices::render(&["host-tuple"], []),
        }
    }
}

pub fn main(mut args: lexopt::Parser) -> Result<()> {
    let (mut targets, mut binaries, mut out, mut repository) = (Vec::new(), None, None, None);
    let mut portable = false;
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("portable") => portable = true,
            Arg::Long("target") => targets.push(args.value()?.string()?),
            Arg::Long("binaries") => binaries = Some(args.value()?.into()),
            Arg::Long("out") => out = Some(PathBuf::from(args.value()?)),
            Arg::Long("repository") => repository = Some(args.value()?.string()?),
            other => bail!(other.unexpected()),
        }
    }
    let builds = match (portable, binaries, targets.is_empty()) {
        (true, None, true) => Builds::Portable,
        (false, Some(dir), true) => Builds::Given(dir),
        (false, None, _) => Builds::Native(targets),
        _ => bail!("--portable, --target and --binaries exclude each other"),
    };
    let out = out.map_or_else(|| target_dir().map(|dir| dir.join(FOLDER)), Ok)?;
    package(builds, &out, repository.as_deref()).map(drop)
}

/// Writes the packages into `out`, and returns the collection's path. A `repository` is for the
/// collection to name, in place of this checkout's.
pub fn package(builds: Builds, out: &Path, repository: Option<&str>) -> Result<PathBuf> {
    let repository = repository::find(repository)?;
    let compression = if matches!(builds, Builds::Given(_)) { Compression::Fast } else { Compression::Best };
    let notices = builds.notices()?;
    let platforms = builds.platforms()?;
    fs::create_dir_all(out)?;

    let collection = out.join(format!("converge-aws-{VERSION}.tar.gz"));
    collection::contents(&platforms, repository.as_deref(), &notices, compression)?
        .write(&collection, compression)?;
    if compression == Compression::Best {
        enforce_galaxy_limit(&collection)?;
        if repository.is_none() {
            eprintln!("This collection installs, but to publish it on Ansible Galaxy pass --repository URL.");
        }
    }
    let mut archives = Vec::new();
    for platform in &platforms {
        let path = out.join(format!("converge-{VERSION}-{}-{}.tar.gz", platform.system, platform.cpu));
        archive(platform, &notices)?.write(&path, compression)?;
        archives.push(path);
        eprintln!("{platform}");
    }

    let notices_file = out.join(notices::FILE_NAME);
    fs::write(&notices_file, notices)?;

    let mut checksums = String::new();
    for path in [&collection, &notices_file].into_iter().chain(&archives) {
        let bytes = fs::read(path)?;
        checksums += &format!("{}  {}\n", tarball::sha256(&bytes), path.strip_prefix(out)?.display());
        eprintln!("{} ({:.1} MB)", path.display(), bytes.len() as f64 / 1e6);
    }
    fs::write(out.join("SHA256SUMS"), checksums)?;
    Ok(collection)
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

/// The programs, laid out to be unpacked over a prefix such as `~/.local`.
fn archive(platform: &Platform, notices: &str) -> Result<Tarball> {
    let mut archive = Tarball::default();
    let (bin, doc) = (format!("converge-{VERSION}/bin"), format!("converge-{VERSION}/share/doc/converge"));
    for program in ["converge", "converge-sim"] {
        archive.add(format!("{bin}/{program}"), Content::program(&platform.binaries.join(program))?);
    }
    for module in modules()? {
        archive.add(format!("{bin}/{module}"), Content::HardLink(format!("{bin}/converge")));
    }
    for name in LICENCES {
        archive.add(format!("{doc}/{name}"), Content::file(&root().join(name))?);
    }
    archive.add(format!("{doc}/{}", notices::FILE_NAME), Content::File(notices.into()));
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
