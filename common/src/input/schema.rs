//! Builds a module's JSON Schema from its types.
//!
//! Beside the standard keywords that `normalize` enforces, a schema may carry:
//!
//! | Keyword | Meaning |
//! |---|---|
//! | `x-aliases` | other names for the argument; a later one wins |
//! | `x-secret` | never shown in a message or a log |
//! | `x-expects` | what `pattern` or `minItems` asks for, in words that follow "must be" |
//! | `x-format` | `path` expands `~` and `$VAR`; `kubernetes-version` reads 1.3 as 1.30 |
//! | `x-keep-empty` | `""` is an empty list and not an omission, which could widen access |
//! | `x-omit-null` | in a result: left out of a planned creation, not null, when it has no value |
//! | `x-module-aliases` | at the top: other names for the module in Ansible |

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::aws;

/// What the shared arguments need to know of a module.
#[derive(Clone, Copy)]
pub struct Signature {
    pub name: &'static str,
    /// Shared arguments that have no effect on the module.
    pub ignores: &'static [&'static str],
}

/// The schema of a module's arguments: its own, `P`, and then the shared ones.
/// A module narrows a shared argument by declaring it in `P`.
pub fn arguments<P: JsonSchema>(module: Signature) -> Value {
    let mut schema = of_type::<P>();
    let mut properties = take_properties(&mut schema);
    for mut shared in [of_type::<super::common::Params>(), of_type::<aws::Params>()] {
        for (name, argument) in take_properties(&mut shared) {
            properties.entry(name).or_insert(argument);
        }
    }
    for name in module.ignores {
        properties[*name]["description"] = json!("Accepted, and has no effect on this module.");
    }
    schema["title"] = json!(module.name);
    schema["properties"] = Value::Object(properties);
    schema["additionalProperties"] = json!(false);
    schema
}

/// The schema of `T`, with no references.
pub(crate) fn of_type<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    tidy(&mut schema);
    schema
}

/// The JSON types that a schema allows, null aside. None means any.
pub fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => {
            names.iter().filter_map(Value::as_str).filter(|name| *name != "null").collect()
        }
        _ => Vec::new(),
    }
}

fn take_properties(schema: &mut Value) -> Map<String, Value> {
    crate::fields::of(schema["properties"].take())
}

/// Unwraps doc comments, drops Rust's integer formats and closes every object that has named members.
fn tidy(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text =
            text.split("\n\n").map(|paragraph| paragraph.replace('\n', " ")).collect::<Vec<_>>().join("\n\n");
    }
    if schema.shift_remove("format").is_some_and(|format| format == "uint32") {
        schema.entry("maximum").or_insert(json!(u32::MAX));
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().for_each(tidy);
        schema.entry("additionalProperties").or_insert(json!(false));
    }
    for inner in ["items", "additionalProperties"] {
        schema.get_mut(inner).map(tidy);
    }
}
