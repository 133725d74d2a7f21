//! Compresses a binary for the collection, in a form that any Python's `lzma` can unpack.

use std::io::Write;

use anyhow::Result;
use lzma_rust2::{CheckType, FilterType, XzOptions, XzWriter};

use super::tarball::Compression;

pub fn compress(binary: &[u8], cpu: &str, compression: Compression) -> Result<Vec<u8>> {
    let mut options = match compression {
        Compression::Fast => XzOptions::with_preset(0),
        Compression::Best => smallest(cpu),
    };
    // The plugin checks the binary's SHA-256.
    options.set_check_sum_type(CheckType::None);
    let mut writer = XzWriter::new(Vec::new(), options)?;
    writer.write_all(binary)?;
    Ok(writer.finish()?)
}

fn smallest(cpu: &str) -> XzOptions {
    // This preset's window, 32 MiB, holds a whole binary.
    let mut options = XzOptions::with_preset(8);
    options.lzma_options.nice_len = 273;
    match cpu {
        // The branch filter makes all calls of one function look the same.
        "x86_64" => options.prepend_pre_filter(FilterType::BcjX86, 0),
        // Arm's branch filter needs liblzma 5.4 to unpack, which RHEL 9 and Ubuntu 22.04 lack. This
        // only tells the coder that each instruction has four bytes.
        "aarch64" => (options.lzma_options.lc, options.lzma_options.lp) = (2, 2),
        _ => {}
    }
    options
}

#[cfg(test)]
mod tests {
    use std::fs::{self, File};
    use std::process::Command;

    use super::*;

    /// The other tests install collections that are compressed lightly.
    #[test]
    fn python_unpacks_what_a_release_holds() {
        let program = fs::read("/bin/sh").unwrap();
        let packed = tempfile::NamedTempFile::new().unwrap();
        let unpack = "import lzma, sys; sys.stdout.buffer.write(lzma.decompress(sys.stdin.buffer.read()))";
        for cpu in ["x86_64", "aarch64"] {
            fs::write(&packed, compress(&program, cpu, Compression::Best).unwrap()).unwrap();
            let input = File::open(&packed).unwrap();
            let output = Command::new("python3").args(["-c", unpack]).stdin(input).output().unwrap();
            assert!(output.stdout == program, "{cpu}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}
