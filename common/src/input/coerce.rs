//! Reads a value as a given type, in the ways that Ansible's own validator does.

use serde_json::{Map, Value};

use super::literal;

pub(super) fn boolean(value: &Value) -> Option<bool> {
    match value {
        Value::Bool(value) => Some(*value),
        Value::Number(number) => number.as_f64().filter(|n| *n == 0.0 || *n == 1.0).map(|n| n == 1.0),
        Value::String(text) => match text.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
            "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn integer(value: &Value) -> Option<i64> {
    let whole = |number: f64| (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64);
    match value {
        Value::Number(number) => number.as_i64().or_else(|| whole(number.as_f64()?)),
        Value::String(text) => {
            let text = text.trim();
            if text.split('_').any(str::is_empty) {
                return None;
            }
            let digits = text.replace('_', "");
            digits.parse().ok().or_else(|| whole(digits.parse().ok()?))
        }
        _ => None,
    }
}

pub(super) fn string(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn list(value: Value) -> Option<Vec<Value>> {
    match value {
        Value::Array(items) => Some(items),
        Value::String(text) if text.is_empty() => Some(Vec::new()),
        // A template that renders a list, or one object, as text.
        Value::String(text) if text.trim_start().starts_with(['[', '{']) => match literal::parse(&text)? {
            Value::Array(items) => Some(items),
            object => Some(vec![object]),
        },
        Value::String(text) => Some(text.split(',').map(|item| item.trim().into()).collect()),
        Value::Number(_) => Some(vec![value]),
        _ => None,
    }
}

pub(super) fn object(value: Value) -> Option<Map<String, Value>> {
    match value {
        Value::Object(members) => Some(members),
        Value::String(text) if text.trim_start().starts_with('{') => object(literal::parse(&text)?),
        Value::String(text) => literal::pairs(&text),
        _ => None,
    }
}
