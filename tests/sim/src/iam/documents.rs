//! Checking policy documents (IAM user guide, "Grammar of the IAM JSON policy language"), and rewriting trust
//! policies as IAM does.

use serde_json::Value;

use super::call::constrain;
use crate::iam_policy::{each, wildcard};
use crate::wire::{Refusal, Result, require};

pub(super) fn malformed(message: String) -> Refusal {
    Refusal::new(400, "MalformedPolicyDocument", message)
}

/// The length that counts against a quota, which leaves out white space.
pub(super) fn size(text: &str) -> usize {
    text.chars().filter(|c| !c.is_whitespace()).count()
}

fn parse(text: &str) -> Result<Value> {
    let latin = text.chars().all(|c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{ff}'));
    constrain(
        "policyDocument",
        latin,
        r"satisfy regular expression pattern: [\u0009\u000A\u000D\u0020-\u00FF]+",
    )?;
    let document: Value =
        serde_json::from_str(text).map_err(|_| malformed("This policy contains invalid Json".into()))?;
    let only = |value: &Value, known: &str| {
        value.as_object().is_some_and(|members| members.keys().all(|key| known.split(' ').any(|k| k == key)))
    };
    let members = "Sid Effect Principal NotPrincipal Action NotAction Resource NotResource Condition";
    let statements = each(&document["Statement"]);
    require!(
        only(&document, "Version Id Statement")
            && document
                .get("Version")
                .is_none_or(|version| version == "2012-10-17" || version == "2008-10-17")
            && !statements.is_empty()
            && statements
                .iter()
                .all(|s| only(s, members) && (s["Effect"] == "Allow" || s["Effect"] == "Deny")),
        malformed,
        "Syntax errors in policy."
    );
    let mut sids = vec![];
    for statement in statements {
        require!(has(statement, "Action"), malformed, "Missing required field Action");
        let Some(sid) = statement["Sid"].as_str().filter(|sid| !sid.is_empty()) else { continue };
        require!(
            sid.chars().all(|c| c.is_ascii_alphanumeric()),
            malformed,
            "Statement IDs (SID) must be alpha-numeric. Check that your input satisfies the regular expression [0-9A-Za-z]*"
        );
        require!(!sids.contains(&sid), malformed, "Statement IDs (SID) in a single policy must be unique.");
        sids.push(sid);
    }
    Ok(document)
}

/// Whether a statement has this member or its `Not` form, with something in it.
fn has(statement: &Value, member: &str) -> bool {
    let given = statement.get(member).or(statement.get(format!("Not{member}")));
    given.is_some_and(|value| !each(value).is_empty())
}

pub(super) fn check_inline(text: &str) -> Result<()> {
    for statement in each(&parse(text)?["Statement"]) {
        require!(!has(statement, "Principal"), malformed, "Policy document should not specify a principal.");
        require!(has(statement, "Resource"), malformed, "Policy statement must contain resources.");
    }
    Ok(())
}

/// A trust policy as IAM stores it: members and lists in another order (aws-controllers-k8s/community issue
/// 2875), one-item lists as strings and account ids as root ARNs (jen20/awspolicyequivalence).
pub(super) fn trust(text: &str, partition: &str, mut exists: impl FnMut(&str) -> bool) -> Result<Value> {
    let mut document = parse(text)?;
    let mut statements = each(&document["Statement"]).to_vec();
    for statement in &mut statements {
        require!(!has(statement, "Resource"), malformed, "Has prohibited field Resource");
        require!(statement.get("Principal").is_some(), malformed, "Missing required field Principal");
        for principal in aws_principals(statement) {
            let name = principal.as_str().unwrap_or("").to_owned();
            if name.len() == 12 && name.bytes().all(|b| b.is_ascii_digit()) {
                *principal = format!("arn:{partition}:iam::{name}:root").into();
                continue;
            }
            require!(
                name == "*" || (name.starts_with("arn:") && !name.contains('*') && exists(&name)),
                malformed,
                "Invalid principal in policy: \"AWS\":\"{name}\""
            );
        }
        *statement = rewritten(statement);
    }
    document["Statement"] = statements.into();
    Ok(document)
}

pub(super) fn aws_principals(statement: &mut Value) -> &mut [Value] {
    match statement.pointer_mut("/Principal/AWS") {
        Some(Value::Array(many)) => many,
        Some(one) => std::slice::from_mut(one),
        None => &mut [],
    }
}

fn rewritten(value: &Value) -> Value {
    match value {
        Value::Array(items) if items.len() == 1 => items[0].clone(),
        Value::Array(items) => items.iter().rev().cloned().collect(),
        Value::Object(members) => Value::Object(
            members.iter().rev().map(|(name, value)| (name.clone(), rewritten(value))).collect(),
        ),
        other => other.clone(),
    }
}

/// Whether some statement lets `service` do all these actions. Conditions are not evaluated.
pub(super) fn trusts(trust: &Value, service: &str, actions: &[&str]) -> bool {
    let allows = |statement: &Value, action: &str| {
        let covers = |pattern: &str| wildcard(&pattern.to_lowercase(), &action.to_lowercase());
        // EC2's principal ends in `.cn` in China.
        let is_service = |name: &str| name.trim_end_matches(".cn") == service;
        statement["Effect"] == "Allow"
            && each(&statement["Principal"]["Service"]).iter().filter_map(Value::as_str).any(is_service)
            && each(&statement["Action"]).iter().filter_map(Value::as_str).any(covers)
    };
    actions.iter().all(|action| each(&trust["Statement"]).iter().any(|statement| allows(statement, action)))
}
