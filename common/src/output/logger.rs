//! The log that `CONVERGE_LOG` turns on: one line on standard error for each record, with no secret.

use std::io::{Write, stderr};
use std::time::SystemTime;

use aws_smithy_types::DateTime;
use log::{LevelFilter, Log, Metadata, Record};

use crate::text::printable;

pub(crate) fn init(level: LevelFilter) {
    let _ = log::set_logger(&Scrubbed);
    log::set_max_level(level);
}

struct Scrubbed;

impl Log for Scrubbed {
    /// Only our own records: a dependency's could hold whole requests, with their session tokens.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("converge")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            let now = DateTime::from(SystemTime::now());
            let line = format!("{now} {:>5} {}\n", record.level(), printable(&record.args().to_string()));
            let _ = stderr().write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}
