//! A resource's fields in the result: AWS's describe output, spelt as community.aws returns it.

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

/// The members of `value` if it is an object, otherwise none.
pub fn of(value: Value) -> Fields {
    match value {
        Value::Object(fields) => fields,
        _ => Fields::new(),
    }
}

/// Respells a JSON reply: keys in snake_case, times in ISO 8601, null members dropped as boto3
/// drops them. The keys of tags, labels and claims are the user's text and stay as they are.
pub fn from_wire(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(from_wire).collect(),
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| {
                let key = snake_case(&key);
                let value = match value.as_f64() {
                    Some(seconds) if names_a_time(&key) => iso_time(seconds).map_or(value, Value::String),
                    _ if matches!(key.as_str(), "tags" | "labels" | "required_claims") => value,
                    _ => from_wire(value),
                };
                (key, value)
            })
            .collect(),
        other => other,
    }
}

/// Times travel as plain numbers, so only their names tell them from counts.
fn names_a_time(key: &str) -> bool {
    ["_at", "_date", "_time", "_expiry", "_auto_activation"].iter().any(|end| key.ends_with(end))
        || matches!(key, "not_before" | "not_after")
}

/// Python's `isoformat` in UTC, which is what playbooks already parse.
fn iso_time(seconds: f64) -> Option<String> {
    let micros = (seconds * 1e6).round() as i64;
    let whole = DateTime::from_secs(micros.div_euclid(1_000_000)).fmt(Format::DateTime).ok()?;
    let whole = whole.trim_end_matches('Z');
    Some(match micros.rem_euclid(1_000_000) {
        0 => format!("{whole}+00:00"),
        fraction => format!("{whole}.{fraction:06}+00:00"),
    })
}

fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut snake = String::with_capacity(name.len() + 4);
    for (at, letter) in letters.iter().enumerate() {
        if at > 0 && letter.is_ascii_uppercase() {
            // A run of capitals is one word, with or without a plural `s`.
            let rest = &letters[at + 1..];
            let starts_word = rest.first().is_some_and(char::is_ascii_lowercase) && rest != ['s'];
            if !letters[at - 1].is_ascii_uppercase() || starts_word {
                snake.push('_');
            }
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn respells_keys_and_times_but_not_the_users_keys() {
        let wire = json!({
            "createdAt": 1.703780359717E9, "modifiedAt": 1703780359, "endpoint": null, "diskSize": 20,
            "kubernetesNetworkConfig": {"serviceIpv4Cidr": "10.100.0.0/16"}, "ec2SshKey": "k", "roleARNs": [],
            "tags": {"costCenter": "7"}, "selectors": [{"labels": {"appName": "web"}}],
        });
        let expected = json!({
            "created_at": "2023-12-28T16:19:19.717000+00:00", "modified_at": "2023-12-28T16:19:19+00:00",
            "disk_size": 20, "kubernetes_network_config": {"service_ipv4_cidr": "10.100.0.0/16"},
            "ec2_ssh_key": "k", "role_arns": [],
            "tags": {"costCenter": "7"}, "selectors": [{"labels": {"appName": "web"}}],
        });
        assert_eq!(super::from_wire(wire), expected);
    }
}
