//! The secrets in an add-on's configuration: hiding them, and reading a mask that is given back.
//!
//! A secret is the password in a URL, or text or a number under a key that ends in one of [`SECRET_WORDS`].

use converge_common::secrets::{self, MASK, mask_urls_in};
use converge_common::{Fields, Result};
use serde_json::Value;

use crate::configuration::Configuration;

/// Letter case and separators do not count, so `private_key` and `privateKey` are both found.
const SECRET_WORDS: [&str; 9] =
    ["password", "passwd", "passphrase", "secret", "token", "privatekey", "secretkey", "accesskey", "apikey"];
/// Every line of a message or a log is searched for each registered secret, so their number is bounded.
const MOST_REGISTERED: usize = 100;
const LONGEST_REGISTERED: usize = 8192;

/// Masks the secrets in the fields of an add-on, as EKS describes one or a result returns it.
pub fn mask_fields(mut fields: Fields) -> Fields {
    let Some(Value::String(text)) = fields.get_mut("configuration_values") else { return fields };
    let configuration = Configuration::from(std::mem::take(text));
    *text = configuration.masked_text();
    // EKS's account of a failure may quote the configuration.
    let issues = fields.get_mut("health").and_then(|health| health.get_mut("issues")?.as_array_mut());
    for issue in issues.into_iter().flatten() {
        if let Some(Value::String(message)) = issue.get_mut("message") {
            *message = without_secrets_of(&configuration.meaning, message);
        }
    }
    fields
}

/// `value` with a mask in the place of each secret.
pub fn masked(value: &Value) -> Value {
    let mut value = value.clone();
    visit(&mut value, false, &mut |secret| *secret = MASK.into());
    mask_urls_in(&mut value);
    value
}

/// `before` and `after` are `old` and `new` with masks. Marks each value of `after` whose change its mask
/// hides, and says whether there is one.
pub fn mark_changed_secrets((old, new): (&Value, &Value), before: &Value, after: &mut Value) -> bool {
    let mut has_marked = false;
    match after {
        Value::String(text) if *before == *text && old != new => {
            *text += " (changed)";
            has_marked = true;
        }
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                has_marked |= mark_changed_secrets((&old[at], &new[at]), &before[at], item);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                has_marked |= mark_changed_secrets((&old[key], &new[key]), &before[key], member);
            }
        }
        _ => {}
    }
    has_marked
}

/// `text`, which AWS wrote, without the secrets that `value` holds.
pub fn without_secrets_of(value: &Value, text: &str) -> String {
    secrets_in(value).iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}

/// Keeps the secrets that `value` holds out of all later messages and logs.
pub fn register(value: &Value) {
    let found = secrets_in(value);
    let fitting = found.iter().filter(|secret| secret.len() <= LONGEST_REGISTERED);
    fitting.take(MOST_REGISTERED).for_each(|secret| secrets::register(secret));
}

/// Whether YAML `text` may hold a secret that its meaning lacks. Comments, tags and anchors are dropped in
/// reading, and a password that starts with `#`, `!` or `&` is taken for one of those.
pub fn may_drop_a_secret(text: &str) -> bool {
    let mut comments = text.lines().filter_map(|line| Some(line.split_once('#')?.1));
    text.contains(['#', '!', '&'])
        && (text.split([':', '=', ',', '\n']).any(is_secret_key) || comments.any(shows_a_login))
}

/// Whether text that was not parsed, such as an embedded file, sets a secret key to something.
fn sets_a_secret(text: &str) -> bool {
    text.split(['\n', ',']).any(|entry| {
        let parts: Vec<&str> = entry.split([':', '=']).collect();
        parts.windows(2).any(|pair| is_secret_key(pair[0]) && !pair[1].trim().is_empty())
    })
}

/// Puts the values that are `there` in the place of the masks in `given`.
pub fn unmask(path: &str, given: &mut Value, there: &Value) -> Result<()> {
    match given {
        Value::String(text) if text == MASK && !there.is_null() => given.clone_from(there),
        Value::String(text) if text == MASK => return Err(secrets::no_value_to_leave(path)),
        Value::String(text) => *text = secrets::unmask(path, text, there.as_str())?.to_owned(),
        Value::Object(members) => {
            for (key, member) in members {
                unmask(&format!("{path}.{key}"), member, &there[key])?;
            }
        }
        Value::Array(items) => {
            let old = there.as_array().map_or(&[][..], Vec::as_slice);
            let is_as_long = items.len() == old.len();
            for (index, item) in
                items.iter_mut().enumerate().filter(|(_, item)| item.to_string().contains(MASK))
            {
                // A list may have been reordered or cut, and one item must never get another's secret.
                let is_same = |at: &usize| {
                    old.get(*at).is_some_and(|old| shows(item, old)) && (is_as_long || *item != MASK)
                };
                let is_namesake = |at: &usize| item["name"].is_string() && old[*at]["name"] == item["name"];
                let found = [index].into_iter().chain(0..old.len()).find(is_same);
                let found = found.or_else(|| (0..old.len()).find(is_namesake));
                unmask(&format!("{path}[{index}]"), item, found.map_or(&Value::Null, |at| &old[at]))?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// Whether `given` is what is `there`, but for masks.
fn shows(given: &Value, there: &Value) -> bool {
    match (given, there) {
        (Value::String(text), _) if text == MASK => true,
        (Value::String(text), Value::String(there)) => text == there || *text == secrets::mask_urls(there),
        (Value::Array(items), Value::Array(old)) => {
            items.len() == old.len() && items.iter().zip(old).all(|(item, old)| shows(item, old))
        }
        (Value::Object(members), Value::Object(old)) => {
            members.len() == old.len()
                && members.iter().all(|(key, member)| old.get(key).is_some_and(|old| shows(member, old)))
        }
        _ => given == there,
    }
}

fn secrets_in(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    visit(&mut value.clone(), false, &mut |secret| found.push(converge_common::text::show(&*secret)));
    found.retain(|secret| secret != MASK);
    found
}

/// Whether a line has `USER:PASSWORD@HOST` even once its URLs are masked. A proxy's address may lack a scheme,
/// and a URL among other words has no clear end.
fn shows_a_login(text: &str) -> bool {
    let starts_password =
        |it: &str| !(it.starts_with(' ') || it.starts_with("//") || secrets::is_web_port(it));
    let is_login = |it: &str| !it.ends_with(MASK) && it.split(':').skip(1).any(starts_password);
    secrets::mask_urls(text).lines().any(|line| {
        let pieces: Vec<&str> = line.split('@').collect();
        pieces.windows(2).any(|pair| is_login(pair[0]) && !secrets::is_digest(pair[1]))
    })
}

fn is_secret_key(key: &str) -> bool {
    let letters: String = key.chars().filter(char::is_ascii_alphanumeric).collect();
    let letters = letters.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| letters.ends_with(word))
}

/// Calls `found` for each value that is a secret as a whole. `is_secret` says that a key above it is a secret one.
fn visit(value: &mut Value, is_secret: bool, found: &mut dyn FnMut(&mut Value)) {
    match value {
        Value::String(text) if text.is_empty() => {}
        Value::String(text) if is_secret || sets_a_secret(text) || shows_a_login(text) => found(value),
        // YAML reads a secret of digits as a number.
        Value::Number(_) if is_secret => found(value),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, is_secret, found)),
        Value::Object(members) => {
            // Kubernetes lists environment variables as pairs of `name` and `value`.
            let is_named = members.get("name").and_then(Value::as_str).is_some_and(is_secret_key);
            for (key, member) in members {
                visit(member, is_secret || is_secret_key(key) || (is_named && key == "value"), found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_of_secret_is_masked_and_comes_back() {
        for (there, shown) in [
            (json!({"DB_PASSWORD": 1234, "a": "b"}), json!({"DB_PASSWORD": MASK, "a": "b"})),
            (json!({"private-key": "k", "tokenTtl": "1h"}), json!({"private-key": MASK, "tokenTtl": "1h"})),
            (json!({"secret": {"a": ["x", true]}}), json!({"secret": {"a": [MASK, true]}})),
            (json!([{"name": "API_TOKEN", "value": "t"}]), json!([{"name": "API_TOKEN", "value": MASK}])),
            (json!({"file": "user: a\npassword: b\n"}), json!({"file": MASK})),
            (json!({"proxy": "http://u:pw@host"}), json!({"proxy": "http://u:********@host"})),
            (json!(["u:pw@host:3128", "cni:v1@sha256:0a"]), json!([MASK, "cni:v1@sha256:0a"])),
            (json!({"token": 918273645, "port": 80}), json!({"token": MASK, "port": 80})),
            (json!({"AWS_SECRET_ACCESS_KEY": "k"}), json!({"AWS_SECRET_ACCESS_KEY": MASK})),
            (json!(["-x u:pw@host -v", "-x http://u:p w@host"]), json!([MASK, MASK])),
            (json!(["http://u:p://w@host", "http://u/x:pw@host"]), json!([MASK, MASK])),
            (json!(["https://a:8443/b@c", "to: b@c"]), json!(["https://a:8443/b@c", "to: b@c"])),
            (json!({"mountToken": true, "token": ""}), json!({"mountToken": true, "token": ""})),
        ] {
            let mut given = masked(&there);
            assert_eq!(given, shown);
            unmask("a", &mut given, &there).unwrap();
            assert_eq!(given, there);
        }
    }

    #[test]
    fn text_is_shown_as_it_is_only_if_yaml_drops_no_secret_from_it() {
        let shown = |text: &str| Configuration::from(text.to_owned()).masked_text();
        for text in [
            "password: !Hunter2x",
            "password: &Hunter2x",
            "password: #Hunter2x",
            "password:\n  !Hunter2x",
            "env:\n- name: API_TOKEN\n  value: !Hunter2x",
            "a: 1 # u:Hunter2x@proxy",
        ] {
            assert!(!shown(text).contains("Hunter2x"), "{text}");
        }
        for text in ["a: 1 # why", "mountToken: true"] {
            assert_eq!(shown(text), text);
        }
    }

    #[test]
    fn an_item_of_a_list_never_gets_anothers_secret() {
        let there = json!([{"host": "a", "token": "1"}, {"host": "b", "token": "2"}]);
        let mut given = json!([{"host": "b", "token": MASK}]);
        unmask("a", &mut given, &there).unwrap();
        assert_eq!(given[0]["token"], "2");
        assert!(unmask("a", &mut json!([{"host": "c", "token": MASK}]), &there).is_err());
        assert!(unmask("a", &mut json!([MASK]), &json!(["1", "2"])).is_err());
    }
}
