//! What S3 accepts as a bucket policy, and how it rewrites one. Policies are stored, never enforced.

use std::collections::HashSet;

use serde_json::Value;

use super::{Bucket, refusal};
use crate::network::partition;
use crate::sts::arn_part;
use crate::wire::{Refusal, Result, require};

fn malformed(message: String) -> Refusal {
    Refusal::new(400, "MalformedPolicy", message)
}

/// A value that may be one item or a list of them.
fn each(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn each_mut(value: &mut Value) -> &mut [Value] {
    match value {
        Value::Array(items) => items,
        one => std::slice::from_mut(one),
    }
}

fn is_account(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|b| b.is_ascii_digit())
}

pub(super) fn check(bucket: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let parsed = serde_json::from_slice::<Value>(body).ok().filter(|_| body.starts_with(b"{"));
    let mut policy = parsed
        .ok_or_else(|| malformed("Policies must be valid JSON and the first byte must be '{'".into()))?;
    require!(
        policy.to_string().len() <= 20 * 1024,
        malformed,
        "Normalized policy document exceeds the maximum allowed size of 20480 bytes"
    );
    known_fields(&policy, "Version Id Statement")?;
    if policy["Version"].is_null() {
        policy["Version"] = "2008-10-17".into();
    }
    require!(
        matches!(policy["Version"].as_str(), Some("2008-10-17" | "2012-10-17")),
        malformed,
        "The policy must contain a valid version string"
    );
    require!(!each(&policy["Statement"]).is_empty(), malformed, "Missing required field Statement");
    let mut sids = HashSet::new();
    for statement in each_mut(&mut policy["Statement"]) {
        check_statement(bucket, statement)?;
        let sid = statement["Sid"].as_str().unwrap_or("").to_owned();
        require!(
            sid.is_empty() || sids.insert(sid),
            malformed,
            "Statement IDs (SID) in a single policy must be unique"
        );
        for member in ["/Principal/AWS", "/NotPrincipal/AWS"] {
            for principal in statement.pointer_mut(member).map(each_mut).unwrap_or_default() {
                if let Some(account) = principal.as_str().filter(|text| is_account(text)) {
                    *principal = format!("arn:{}:iam::{account}:root", partition(&bucket.region)).into();
                }
            }
        }
        rewrite(statement);
    }
    Ok(Some(policy.to_string()))
}

fn known_fields(object: &Value, known: &str) -> Result<()> {
    let members = object.as_object().ok_or_else(|| malformed("Statement is not well formed".into()))?;
    for name in members.keys() {
        require!(known.split(' ').any(|field| field == name), malformed, "Unknown field {name}");
    }
    Ok(())
}

/// The items of a required field, which may be given negated.
fn either<'a>(statement: &'a Value, field: &str) -> Result<&'a [Value]> {
    let given = [each(&statement[field]), each(&statement[format!("Not{field}")])];
    given
        .into_iter()
        .find(|items| !items.is_empty())
        .ok_or_else(|| malformed(format!("Missing required field {field}")))
}

fn check_statement(bucket: &Bucket, statement: &Value) -> Result<()> {
    known_fields(
        statement,
        "Sid Effect Principal NotPrincipal Action NotAction Resource NotResource Condition",
    )?;
    require!(
        matches!(statement["Effect"].as_str(), Some("Allow" | "Deny")),
        malformed,
        "Invalid effect: {}",
        statement["Effect"]
    );
    for action in either(statement, "Action")? {
        let action = action.as_str().unwrap_or("").to_lowercase();
        require!(action == "*" || action.starts_with("s3:"), malformed, "Policy has invalid action");
    }
    let partition = partition(&bucket.region);
    let arn = format!("arn:{partition}:s3:::{}", bucket.name);
    for resource in either(statement, "Resource")? {
        let rest = resource.as_str().and_then(|resource| resource.strip_prefix(&arn));
        require!(
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')),
            malformed,
            "Policy has invalid resource"
        );
    }
    let principal = &either(statement, "Principal")?[0];
    // A deleted role reads back as its unique id, which S3 then refuses.
    let exists = |id: &Value| {
        id.as_str().is_some_and(|id| id == "*" || is_account(id) || arn_part(id, 1) == partition)
    };
    require!(
        principal == "*" || (principal.is_object() && each(&principal["AWS"]).iter().all(exists)),
        malformed,
        "Invalid principal in policy"
    );
    let everyone = principal == "*" || each(&principal["AWS"]).iter().any(|id| id == "*");
    let conditions = statement["Condition"].to_string().to_lowercase();
    let narrowed = ["aws:principal", "aws:source", "aws:userid", "s3:dataaccesspoint"]
        .iter()
        .any(|key| conditions.contains(key));
    require!(
        !(statement["Effect"] == "Allow"
            && everyone
            && !narrowed
            && bucket.xml("publicAccessBlock").flag("BlockPublicPolicy")?),
        refusal(403, "AccessDenied"),
        "User is not authorized to perform: s3:PutBucketPolicy on resource: \"{arn}\" because public policies are \
         blocked by the BlockPublicPolicy block public access setting."
    );
    Ok(())
}

/// Booleans and numbers become text, a list of one becomes its item, and longer lists change their order.
fn rewrite(value: &mut Value) {
    match value {
        Value::Object(members) => members.values_mut().for_each(rewrite),
        Value::Array(items) => {
            items.iter_mut().for_each(rewrite);
            items.sort_by_key(|item| std::cmp::Reverse(item.to_string()));
            if items.len() == 1 {
                *value = items.remove(0);
            }
        }
        Value::Bool(_) | Value::Number(_) => *value = value.to_string().into(),
        Value::String(_) | Value::Null => {}
    }
}
