//! What an unquoted scalar means. YAML's usual rules would turn `1.30` into 1.3, an account id that
//! starts with 0 into another number, and `no` into false.

use serde_json::{Number, Value};

/// For an argument with a type. Whatever would not read back as it was spelt stays text, which the
/// argument reader takes for a number or a boolean where it needs one.
pub(super) fn typed(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "false" => (text == "true").into(),
        _ => match text.parse::<Number>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => text.into(),
        },
    }
}

/// For a place that takes any JSON. Helm and Ansible read `no` as false, and other programs as text.
pub(super) fn free(text: &str) -> Result<Value, String> {
    match text {
        "True" | "TRUE" => Ok(true.into()),
        "False" | "FALSE" => Ok(false.into()),
        _ if ["yes", "no", "on", "off"].iter().any(|word| word.eq_ignore_ascii_case(text)) => Err(format!(
            "`{text}` may be text or a boolean here; write \"{text}\" in quotes, or true or false"
        )),
        _ => Ok(typed(text)),
    }
}
