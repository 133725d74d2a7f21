//! EventBridge's rules on the default bus, and their targets. Constraints are from the EventBridge API
//! reference, under each call's name.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Api, Cx, items, text};
use crate::query::Tags;
use crate::timing::Op;
use crate::wire::{Refusal, Result, require};

pub(super) static API: Api = Api {
    name: "events",
    target: "AWSEvents",
    content_type: "application/x-amz-json-1.1",
    routes: &[
        ("PutRule", "Name EventPattern State Description Tags", put),
        ("DescribeRule", "Name", describe),
        ("DeleteRule", "Name", delete),
        ("PutTargets", "Rule Targets", put_targets),
        ("ListTargetsByRule", "Rule NextToken", list_targets),
        ("RemoveTargets", "Rule Ids", remove_targets),
        ("ListTagsForResource", "ResourceARN", list_tags),
        ("TagResource", "ResourceARN Tags", tag),
        ("UntagResource", "ResourceARN TagKeys", untag),
    ],
    subject,
    arn_prefix: "rule/",
    tags_on_create: ("Tags", "TagResource"),
};

#[derive(Clone, Default, Serialize)]
pub(crate) struct Rule {
    pattern: String,
    state: String,
    description: Option<String>,
    tags: Tags,
    /// By id, as they were sent.
    targets: BTreeMap<String, Value>,
}

fn subject(input: &Value) -> &str {
    let in_arn = text(&input["ResourceARN"]).rsplit('/').next();
    input["Name"].as_str().or(input["Rule"].as_str()).or(in_arn).unwrap_or("")
}

fn invalid(message: String) -> Refusal {
    Refusal::new(400, "ValidationException", message)
}

fn limit(message: String) -> Refusal {
    Refusal::new(400, "LimitExceededException", message)
}

fn check_name(member: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
    require!(
        is_plain && (1..=64).contains(&name.len()),
        invalid,
        r"Value '{name}' at '{member}' failed to satisfy constraint: Member must be 1 to 64 of [\.\-_A-Za-z0-9]"
    );
    Ok(())
}

fn rule<'a>(cx: &'a mut Cx) -> Result<&'a mut Rule> {
    let message = format!("Rule {} does not exist on EventBus default.", subject(cx.input));
    let is_hidden =
        cx.input["ResourceARN"].as_str().is_some_and(|arn| arn != cx.arn) || cx.lags(Op::RuleUnseen);
    let found = cx.state.json.rules.get_mut(cx.arn).filter(|_| !is_hidden);
    found.ok_or_else(|| Refusal::new(400, "ResourceNotFoundException", message))
}

/// Each member of a pattern is a pattern, or a list of what may match (user guide, "Event pattern syntax").
fn is_pattern(pattern: &Value) -> bool {
    let fits = |member: &Value| !items(member).is_empty() || is_pattern(member);
    pattern.as_object().is_some_and(|members| !members.is_empty() && members.values().all(fits))
}

fn add_tags(given: &Value, tags: &mut Tags) -> Result<()> {
    for tag in items(given) {
        let (key, value) = (text(&tag["Key"]), text(&tag["Value"]));
        let fits = (1..=128).contains(&key.chars().count()) && value.chars().count() <= 256;
        require!(fits && !key.starts_with("aws:"), invalid, "Invalid tag {key}");
        tags.insert(key.into(), value.into());
    }
    require!(tags.len() <= 50, limit, "A resource can have at most 50 tags.");
    Ok(())
}

/// What the call leaves out is cleared. The tags of a rule that exists stay as they are.
fn put(cx: &mut Cx) -> Result<Value> {
    let input = cx.input;
    check_name("name", subject(input))?;
    let pattern = input["EventPattern"].as_str();
    let pattern = pattern.ok_or_else(|| {
        invalid("Parameter(s) EventPattern or ScheduleExpression must be specified.".into())
    })?;
    require!(
        is_pattern(&serde_json::from_str(pattern).unwrap_or_default()),
        |why| Refusal::new(400, "InvalidEventPatternException", why),
        "Event pattern is not valid."
    );
    let state = input["State"].as_str().unwrap_or("ENABLED");
    require!(matches!(state, "ENABLED" | "DISABLED"), invalid, "Value '{state}' at 'state' is not a state");
    require!(text(&input["Description"]).len() <= 512, invalid, "Value at 'description' is too long");
    let is_new = !cx.state.json.rules.contains_key(cx.arn);
    let rule = cx.state.json.rules.entry(cx.arn.into()).or_default();
    (rule.pattern, rule.state) = (pattern.into(), state.into());
    rule.description = input["Description"].as_str().map(String::from);
    if is_new {
        add_tags(&input["Tags"], &mut rule.tags)?;
        cx.open_spell(Op::RuleUnseen);
    }
    Ok(json!({"RuleArn": cx.arn}))
}

fn describe(cx: &mut Cx) -> Result<Value> {
    let rule = rule(cx)?.clone();
    let mut answer = json!({
        "Name": subject(cx.input),
        "Arn": cx.arn,
        "EventPattern": rule.pattern,
        "State": rule.state,
        "EventBusName": "default",
        "CreatedBy": cx.caller.account,
    });
    if let Some(description) = rule.description {
        answer["Description"] = description.into();
    }
    Ok(answer)
}

/// Deleting a rule that does not exist succeeds.
fn delete(cx: &mut Cx) -> Result<Value> {
    let removed = cx.state.json.rules.remove(cx.arn).unwrap_or_default();
    require!(removed.targets.is_empty(), invalid, "Rule can't be deleted since it has targets.");
    Ok(Value::Null)
}

fn put_targets(cx: &mut Cx) -> Result<Value> {
    let (targets, rule) = (items(&cx.input["Targets"]), rule(cx)?);
    require!(!targets.is_empty(), invalid, "Value at 'targets' must have at least 1 member");
    for target in targets {
        let (id, arn) = (text(&target["Id"]), text(&target["Arn"]));
        check_name("targets.id", id)?;
        require!(
            arn.starts_with("arn:"),
            invalid,
            "Parameter {arn} is not valid. Reason: Provided Arn is not in correct format."
        );
        rule.targets.insert(id.into(), target.clone());
    }
    // User guide, "Amazon EventBridge quotas".
    require!(rule.targets.len() <= 5, limit, "The requested resource exceeds the maximum number allowed.");
    Ok(json!({"FailedEntryCount": 0, "FailedEntries": []}))
}

fn list_targets(cx: &mut Cx) -> Result<Value> {
    let (after, size) = (text(&cx.input["NextToken"]), cx.state.page_size);
    let rest: Vec<_> = rule(cx)?.targets.values().filter(|target| text(&target["Id"]) > after).collect();
    let mut page = json!({"Targets": rest[..size.min(rest.len())]});
    if rest.len() > size {
        page["NextToken"] = rest[size - 1]["Id"].clone();
    }
    Ok(page)
}

fn remove_targets(cx: &mut Cx) -> Result<Value> {
    let ids = items(&cx.input["Ids"]);
    require!(!ids.is_empty(), invalid, "Value at 'ids' must have at least 1 member");
    rule(cx)?.targets.retain(|id, _| !ids.iter().any(|it| it == id));
    Ok(json!({"FailedEntryCount": 0, "FailedEntries": []}))
}

fn list_tags(cx: &mut Cx) -> Result<Value> {
    let tags: Vec<_> =
        rule(cx)?.tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
    Ok(json!({"Tags": tags}))
}

fn tag(cx: &mut Cx) -> Result<Value> {
    let input = cx.input;
    add_tags(&input["Tags"], &mut rule(cx)?.tags)?;
    Ok(json!({}))
}

fn untag(cx: &mut Cx) -> Result<Value> {
    let keys = items(&cx.input["TagKeys"]);
    rule(cx)?.tags.retain(|key, _| !keys.iter().any(|it| it == key));
    Ok(json!({}))
}
