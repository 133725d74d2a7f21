//! Reading a file that a setting names, which may turn out to be a pipe or to have no end.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// The largest of them, a system's CA bundle, is about a tenth of this.
const LARGEST: u64 = 4 << 20;

pub(crate) fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    // An ordinary open would wait for ever on a pipe that has no writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path.as_ref(), flags, Mode::empty())?);
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    let about = file.metadata()?;
    let mut bytes = Vec::with_capacity(about.len().min(LARGEST) as usize);
    match file.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 {
        0 if about.file_type().is_fifo() => Err(io::Error::other("it is a pipe that nobody writes to")),
        size if size > LARGEST => Err(io::Error::other("it is larger than 4 MiB")),
        _ => Ok(bytes),
    }
}

pub(crate) fn read_text(path: impl AsRef<Path>) -> io::Result<String> {
    io::read_to_string(read(path)?.as_slice())
}
