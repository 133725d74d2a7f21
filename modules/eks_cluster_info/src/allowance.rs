//! A limit on the size of the result, which keeps a run within 64 MiB however much an account holds.

use std::cell::Cell;

use converge_common::{Error, Fields, Result};
use serde_json::Value;

const MOST_BYTES: usize = 40 << 20;
/// About what a value takes in memory beside its text, with its name and its place in an object.
const BYTES_PER_VALUE: usize = 240;

#[derive(Default)]
pub struct Allowance {
    spent: Cell<usize>,
}

impl Allowance {
    /// Counts a description that the run keeps.
    pub fn spend(&self, fields: &Fields) -> Result<()> {
        self.spent.set(self.spent.get() + fields.values().map(bytes).sum::<usize>());
        if self.spent.get() <= MOST_BYTES {
            return Ok(());
        }
        Err(Error::refused(
            "the result would be too large to hold in memory; ask for one cluster by `name`, for fewer parts \
             in `include`, or for `export` alone",
        ))
    }
}

fn bytes(value: &Value) -> usize {
    BYTES_PER_VALUE
        + match value {
            // Text is held once as a value, and again as it is printed.
            Value::String(text) => 2 * text.len(),
            Value::Array(items) => items.iter().map(bytes).sum(),
            Value::Object(members) => members.iter().map(|(name, it)| name.len() + bytes(it)).sum(),
            _ => 0,
        }
}
