//! Writes `.tar.gz` files that depend on their contents alone: sorted, with one owner and one time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use libdeflater::{CompressionLvl, Compressor};
use tar::{EntryType, Header};

/// The start of 2020. `tar` warns about a time of zero.
const MODIFIED: u64 = 1_577_836_800;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Fast,
    Best,
}

pub enum Content {
    File(Vec<u8>),
    Program(Vec<u8>),
    /// Another name for the file at this path, which must sort earlier. It can be copied alone.
    HardLink(String),
}

impl Content {
    pub fn file(path: &Path) -> Result<Self> {
        read(path).map(Self::File)
    }

    pub fn program(path: &Path) -> Result<Self> {
        read(path).map(Self::Program)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

#[derive(Default)]
pub struct Tarball {
    files: BTreeMap<String, Content>,
    /// Whether folders get entries of their own. Unpacking one sets the mode of a folder that exists.
    pub lists_folders: bool,
}

impl Tarball {
    pub fn add(&mut self, path: impl Into<String>, content: Content) {
        self.files.insert(path.into(), content);
    }

    /// The folders that hold the files, each before those inside it.
    pub fn folders(&self) -> BTreeSet<&str> {
        self.files.keys().flat_map(|path| path.match_indices('/').map(|(end, _)| &path[..end])).collect()
    }

    /// The SHA-256 of each file.
    pub fn checksums(&self) -> BTreeMap<&str, String> {
        let checksums = self.files.iter().filter_map(|(path, content)| match content {
            Content::File(bytes) | Content::Program(bytes) => Some((path.as_str(), sha256(bytes))),
            Content::HardLink(_) => None,
        });
        checksums.collect()
    }

    pub fn write(&self, path: &Path, compression: Compression) -> Result<()> {
        let mut tar = tar::Builder::new(Vec::new());
        for folder in self.folders().into_iter().filter(|_| self.lists_folders) {
            tar.append_data(&mut header(EntryType::Directory, 0o755, 0), folder, std::io::empty())?;
        }
        for (name, content) in &self.files {
            match content {
                Content::File(bytes) | Content::Program(bytes) => {
                    let mode = if matches!(content, Content::Program(_)) { 0o755 } else { 0o644 };
                    tar.append_data(&mut header(EntryType::Regular, mode, bytes.len()), name, &bytes[..])?;
                }
                Content::HardLink(target) => {
                    tar.append_link(&mut header(EntryType::Link, 0o755, 0), name, target)?
                }
            }
        }
        let packed = gzip(&tar.into_inner()?, compression)?;
        fs::write(path, packed).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// libdeflate's best level packs tighter than `gzip -9`.
fn gzip(bytes: &[u8], compression: Compression) -> Result<Vec<u8>> {
    let mut compressor = Compressor::new(match compression {
        Compression::Fast => CompressionLvl::new(1).unwrap_or_default(),
        Compression::Best => CompressionLvl::best(),
    });
    let mut packed = vec![0; compressor.gzip_compress_bound(bytes.len())];
    let length = compressor.gzip_compress(bytes, &mut packed)?;
    packed.truncate(length);
    Ok(packed)
}

fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size as u64);
    header.set_mtime(MODIFIED);
    header.set_uid(0);
    header.set_gid(0);
    header
}
