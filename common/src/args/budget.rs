//! The limit on how many values an input may hold. Two bytes of JSON can take hundreds in memory,
//! so the limit on size alone does not bound it.

use std::cell::Cell;

use serde_json::Value;

pub(super) const TOO_MANY: &str = "the input holds more than 50,000 values";
const MOST_VALUES: usize = 50_000;
const MOST_IN_A_DOCUMENT: usize = 10_000;

/// A free-form document has a lower limit, since its module keeps several copies to compare.
pub(super) fn is_too_large_a_document(document: &Value) -> bool {
    fn values(value: &Value) -> usize {
        1 + match value {
            Value::Array(items) => items.iter().map(values).sum(),
            Value::Object(members) => members.values().map(values).sum(),
            _ => 0,
        }
    }
    // As text it is JSON or YAML, whose values start at these marks.
    let in_text = |text: &str| text.matches([',', '[', '{', '-', '\n']).count();
    document.as_str().map_or_else(|| values(document), in_text) > MOST_IN_A_DOCUMENT
}

/// Counts the values of one input, those that are unpacked from text included.
#[derive(Default)]
pub(super) struct Budget(Cell<usize>);

impl Budget {
    /// Counts values that are about to be made. `None` means that they are too many.
    pub fn spend(&self, values: usize) -> Option<()> {
        self.0.set(self.0.get().saturating_add(values));
        (!self.is_overdrawn()).then_some(())
    }

    pub fn is_overdrawn(&self) -> bool {
        self.0.get() > MOST_VALUES
    }

    /// Tries one reading of a text. If the text is not of that form, its values are not counted.
    pub fn attempt<T>(&self, read: impl FnOnce() -> Option<T>) -> Option<T> {
        let before = self.0.get();
        let outcome = read();
        if outcome.is_none() && !self.is_overdrawn() {
            self.0.set(before);
        }
        outcome
    }
}
