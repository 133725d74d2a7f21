//! The bucket policy: one statement is ours, and the rest passes through as untyped JSON.
//!
//! S3 rewrites a policy that it stores, so statements are compared by what they mean.

use converge_common::policy::{self, Condition, Document};
use converge_common::{Error, Result};
use serde_json::{Value, json};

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
    let mut document = parse(policy)?;
    let statements = &mut document.statements;
    let first = statements.iter().position(is_ours);
    let as_wanted = match (enforce_tls, first) {
        (true, Some(_)) => statements.iter().filter(|s| is_ours(s)).all(|ours| protect([ours], arn)),
        (true, None) => protect(statements.iter(), arn),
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
    let text = document.render()?;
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
    parse(policy).is_ok_and(|document| protect(&document.statements, arn))
}

/// The statement with our Sid, whatever it says.
pub fn ours(policy: Option<&str>) -> Option<Value> {
    parse(policy).ok()?.statements.into_iter().find(is_ours)
}

/// The Sid, which may be empty, of a statement that allows everyone something on no condition.
/// S3 counts more than these as public, but these for certain.
pub fn public_statement(policy: &str) -> Option<String> {
    let is_public =
        |s: &Value| s["Effect"] == "Allow" && is_for_everyone(s) && policy::conditions(s).is_empty();
    let public = parse(Some(policy)).ok()?.statements.into_iter().find(is_public)?;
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

fn parse(policy: Option<&str>) -> Result<Document> {
    policy.map_or_else(|| Ok(Document::default()), Document::parse)
}

fn is_ours(statement: &Value) -> bool {
    statement["Sid"] == SID
}

/// Whether the statements, between them, cover both the bucket and its objects.
fn protect<'a>(statements: impl IntoIterator<Item = &'a Value>, arn: &str) -> bool {
    let denials = statements.into_iter().filter(|statement| denies_all_without_tls(statement));
    let resources: Vec<String> = denials.flat_map(|denial| policy::texts(&denial["Resource"])).collect();
    let bucket = resources.iter().any(|pattern| policy::matches(pattern, arn));
    // Only a final star covers keys of every length.
    let objects = |pattern: &String| pattern.ends_with('*') && policy::matches(pattern, &format!("{arn}/"));
    bucket && resources.iter().any(objects)
}

/// S3's guide advises an exemption for AWS's own services, whose requests do not always say that
/// they use TLS. Any other further condition would let some requests through.
fn denies_all_without_tls(statement: &Value) -> bool {
    let is_false = |test: &Condition, key: &str| {
        matches!(test.operator.as_str(), "Bool" | "BoolIfExists")
            && test.key.eq_ignore_ascii_case(key)
            && test.values.iter().eq(["false"])
    };
    let without_tls = |test: &Condition| is_false(test, "aws:SecureTransport");
    let conditions = policy::conditions(statement);
    let actions = policy::texts(&statement["Action"]);
    statement["Effect"] == "Deny"
        && is_for_everyone(statement)
        && actions.iter().any(|action| action == "*" || action.eq_ignore_ascii_case("s3:*"))
        && conditions.iter().any(without_tls)
        && conditions.iter().all(|test| without_tls(test) || is_false(test, "aws:PrincipalIsAWSService"))
}

fn is_for_everyone(statement: &Value) -> bool {
    policy::principals(statement, "AWS").contains("*")
}
