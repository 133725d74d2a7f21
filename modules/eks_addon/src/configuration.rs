//! An add-on's configuration: text to EKS, which returns it as it was given, and compared here by meaning.

use converge_common::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::masking;

/// Far above what add-ons take, and low enough that a run's copies of one stay small.
const MOST_BYTES: usize = 256 << 10;
const MOST_VALUES: usize = 5_000;

/// It is serialized with its secrets masked.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(from = "String", into = "Value")]
pub struct Configuration {
    /// What is sent. Text goes as the user wrote it, comments included.
    pub text: String,
    pub meaning: Value,
}

impl Configuration {
    pub fn from_argument(argument: Value) -> Result<Self> {
        let (text, meaning) = match argument {
            Value::String(text) => {
                let unreadable = |why| Error::invalid(format!("`configuration` is not JSON or YAML: {why}"));
                let meaning = parse(&text).map_err(unreadable)?;
                (text, meaning)
            }
            object => (object.to_string(), canonical(object)),
        };
        if text.len() > MOST_BYTES || count(&meaning) > MOST_VALUES {
            return Err(Error::invalid(format!(
                "`configuration` may have at most {} KiB and {MOST_VALUES} values",
                MOST_BYTES >> 10
            )));
        }
        masking::register(&meaning);
        match meaning.as_object().map(Map::is_empty) {
            Some(true) => Ok(Self { text: "{}".to_owned(), meaning }),
            Some(false) => Ok(Self { text, meaning }),
            None => Err(Error::invalid("`configuration` must hold an object, not a list or a single value")),
        }
    }

    /// This argument, with the secrets that are `there` in the place of its masks.
    pub fn unmasked(&self, there: Option<&Self>) -> Result<Self> {
        let mut meaning = self.meaning.clone();
        masking::unmask("configuration", &mut meaning, there.map_or(&Value::Null, |it| &it.meaning))?;
        Ok(match there {
            _ if meaning == self.meaning => self.clone(),
            Some(there) if meaning == there.meaning => there.clone(),
            _ => Self { text: meaning.to_string(), meaning },
        })
    }

    pub fn holds_secrets(&self) -> bool {
        masking::masked(&self.meaning) != self.meaning || masking::may_drop_a_secret(&self.text)
    }

    /// The text as it is if it holds no secret, and otherwise its meaning as JSON, with masks.
    pub fn masked_text(&self) -> String {
        match self.holds_secrets() {
            true => converge_common::text::show(masking::masked(&self.meaning)),
            false => self.text.clone(),
        }
    }
}

/// What EKS has. Text that cannot be read equals no argument, so it is overwritten.
impl From<String> for Configuration {
    fn from(text: String) -> Self {
        let meaning = parse(&text).unwrap_or_else(|_| text.as_str().into());
        masking::register(&meaning);
        Self { text, meaning }
    }
}

impl From<Configuration> for Value {
    fn from(configuration: Configuration) -> Self {
        masking::masked(&configuration.meaning)
    }
}

fn parse(text: &str) -> Result<Value, String> {
    // JSON's reader has no budget, and each comma is a value that takes far more room than its text.
    if text.matches(',').count() > 4 * MOST_VALUES {
        return Err("it has too many values".to_owned());
    }
    let value = serde_json::from_str(text).or_else(|_| {
        // A configuration may hold secrets, so an error must not quote its lines.
        // Aliases let a few lines stand for gigabytes, hence the budget.
        let budget = serde_saphyr::budget! { max_nodes: 20_000, max_total_scalar_bytes: 2 * MOST_BYTES };
        serde_saphyr::from_str_with_options(
            text,
            serde_saphyr::options! { with_snippet: false, budget: budget },
        )
    });
    match value.map_err(|error| error.to_string())? {
        Value::Null => Ok(Value::Object(Map::new())),
        value => Ok(canonical(value)),
    }
}

fn count(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(count).sum(),
        Value::Object(members) => members.values().map(count).sum(),
        _ => 0,
    }
}

/// Makes 2.0 equal 2. Objects already compare without regard to order.
fn canonical(value: Value) -> Value {
    const EXACT: f64 = 9e15;
    match value {
        Value::Array(items) => items.into_iter().map(canonical).collect(),
        Value::Object(members) => members.into_iter().map(|(key, value)| (key, canonical(value))).collect(),
        other => match other.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT) {
            Some(whole) => (whole as i64).into(),
            None => other,
        },
    }
}
