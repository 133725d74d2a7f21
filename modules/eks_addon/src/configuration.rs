//! An add-on's configuration: text to EKS, which returns it as it was given, and compared here by meaning.

use converge_common::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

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
        match meaning.as_object().map(Map::is_empty) {
            Some(true) => Ok(Self { text: "{}".to_owned(), meaning }),
            Some(false) => Ok(Self { text, meaning }),
            None => Err(Error::invalid("`configuration` must hold an object, not a list or a single value")),
        }
    }
}

/// What EKS has. Text that cannot be read equals no argument, so it is overwritten.
impl From<String> for Configuration {
    fn from(text: String) -> Self {
        Self { meaning: parse(&text).unwrap_or_else(|_| text.as_str().into()), text }
    }
}

impl From<Configuration> for Value {
    fn from(configuration: Configuration) -> Self {
        configuration.meaning
    }
}

fn parse(text: &str) -> Result<Value, String> {
    let value = serde_json::from_str(text).or_else(|_| {
        // A configuration may hold secrets, so an error must not quote its lines.
        // Aliases let a few lines stand for gigabytes, hence the budget.
        let budget = serde_saphyr::budget! { max_nodes: 20_000, max_total_scalar_bytes: 2 << 20 };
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
