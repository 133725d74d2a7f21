//! The fields that a module adds to the result.

use serde_json::Value;

use crate::{Error, Fields, Module, input};

#[derive(Debug, Default)]
pub struct Report {
    pub fields: Fields,
    /// The paths of the fields whose values AWS has yet to choose. They are null in `fields`, where
    /// any other null means that there will be no value.
    pub(crate) unknown: Vec<String>,
    /// The fields that are printed with their secrets, since they were asked for.
    pub(crate) exported: &'static [&'static str],
    /// See [`Report::failing`].
    pub(crate) failure: Option<Error>,
}

impl From<Fields> for Report {
    fn from(fields: Fields) -> Self {
        Self { fields, ..Self::default() }
    }
}

impl Report {
    /// The run fails with `error`, and its result still has these fields. It is for a whole task, not a part.
    pub fn failing(self, error: Error) -> Self {
        Self { failure: Some(error), ..self }
    }

    /// Prints these fields unmasked. The module must say so if they hold a secret.
    pub fn exporting(self, exported: &'static [&'static str]) -> Self {
        Self { exported, ..self }
    }

    /// For a resource that is still to be created. `fields` are those that its arguments determine, and
    /// every other that `M` returns is unknown. So is a null at a path in `left_to_aws`.
    pub fn predicted<M: Module>(mut fields: Fields, left_to_aws: &[&str]) -> Self {
        let mut unknown = Vec::new();
        let mut note = |path: String, was_given: bool| {
            if !was_given || left_to_aws.contains(&path.as_str()) {
                unknown.push(path);
            }
        };
        fill_with_null(&mut fields, &input::schema_of_type::<M::Returns>(), "", &mut note);
        Self { unknown, ..fields.into() }
    }
}

/// Adds the members of `schema` that `fields` lacks. `note` hears of every null, and whether it was given.
fn fill_with_null(fields: &mut Fields, schema: &Value, prefix: &str, note: &mut impl FnMut(String, bool)) {
    let members = schema["properties"].as_object().into_iter().flatten();
    for (name, member) in members.filter(|(_, member)| member["x-omit-null"] != true) {
        let was_given = fields.contains_key(name);
        match fields.entry(name).or_insert(Value::Null) {
            Value::Null => note(format!("{prefix}{name}"), was_given),
            Value::Object(inner) => fill_with_null(inner, member, &format!("{prefix}{name}."), note),
            _ => {}
        }
    }
}
