//! JSON with its long strings left out, so that any object can be parsed in constant memory.
//!
//! The parser keeps each name that it reads, and a byte for each open bracket. Nothing else grows.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};

/// Any name that tells a state is shorter, even with every letter escaped.
const LONGEST: usize = 128;
/// Terraform's own reader stops here too.
const DEEPEST: usize = 10_000;

pub struct Abridged<R> {
    source: io::Bytes<R>,
    /// The rest of the string that is being handed on.
    ready: VecDeque<u8>,
    /// The last byte that was handed on opened a string.
    is_in_string: bool,
    depth: usize,
}

impl<R: BufRead> Abridged<R> {
    pub fn new(source: R) -> Self {
        Self { source: source.bytes(), ready: VecDeque::new(), is_in_string: false, depth: 0 }
    }

    fn next_byte(&mut self) -> io::Result<Option<u8>> {
        if std::mem::take(&mut self.is_in_string) {
            self.read_string()?;
        }
        if let Some(byte) = self.ready.pop_front() {
            return Ok(Some(byte));
        }
        let byte = self.source.next().transpose()?;
        match byte {
            Some(b'"') => self.is_in_string = true,
            Some(b'[' | b'{') if self.depth == DEEPEST => return Err(io::ErrorKind::InvalidData.into()),
            Some(b'[' | b'{') => self.depth += 1,
            Some(b']' | b'}') => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        Ok(byte)
    }

    /// Reads up to the closing quote. A string that is too long becomes an empty one.
    fn read_string(&mut self) -> io::Result<()> {
        let mut is_escaped = false;
        loop {
            match self.source.next().transpose()? {
                None | Some(0..0x20) => return Err(io::ErrorKind::InvalidData.into()),
                Some(b'"') if !is_escaped => break,
                Some(byte) => {
                    is_escaped = byte == b'\\' && !is_escaped;
                    if self.ready.len() < LONGEST {
                        self.ready.push_back(byte);
                    }
                }
            }
        }
        if self.ready.len() == LONGEST {
            self.ready.clear();
        }
        self.ready.push_back(b'"');
        Ok(())
    }
}

impl<R: BufRead> Read for Abridged<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(first) = buffer.first_mut() else { return Ok(0) };
        let Some(byte) = self.next_byte()? else { return Ok(0) };
        *first = byte;
        Ok(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn abridged(text: &str) -> io::Result<String> {
        io::read_to_string(Abridged::new(text.as_bytes()))
    }

    #[test]
    fn only_long_strings_are_left_out() {
        let short = r#"{"a\"[": ["\\", 1, {"\u00e9": "é"}], "LONG": 2}"#;
        assert_eq!(abridged(short).unwrap(), short);
        assert_eq!(
            abridged(&short.replace("LONG", &r#"é\""#.repeat(999))).unwrap(),
            short.replace("LONG", "")
        );
    }

    #[test]
    fn endless_nesting_and_an_open_quote_are_errors() {
        assert!(abridged(&"[".repeat(DEEPEST + 1)).is_err() && abridged("{\"a").is_err());
        assert!(abridged(&"[]".repeat(DEEPEST + 1)).is_ok());
    }
}
