//! From raw input to checked arguments. The schema is the only source of names, types and limits.

mod coerce;
mod common;
mod decode;
pub(crate) mod file;
mod literal;
mod normalize;
pub(crate) mod path;
mod schema;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use common::{Common, State};
pub use decode::{DEEPEST, LARGEST, MOST_VALUES, text};
pub(crate) use schema::of_type as schema_of_type;
pub use schema::{Signature, arguments as schema, types};

use crate::{Error, Result, aws};

/// One call's input, read and checked.
pub struct Arguments<P> {
    pub params: P,
    pub common: Common,
    pub aws: aws::Settings,
    pub check: bool,
    pub diff: bool,
    pub warnings: Vec<String>,
}

/// Reads `input` as the arguments of a module whose own are `P`.
pub fn parse<P: DeserializeOwned + JsonSchema>(input: &[u8], module: Signature) -> Result<Arguments<P>> {
    let mut notes = normalize::Notes::default();
    let mut given = decode::object(input)?;
    if let Some(wrapped) = given.shift_remove("ANSIBLE_MODULE_ARGS") {
        let Value::Object(wrapped) = wrapped else {
            return Err(Error::invalid("`ANSIBLE_MODULE_ARGS` must be an object"));
        };
        for (key, value) in wrapped {
            if given.insert(key.clone(), value).is_some() {
                return Err(Error::invalid(format!("`{key:.120}` is given twice")));
            }
        }
    }
    let check = flag(&given, "_ansible_check_mode")?;
    let diff = flag(&given, "_ansible_diff")?;
    given.retain(|key, _| !key.starts_with("_ansible_"));

    let checked = normalize::arguments(given, &schema::<P>(module), &mut notes)?;
    let mut warnings = notes.warnings;
    for name in module.ignores.iter().filter(|name| checked.get(**name).is_some()) {
        warnings.push(format!("`{name}` has no effect on {}", module.name));
    }
    let blank: BTreeSet<String> = notes.blank;
    let aws = aws::Settings::new(typed(&checked)?, blank, &mut warnings);
    let common = Common::new(typed(&checked)?, &mut warnings)?;
    Ok(Arguments { params: typed(&checked)?, common, aws, check, diff, warnings })
}

fn flag(given: &Map<String, Value>, name: &str) -> Result<bool> {
    match given.get(name) {
        None | Some(Value::Null) => Ok(false),
        // Reading an unclear check flag as "no" would write where the caller may have meant a dry run.
        Some(value) => {
            coerce::boolean(value).ok_or_else(|| Error::invalid(format!("`{name}` must be a boolean")))
        }
    }
}

/// Each part of the arguments takes its own members from the one checked object.
fn typed<T: DeserializeOwned>(checked: &Value) -> Result<T> {
    T::deserialize(checked).map_err(|error| Error::invalid(format!("an argument is out of range: {error}")))
}
