//! Standard input and output that also work as non-blocking pipes, which is how Node.js and some
//! CI runners hand them to a child.

use std::io::{self, ErrorKind, Read};
use std::thread::sleep;
use std::time::Duration;

use rustix::io::Errno;

const PAUSE: Duration = Duration::from_millis(2);

/// Reads to the end, or up to `limit` bytes.
pub(crate) fn read_all(source: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    let (mut source, mut input) = (source.take(limit), Vec::new());
    loop {
        match source.read_to_end(&mut input) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => sleep(PAUSE),
            outcome => return outcome.map(|_| input),
        }
    }
}

/// Writes all of `text` to standard output.
pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(io::stdout(), rest) {
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(written) => rest = &rest[written..],
            Err(Errno::AGAIN | Errno::INTR) => sleep(PAUSE),
            Err(errno) => return Err(errno.into()),
        }
    }
    Ok(())
}
