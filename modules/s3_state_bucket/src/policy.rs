//! The bucket policy: one statement is ours, and the rest passes through as untyped JSON.
//!
//! S3 rewrites a policy that it stores, so statements are compared by what they mean.

use converge_common::{Error, Kind, Result};
use serde_json::{Map, Value, json};

/// Marks our statement in users' buckets, so it can never change.
pub const SID: &str = "ConvergeDenyInsecureTransport";
const MOST_BYTES: usize = 20 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub enum Merged {
    Unchanged,
    /// The whole new document.
    Put(String),
    /// No statement is left, and S3 refuses a policy without one.
    Delete,
}

/// Puts our statement into the policy of the bucket `arn`, or takes it out.
pub fn merge(policy: Option<&str>, arn: &str, enforce_tls: bool) -> Result<Merged> {
    let (mut document, mut statements) = parse(policy)?;
    let first = statements.iter().position(is_ours);
    let as_wanted = match (enforce_tls, first) {
        (true, Some(_)) => statements.iter().filter(|s| is_ours(s)).all(|ours| protect([ours], arn)),
        (true, None) => protect(&statements, arn),
        (false, first) => first.is_none(),
    };
    if as_wanted {
        return Ok(Merged::Unchanged);
    }
    statements.retain(|statement| !is_ours(statement));
    if enforce_tls {
        statements.insert(first.unwrap_or(statements.len()), statement(arn));
    }
    if statements.is_empty() {
        return Ok(Merged::Delete);
    }
    document.insert("Statement".to_owned(), statements.into());
    let text = Value::Object(document).to_string();
    if enforce_tls && text.len() > MOST_BYTES {
        return Err(Error::refused(format!(
            "the TLS statement would bring its policy to {} bytes, and S3 allows {MOST_BYTES}; \
             shorten the policy, or set `enforce_tls: false`",
            text.len()
        )));
    }
    Ok(Merged::Put(text))
}

/// Whether the policy denies every request without TLS, by whichever statements.
pub fn enforces_tls(policy: Option<&str>, arn: &str) -> bool {
    parse(policy).is_ok_and(|(_, statements)| protect(&statements, arn))
}

/// The statement with our Sid, whatever it says.
pub fn ours(policy: Option<&str>) -> Option<Value> {
    parse(policy).ok()?.1.into_iter().find(is_ours)
}

/// The Sid, which may be empty, of a statement that allows everyone something on no condition.
/// S3 counts more than these as public, but these for certain.
pub fn public_statement(policy: &str) -> Option<String> {
    let is_public =
        |s: &Value| s["Effect"] == "Allow" && is_everyone(&s["Principal"]) && s["Condition"].is_null();
    let public = parse(Some(policy)).ok()?.1.into_iter().find(is_public)?;
    Some(public["Sid"].as_str().unwrap_or_default().to_owned())
}

fn statement(arn: &str) -> Value {
    json!({
        "Sid": SID,
        "Effect": "Deny",
        "Principal": "*",
        "Action": "s3:*",
        "Resource": [arn, format!("{arn}/*")],
        "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    })
}

fn parse(policy: Option<&str>) -> Result<(Map<String, Value>, Vec<Value>)> {
    let unreadable =
        |why: &str| Error::new(Kind::Aws, format!("its policy cannot be read, so it is left alone: {why}"));
    let text = policy.unwrap_or(r#"{"Version": "2012-10-17"}"#);
    let mut document: Map<String, Value> =
        serde_json::from_str(text).map_err(|error| unreadable(&error.to_string()))?;
    let statements = match document.get_mut("Statement").map(Value::take) {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::Array(statements)) => statements,
        Some(only @ Value::Object(_)) => vec![only],
        Some(_) => return Err(unreadable("`Statement` is neither a list nor an object")),
    };
    Ok((document, statements))
}

fn is_ours(statement: &Value) -> bool {
    statement["Sid"] == SID
}

/// Whether the statements, between them, cover both the bucket and its objects.
fn protect<'a>(statements: impl IntoIterator<Item = &'a Value>, arn: &str) -> bool {
    let denials = statements.into_iter().filter(|statement| denies_all_without_tls(statement));
    let resources: Vec<&str> =
        denials.flat_map(|denial| items(&denial["Resource"])).filter_map(Value::as_str).collect();
    let covered = |target: &str| {
        let by_wildcard = |resource: &str| resource.strip_suffix('*').is_some_and(|p| target.starts_with(p));
        resources.iter().any(|resource| *resource == target || by_wildcard(resource))
    };
    covered(arn) && covered(&format!("{arn}/*"))
}

fn denies_all_without_tls(statement: &Value) -> bool {
    // Any further condition would let some requests through.
    let without_tls = only_member(&statement["Condition"])
        .filter(|(operator, _)| ["Bool", "BoolIfExists"].contains(operator))
        .and_then(|(_, keys)| only_member(keys))
        .filter(|(key, _)| key.eq_ignore_ascii_case("aws:SecureTransport"))
        .is_some_and(
            |(_, values)| matches!(items(values), [value] if *value == false || has(value, "false")),
        );
    statement["Effect"] == "Deny"
        && is_everyone(&statement["Principal"])
        && (has(&statement["Action"], "s3:*") || has(&statement["Action"], "*"))
        && without_tls
}

fn is_everyone(principal: &Value) -> bool {
    has(principal, "*") || has(&principal["AWS"], "*")
}

fn has(value: &Value, text: &str) -> bool {
    items(value).iter().filter_map(Value::as_str).any(|item| item.eq_ignore_ascii_case(text))
}

/// In a policy, one value means the same as a list of it.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn only_member(value: &Value) -> Option<(&str, &Value)> {
    let members = value.as_object().filter(|members| members.len() == 1)?;
    members.iter().next().map(|(name, value)| (name.as_str(), value))
}
