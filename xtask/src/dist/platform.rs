//! What a set of binaries needs from a host: its system, its CPU and its glibc.

use std::env::consts;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

pub struct Platform {
    pub system: String,
    pub cpu: String,
    /// `None` for binaries that do not use glibc.
    pub oldest_glibc: Option<String>,
    pub binaries: PathBuf,
}

impl Platform {
    /// The platform of the binaries that were built for a Rust `target`, or for this machine.
    pub fn of(target: Option<&str>, binaries: PathBuf) -> Result<Self> {
        let (cpu, system) = match target.map(|target| target.split('-').collect::<Vec<_>>()).as_deref() {
            None => (consts::ARCH, consts::OS),
            Some([cpu, "apple", "darwin"]) => (*cpu, "macos"),
            Some([cpu, _, system, ..]) => (*cpu, *system),
            Some(other) => {
                bail!("{} is not a Rust target such as aarch64-unknown-linux-gnu", other.join("-"))
            }
        };
        // The names of the symbol versions that a program needs lie near its start.
        let path = binaries.join("converge");
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut start = Vec::new();
        file.take(1 << 18).read_to_end(&mut start)?;
        Ok(Self {
            system: system.into(),
            cpu: cpu.into(),
            oldest_glibc: newest_glibc_named(&start),
            binaries,
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Binaries for {} on {}", self.system, self.cpu)?;
        self.oldest_glibc.iter().try_for_each(|glibc| write!(f, ", with glibc {glibc} or later"))
    }
}

fn newest_glibc_named(bytes: &[u8]) -> Option<String> {
    let names = bytes.split(|byte| *byte == 0).filter_map(|name| name.strip_prefix(b"GLIBC_"));
    let versions = names.filter_map(|name| {
        let text = std::str::from_utf8(name).ok()?;
        let numbers = text.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<u32>>>()?;
        Some((numbers, text))
    });
    versions.max().map(|(_, text)| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn glibc_versions_compare_as_numbers() {
        let names = b"libc.so.6\0GLIBC_2.9\0GLIBC_2.34\0GLIBC_2.2.5\0GLIBC_PRIVATE\0";
        assert_eq!(newest_glibc_named(names).as_deref(), Some("2.34"));
        assert_eq!(newest_glibc_named(b"static\0"), None);
    }
}
